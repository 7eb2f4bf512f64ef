"""`kharness shrink`."""

from pathlib import Path

import click

from kharness.catalogue.selection import Query
from kharness.commands.arguments import json_option, running, selected, selecting, time_option
from kharness.commands.outputs import save
from kharness.core.options import Options
from kharness.execution.runner import Runner
from kharness.report.json_file import encode
from kharness.report.terminal import make_console, progress
from kharness.tools.shrink.reducer import Effort, Reducer
from kharness.tools.shrink.report import print_shrinking, shrinking_to_json


@click.command("shrink")
@selecting
@running
@click.option(
    "--count",
    type=click.IntRange(1),
    metavar="N",
    default=Effort.count,
    show_default=True,
    help="Stop shrinking a failure after about N variants.",
)
@time_option("Stop shrinking a failure after this long.")
@json_option
def command(
    query: Query,
    options: Options,
    runner: Runner,
    count: int,
    seconds: float | None,
    json_file: Path | None,
) -> None:
    """Reduce a failure to its smallest variant.

    Runs the selection, and shrinks one failure of each case within the case's domain. It takes
    the same arguments as the rerun command of a failure.

    \b
    Example:
      kharness shrink cases/pool.yaml --set W=57 --set H=33
    """
    selection = selected(query, json_file)
    console = make_console()
    with progress(console, None) as advance:
        effort = Effort(count, seconds)
        reducer = Reducer(runner, options, effort, lambda result: advance(result.status.is_red))
        shrinking = reducer.selection(selection)
    print_shrinking(console, shrinking)
    if json_file:
        save(json_file, encode(shrinking_to_json(shrinking)))
    raise SystemExit(shrinking.exit_code)
