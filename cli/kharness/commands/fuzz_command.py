"""`kharness fuzz`."""

from pathlib import Path
from typing import Literal

import click

from kharness.catalogue.selection import Query
from kharness.commands.arguments import json_option, running, selected, selecting, time_option
from kharness.commands.outputs import save
from kharness.core.options import Options
from kharness.execution.runner import Runner
from kharness.report.json_file import encode
from kharness.report.terminal import make_console, progress
from kharness.tools.fuzz.fuzzer import Plan, fuzz
from kharness.tools.fuzz.goals import DEFAULT_COUNT
from kharness.tools.fuzz.report import fuzzing_to_json, print_fuzzing
from kharness.tools.shrink.reducer import Reducer


@click.command("fuzz")
@selecting
@running
@click.option(
    "--count",
    type=click.IntRange(1),
    metavar="N",
    help=f"Draw N variants in all.  [default: {DEFAULT_COUNT} a case, and more until the values,"
    " remainders and smaller pairs have run]",
)
@time_option("Draw for this long; shrinking and tracing come after.")
@click.option("--shrink/--no-shrink", default=True, help="Shrink what is found.")
@click.option(
    "--lines/--no-lines",
    default=None,
    help="Trace the source lines of every passing variant, or of none.  [default: of as many as a"
    " quarter of the time allows]",
)
@json_option
def command(
    query: Query,
    options: Options,
    runner: Runner,
    count: int | None,
    seconds: float | None,
    shrink: bool,
    lines: bool | None,
    json_file: Path | None,
) -> None:
    """Look for failures outside the sweep, and shrink them.

    Draws variants from each case's domain, within its where conditions. --seed chooses the
    variants as well as their data, and --set holds a parameter still.

    \b
    Example:
      kharness fuzz cases/pool.yaml --time 60 --seed 7
    """
    selection = selected(query, json_file)
    console = make_console()
    with progress(console, None) as advance:
        reducer = Reducer(runner, options, seen=lambda result: advance(result.status.is_red))
        traced: Literal["none", "some", "all"] = "some"
        if lines is not None:
            traced = "all" if lines else "none"
        fuzzing = fuzz(selection, reducer, Plan(count, seconds, shrink, traced))
    print_fuzzing(console, fuzzing)
    if json_file:
        save(json_file, encode(fuzzing_to_json(fuzzing)))
    raise SystemExit(fuzzing.exit_code)
