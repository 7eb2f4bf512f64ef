"""Decides whether an edit is worth suggesting: it must pass the selection, and then a fuzz."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from kharness.catalogue.selection import Selection
from kharness.catalogue.variant import Variant
from kharness.core.options import Options
from kharness.core.results import Run, Status
from kharness.execution.pool import Results
from kharness.execution.runner import Runner
from kharness.tools.fuzz.fuzzer import Plan, fuzz
from kharness.tools.mutate.mutants import Mutant
from kharness.tools.mutate.runs import mutated
from kharness.tools.shrink.reducer import Reducer

_FUZZED = 24


@dataclass(frozen=True)
class Suggestion:
    mutant: Mutant
    passed: frozenset[str]
    """The ids of the selected variants that pass with it."""
    still_failing: int
    """Variants of other cases, which failed before too."""
    fuzzed: int
    """Variants from the domain. With no domain, the case's own ran again on other data."""

    @property
    def diff(self) -> str:
        file = self.mutant.place.file
        lines = [f"--- {file}", f"+++ {file}"]
        for place, before, after in self.mutant.changes:
            lines += [f"@@ -{place.line} +{place.line} @@", f"-{before}", f"+{after}"]
        return "".join(f"{line}\n" for line in lines)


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
    run: Run
    """Without any edit."""
    runner: Runner
    options: Options
    until: float
    seen: Callable[[], None]

    def suggestion(self, mutant: Mutant, case: str) -> Suggestion | None:
        """None too if the time runs out, as the edit is then unproven."""
        runner = _EditedRunner(self.runner, mutant)
        before = {result.id: result.status for result in self.run.results}
        judged = (Status.PASS, Status.FAIL, None)
        choices = [choice for choice in self.selection.choices if before.get(choice.id) in judged]
        own = [choice for choice in choices if choice.case.id == case]
        others = [choice for choice in choices if choice.case.id != case]
        excused = {choice.id for choice in others if before.get(choice.id) is Status.FAIL}
        variants = [choice.variant() for choice in (*own, *others)]
        if (passed := self._passed(runner, variants, self.options, excused)) is None:
            return None
        other_data = replace(self.options, seed=self.options.seed + 1)
        if own[0].case.model.domain:
            fuzzed = self._fuzzed(Selection(own), Reducer(runner, other_data))
        else:
            fuzzed = 0 if self._passed(runner, variants[: len(own)], other_data, set()) else None
        if fuzzed is None:
            return None
        return Suggestion(mutant, passed, len(excused - passed), fuzzed)

    def _passed(
        self, runner: Runner, variants: Sequence[Variant], options: Options, excused: set[str]
    ) -> frozenset[str] | None:
        passed: set[str] = set()
        if time.monotonic() >= self.until:
            return None
        with closing(runner.stream(variants, options)) as results:
            for count, (_, result) in enumerate(results, 1):
                self.seen()
                if result.status is Status.PASS:
                    passed.add(result.id)
                elif result.id not in excused:
                    return None
                if count < len(variants) and time.monotonic() >= self.until:
                    return None
        return frozenset(passed)

    def _fuzzed(self, selection: Selection, reducer: Reducer) -> int | None:
        if (left := self.until - time.monotonic()) <= 0:
            return None
        watched = replace(reducer, seen=lambda result: self.seen())
        run = fuzz(selection, watched, Plan(count=_FUZZED, seconds=left, shrink=False)).run
        if run.interrupted:
            raise KeyboardInterrupt
        return run.counts[Status.PASS] if run.ok else None
