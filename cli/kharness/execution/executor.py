"""Inside a worker: builds, binds, runs and judges one variant after another."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from typing import Any

from kharness.catalogue.variant import Stage, Variant
from kharness.core.errors import InputError, Place
from kharness.core.options import Options
from kharness.core.results import COMPILED_ONLY, Finding, Result, Status
from kharness.devices.protocol import (
    Backend,
    BuildError,
    DeviceFault,
    Dispatch,
    LaunchRefused,
    Unsupported,
)
from kharness.execution.capture import Capture
from kharness.execution.jobs import Job, Reply, result_for
from kharness.execution.watch import Phase, Watch
from kharness.judge.build_advice import build_advice
from kharness.judge.sanitizer import refuse_if_fatal, sanitizer_findings
from kharness.judge.trials import Trials
from kharness.languages.opencl.arguments import parse_declaration
from kharness.launch.binding import bind, unused_entries
from kharness.launch.builder import Builder
from kharness.launch.memory import DeviceMemory
from kharness.reference.oracle import Oracle
from kharness.tensors.poison import Fill

_MAX_FAILURE_EVIDENCE = 1 << 26  # bytes of tensors


class Executor:
    def __init__(self, backend: Backend, watch: Watch, capture: Capture) -> None:
        self.backend, self.watch, self.capture = backend, watch, capture
        self.builder = Builder(backend, watch)

    def run(self, job: Job) -> Iterator[Reply]:
        variants = [variant for _, variant in job.variants]
        with self.watch.during(Phase.BUILD):
            runnable = [variant for variant in variants if not self.lacking(variant)]
        self.builder.prepare((s for variant in runnable for s in variant.stages), job.options)
        for variant in variants:
            start = time.perf_counter()
            attempt = self._confirmed(variant, job.options)
            result = replace(attempt.result, seconds=time.perf_counter() - start)
            yield Reply(result, attempt.spent)

    def lacking(self, variant: Variant) -> list[str]:
        return [feature for feature in variant.requires if not self.backend.supports(feature)]

    def _confirmed(self, variant: Variant, options: Options) -> "_Attempt":
        """A batched or cached program's failure stands only once a plain build has been tried."""
        first = _Attempt(self, variant, options)
        if first.direct or first.spent or not (options.confirm and first.result.status.is_red):
            return first
        plain = _Attempt(self, variant, replace(options, batch=False, cache=False))
        if plain.result.status is not Status.PASS:
            return plain
        again = _Attempt(self, variant, options).result
        if "nondeterministic" in first.result.kinds or _facts(again) != _facts(first.result):
            flaky = Finding("nondeterministic", "failed on one run and passed on another")
            first.result = replace(first.result, findings=(*first.result.findings, flaky))
            return first
        warning = (
            "fails when batched or cached, but passes built alone: suspect undefined behaviour"
        )
        plain.result = replace(plain.result, warnings=(*plain.result.warnings, warning))
        return plain


def _facts(result: Result) -> list[object]:
    """The findings without their commentary, which has no say in a verdict."""
    return [replace(finding, notes=(), diagnosis=()) for finding in result.findings]


class _Attempt:
    """One variant on one build."""

    def __init__(self, executor: Executor, variant: Variant, options: Options) -> None:
        self.executor, self.backend = executor, executor.backend
        self.variant, self.options = variant, options
        self.direct, self.spent, self.launched = True, False, False
        self.stage = variant.stages[0]
        self.logs: list[str] = []
        self.warnings: list[str] = []
        executor.capture.clear()
        self.result = self._outcome()
        if self.result.status.is_red or options.evidence == "all":
            self.result = replace(self.result, output=executor.capture.text())

    def _result(self, status: Status, *findings: Finding, **fields: Any) -> Result:
        log = "\n".join(dict.fromkeys(filter(None, self.logs)))
        fields |= {
            "findings": findings,
            "log": log,
            "warnings": tuple(dict.fromkeys(self.warnings)),
        }
        return result_for(self.variant, status, self.backend.device, **fields)

    def _outcome(self) -> Result:
        try:
            if lacking := self.executor.lacking(self.variant):
                raise Unsupported(f"the device lacks {', '.join(lacking)}")
            try:
                stages = [self._dispatches(stage) for stage in self.variant.stages]
            except BuildError as error:
                refuse_if_fatal(self.executor.capture.text())
                return self._result(Status.FAIL, self._build_finding(str(error)))
            if self.options.compile_only:
                arguments = _listed(stages) if self.options.evidence == "all" else ()
                return self._result(Status.SKIP, reason=COMPILED_ONLY, arguments=arguments)
            return self._run(stages)
        except Unsupported as error:
            return self._result(Status.SKIP, reason=str(error))
        except InputError as error:
            return self._error(error.message, error.place)
        except LaunchRefused as error:
            return self._error(str(error), self.stage.place if len(stages) == 1 else None)
        except MemoryError:
            return self._error("the host ran out of memory", None)
        except DeviceFault as error:
            self.spent = True
            return self._result(Status.FAIL, Finding("crash", str(error)))

    def _error(self, message: str, place: Place | None) -> Result:
        headline, *notes = message.split("\n")
        finding = Finding("error", headline, place=place or self.variant.place, notes=tuple(notes))
        return self._result(Status.ERROR, finding)

    def _build_finding(self, raw: str) -> Finding:
        log, place = self.stage.program.map_log(raw)
        self.logs.append(log)
        lines = log.splitlines() or ["the build failed"]
        headline = next((line for line in lines if "error" in line.lower()), lines[0])
        advice = tuple(build_advice(log, place, self.stage))
        headline = headline.removeprefix("error: ")
        return Finding(
            "build-error", headline, stage=self.stage.name, place=place, diagnosis=advice
        )

    def _dispatches(self, stage: Stage) -> list[Dispatch]:
        self.stage = stage
        compiled = self.executor.builder.get(stage, self.options)
        self.direct &= compiled.direct
        self.logs.append(stage.program.map_log(compiled.built.log)[0] if compiled.direct else "")
        kernel = compiled.kernel()
        signature = kernel.signature
        self.warnings += kernel.blind_spots
        if stage.signature is not None and self.variant.backend == "opencl":
            signature = list(map(parse_declaration, stage.signature))
            if kernel.signature is not None and len(kernel.signature) != len(signature):
                raise InputError(f"'signature' must list {len(kernel.signature)} arguments")
        if signature is None:
            raise InputError("this driver does not report kernel arguments; give a 'signature'")
        self.warnings += [
            f"{stage.arg_places[name]}: the kernel has no argument '{name}'"
            for name in unused_entries(stage, signature)
        ]
        return [
            Dispatch(kernel, bind(signature, one, stage, self.variant), one)
            for one in stage.launches
        ]

    def _launching(self) -> AbstractContextManager[None]:
        phase, self.launched = Phase.LAUNCH if self.launched else Phase.FIRST_LAUNCH, True
        return self.executor.watch.during(phase)

    def _run(self, stages: Sequence[Sequence[Dispatch]]) -> Result:
        variant, options = self.variant, self.options
        self.executor.watch.enter(Phase.HOST)
        oracle = Oracle(variant, options.seed)
        with closing(self.backend.session(list(variant.tensors.values()))) as session:
            memory = DeviceMemory(variant, session, stages, self._launching)
            if options.sanitize and (reported := self._sanitize(memory, oracle)):
                return self._result(Status.FAIL, *reported)
            verdict = Trials(memory, oracle, options).verdict()
            timings = () if verdict.findings else tuple(self._time(memory, oracle))
        self.warnings += verdict.warnings
        small = sum(tensor.nbytes for tensor in variant.tensors.values()) <= _MAX_FAILURE_EVIDENCE
        wanted = options.evidence == "all" or (options.evidence == "failures" and small)
        return self._result(
            Status.FAIL if verdict.findings else Status.PASS,
            *verdict.findings,
            used=verdict.used,
            timings=timings,
            evidence=verdict.evidence if wanted else None,
            arguments=_listed(stages) if wanted else (),
        )

    def _sanitize(self, memory: DeviceMemory, oracle: Oracle) -> list[Finding]:
        """The reports of the first stage that has any."""
        data = oracle.data(oracle.patterns[0])
        for count, stage in enumerate(self.variant.stages, 1):
            self.backend.reports()
            memory.run(data, Fill.NAN, stages=count)
            log = self.backend.reports()
            self.spent |= bool(log)  # Oclgrind falls silent after 1,000 reports in one process
            if findings := sanitizer_findings(log, stage, self.variant):
                return findings
        return []

    def _time(self, memory: DeviceMemory, oracle: Oracle) -> Iterator[float]:
        if self.options.timings:
            memory.run(oracle.data(oracle.patterns[0]), Fill.HIGH)
        for _ in range(self.options.timings):
            with self._launching():
                seconds = memory.session.time(
                    [dispatch for stage in memory.stages for dispatch in stage]
                )
            yield seconds


def _listed(stages: Sequence[Sequence[Dispatch]]) -> tuple[str, ...]:
    return tuple("\n".join(map(str, stage[0].arguments)) for stage in stages)
