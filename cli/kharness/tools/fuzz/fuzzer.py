"""Runs variants drawn from each case's `domain`, and shrinks those that fail."""

import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Literal

from kharness.catalogue.selection import Selection
from kharness.core.errors import InputError
from kharness.core.results import Exit, Kind, Result, Run, Status
from kharness.tools.fuzz.coverage import Coverage, coverage
from kharness.tools.fuzz.draws import Draws
from kharness.tools.fuzz.goals import DEFAULT_COUNT
from kharness.tools.fuzz.unexecuted import LineCoverage, line_coverage
from kharness.tools.shrink.domain import Domain, domain_of
from kharness.tools.shrink.reducer import Reducer, Shrunk
from kharness.tools.shrink.shrinker import Point

MOST_BY_DEFAULT = 1000
"""Twice the largest family that is owed, as families compete for their axes."""
# Fixed, so that the draws do not depend on the number of workers.
_FIRST_ROUND, _ROUND = 16, 64
# Tracing builds and runs a variant again, so all of it could take as long as the draws did.
_SHARE_FOR_LINES, _LEAST_FOR_LINES = 0.25, 2.0


@dataclass(frozen=True)
class Plan:
    """With neither limit: `DEFAULT_COUNT` variants a case, and more while goals are owed."""

    count: int | None = None
    seconds: float | None = None
    shrink: bool = True
    lines: Literal["none", "some", "all"] = "none"
    """For how many variants of a green case to trace source lines. `some` goes by the time."""


@dataclass(frozen=True)
class Fuzzing:
    run: Run
    coverage: tuple[Coverage, ...]
    failures: tuple[Shrunk, ...]
    without_domain: tuple[str, ...]
    """Cases that were not fuzzed."""

    @property
    def exit_code(self) -> Exit:
        return self.run.exit_code


@dataclass
class _Target:
    domain: Domain
    draws: Draws
    results: list[Result] = field(default_factory=list)
    passed: list[Point] = field(default_factory=list)
    lines: LineCoverage | None = None
    done: bool = False

    def take(self, count: int, plan: Plan) -> list[Point]:
        left = count if plan.count or plan.seconds else DEFAULT_COUNT - len(self.results)
        most = left if left > 0 else MOST_BY_DEFAULT - len(self.results)
        points = self.draws.take(min(count, most), only_owed=left <= 0)
        self.done = not points
        return points

    def record(self, point: Point, result: Result) -> None:
        self.results.append(result)
        self.done |= result.status.is_red
        if result.status not in (Status.SKIP, Status.ERROR):
            self.draws.record(point)
        if result.status is Status.PASS:
            self.passed.append(point)


def fuzz(selection: Selection, reducer: Reducer, plan: Plan) -> Fuzzing:
    """Each case is drawn from until it fails or the plan is met."""
    start, seed, interrupted = time.perf_counter(), reducer.options.seed, False
    targets = _targets(selection, seed)
    try:
        _explore(targets, reducer, plan)
        _trace(targets, reducer, plan, time.perf_counter() - start)
    except KeyboardInterrupt:
        interrupted = True
    failing = [(t.domain, [r for r in t.results if r.status is Status.FAIL]) for t in targets]
    wanted = [entry for entry in failing if entry[1] and plan.shrink and not interrupted]
    failures = tuple(reducer.cases(wanted))
    results = tuple(result for target in targets for result in target.results)
    run = Run(
        results,
        selected=len(results),
        seed=seed,
        seconds=time.perf_counter() - start,
        interrupted=interrupted or any(failure.interrupted for failure in failures),
    )
    bare = tuple(case.id for case in selection.cases if not case.model.domain)
    covered = tuple(coverage(t.draws, len(t.results), t.lines) for t in targets)
    return Fuzzing(run, covered, failures, bare)


def _targets(selection: Selection, seed: int) -> list[_Target]:
    domains = [
        domain_of(case, (choice.params for choice in selection.choices if choice.case is case))
        for case in selection.cases
        if case.model.domain
    ]
    if not domains:
        message = "no selected case has a 'domain'; add one such as domain: {W: {min: 1, max: 64}}"
        raise InputError(message, selection.cases[0].place)
    return [_Target(d, Draws(d, f"{seed} {d.case.id}")) for d in domains]


def _explore(targets: Sequence[_Target], reducer: Reducer, plan: Plan) -> None:
    deadline, width = time.monotonic() + (plan.seconds or math.inf), _FIRST_ROUND
    while time.monotonic() < deadline and (active := [t for t in targets if not t.done]):
        if plan.count:
            width = min(width, plan.count - sum(len(target.results) for target in targets))
        if not width:
            return
        active.sort(key=lambda target: len(target.results))
        shares = [(target, len(range(at, width, len(active)))) for at, target in enumerate(active)]
        drawn = [[(t, point) for point in t.take(share, plan)] for t, share in shares if share]
        _run(list(filter(None, chain(*zip_longest(*drawn)))), reducer, deadline)
        if barren := next((t.domain.case for t in targets if t.done and not t.results), None):
            message = f"no draw from the domain of '{barren.name}' meets 'where'"
            raise InputError(message, barren.locate(("domain",)))
        width = _ROUND


def _trace(targets: Sequence[_Target], reducer: Reducer, plan: Plan, drawing: float) -> None:
    """`drawing` is the seconds that the draws took."""
    green = [t for t in targets if t.passed and not any(r.status.is_red for r in t.results)]
    for target in green if plan.lines != "none" else ():
        seconds = max(_LEAST_FOR_LINES, drawing * _SHARE_FOR_LINES / len(green))
        choices = list(map(target.domain.choice, target.passed))
        target.lines = line_coverage(
            reducer.runner, choices, reducer.options, seconds if plan.lines == "some" else math.inf
        )


def _run(work: Sequence[tuple[_Target, Point]], reducer: Reducer, deadline: float) -> None:
    variants = [target.domain.choice(point).variant() for target, point in work]
    found, hung = {}, False
    try:
        with closing(reducer.runner.stream(variants, reducer.options)) as results:
            for index, result in results:
                found[index] = result
                reducer.seen(result)
                hung = result.status.is_red and Kind.TIMEOUT in result.kinds
                if hung or time.monotonic() >= deadline:
                    break
    finally:
        for index in sorted(found):
            target, point = work[index]
            target.record(point, found[index])
    if hung:  # go on without that case, whose other draws could each take a whole timeout
        rest = [entry for at, entry in enumerate(work) if at not in found and not entry[0].done]
        _run(rest, reducer, deadline)
