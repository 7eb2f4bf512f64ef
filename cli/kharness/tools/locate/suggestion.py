"""Decides whether an edit is worth suggesting: it must mend all known failures, and pass a fuzz."""

import time
from collections.abc import Callable, Generator, Sequence, Set
from contextlib import closing
from dataclasses import dataclass, replace

from kharness.catalogue.selection import Selection
from kharness.catalogue.variant import Variant
from kharness.core.options import Options
from kharness.core.results import Proposal, Result, Status
from kharness.execution.pool import Results
from kharness.execution.runner import Runner
from kharness.tools.fuzz.fuzzer import Plan, fuzz
from kharness.tools.locate.search import Halted, require_verdict
from kharness.tools.locate.subject import Subject
from kharness.tools.mutate.mutants import Mutant
from kharness.tools.mutate.runs import mutated
from kharness.tools.shrink.reducer import Reducer

_FUZZED = 24
_OUT_OF_TIME = "the time ran out before an edit that passes was tried on enough variants"


@dataclass(frozen=True)
class Suggestion:
    mutant: Mutant
    passed: frozenset[str]
    """The ids of the selected variants that pass with it."""
    proposal: Proposal


class _EditedRunner(Runner):
    """Runs every variant with the edit, on another runner's workers."""

    def __init__(self, runner: Runner, mutant: Mutant) -> None:
        super().__init__(runner.scheduler)
        self.runner, self.mutant = runner, mutant

    def stream(self, variants: Sequence[Variant], options: Options) -> Results:
        return self.runner.stream(mutated(variants, self.mutant), options)


@dataclass(frozen=True)
class Vetting:
    selection: Selection
    before: dict[str, Status]
    """Of each variant without any edit. Those that have not run are added when they matter."""
    runner: Runner
    options: Options
    until: float
    seen: Callable[[], None]

    def suggestion(self, mutant: Mutant, subject: Subject) -> Suggestion | None:
        """None if a variant fails with the edit. Halts if it can be neither proved nor refuted."""
        runner, case = _EditedRunner(self.runner, mutant), subject.result.case
        if self._passed(runner, subject.unselected, self.options) is None:
            return None
        unknown = [one.variant() for one in self.selection.choices if one.id not in self.before]
        for result in self._results(self.runner, unknown, self.options):
            self.before[result.id] = result.status
        judged = (Status.PASS, Status.FAIL)
        choices = [choice for choice in self.selection.choices if self.before[choice.id] in judged]
        own = [choice for choice in choices if choice.case.id == case]
        others = [choice for choice in choices if choice.case.id != case]
        excused = {choice.id for choice in others if self.before[choice.id] is Status.FAIL}
        variants = [choice.variant() for choice in (*own, *others)]
        if (passed := self._passed(runner, variants, self.options, excused)) is None:
            return None
        other_data = replace(self.options, seed=self.options.seed + 1)
        if own[0].case.model.domain:
            fuzzed = self._fuzzed(Selection(own), Reducer(runner, other_data))
        else:
            fuzzed = 0 if self._passed(runner, variants[: len(own)], other_data) else None
        if fuzzed is None:
            return None
        _, old, new = zip(*mutant.changes, strict=True)
        proposal = Proposal(old, new, len(passed), fuzzed, len(excused - passed))
        return Suggestion(mutant, passed, proposal)

    def _passed(
        self,
        runner: Runner,
        variants: Sequence[Variant],
        options: Options,
        excused: Set[str] = frozenset(),
    ) -> frozenset[str] | None:
        passed: set[str] = set()
        with closing(self._results(runner, variants, options)) as results:
            for result in results:
                require_verdict(result)
                if result.status is Status.PASS:
                    passed.add(result.id)
                elif result.id not in excused:
                    return None
        return frozenset(passed)

    def _results(
        self, runner: Runner, variants: Sequence[Variant], options: Options
    ) -> Generator[Result, None, None]:
        if not variants:
            return
        self._seconds_left()
        with closing(runner.stream(variants, options)) as results:
            for count, (_, result) in enumerate(results, 1):
                self.seen()
                yield result
                if count < len(variants):
                    self._seconds_left()

    def _seconds_left(self) -> float:
        """Halts if there are none."""
        if (left := self.until - time.monotonic()) <= 0:
            raise Halted(_OUT_OF_TIME)
        return left

    def _fuzzed(self, selection: Selection, reducer: Reducer) -> int | None:
        watched = replace(reducer, seen=lambda result: self.seen())
        plan = Plan(count=_FUZZED, seconds=self._seconds_left(), shrink=False)
        run = fuzz(selection, watched, plan).run
        if run.interrupted:
            raise KeyboardInterrupt
        for result in run.results:
            require_verdict(result)
        return run.counts[Status.PASS] if run.ok else None
