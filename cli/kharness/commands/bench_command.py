"""`kharness bench`."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click

from kharness.catalogue.selection import Query
from kharness.commands.arguments import Command, json_option, selected
from kharness.commands.outputs import save
from kharness.commands.sides import contrasting, reword
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.execution.runner import Runner
from kharness.report.json_file import encode
from kharness.report.terminal import make_console, progress
from kharness.tools.bench.report import benchmark_to_json, print_benchmark
from kharness.tools.bench.statistics import FEWEST_ROUNDS
from kharness.tools.bench.timing import Schedule, bench
from kharness.tools.compare.sides import Contrast, sides_of


def _count(name: str, least: int, text: str) -> Callable[[Command], Command]:
    default, counts = getattr(Schedule, name), click.IntRange(least)
    return click.option(
        f"--{name}", type=counts, metavar="N", default=default, show_default=True, help=text
    )


@click.command("bench")
@contrasting
@_count("rounds", FEWEST_ROUNDS, "Turns that each side takes.")
@_count("samples", 1, "Timed launches in a round.")
@_count("warmup", 0, "Untimed launches that open a round.")
@click.option(
    "--max-slowdown",
    type=float,
    metavar="PERCENT",
    help="Fail if the second side is slower by more than this, beyond the noise.",
)
@json_option
def command(
    query: Query,
    options: Options,
    runner: Runner,
    contrast: Contrast,
    max_slowdown: float | None,
    json_file: Path | None,
    **counts: int,
) -> None:
    """Time the variants that are correct.

    With --rev, or with --source or --device twice, the two sides take turns.

    \b
    Examples:
      kharness bench cases/pool.yaml --set W=1024
      kharness bench cases/pool.yaml --source old.cl --source new.cl
      kharness bench cases/ --rev main --max-slowdown 5
    """
    if options.sanitize:
        raise InputError("--sanitize slows kernels down, so their times would mean nothing")
    if max_slowdown is not None and not 0 <= max_slowdown < math.inf:
        raise InputError("--max-slowdown must be a percentage, 0 or more")
    if max_slowdown is not None and not contrast.is_pair:
        raise InputError("--max-slowdown needs two sides; give --rev, or --source twice")
    selection = selected(query, json_file)
    sides, console = sides_of(selection.choices, options, contrast), make_console()
    with progress(console, len(selection.choices)) as advance:
        found = bench(sides, runner, Schedule(**counts), lambda one: advance(not one.rounds))
    found = replace(found, max_slowdown=max_slowdown)
    print_benchmark(console, found)
    if json_file:
        save(json_file, encode(benchmark_to_json(found)))
    raise SystemExit(found.exit_code)


reword(command, jobs=None, sanitize=None, batch=None, cache=None)
