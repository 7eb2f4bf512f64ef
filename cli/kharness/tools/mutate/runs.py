"""Runs each mutant on variant after variant until one kills it, with as few builds as it can."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache

from kharness.catalogue.variant import Variant
from kharness.core.options import Options
from kharness.core.results import FATAL_KINDS, Kind, Result, Run, Status
from kharness.execution.runner import Runner
from kharness.languages.program import Program
from kharness.tools.mutate.mutants import Mutant
from kharness.tools.mutate.score import Fate, Outcome

_MUTANTS_PER_WORKER = 4
_ROUNDS = (1, 3, 8, 24)
"""Variants tried on a mutant in each round; the last repeats. Most mutants die in the first."""
_LEAST_TIMEOUT = 2.0
_PATIENCE, COLD_PATIENCE = 10, 3
"""The timeout in multiples of the original's time: in the baseline, and with a fresh build."""


@dataclass(eq=False)
class MutantRun:
    """One mutant on its way through the variants that use its line."""

    mutant: Mutant
    waiting: list[Variant]
    rounds: int = 0
    ran: int = 0
    doubt: Result | None = None
    fate: Fate | None = None

    def next_round(self, kills: Counter[str]) -> list[Variant]:
        self.waiting.sort(key=lambda variant: -kills[variant.id])
        size, self.rounds = _ROUNDS[min(self.rounds, len(_ROUNDS) - 1)], self.rounds + 1
        return mutated(self.waiting[:size], self.mutant)

    def record(self, result: Result) -> None:
        self.waiting = [variant for variant in self.waiting if variant.id != result.id]
        self.ran += 1
        outcome = _outcome(result)
        if outcome in (Outcome.KILLED, Outcome.UNBUILT):
            self.fate = Fate(self.mutant, outcome, self.ran, result)
            return
        self.doubt = self.doubt or (result if outcome is Outcome.UNJUDGED else None)
        if not self.waiting:
            outcome = Outcome.UNJUDGED if self.doubt else Outcome.SURVIVED
            self.fate = Fate(self.mutant, outcome, self.ran, self.doubt)


def _outcome(result: Result) -> Outcome:
    if result.status is Status.PASS:
        return Outcome.SURVIVED
    if result.status in (Status.SKIP, Status.ERROR):
        return Outcome.UNJUDGED
    during = {finding.details.get("during") for finding in result.findings}
    if Kind.BUILD_ERROR in result.kinds or "build" in during:
        return Outcome.UNBUILT
    # A crash that a fresh worker does not repeat may be the work of the mutant before.
    return Outcome.SURVIVED if during == {"earlier run"} else Outcome.KILLED


def with_programs(variant: Variant, change: Callable[[Program], Program]) -> Variant:
    stages = tuple(replace(stage, program=change(stage.program)) for stage in variant.stages)
    return replace(variant, stages=stages)


def mutated(variants: Sequence[Variant], mutant: Mutant) -> list[Variant]:
    edited = cache(mutant.applied_to)
    return [
        with_programs(variant, lambda program: replace(program, unit=edited(program.unit)))
        for variant in variants
    ]


def never_built(program: Program) -> Program:
    """The same program, as one that the driver's own cache has not seen."""
    return program.language.salted(program, f"KHARNESS_{time.time_ns()}")


def timeout_for(seconds: float, options: Options) -> float:
    """Long enough for a run of so many seconds, within --timeout."""
    return min(options.timeout, max(_LEAST_TIMEOUT, math.ceil(seconds)))


class MutantRunner:
    def __init__(
        self,
        runner: Runner,
        options: Options,
        baseline: Run,
        deadline: float,
        decided: Callable[[Fate], None],
    ) -> None:
        self.runner, self.deadline, self.decided = runner, deadline, decided
        self.options = replace(options, cache=False, confirm=False)
        self.timeout = timeout_for(_PATIENCE * max(r.seconds for r in baseline.results), options)
        self.kills: Counter[str] = Counter()
        self.timed: set[str] = set()

    def run(self, runs: Sequence[MutantRun], sample: int | None) -> None:
        """Keep a few runs open at once, and never more than the sample can still take."""
        apart = (Outcome.UNBUILT, Outcome.UNJUDGED)
        while time.monotonic() < self.deadline:
            counted = [t for t in runs if not (t.fate and t.fate.outcome in apart)][:sample]
            if not (undecided := [run for run in counted if not run.fate]):
                return
            if hung := self._round(undecided[: _MUTANTS_PER_WORKER * self.runner.scheduler.size]):
                self._judge_hang(*hung)

    def _round(self, runs: Sequence[MutantRun]) -> tuple[MutantRun, Result] | None:
        """A time-out ends the round, and is returned unrecorded."""
        work = [(run, variant) for run in runs for variant in run.next_round(self.kills)]
        left = Counter(run for run, _ in work)
        options = replace(self.options, timeout=self.timeout)
        with closing(self.runner.stream([variant for _, variant in work], options)) as results:
            for index, result in results:
                run = work[index][0]
                left[run] -= 1
                if not run.fate and Kind.TIMEOUT in result.kinds:
                    return run, result
                if not run.fate:
                    self._record(run, result)
                # Each further crash or hang of a dead mutant would cost more than a restart.
                wasteful = left[run] and run.fate and result.kinds & FATAL_KINDS
                if wasteful or time.monotonic() >= self.deadline:
                    break
        return None

    def _judge_hang(self, run: MutantRun, result: Result) -> None:
        """A cached baseline hides slow code generation, which must not pass for a hang."""
        if result.id not in self.timed:
            self.timed.add(result.id)
            original = next(variant for variant in run.waiting if variant.id == result.id)
            cold = with_programs(original, never_built)
            [control] = self.runner.results([cold], replace(self.options, batch=False))
            if self._allow(COLD_PATIENCE * control.seconds):
                return
        self._record(run, result)

    def _allow(self, seconds: float) -> bool:
        """Raise the timeout to this, within --timeout. Whether it rose."""
        before = self.timeout
        self.timeout = max(before, timeout_for(seconds, self.options))
        return self.timeout > before

    def _record(self, run: MutantRun, result: Result) -> None:
        run.record(result)
        if run.fate:
            if run.fate.outcome is Outcome.KILLED:
                self.kills[result.id] += run.ran  # a kill that others missed says more
            self.decided(run.fate)
