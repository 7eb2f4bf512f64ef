"""`kharness compare` on the terminal and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from rich.console import Console

from kharness.core.results import Exit, Result
from kharness.judge.elements import spelled
from kharness.report.error_map import map_lines
from kharness.report.json_file import result_to_json
from kharness.report.terminal import print_lines, say
from kharness.report.text import explanation, remarks
from kharness.tools.compare.outputs import Difference
from kharness.tools.compare.pairs import Agreement, Comparison, Pair
from kharness.tools.compare.sides import Side

LETTERS = "AB"
EXIT_STYLES = {Exit.OK: "bold green", Exit.NOTHING_RAN: "bold yellow"}
_WORDS = {
    Agreement.IDENTICAL: "identical",
    Agreement.CLOSE: "within tolerance of each other",
    Agreement.SKIPPED: "not compared",
    Agreement.BOTH_FAIL: "failed alike on both sides",
    Agreement.DIFFERENT: "different",
    Agreement.ERROR: "in error",
}


def print_sides(console: Console, sides: Sequence[Side], rows: Sequence[Sequence[Result]]) -> None:
    """Each side's label and devices. A row has one variant's result on each side."""
    for letter, side, results in zip(LETTERS, sides, zip(*rows, strict=True), strict=False):
        if side.label:
            commit = f" ({side.commit[:10]})" if side.commit else ""
            say(console, f"{letter}: {side.label}{commit}", "bold")
        for device in dict.fromkeys(r.device_in_full for r in results if r.device):
            say(console, f"   on {device}" if side.label else f"on {device}", "dim")
    say(console)


def side_to_json(side: Side) -> dict[str, Any]:
    return {"label": side.label, "commit": side.commit}


def print_comparison(console: Console, found: Comparison, verbose: bool) -> None:
    print_sides(console, found.sides, [pair.results for pair in found.pairs])
    groups: dict[object, list[Pair]] = {}
    for pair in found.pairs:
        a, b = pair.results
        key = (a.id, b.id) if verbose else (a.case, pair.agreement, pair.statuses, a.kinds, b.kinds)
        groups.setdefault(key, []).append(pair)
    for pair, *alike in groups.values():
        if verbose or pair.agreement is not Agreement.IDENTICAL:
            _print_pair(console, pair, len(alike))
    print_lines(console, (("remark", warning) for warning in _warnings(found)))
    counts = found.counts
    totals = ", ".join(f"{counts[key]} {words}" for key, words in _WORDS.items() if counts[key])
    say(console, totals, EXIT_STYLES.get(found.exit_code, "bold red"))


def _warnings(found: Comparison) -> Iterator[str]:
    for index, letter in enumerate(LETTERS):
        yield from (f"{letter}: {r}" for r in remarks(p.results[index] for p in found.pairs))
    if count := sum(not pair.verified for pair in found.pairs):
        yield f"no reference for {count} of {len(found.pairs)}: sides that agree may both be wrong"
    if found.is_one_thing and set(found.counts) != {Agreement.SKIPPED}:
        yield "both sides are the same source on the same device"


def _print_pair(console: Console, pair: Pair, alike: int) -> None:
    ids = dict.fromkeys(result.id for result in pair.results)
    title = f"{pair.agreement.upper()} {' and '.join(ids)}"
    say(console, title, "bold red" if pair.is_red else "bold")
    if alike:
        say(console, f"  and {alike} more like it in this case; -v shows each", "dim")
    for difference in pair.differences:
        print_lines(console, (("note", t) for t in _difference(difference, pair.pattern)), "  ")
    for letter, status, result in zip(LETTERS, pair.statuses, pair.results, strict=True):
        say(console, f"  {letter}: {status}", "red" if result.status.is_red else "")
        if result.status.is_red:
            # A case that has no reference cannot be run, only compared.
            lines = [line for line in explanation(result) if pair.verified or line[0] != "rerun"]
            print_lines(console, lines, "    ")
    say(console)


def _difference(found: Difference, pattern: str) -> Iterator[str]:
    yield (
        f"{found.unequal:,} of {found.total:,} values in '{found.tensor}' differ, "
        f"{found.beyond:,} beyond the tolerance ('{pattern}' data)"
    )
    reference = "" if found.expected is None else f", reference {spelled(found.expected)}"
    yield f"  most at {found.label}: A {spelled(found.a)}, B {spelled(found.b)}{reference}"
    if found.map:
        yield from (f"  {line}" for line in map_lines(found.map))
    if found.accuracy:
        yield f"  {found.nearer or 'neither'} is nearer the reference"
        for letter, one in zip(LETTERS, found.accuracy, strict=True):
            errors = f"mean error {one.mean_error:.3g}, largest {one.max_error:.3g}"
            yield f"    {letter}: {one.wrong:,} wrong, {errors}"


def comparison_to_json(found: Comparison) -> dict[str, Any]:
    return {
        "exit_code": found.exit_code,
        "sides": list(map(side_to_json, found.sides)),
        "counts": dict(found.counts),
        "results": list(map(_pair_to_json, found.pairs)),
    }


def _pair_to_json(pair: Pair) -> dict[str, Any]:
    sides = zip(pair.results, pair.statuses, strict=True)
    return {
        "id": pair.results[0].id,
        "params": pair.results[0].params,
        "agreement": pair.agreement,
        "verified": pair.verified,
        "pattern": pair.pattern,
        "differences": list(map(_difference_to_json, pair.differences)),
        "sides": [result_to_json(result) | {"status": status} for result, status in sides],
    }


def _difference_to_json(found: Difference) -> dict[str, Any]:
    keys = ("tensor", "total", "unequal", "beyond", "index", "a", "b", "expected", "nearer")
    accuracy = found.accuracy and list(map(asdict, found.accuracy))
    return {key: getattr(found, key) for key in keys} | {"accuracy": accuracy}
