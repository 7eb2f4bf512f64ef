"""`kharness bisect`."""

from functools import partial
from pathlib import Path

import click

from kharness.catalogue.selection import Query
from kharness.commands.arguments import json_option, running, selected, selecting
from kharness.commands.outputs import save
from kharness.core.options import Options
from kharness.core.results import Exit
from kharness.execution.runner import Runner
from kharness.report.json_file import encode
from kharness.report.terminal import make_console, say
from kharness.tools.bisect.bisector import Bisector, NothingRan
from kharness.tools.bisect.report import bisection_to_json, print_bisection, print_step


@click.command("bisect")
@click.option("--good", metavar="REV", required=True, help="A revision that passes.")
@click.option(
    "--bad", metavar="REV", default="HEAD", show_default=True, help="A revision that fails."
)
@selecting
@running
@json_option
def command(
    query: Query, options: Options, runner: Runner, good: str, bad: str, json_file: Path | None
) -> None:
    """Find the commit that broke a kernel.

    Sources and their includes are read from the repository that holds them; nothing is checked
    out. Exit status: 0 found, 2 bad input, 3 skips hide the answer.

    \b
    Example:
      kharness bisect cases/pool.yaml --good v1.2 --bad HEAD
    """
    selection = selected(query, json_file)
    console = make_console()
    try:
        found = Bisector(selection, runner, options, partial(print_step, console)).bisect(good, bad)
    except NothingRan as reason:
        say(console, str(reason), "bold yellow")
        raise SystemExit(Exit.NOTHING_RAN) from None
    print_bisection(console, found)
    if json_file:
        save(json_file, encode(bisection_to_json(found)))
    raise SystemExit(found.exit_code)
