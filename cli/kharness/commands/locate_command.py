"""`kharness locate`."""

import time
from pathlib import Path

import click

from kharness.catalogue.selection import Query
from kharness.commands.arguments import json_option, running, selected, selecting, time_option
from kharness.commands.outputs import save
from kharness.core.options import Options
from kharness.execution.runner import Runner
from kharness.report.json_file import encode
from kharness.report.terminal import make_console, progress
from kharness.tools.locate.locator import USUAL_EDITS, Locator
from kharness.tools.locate.report import USUALLY_SHOWN, locating_to_json, print_locating


@click.command("locate")
@selecting
@running
@time_option(f"Take at most about this long.  [default: as {USUAL_EDITS} edits need]")
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    default=USUALLY_SHOWN,
    show_default=True,
    help="Print N lines for each failure.",
)
@json_option
def command(
    query: Query,
    options: Options,
    runner: Runner,
    seconds: float | None,
    top: int,
    json_file: Path | None,
) -> None:
    """Rank the source lines that are most likely at fault.

    Shrinks a failure, and tries small edits on it, in memory. An edit that makes the selection
    pass and survives a short fuzz is printed as a diff. Your files are never changed.

    \b
    Example:
      kharness locate cases/pool.yaml -k max --time 60
    """
    start, selection, console = time.monotonic(), selected(query, json_file), make_console()
    with progress(console, None, "runs") as advance:
        locator = Locator(selection, runner, options, seconds, lambda: advance(False))
        found = locator.locate(locator.first_run())
    print_locating(console, found, top, time.monotonic() - start)
    if json_file:
        save(json_file, encode(locating_to_json(found)))
    raise SystemExit(found.exit_code)
