"""`kharness bench` on the terminal and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from rich.console import Console

from kharness.report.json_file import result_to_json
from kharness.report.terminal import print_failure, say
from kharness.report.text import remarks
from kharness.tools.bench.statistics import CONFIDENCE_PERCENT, Ratio
from kharness.tools.bench.timing import Benchmark, Measurement
from kharness.tools.compare.report import EXIT_STYLES, LETTERS, print_sides, side_to_json

_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))


def print_benchmark(console: Console, found: Benchmark) -> None:
    print_sides(console, found.sides, [one.results for one in found.measurements])
    timed = [one for one in found.measurements if one.rounds]
    if timed:
        say(console, _row("", "median", "spread", "fastest", "bandwidth"), "dim")
        for one in timed:
            _print_times(console, one, found.is_too_slow(one))
        say(console)
    for one in found.measurements:
        for letter, result in zip(LETTERS, one.results, strict=False):
            if result.status.is_red:
                cause = f", as {letter} fails" if len(one.results) > 1 else ""
                say(console, f"not timed{cause}", "dim")
                print_failure(console, result)
    for remark in remarks(result for one in found.measurements for result in one.results):
        say(console, remark, "yellow")
    say(
        console, ", ".join(_totals(found, len(timed))), EXIT_STYLES.get(found.exit_code, "bold red")
    )


def _totals(found: Benchmark, timed: int) -> Iterator[str]:
    schedule = found.schedule
    yield f"{timed} correct and timed ({schedule.rounds} rounds of {schedule.samples} launches)"
    if untimed := len(found.measurements) - timed:
        yield f"{untimed} not timed"
    if found.max_slowdown is not None:
        slow = sum(map(found.is_too_slow, found.measurements))
        yield f"{slow} slower by more than {found.max_slowdown:g}%"


def _print_times(console: Console, one: Measurement, too_slow: bool) -> None:
    say(console, one.results[0].id, "bold")
    for letter, timing in zip(LETTERS, one.timings, strict=False):
        rate = one.bandwidth(timing)
        cells = (_duration(timing.median), f"{timing.spread:.1%}", _duration(timing.min))
        shown = "" if rate is None else f"{_three_digits(rate / 1e9)} GB/s"
        say(console, _row(letter if len(one.rounds) > 1 else "", *cells, shown))
    if ratio := one.ratio:
        say(console, f"  {_ratio(ratio)}", "bold red" if too_slow else "")


def _ratio(ratio: Ratio) -> str:
    interval = f"{CONFIDENCE_PERCENT}% interval {ratio.low:.2f} to {ratio.high:.2f}"
    return f"B takes {ratio.median:.2f} times as long as A ({interval}): {ratio.verdict}"


def _row(letter: str, *cells: str) -> str:
    return f"  {letter:1}" + "".join(f"{cell:>13}" for cell in cells)


def _duration(seconds: float) -> str:
    size, unit = next((pair for pair in _UNITS if seconds >= pair[0]), _UNITS[-1])
    return f"{_three_digits(seconds / size)} {unit}"


def _three_digits(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def benchmark_to_json(found: Benchmark) -> dict[str, Any]:
    return {
        "exit_code": found.exit_code,
        "sides": list(map(side_to_json, found.sides)),
        "schedule": asdict(found.schedule),
        "max_slowdown": found.max_slowdown,
        "results": [_to_json(one, found.is_too_slow(one)) for one in found.measurements],
    }


def _to_json(one: Measurement, too_slow: bool) -> dict[str, Any]:
    sides = [result_to_json(result) | {"timing": None} for result in one.results]
    for side, timing, rounds in zip(sides, one.timings, one.rounds, strict=False):
        figures = {"spread": timing.spread, "bandwidth": one.bandwidth(timing), "rounds": rounds}
        side["timing"] = asdict(timing) | figures
    ratio = one.ratio
    return {
        "id": one.results[0].id,
        "params": one.results[0].params,
        "bytes": one.nbytes,
        "ratio": ratio and asdict(ratio) | {"verdict": ratio.verdict},
        "too_slow": too_slow,
        "sides": sides,
    }
