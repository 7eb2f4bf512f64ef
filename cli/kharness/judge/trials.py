"""Runs a variant on every data pattern and memory check, until one shows a fault.

The first pattern runs with every fill, and must give the same bits each time. That one test
covers unwritten outputs, stray reads and chance alike; the cause finder then tells them apart.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from kharness.catalogue.checks import UPGRADE, warning
from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.devices.protocol import Unsupported
from kharness.judge.causes import CauseFinder
from kharness.judge.checks import Checks, Coverage
from kharness.judge.failure import Verdict, failure
from kharness.judge.limits import Expectation
from kharness.judge.probes import Caution, Probe, data_probes, memory_probes
from kharness.judge.vacuity import Vacuity
from kharness.launch.memory import DeviceMemory, Trial
from kharness.reference.oracle import Draw
from kharness.reference.survey import Survey
from kharness.tensors.dtypes import bits
from kharness.tensors.poison import Fill

_LATER_FILLS = {"positive": Fill.LOW, "wide": Fill.LOW, "ties": Fill.SMALL}  # else HIGH
_DRAWN_TOGETHER = 8
_OVER_LIMIT = f"within the limit of 'version: 1' but not of the reference's rounding; {UPGRADE}"


class Session(NamedTuple):
    """What the trials need from the worker."""

    reopen: Callable[[Variant], DeviceMemory]
    """Other memory for the same kernels."""
    announce: Callable[[str, bool], None]
    """Takes each probe's name and whether it can only warn, in case the worker dies in it."""
    begin_diagnosis: Callable[[], bool]
    """Tells that the findings are settled, and answers whether to seek clues to them."""


class Trials:
    def __init__(
        self, memory: DeviceMemory, survey: Survey, options: Options, session: Session
    ) -> None:
        self.memory, self.survey, self.options, self.session = memory, survey, options, session
        self.variant = memory.variant
        self.used = 0.0
        self.rules: dict[str, str] = {}
        self.cautions: dict[str, str] = {}
        """By check."""
        self.passed: list[Probe] = []
        self.vacuity = Vacuity(self.variant)
        self.coverage = Coverage(self.variant)
        self._announced = ("", False)

    def verdict(self) -> Verdict:
        evidence = None
        for probe in self._probes():
            self._announce(probe.name, probe.warning is not None)
            verdict = self._tried(probe)
            if verdict.findings:
                return replace(verdict, warnings=self._warnings(), rules=self.rules)
            evidence = evidence or verdict.evidence
            self._announce("harsh", False)  # the survey tries the reference on other data
        warnings = self._warnings()
        if not (self.options.sanitize or self.options.patterns):
            if findings := tuple(self.coverage.findings()):
                return Verdict(findings, None, warnings, evidence, self.rules)
            self.vacuity.require_something_judged()
            warnings += tuple(self.vacuity.warnings())
        used = self.used if self.variant.expect or not self.variant.check else None
        return Verdict((), used, warnings, evidence, self.rules)

    def _announce(self, name: str, only_warns: bool) -> None:
        self._announced = name, only_warns
        self.session.announce(name, only_warns)

    @contextmanager
    def _turned_to(self, probe: Probe) -> Iterator[None]:
        """An exception leaves the probe announced, for whoever handles it to see."""
        before = self._announced
        self._announce(probe.name, probe.warning is not None)
        yield
        self._announce(*before)

    def _warnings(self) -> tuple[str, ...]:
        return tuple(warning(text, check) for check, text in self.cautions.items())

    def _probes(self) -> Iterator[Probe]:
        chosen = self.options.patterns

        def is_wanted(name: str, caution: Caution | None) -> bool:
            if chosen and name not in chosen:
                return False
            self._announce(name, caution is not None)  # the reference comes next
            return self._is_news(caution)

        if self.options.sanitize:
            yield next(data_probes(self.survey, is_wanted), Probe("mixed", self.survey.ordinary))
            return
        ahead = self._sent_ahead(data_probes(self.survey, is_wanted))
        yield from (probe for probe in ahead if self._is_news(probe.warning))
        yield from memory_probes(self.survey, is_wanted, self.memory)
        if not self.passed:
            yield Probe("mixed", self.survey.ordinary)

    def _is_news(self, caution: Caution | None) -> bool:
        return caution is None or caution.check not in self.cautions

    def _sent_ahead(self, probes: Iterator[Probe]) -> Iterator[Probe]:
        """The same probes. A distant device works on the next ones while one is judged.

        A small variant's are drawn several at a time for any device: a launch pushes the reference
        out of the processor's caches. Both begin once the first has passed, as most faults show
        there.
        """
        waiting: deque[Probe] = deque()
        may_draw_ahead = self.options.send_ahead and not self.variant.may_share_state
        try:
            for probe in probes:
                waiting.append(probe)
                may_send = self.passed and may_draw_ahead
                room = self.memory.room_ahead // len(self._fills(probe)) if may_send else 0
                if room:
                    self._send(probe, self.memory)
                elif may_send and self.variant.is_small and len(waiting) < _DRAWN_TOGETHER:
                    continue
                while len(waiting) > room:
                    yield waiting.popleft()
        except (InputError, MemoryError):  # it counts only if the earlier probes pass
            yield from waiting
            raise
        yield from waiting

    def _send(self, probe: Probe, memory: DeviceMemory) -> None:
        for fill in self._fills(probe) if memory.room_ahead else ():
            memory.send_ahead(probe.data, fill, partial(self._turned_to, probe))

    def _fills(self, probe: Probe) -> list[Fill]:
        is_checked = self.variant.check and Checks(self.survey.oracle, probe.draw).names
        if (probe.variants or is_checked or not self.passed) and not self.options.sanitize:
            return list(Fill)
        return [_LATER_FILLS.get(probe.name, Fill.HIGH)]

    def _tried(self, probe: Probe) -> Verdict:
        try:
            if not probe.variants:
                return self._judged(probe, self.memory)
            return self._tried_on_others(probe)
        except Unsupported:
            if probe.warning is None and not probe.variants:
                raise
            return Verdict()  # the device has run the variant as the catalogue states it

    def _tried_on_others(self, probe: Probe) -> Verdict:
        """It is enough to pass one. The first stands for them all if none does."""
        expectations = self._expectations(probe)
        checks = Checks(self.survey.oracle, probe.draw)
        for variant in probe.variants if len(probe.variants) > 1 else ():
            with closing(self.session.reopen(variant)) as memory:
                if not self._alarm(probe, memory, expectations, checks):
                    return Verdict()
        with closing(self.session.reopen(probe.variants[0])) as memory:
            return self._judged(probe, memory)

    def _judged(self, probe: Probe, memory: DeviceMemory) -> Verdict:
        expectations = self._expectations(probe)
        checks = Checks(self.survey.oracle, probe.draw)
        seen = self._alarm(probe, memory, expectations, checks)
        evidence = None
        if not seen and self.options.evidence == "all" and not self.passed:
            finder = CauseFinder(memory, probe.data, expectations, checks, [])
            seen = finder.trials if finder.findings() else []  # its runs count as any others do
            evidence = finder.evidence(probe.name)
        if not self.rules:
            self.rules = {name: expectation.rule for name, expectation in expectations.items()}
            self.rules |= {name: "check" for name in checks.names if name not in self.rules}
        if seen and probe.warning is None:
            for expectation in expectations.values() if self.options.evidence == "all" else ():
                expectation.refine_fully()  # an explanation shows the limits that it saves
            begin = self.session.begin_diagnosis
            return failure(probe, memory, expectations, checks, seen, self.passed, begin)
        if seen and probe.warning:
            self.cautions[probe.warning.check] = probe.warning.text
        self.passed.append(probe._replace(draw=probe.draw._replace(data={}, expected={}, masks={})))
        return Verdict(evidence=evidence)

    def _expectations(self, probe: Probe) -> dict[str, Expectation]:
        return {name: Expectation(self.survey, name, probe.draw) for name in probe.draw.expected}

    def _alarm(
        self,
        probe: Probe,
        memory: DeviceMemory,
        expectations: dict[str, Expectation],
        checks: Checks,
    ) -> list[Trial]:
        """The trials that show a fault, if any does."""
        fills = self._fills(probe)
        self._send(probe, memory)
        first = memory.run(probe.data, fills[0])
        if self._is_wrong(probe, first, expectations) or checks.fail(first):
            return [first.kept()]
        if not probe.variants and probe.warning is None:
            self.vacuity.see(expectations, checks, first)
        if len(fills) == 1:
            return []
        steady = list(filter(self.variant.is_steady, self.variant.judged))
        # Equal bits need no second judgement.
        unsteady = {name: one for name, one in expectations.items() if name not in steady}
        trials = [first.kept()]
        for fill in fills[1:]:
            trial = memory.run(probe.data, fill)
            differs = any(_differs(name, trials[0], trial, probe.draw) for name in steady)
            is_wrong = differs or self._is_wrong(probe, trial, unsteady) or checks.fail(trial)
            expectations |= unsteady  # `_is_wrong` may have put format 1's in their place
            if is_wrong:
                return [trials[0], trial.kept()]
            if checks.names:
                trials.append(trial.kept())
        if checks.leave_poison(memory, trials):
            # Small integers in an order that varies may each have looked like poison by chance.
            trials += [memory.run(probe.data, fill).kept() for fill in fills]
            if checks.leave_poison(memory, trials):
                return trials
        self.coverage.see(checks, memory, trials)
        return []

    def _is_wrong(self, probe: Probe, trial: Trial, expectations: dict[str, Expectation]) -> bool:
        used = _used(trial, expectations)
        if used > 1 and self.variant.version == 1:
            # In place, so that a failure is explained by the limit that it broke.
            for name in [name for name, one in expectations.items() if not one.as_format_1]:
                expectations[name] = Expectation(self.survey, name, probe.draw, as_format_1=True)
            used = _used(trial, expectations)
            if used <= 1 and probe.warning is None and self.variant.checks("limit"):
                self.cautions["limit"] = _OVER_LIMIT
        if used > 1 or trial.damage:
            return True
        if not probe.draw.pattern.is_harsh:  # there, a limit is measured no further than needed
            self.used = max(self.used, used)
        return False


def _used(trial: Trial, expectations: Mapping[str, Expectation]) -> float:
    shares = (one.compare(trial.outputs[name]).used for name, one in expectations.items())
    return max(shares, default=0.0)


def _differs(name: str, one: Trial, other: Trial, draw: Draw) -> bool:
    unequal = bits(one.outputs[name]) != bits(other.outputs[name])
    return bool(unequal.any() and (unequal & ~draw.free(name)).any())
