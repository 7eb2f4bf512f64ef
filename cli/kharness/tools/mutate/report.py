"""A mutation score, on the terminal and as JSON."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from rich.console import Console

from kharness.core.results import Exit
from kharness.core.words import counted, first_few
from kharness.report.json_file import run_to_json
from kharness.report.terminal import print_run, say
from kharness.report.text import devices, headline, summary
from kharness.tools.mutate.score import Fate, Outcome, Score

_APART = {
    Outcome.UNBUILT: "did not build",
    Outcome.UNJUDGED: "could not be judged",
    Outcome.UNREACHED: "on lines that no variant uses",
}
_SPANS_LISTED = 6


def print_score(console: Console, score: Score, least: float, verbose: bool = False) -> None:
    if score.baseline.exit_code is not Exit.OK:
        print_run(console, score.baseline)
        say(console, "nothing was mutated: the kernel must pass as it is first", "bold red")
        return
    shown = Outcome if verbose else (Outcome.UNJUDGED, Outcome.SURVIVED)
    for fate in _in_source_order(score):
        if fate.outcome in shown:
            _print_fate(console, fate)
    for line in (*devices(score.baseline), f"baseline: {summary(score.baseline)}", *_apart(score)):
        say(console, line, "dim")
    verdict = "no mutant was scored"
    if score.percent is not None:
        killed, percent = score.counts[Outcome.KILLED], math.floor(score.percent * 10) / 10
        verdict = f"score {percent:g}%: {killed} of {score.scored} mutants killed"
    style = "bold green" if score.exit_code(least) is Exit.OK else "bold red"
    prefix = "INTERRUPTED: " if score.interrupted else ""
    say(console, f"{prefix}{verdict} in {score.seconds:.1f} s (seed {score.baseline.seed})", style)
    if score.exit_code(least) is Exit.FAILED:
        say(console, f"that is below --min-score {least:g}", style)


def _in_source_order(score: Score) -> list[Fate]:
    return sorted(score.fates, key=lambda fate: fate.mutant.changes)


def _print_fate(console: Console, fate: Fate) -> None:
    ran = f", {counted(fate.variants, 'variant')}" if fate.variants else ""
    title = f"{fate.outcome.upper()} {fate.mutant.place}  ({fate.mutant.kind}{ran})"
    say(console, title, "bold" if fate.outcome is Outcome.SURVIVED else "yellow")
    for change in fate.mutant.changes:
        say(console, f"  - {change.before.strip()}", "red")
    for change in fate.mutant.changes:
        if change.after.strip():
            say(console, f"  + {change.after.strip()}", "green")
    if fate.result:
        say(console, f"  {fate.result.id}: {_reason(fate)}", "dim")
    say(console)


def _reason(fate: Fate) -> str | None:
    if fate.result is None:
        return None
    return headline(fate.result.findings[0]) if fate.result.findings else fate.result.reason


def _apart(score: Score) -> Iterator[str]:
    counts = score.counts
    parts = [f"{counts[outcome]} {words}" for outcome, words in _APART.items() if counts[outcome]]
    if score.untried:
        parts.append(f"{score.untried} not tried")
    yield from (f"not scored: {part}" for part in parts[:1])
    yield from (f"{'':12}{part}" for part in parts[1:])
    for file, fates in groupby(_in_source_order(score), lambda fate: fate.mutant.place.file):
        if spans := list(_unreached(fates)):
            yield f"no variant uses {file}:{first_few(spans, _SPANS_LISTED)}"


def _unreached(fates: Iterable[Fate]) -> Iterator[str]:
    """Runs of lines whose mutants are unreached."""
    lines = sorted({fate.mutant.place.line for fate in fates if fate.outcome is Outcome.UNREACHED})
    for _, run in groupby(enumerate(lines), lambda entry: entry[1] - entry[0]):
        first, *rest = (line for _, line in run)
        yield f"{first}-{rest[-1]}" if rest else str(first)


def score_to_json(score: Score, least: float) -> dict[str, Any]:
    return {
        "exit_code": score.exit_code(least),
        "interrupted": score.interrupted,
        "seed": score.baseline.seed,
        "seconds": score.seconds,
        "score": score.percent,
        "min_score": least,
        "counts": {outcome: score.counts[outcome] for outcome in Outcome},
        "untried": score.untried,
        "mutants": list(map(_fate_to_json, _in_source_order(score))),
        "baseline": run_to_json(score.baseline),
    }


def _fate_to_json(fate: Fate) -> dict[str, Any]:
    mutant = fate.mutant
    return {
        "outcome": fate.outcome,
        "kind": mutant.kind,
        "file": mutant.place.file,
        "line": mutant.place.line,
        "before": "\n".join(change.before for change in mutant.changes),
        "after": "\n".join(change.after for change in mutant.changes),
        "variants": fate.variants,
        "decided_by": fate.result and fate.result.id,
        "reason": _reason(fate),
    }
