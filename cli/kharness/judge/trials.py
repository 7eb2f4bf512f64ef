"""Runs a variant on every data pattern and poison fill, until one shows a fault.

The first pattern runs with all three fills, and must give the same bits each time. That one test
covers unwritten outputs, stray reads and chance alike; the cause finder then tells them apart.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from kharness.core.options import Options
from kharness.core.results import Evidence, Finding, Kind
from kharness.devices.protocol import Unsupported
from kharness.judge.causes import CauseFinder
from kharness.judge.limits import Expectation
from kharness.judge.stages import attribute
from kharness.launch.memory import DeviceMemory, Trial
from kharness.reference.oracle import Oracle
from kharness.tensors.dtypes import Arrays, bits
from kharness.tensors.poison import Fill

_LATER_FILLS = {"positive": Fill.LOW, "wide": Fill.LOW}  # else HIGH: far from the data


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...] = ()
    used: float | None = None
    warnings: tuple[str, ...] = ()
    evidence: Evidence | None = None


class Trials:
    def __init__(self, memory: DeviceMemory, oracle: Oracle, options: Options) -> None:
        self.memory, self.oracle, self.options = memory, oracle, options
        self.used = 0.0
        self.constants = dict.fromkeys(memory.variant.expect, (-math.inf, math.inf))

    def verdict(self) -> Verdict:
        options, evidence = self.options, None
        chosen = [pattern for pattern in self.oracle.patterns if pattern in options.patterns]
        patterns = chosen or self.oracle.patterns
        for number, pattern in enumerate(patterns[: 1 if options.sanitize else None]):
            data = self.oracle.data(pattern)
            later = _LATER_FILLS.get(pattern, Fill.HIGH)
            fills = [later] if number or options.sanitize else list(Fill)
            if seen := self._alarm(pattern, data, fills):
                return self._failure(pattern, data, seen, passed=patterns[:number])
            if options.evidence == "all" and not number:
                finder = CauseFinder(self.memory, data, self._expectations(pattern, data), [])
                if finder.findings():  # its own runs count as any others do
                    return self._failure(pattern, data, finder.trials, passed=[])
                evidence = finder.evidence(pattern)
        warnings = tuple(
            f"a constant would pass for '{name}': its expected values barely vary"
            for name, (low, high) in self.constants.items()
            if low <= high and not (options.sanitize or options.patterns)
        )
        return Verdict((), self.used, warnings, evidence)

    def _expectations(self, pattern: str, data: Arrays) -> dict[str, Expectation]:
        expected = self.oracle.expected(data)
        return {name: Expectation(self.oracle, name, pattern, data, expected) for name in expected}

    def _alarm(self, pattern: str, data: Arrays, fills: list[Fill]) -> list[Trial]:
        """The trials that show a fault, if any does."""
        expectations = self._expectations(pattern, data)
        first = self.memory.run(data, fills[0])
        if self._is_wrong(first, expectations):
            return [first.kept()]
        self._narrow_constants(expectations)
        if len(fills) == 1:
            return []
        same_bits = self.memory.variant.judged if self.memory.variant.deterministic else []
        if same_bits:
            expectations.clear()  # equal bits need no second judgement, and these arrays are large
        first = first.kept()
        for fill in fills[1:]:
            trial = self.memory.run(data, fill)
            differs = any(
                (bits(first.outputs[n]) != bits(trial.outputs[n])).any() for n in same_bits
            )
            if differs or self._is_wrong(trial, expectations):
                return [first, trial.kept()]
        return []

    def _is_wrong(self, trial: Trial, expectations: Mapping[str, Expectation]) -> bool:
        for name, expectation in expectations.items():
            self.used = max(self.used, expectation.compare(trial.outputs[name]).used)
        return bool(trial.damage) or self.used > 1

    def _narrow_constants(self, expectations: Mapping[str, Expectation]) -> None:
        for name, expectation in expectations.items():
            low, high = self.constants[name]
            if low <= high:
                least, most = expectation.constants_allowed()
                self.constants[name] = max(low, least), min(high, most)

    def _failure(self, pattern: str, data: Arrays, seen: list[Trial], passed: list[str]) -> Verdict:
        try:
            return self._explained(pattern, data, seen, passed)
        except Unsupported as error:  # a skip must not hide what has been seen
            kind = Kind.STRAY_WRITE if any(trial.damage for trial in seen) else Kind.MISMATCH
            notes = (f"the runs that would say more could not be made: {error}",)
            message = f"the result is wrong with '{pattern}' data"
            return Verdict((Finding(kind, message, notes=notes, details={"pattern": pattern}),))

    def _explained(
        self, pattern: str, data: Arrays, seen: list[Trial], passed: list[str]
    ) -> Verdict:
        from kharness.judge.diagnosis import diagnosed  # a green run never pays for it

        finder = CauseFinder(self.memory, data, self._expectations(pattern, data), seen)
        findings = attribute(finder.findings(), self.memory, data) or [
            # The alarm was real, so it must never end as a pass.
            Finding(Kind.NONDETERMINISTIC, "the reference gave other values for the same inputs")
        ]
        notes = (f"with '{pattern}' data; passes with {', '.join(passed)}",) if passed else ()
        findings = [
            replace(f, notes=f.notes + notes, details={**f.details, "pattern": pattern})
            for f in findings
        ]
        evidence, tensors = finder.evidence(pattern), self.memory.variant.tensors
        findings = [diagnosed(f, evidence, finder.expectations, tensors) for f in findings]
        return Verdict(tuple(findings), evidence=evidence)
