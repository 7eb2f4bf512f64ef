"""Reduces a failing variant while it keeps failing in the same way."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from kharness.catalogue.expressions import spell
from kharness.catalogue.selection import Selection
from kharness.catalogue.variant import Params
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.core.results import FATAL_KINDS, Exit, Kind, Result, Run, Status
from kharness.execution.runner import Runner
from kharness.tools.shrink.domain import Domain, domain_of
from kharness.tools.shrink.regression import Regression, regression
from kharness.tools.shrink.shrinker import Answer, OutOfBudget, Point, Shrinker, size_of


@dataclass(frozen=True)
class Effort:
    """What shrinking one failure may take."""

    count: int = 1000
    seconds: float | None = None


@dataclass(frozen=True)
class Reduced:
    """What a search found, before a regression case is made of it."""

    smallest: Result
    neighbour: Result | None
    failing: tuple[Result, ...]
    """Every failure that it met, of whatever kind."""
    complete: bool
    interrupted: bool


@dataclass(frozen=True)
class Shrunk:
    kind: Kind
    original: Result
    smallest: Result
    neighbour: Result | None
    regression: Regression
    tried: int
    complete: bool
    """False if the effort was spent, or Ctrl-C pressed, with smaller variants left to try."""
    without_domain: tuple[str, ...]
    """Numbers above 1 that might go lower if they had a domain."""
    interrupted: bool = False


@dataclass(frozen=True)
class Shrinking:
    """The selected variants, and the smallest failure of each case that has any."""

    run: Run
    failures: tuple[Shrunk, ...]

    @property
    def interrupted(self) -> bool:
        return self.run.interrupted or any(failure.interrupted for failure in self.failures)

    @property
    def exit_code(self) -> Exit:
        return Exit.INTERRUPTED if self.interrupted else self.run.exit_code


def differences(params: Params, other: Params) -> Params:
    """The entries of `params` that `other` does not share."""
    return {name: value for name, value in params.items() if spell(value) != spell(other[name])}


@dataclass(frozen=True)
class Reducer:
    runner: Runner
    options: Options
    effort: Effort = Effort()
    seen: Callable[[Result], None] = lambda result: None
    asks_again: Callable[[Result], bool] = lambda result: True
    """Whether the smallest failure gets its second opinions."""

    def selection(self, selection: Selection) -> Shrinking:
        def watch(result: Result) -> bool:
            self.seen(result)
            return False

        start = time.perf_counter()
        run = self.runner.run(selection, self.options, watch, asks_again=lambda result: False)
        failures = () if run.interrupted else tuple(self.cases(failing_cases(selection, run)))
        return Shrinking(replace(run, seconds=time.perf_counter() - start), failures)

    def cases(self, failing: Sequence[tuple[Domain, Sequence[Result]]]) -> Iterator[Shrunk]:
        """Shrink the smallest of each case's failures."""
        for domain, results in failing:
            original = smallest_of(domain, results)
            shrunk = _Search(self, *domain.including(original.params), original).shrunk()
            yield shrunk
            if shrunk.interrupted:
                return

    def reduced(self, domain: Domain, original: Result) -> Reduced:
        return _Search(self, *domain.including(original.params), original).reduced()


def smallest_of(domain: Domain, results: Sequence[Result]) -> Result:
    return min(results, key=lambda result: size_of(domain.including(result.params)[1]))


def failing_cases(selection: Selection, run: Run) -> list[tuple[Domain, Sequence[Result]]]:
    """`--set` says where to start, so it does not narrow the domain."""
    found: list[tuple[Domain, Sequence[Result]]] = []
    for case in selection.cases:
        if results := [r for r in run.results if r.case == case.id and r.status is Status.FAIL]:
            free = replace(case, overrides={})
            found.append((domain_of(free, [*free.sweep(), *case.sweep()]), results))
    return found


class _Search:
    def __init__(self, reducer: Reducer, domain: Domain, start: Point, original: Result) -> None:
        self.reducer, self.domain, self.start = reducer, domain, start
        self.kind = original.findings[0].kind
        self.results = {start: original}
        self.allowed = reducer.effort.count
        self.deadline = time.monotonic() + (reducer.effort.seconds or math.inf)
        self.shrinker = Shrinker(domain.sizes, cache(self._admits), self._ask)
        if (
            self.kind in FATAL_KINDS
        ):  # each such failure costs a worker, so ask for no more than needed
            self.shrinker.widest_batch = 2

    def reduced(self) -> Reduced:
        interrupted = False
        try:
            complete = self.shrinker.shrink(self.start)
            point, smallest = self._confirmed()
            passing = self.shrinker.neighbours(point)
        except KeyboardInterrupt:
            complete, interrupted, passing = False, True, []
            point, smallest = self.shrinker.best, self.results[self.shrinker.best]
        nearest = min(passing, key=lambda other: self._distance(point, other), default=None)
        return Reduced(
            smallest=smallest,
            neighbour=self.results[nearest] if nearest else None,
            failing=tuple(r for r in self.results.values() if r.status is Status.FAIL),
            complete=complete and point == self.shrinker.best,
            interrupted=interrupted,
        )

    def shrunk(self) -> Shrunk:
        reducer, case, found = self.reducer, self.domain.case, self.reduced()
        smallest = found.smallest
        return Shrunk(
            kind=self.kind,
            original=self.results[self.start],
            smallest=smallest,
            neighbour=found.neighbour,
            regression=regression(
                case, smallest.params, self.kind, reducer.runner, reducer.options
            ),
            tried=len(self.results) - 1,
            complete=found.complete,
            without_domain=tuple(
                name
                for name, value in smallest.params.items()
                if type(value) is int and value > 1 and name not in case.model.domain
            ),
            interrupted=found.interrupted,
        )

    def _admits(self, point: Point) -> bool:
        """A variant that the catalogue cannot resolve is no candidate."""
        try:
            return self.domain.admits(point)
        except InputError:
            return False

    def _ask(self, points: Sequence[Point]) -> list[Answer]:
        if len(self.results) > self.allowed or time.monotonic() >= self.deadline:
            raise OutOfBudget
        variants = {}
        for point in points:
            try:
                variants[point] = self.domain.choice(point).variant()
            except InputError:
                continue
        options = replace(self.reducer.options, cache=False, confirm=False)
        results = self.reducer.runner.results(list(variants.values()), options)
        for point, result in zip(variants, results, strict=True):
            self.results[point] = result
            self.reducer.seen(result)
        return [self._answer(self.results.get(point)) for point in points]

    def _answer(self, result: Result | None) -> Answer:
        if result and result.status is Status.FAIL and self.kind in result.kinds:
            return Answer.FAILS
        return Answer.PASSES if result and result.status is Status.PASS else Answer.OTHER

    def _confirmed(self) -> tuple[Point, Result]:
        """The smallest point of the trail that fails again when run as `kharness run` would."""
        for point in reversed(self.shrinker.trail):
            alone = Selection([self.domain.choice(point)])
            run = self.reducer.runner.run(
                alone, self.reducer.options, asks_again=self.reducer.asks_again
            )
            if run.interrupted:
                raise KeyboardInterrupt
            if self._answer(run.results[0]) is Answer.FAILS:
                return point, run.results[0]
        return self.start, self.results[self.start]

    def _distance(self, point: Point, other: Point) -> tuple[int, int, tuple[int, Point]]:
        changed = differences(self.domain.params(point), self.domain.params(other))
        steps = sum(abs(a - b) for a, b in zip(point, other, strict=True))
        return len(changed), steps, size_of(other)
