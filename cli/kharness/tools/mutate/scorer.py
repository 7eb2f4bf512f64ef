"""Scores a catalogue by the share of small faults in its kernel that it notices."""

import hashlib
import math
import re
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kharness.catalogue.expressions import spell
from kharness.catalogue.selection import Selection
from kharness.catalogue.variant import Stage, Variant
from kharness.core.errors import InputError, Place
from kharness.core.options import Options
from kharness.core.results import Exit, Status
from kharness.execution.runner import Runner
from kharness.languages.liveness import live_lines
from kharness.languages.preprocessor import driver_macros
from kharness.languages.program import Program
from kharness.tools.mutate.mutants import Mutant, mutants_of
from kharness.tools.mutate.runs import MutantRun, MutantRunner
from kharness.tools.mutate.score import Fate, Outcome, Score


@dataclass(frozen=True)
class Lines:
    file: str
    """The end of a path; empty for any file."""
    first: int
    last: int

    def __contains__(self, place: Place) -> bool:
        tail = Path(self.file).parts
        named = not tail or Path(place.file).resolve().parts[-len(tail) :] == tail
        return named and self.first <= place.line <= self.last


def parse_lines(text: str) -> Lines:
    if not (match := re.fullmatch(r"(?:(.+):)?([0-9]{1,9})(?:-([0-9]{1,9}))?", text)):
        raise InputError(f"--lines needs [FILE:]FIRST[-LAST], not '{text}'")
    return Lines(match[1] or "", int(match[2]), int(match[3] or match[2]))


@dataclass(frozen=True)
class Budget:
    sample: int | None = None
    """How many mutants to score."""
    seconds: float | None = None
    """Counted from the end of the baseline."""
    lines: tuple[Lines, ...] = ()
    """Mutate only these."""


def mutate(
    selection: Selection,
    runner: Runner,
    options: Options,
    budget: Budget,
    decided: Callable[[Fate], None] = lambda fate: None,
) -> Score:
    """Try mutants in a seeded order on the variants that pass, if none fails."""
    start = time.perf_counter()
    variants = [choice.variant() for choice in selection.choices]
    mutants = _within(_shuffled(variants, options.seed), budget.lines)
    baseline = runner.run(selection, options, asks_again=lambda result: False)
    if baseline.exit_code is not Exit.OK:
        return Score(baseline, seconds=baseline.seconds, interrupted=baseline.interrupted)
    deadline = time.monotonic() + (budget.seconds or math.inf)
    pairs = zip(variants, baseline.results, strict=True)
    passing = [variant for variant, result in pairs if result.status is Status.PASS]
    users = users_of_lines(_diverse_first(passing), runner, options)
    runs = [MutantRun(mutant, list(users[mutant.place])) for mutant in mutants]
    live = [run for run in runs if run.waiting]
    unreached = [Fate(run.mutant, Outcome.UNREACHED) for run in runs if not run.waiting]
    interrupted = False
    try:
        MutantRunner(runner, options, baseline, deadline, decided).run(live, budget.sample)
    except KeyboardInterrupt:
        interrupted = True
    # Survivors take longest: counting a kill that overtook an open run would raise the score.
    done = next((at for at, run in enumerate(live) if not run.fate), len(live))
    fates = (*(run.fate for run in live[:done] if run.fate), *unreached)
    return Score(baseline, fates, len(live) - done, time.perf_counter() - start, interrupted)


def _shuffled(variants: Sequence[Variant], seed: int) -> list[Mutant]:
    """An order that depends on the seed and the source, and so holds as the catalogue changes."""

    def rank(mutant: Mutant) -> bytes:
        edits = [(Path(c.place.file).name, c.place.line, c.after) for c in mutant.changes]
        return hashlib.sha256(repr((seed, edits)).encode()).digest()

    units = {s.program.unit.text: s.program.unit for variant in variants for s in variant.stages}
    distinct = {mutant.changes: mutant for unit in units.values() for mutant in mutants_of(unit)}
    return sorted(distinct.values(), key=rank)


def _within(mutants: list[Mutant], spans: Sequence[Lines]) -> list[Mutant]:
    kept = [m for m in mutants if not spans or any(m.place in span for span in spans)]
    if spans and not kept:
        raise InputError("--lines: those lines hold nothing to mutate")
    return kept


def _diverse_first(variants: Sequence[Variant]) -> list[Variant]:
    """Lead with the variants that bring the most parameter values not yet seen."""
    traits = [{(v.case, name, spell(value)) for name, value in v.params.items()} for v in variants]
    order, waiting = [], list(reversed(range(len(variants))))
    while waiting and traits[best := max(waiting, key=lambda index: len(traits[index]))]:
        waiting.remove(best)
        order.append(best)
        traits = [own - traits[best] for own in traits]
    return [variants[index] for index in (*order, *waiting)]


def users_of_lines(
    variants: Sequence[Variant], runner: Runner, options: Options
) -> dict[Place, list[Variant]]:
    """For each line, the variants in which it is live."""

    def log_of(variant: Variant, stage: Stage, probe: Program) -> str:
        alone = replace(variant, stages=(replace(stage, program=probe),))
        return runner.results([alone], replace(options, compile_only=True, batch=False))[0].log

    predefined: dict[Hashable, dict[str, str]] = {}
    known: dict[Hashable, frozenset[Place]] = {}
    users = defaultdict(list)
    for variant in variants:
        lines: set[Place] = set()
        for stage in variant.stages:
            program = stage.program
            if (bare := replace(program, defines=())) not in predefined:
                predefined[bare] = driver_macros(program, partial(log_of, variant, stage))
            if (key := (program, stage.kernel)) not in known:
                known[key] = live_lines(*key, predefined[bare])
            lines |= known[key]
        for line in lines:
            users[line].append(variant)
    return users
