"""`kharness run`."""

from pathlib import Path

import click

from kharness.catalogue.selection import Query, require_references, select
from kharness.commands.arguments import json_option, running, save, selecting
from kharness.options import Options
from kharness.report.json_file import encode, run_to_json
from kharness.report.terminal import make_console, print_run, progress
from kharness.results import Result
from kharness.runner import Runner


@click.command("run")
@selecting
@running
@json_option
@click.option("-v", "--verbose", is_flag=True, help="List every variant and every failure.")
def command(
    query: Query, options: Options, runner: Runner, json_file: Path | None, verbose: bool
) -> None:
    """Compile, run and judge variants.

    PATH is a catalogue, a folder of them, or bundled:NAME.

    \b
    Example:
      kharness run cases/ -k 'W=7' --json results.json
    """
    selection = select(query)
    require_references(selection.cases)
    console = make_console()
    with progress(console, len(selection.choices)) as advance:

        def seen(result: Result) -> bool:
            advance(result.status.is_red)
            return False

        run = runner.run(selection, options, seen)
    print_run(console, run, verbose)
    if json_file:
        save(json_file, encode(run_to_json(run)))
    raise SystemExit(run.exit_code)
