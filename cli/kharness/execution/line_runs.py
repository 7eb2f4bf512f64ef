"""Inside a worker: runs variants on builds that record their lines. It gives no verdict."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from msgspec import structs

from kharness.catalogue.variant import Stage, Variant
from kharness.core.arithmetic import together
from kharness.core.errors import InputError
from kharness.core.lines import Lines, combined
from kharness.core.options import Options
from kharness.core.results import Status
from kharness.devices.protocol import BuildError, Unsupported
from kharness.execution.jobs import Job, Reply, result_for
from kharness.execution.watch import Phase
from kharness.judge.probes import Caution, Probe, data_probes, memory_probes
from kharness.languages.expansion import Expander
from kharness.languages.language import GuardZones, Kernel, Tripwire
from kharness.languages.live_words import compiler_log
from kharness.languages.marking import Marked, marked
from kharness.launch.binding import bind
from kharness.launch.memory import DeviceMemory
from kharness.reference.oracle import Oracle
from kharness.reference.survey import Survey
from kharness.tensors.poison import Fill

if TYPE_CHECKING:
    from kharness.execution.executor import Executor


class LineRuns:
    def __init__(self, executor: "Executor") -> None:
        self.executor, self.expander = executor, Expander(partial(compiler_log, executor.device))

    def run(self, job: Job) -> Iterator[Reply]:
        executor, options = self.executor, job.options
        variants = [variant for _, variant in job.variants]
        marks = [self._marked(variant, options.known_lines) for variant in variants]
        stages = [
            _with_program(stage, mark)
            for variant, found in zip(variants, marks, strict=True)
            if not isinstance(found, Lines)
            for stage, mark in zip(variant.stages, found, strict=True)
        ]
        executor.build_batches(stages, options)
        for variant, found in zip(variants, marks, strict=True):
            executor.watch.announce("", False)
            if isinstance(found, Lines):
                lines = found
            else:
                lines = _Run(executor, variant, found, options).lines()
            identity, reason = executor.description.identity, "traced, not judged"
            yield Reply(
                result_for(variant, Status.SKIP, identity, reason=reason, lines=lines), False
            )

    def _marked(self, variant: Variant, known: Lines | None) -> list[Marked] | Lines:
        """For each stage, or the answer if no run is needed for it."""
        if any(one.program.language.is_compiled(one.program.unit) for one in variant.stages):
            return Lines(unknown="a ready-made module has no source lines")
        try:
            with self.executor.watch.during(Phase.BUILD):
                if lacking := self.executor.lacking(variant):
                    return Lines(unknown=f"the device lacks {', '.join(lacking)}")
                marks = [
                    marked(stage.program, stage.kernel, self.expander.expansion(stage.program))
                    for stage in variant.stages
                ]
        except Unsupported as error:
            return Lines(unknown=f"the source cannot be instrumented: {error}")
        return marks if known is None or any(m.has_more_than(known) for m in marks) else Lines()


def _with_program(stage: Stage, mark: Marked) -> Stage:
    signature = stage.signature and stage.program.language.marked_signature(stage.signature)
    return replace(stage, program=mark.program, signature=signature)


class _Run:
    """One variant, on the data that its verdict would come from."""

    def __init__(
        self, executor: "Executor", variant: Variant, marks: Sequence[Marked], options: Options
    ) -> None:
        self.executor, self.variant, self.marks, self.options = executor, variant, marks, options
        self.kernels: list[Kernel] = []
        self.records: list[Tripwire] = []
        self.launched = False

    def lines(self) -> Lines:
        try:
            for number, stage in enumerate(self.variant.stages):
                self._build(number, stage)
            with closing(self._memory(self.variant)) as memory:
                return combined(list(self._runs(memory)))
        except BuildError as error:
            lines = str(error).splitlines() or [""]
            first = next((line for line in lines if "error" in line.lower()), lines[0])
            return Lines(
                unknown=f"the instrumented source does not build: {first.split(': ', 2)[-1]}"
            )
        except Unsupported as error:
            return Lines(unknown=str(error))
        except InputError as error:
            return Lines(unknown=error.message.partition("\n")[0])
        except MemoryError:
            return Lines(unknown="the host ran out of memory")

    def _build(self, number: int, stage: Stage) -> None:
        mark, name = self.marks[number], stage.program.language.marks_parameter
        with self.executor.watch.during(Phase.BUILD):
            kernel = self.executor.builder.get(_with_program(stage, mark), self.options).kernel
        front = kernel.guard_zones.get(name, GuardZones()).front
        record = Tripwire(bytes(front + 4 * (len(mark.runs) or 1)), "", record=f"stage {number}")
        self.records.append(record)
        self.kernels.append(structs.replace(kernel, tripwires=kernel.tripwires | {name: record}))

    def _memory(self, variant: Variant) -> DeviceMemory:
        triples = zip(self.kernels, variant.stages, self.marks, strict=True)
        calls = [bind(kernel, _with_program(s, mark), variant)[0] for kernel, s, mark in triples]
        return DeviceMemory(self.executor.device, variant, calls, self._launching)

    def _launching(self) -> AbstractContextManager[None]:
        phase = Phase.LAUNCH if self.launched else Phase.FIRST_LAUNCH
        self.launched = True
        return self.executor.watch.during(phase)

    def _runs(self, memory: DeviceMemory) -> Iterator[Lines]:
        """A memory's marks add up over its runs. Once all are set, more runs would tell nothing."""
        found = []
        for probe in self._probes(memory):
            if probe.variants:
                with closing(self._memory(probe.variants[0])) as other:
                    other.run(probe.data, Fill.HIGH)
                    yield from self._recorded(other)
                continue
            memory.run(probe.data, Fill.HIGH)
            found = self._recorded(memory)
            if not any(one.missed or one.statements_missed for one in found):
                break
        yield from found

    def _recorded(self, memory: DeviceMemory) -> list[Lines]:
        found = []
        for mark, record in zip(self.marks, self.records, strict=True):
            words = memory.recorded(record)
            marks = words[len(words) - len(mark.runs) :]
            if words.max() > 1 or words.sum() != marks.sum():
                raise Unsupported("the kernel overwrote the record of its lines")
            found.append(mark.lines(marks.astype(bool).tolist()))
        return found

    def _probes(self, memory: DeviceMemory) -> Iterator[Probe]:
        executor, variant, chosen = self.executor, self.variant, self.options.patterns
        launches = [
            (call, stage)
            for stage, calls in zip(variant.stages, memory.stages, strict=True)
            for call in calls
        ]
        oracle = Oracle(
            variant,
            self.options.seed,
            lambda: together(
                executor.arithmetic(call.specialised, stage, variant.has_halves)
                for call, stage in launches
            ),
            lambda: any(executor.takes_whole_parts(call.kernel, stage) for call, stage in launches),
        )
        oracle.on_evaluation = lambda: executor.watch.enter(Phase.HOST)
        survey, has_run = Survey(oracle), False

        def is_wanted(name: str, caution: Caution | None) -> bool:
            """A run that can only warn is no test of the lines that it reaches."""
            return name in chosen if chosen else caution is None

        for probes in (data_probes(survey, is_wanted), memory_probes(survey, is_wanted, memory)):
            for probe in probes:
                has_run = True
                yield probe
        if not has_run:
            yield Probe("mixed", survey.ordinary)
