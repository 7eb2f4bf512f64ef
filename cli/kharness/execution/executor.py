"""Inside a worker: builds, binds, runs and judges one variant after another."""

import gc
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

from kharness.catalogue.features import respelling
from kharness.catalogue.variant import Stage, Variant
from kharness.core.arithmetic import Arithmetic, together
from kharness.core.errors import InputError, Place
from kharness.core.options import ExportRequest, Options
from kharness.core.results import COMPILED_ONLY, Finding, Kind, Result, Status
from kharness.devices.protocol import BuildError, Device, Unsupported
from kharness.execution import subgroups
from kharness.execution.capture import Capture
from kharness.execution.jobs import FAILED_BY_CHANCE, Job, Reply, result_for
from kharness.execution.races import NO_DETECTOR
from kharness.execution.watch import Phase, Watch
from kharness.judge.build_errors import build_finding
from kharness.judge.failure import Verdict
from kharness.judge.precision import through_halves
from kharness.judge.repeats import is_still_wrong
from kharness.judge.sanitizer import sanitizer_findings
from kharness.judge.trials import Session, Trials
from kharness.languages.language import Halves, Kernel
from kharness.launch.binding import Call, bind
from kharness.launch.builder import Builder
from kharness.launch.images import Doubt, image_doubts
from kharness.launch.memory import DeviceMemory
from kharness.reference.oracle import Oracle
from kharness.reference.survey import Survey
from kharness.tensors.patterns import Pattern
from kharness.tensors.poison import Fill

_MAX_FAILURE_EVIDENCE = 1 << 26  # bytes of tensors
# A kernel that fails by chance keeps to a set order of one failure and one pass in at most a
# quarter of the rounds, so it gets through ten of them less than once in a million times.
_ROUNDS = 10
_ONLY_INDIRECTLY = (
    "fails when batched or cached, but passes built alone: suspect undefined behaviour"
)


class Executor:
    """A lost device is not handled here: the pool treats it as it does a dead worker."""

    def __init__(self, device: Device, watch: Watch, capture: Capture) -> None:
        self.device, self.watch, self.capture = device, watch, capture
        self.description = device.describe()
        self.builder = Builder(device)
        self._arithmetics: dict[Hashable, Arithmetic] = {}
        self._whole_parts: dict[Hashable, bool] = {}
        self._supports = cache(lambda language, feature: language.supports(device, feature))

    def run(self, job: Job) -> Iterator[Reply]:
        variants = [variant for _, variant in job.variants]
        self._arithmetics.clear()
        self._whole_parts.clear()
        if job.options.traces_lines:
            yield from self._trace_lines(job)
            return
        with self.watch.during(Phase.BUILD):
            stages = [stage for v in variants if not self.lacking(v) for stage in v.stages]
            for variant in filter(lambda variant: variant.has_halves, variants):
                self._supports(variant.stages[0].program.language, "fp16")  # its probe may print
        self.build_batches(stages, job.options)
        for variant in variants:
            start = time.perf_counter()
            attempt = self._confirmed(variant, job.options)
            result = replace(attempt.result, seconds=time.perf_counter() - start)
            self.watch.has_diagnosed = False
            yield Reply(result, attempt.spent)
            if not variant.is_small:
                del attempt, result
                gc.collect()

    @cached_property
    def _trace_lines(self) -> Callable[[Job], Iterator[Reply]]:
        from kharness.execution.line_runs import LineRuns  # most runs never need pcpp

        return LineRuns(self).run

    def build_batches(self, stages: Sequence[Stage], options: Options) -> None:
        with self.watch.during(Phase.BATCH):
            batches = self.builder.plan(stages, options)
        for batch in batches:
            with self.watch.during(Phase.BATCH):
                self.builder.build(batch, options)

    def lacking(self, variant: Variant) -> list[str]:
        language = variant.stages[0].program.language
        implied = (subgroups.FEATURE,) if variant.subgroup_size else ()
        needed = dict.fromkeys((*variant.requires, *implied))
        return [name for name in needed if not self._supports(language, name)]

    def arithmetic(self, kernel: Kernel, stage: Stage, has_halves: bool) -> Arithmetic:
        program = stage.program
        key = (program, stage.kernel, has_halves, *kernel.constants.items())
        if key not in self._arithmetics:
            language = program.language
            halves = Halves(has_halves, lambda: self._supports(language, "fp16"))
            found = language.arithmetic(self.device, kernel, program, stage.kernel, halves)
            self._arithmetics[key] = found
        return self._arithmetics[key]

    def takes_whole_parts(self, kernel: Kernel, stage: Stage) -> bool:
        program, key = stage.program, (stage.program, stage.kernel)
        if key not in self._whole_parts:
            found = program.language.takes_whole_parts(self.device, kernel, program, stage.kernel)
            self._whole_parts[key] = found
        return self._whole_parts[key]

    def _confirmed(self, variant: Variant, options: Options) -> "_Attempt":
        """A batched or cached program's failure stands only once a plain build has been tried.

        If that passes, the failure is the batch's own only if both go on as they began. Otherwise
        the kernel fails by chance, which is a failure. A large variant is not judged again if the
        plain build gives the same bits.
        """
        first = _Attempt(self, variant, options)
        if first.direct or not (options.confirm and first.result.status.is_red):
            return first
        alone = replace(options, batch=False, cache=False)
        plain = _Attempt(self, variant, alone, first.recorded)
        if plain.result.status is Status.SKIP:
            return first
        if plain.result.status.is_red:
            known = {(finding.kind, finding.tensor) for finding in plain.result.findings}
            seen = first.result.findings if first.result.status is Status.FAIL else ()
            plain.add(*(finding for finding in seen if (finding.kind, finding.tensor) not in known))
            return plain
        is_steady = Kind.NONDETERMINISTIC not in first.result.kinds and all(
            _facts(_Attempt(self, variant, options).result) == _facts(first.result)
            and _Attempt(self, variant, alone).result.status is Status.PASS
            for _ in range(_ROUNDS)
        )
        if not is_steady:
            first.add(FAILED_BY_CHANCE)
            return first
        if first.result.status is Status.FAIL:
            warnings = (*plain.result.warnings, _ONLY_INDIRECTLY)
            plain.result = replace(plain.result, warnings=warnings)
        return plain


def _facts(result: Result) -> list[object]:
    """The findings without their commentary, which has no say in a verdict."""
    return [replace(finding, notes=(), diagnosis=()) for finding in result.findings]


class _Attempt:
    """One variant on one build."""

    def __init__(
        self, executor: Executor, variant: Variant, options: Options, earlier: Verdict | None = None
    ) -> None:
        """`earlier` is another build's verdict, which holds if its record is repeated."""
        self.executor, self.variant, self.options = executor, variant, options
        self.earlier = earlier
        self.recorded: Verdict | None = None
        self.direct, self.spent, self.launched = True, False, False
        self.kernels: list[Kernel] = []
        self.launches: list[tuple[Call, Stage]] = []
        self.through_halves: frozenset[str] = frozenset()
        self.logs: list[str] = []
        self.doubts: list[Doubt] = []
        self.warnings = list(variant.warnings)
        executor.capture.clear()
        executor.watch.enter(Phase.HOST)
        executor.watch.announce("", False)
        try:
            self.result = self._outcome()
        except Unsupported as error:
            self.result = self._result(Status.SKIP, reason=str(error))
        except InputError as error:
            self.result = self._error(error.message, error.place)
        except MemoryError:
            self.result = self._error("the host ran out of memory", None)
        if self.result.status.is_red or options.evidence == "all":
            self.result = replace(self.result, output=executor.capture.text())

    def add(self, *findings: Finding) -> None:
        self.result = replace(self.result, findings=(*self.result.findings, *findings))

    def _result(self, status: Status, *findings: Finding, **fields: Any) -> Result:
        return result_for(
            self.variant,
            status,
            self.executor.description.identity,
            findings=findings,
            log="\n".join(dict.fromkeys(filter(None, self.logs))),
            warnings=tuple(dict.fromkeys(self.warnings)),
            **fields,
        )

    def _error(self, message: str, place: Place | None) -> Result:
        headline, *notes = message.split("\n")
        place = place or self.variant.place
        finding = Finding(Kind.ERROR, headline, place=place, notes=tuple(notes))
        return self._result(Status.ERROR, finding)

    def _outcome(self) -> Result:
        self.variant.require_judged()
        if lacking := self.executor.lacking(self.variant):
            raise Unsupported(f"the device lacks {', '.join(lacking)}{respelling(lacking)}")
        if self.variant.subgroup_size:
            subgroups.require_offered(self.executor.description, self.variant.subgroup_size)
        stages = []
        for stage in self.variant.stages:
            try:
                stages.append(self._calls(stage))
            except BuildError as error:
                return self._unbuilt(stage, error)
        if self.options.compile_only:
            facts = self._facts(stages) if self.options.evidence == "all" else {}
            return self._result(Status.SKIP, reason=COMPILED_ONLY, **facts)
        try:
            self._require_subgroup_size(stages)
            return self._run(stages)
        except BuildError as error:  # a saved binary that loads, but gives no kernel
            return self._unbuilt(self.variant.stages[0], error)

    def _unbuilt(self, stage: Stage, error: BuildError) -> Result:
        log, place = stage.program.map_log(str(error))
        self.logs.append(log)
        if stage.program.unit.edited_from:  # nobody reads the advice, which is slow to find
            return self._result(Status.FAIL, Finding(Kind.BUILD_ERROR, "the edit does not build"))
        finding = build_finding(log, place, stage)
        advice = (*subgroups.advice(self.executor.description, str(error)), *finding.diagnosis)
        return self._result(Status.FAIL, replace(finding, diagnosis=advice))

    def _calls(self, stage: Stage) -> list[Call]:
        with self.executor.watch.during(Phase.BUILD):
            kernel, direct = self.executor.builder.get(stage, self.options)
        self.direct &= direct
        self.kernels.append(kernel)
        self.logs.append(stage.program.map_log(kernel.log)[0])
        calls, warnings = bind(kernel, stage, self.variant)
        self.launches += [(call, stage) for call in calls]
        self.warnings += [*stage.warnings, *warnings]
        with self.executor.watch.during(Phase.BUILD):
            self.doubts += image_doubts(self.executor.device, stage, calls)
        return calls

    def _require_subgroup_size(self, stages: Sequence[Sequence[Call]]) -> None:
        if wanted := self.variant.subgroup_size:
            with self.executor.watch.during(Phase.BUILD):  # a driver may generate code to answer
                for stage, calls in zip(self.variant.stages, stages, strict=True):
                    subgroups.require_running(self.executor.device, stage, calls, wanted)

    def _launching(self) -> AbstractContextManager[None]:
        phase = Phase.LAUNCH if self.launched else Phase.FIRST_LAUNCH
        self.launched = True
        return self.executor.watch.during(phase)

    def _run(self, stages: Sequence[Sequence[Call]]) -> Result:
        variant, options = self.variant, self.options
        oracle = Oracle(variant, options.seed, self._arithmetic, self._takes_whole_parts)
        oracle.on_evaluation = lambda: self.executor.watch.enter(
            Phase.HOST
        )  # each has its own time
        if options.export:
            return self._exported(oracle, options.export)
        with closing(
            DeviceMemory(self.executor.device, variant, stages, self._launching)
        ) as memory:
            self.spent = options.sanitize  # unless it gets to say otherwise
            verdict = self._verdict(memory, oracle)
            self.recorded = verdict if verdict.record else None
            self.spent = memory.is_spent
            timings = () if verdict.findings else tuple(self._time(memory, oracle))
        self.warnings += verdict.warnings
        if not verdict.findings:
            self.warnings += [doubt.text for doubt in self.doubts if doubt.is_grave]
        small = variant.nbytes <= _MAX_FAILURE_EVIDENCE
        wanted = options.evidence == "all" or (options.evidence == "failures" and small)
        return self._result(
            Status.FAIL if verdict.findings else Status.PASS,
            *self._with_doubts(verdict.findings),
            used=verdict.used,
            timings=timings,
            evidence=verdict.evidence if wanted else None,
            rules=verdict.rules,
            uses_local_memory=any(calls[0].uses_local_memory for calls in stages),
            **(self._facts(stages) if options.evidence == "all" else {}),
        )

    def _exported(self, oracle: Oracle, request: ExportRequest) -> Result:
        from kharness.execution.recorder import Recorder

        recorder = Recorder(oracle, request, self.executor.description, self._bound, self._reopen)
        self.through_halves = recorder.through_halves()
        files = recorder.files(self.options.timeout)
        return self._result(Status.SKIP, reason="exported, not judged", exported=files)

    def _with_doubts(self, findings: Sequence[Finding]) -> Sequence[Finding]:
        """An image that may not fit leads a failure's diagnosis."""
        if not findings:
            return findings
        first, *others = findings
        doubts = dict.fromkeys(doubt.text for doubt in self.doubts)
        return [replace(first, diagnosis=(*doubts, *first.diagnosis)), *others]

    def _facts(self, stages: Sequence[Sequence[Call]]) -> dict[str, Any]:
        """What goes with a result's evidence."""
        listed = ("\n".join(map(str, calls[0].from_catalogue)) for calls in stages)
        arithmetic = replace(self._arithmetic(), takes_whole_parts=self._takes_whole_parts())
        device, wanted = self.executor.device, self.variant.subgroup_size
        sizes = tuple(subgroups.running_size(device, calls[0], wanted) for calls in stages)
        return {"arguments": tuple(listed), "arithmetic": arithmetic, "subgroup_sizes": sizes}

    def _arithmetic(self) -> Arithmetic:
        found = together(
            self.executor.arithmetic(call.specialised, stage, self.variant.has_halves)
            for call, stage in self.launches
        )
        return replace(found, through_halves=self.through_halves)

    def _takes_whole_parts(self) -> bool:
        pairs = zip(self.kernels, self.variant.stages, strict=True)
        return any(self.executor.takes_whole_parts(*pair) for pair in pairs)

    def _bound(self, variant: Variant) -> list[list[Call]]:
        pairs = zip(self.kernels, variant.stages, strict=True)
        return [bind(kernel, stage, variant)[0] for kernel, stage in pairs]

    def _reopen(self, variant: Variant) -> DeviceMemory:
        return DeviceMemory(self.executor.device, variant, self._bound(variant), self._launching)

    def _begin_diagnosis(self) -> bool:
        self.executor.watch.has_diagnosed = self.options.diagnoses
        return self.options.diagnoses

    def _verdict(self, memory: DeviceMemory, oracle: Oracle) -> Verdict:
        """A sanitizer's reports, from whichever run, say more than the wrong values do."""
        options, verdict = self.options, Verdict()
        if options.sanitize:
            memory.run(oracle.data(Pattern("mixed")), Fill.NAN)
        if not (memory.reports or options.only_races):
            self.through_halves = through_halves(memory, lambda: oracle.data(Pattern("mixed")))
            session = Session(self._reopen, self.executor.watch.announce, self._begin_diagnosis)
            survey = Survey(oracle)
            verdict = (
                self._known(memory, survey) or Trials(memory, survey, options, session).verdict()
            )
            self.executor.watch.announce("", False)
        if memory.reports:
            verdict = Verdict(tuple(sanitizer_findings(memory.reports, self.variant)))
        elif options.only_races and (why := self.executor.description.no_race_detector):
            self.spent = memory.is_spent
            raise Unsupported(f"{NO_DETECTOR} {why}")
        return verdict

    def _known(self, memory: DeviceMemory, survey: Survey) -> Verdict | None:
        """A failure that another run has established, if this one has it too."""
        earlier, witness = self.earlier, self.options.witness
        if earlier and earlier.record and earlier.record.is_repeated(memory):
            return earlier
        if witness and is_still_wrong(witness, memory, survey):
            message = f"'{witness.tensor}' is as wrong as before at {witness.index}"
            return Verdict((Finding(Kind(witness.kind), message, witness.tensor),))
        return None

    def _time(self, memory: DeviceMemory, oracle: Oracle) -> Iterator[float]:
        if self.options.timings:
            memory.run(oracle.data(Pattern("mixed")), Fill.HIGH)
        for _ in range(self.options.timings):
            with self._launching():
                seconds = memory.launch()
            yield seconds
