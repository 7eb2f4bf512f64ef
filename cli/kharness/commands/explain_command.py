"""`kharness explain`."""

from dataclasses import replace
from pathlib import Path

import click

from kharness.catalogue.selection import Query, Selection
from kharness.commands.arguments import json_option, running, selected, selecting
from kharness.commands.locating import with_suspects
from kharness.commands.outputs import refuse_inputs_of, save
from kharness.core.options import Options
from kharness.core.results import Exit, Run, Status
from kharness.execution.runner import Runner
from kharness.report.json_file import encode
from kharness.report.terminal import make_console, say
from kharness.tools.explain.explanation import explain, first_failing, with_opinions
from kharness.tools.explain.report import explanation_to_json, print_explanation, print_replay
from kharness.tools.explain.reproduction import claim, replay, reproduction
from kharness.tools.explain.saved_data import actual_outputs
from kharness.vcs.revisions import at_commit, at_revision


@click.command("explain")
@selecting
@click.option("--rev", metavar="REV", help="Take the sources from this git revision.")
@running
@click.option(
    "--save",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write a self-contained reproduction there.",
)
@click.option("--force", is_flag=True, help="Let --save overwrite files of the same names.")
@click.option("--listing/--no-listing", default=True, help="Show the assembled source.")
@click.option("--locate", is_flag=True, help="Add the lines most likely at fault.")
@json_option
def command(
    query: Query,
    options: Options,
    runner: Runner,
    rev: str | None,
    folder: Path | None,
    force: bool,
    listing: bool,
    locate: bool,
    json_file: Path | None,
) -> None:
    """Show all there is to know of one variant.

    Of several variants, the first that fails is explained.

    \b
    Example:
      kharness explain cases/pool.yaml -k 'pool/max[W=7]' --save repro
    """
    selection, console = selected(query, json_file), make_console()
    if folder:
        claim(folder, force)
    choices, commit = (selection.choices, None) if rev is None else at_revision(selection, rev)
    index, seen = first_failing([choice.variant() for choice in choices], runner, options)
    choice = choices[index]
    found = with_opinions(explain(choice.variant(), runner, options, seen), choice, runner, options)
    if locate:
        alone = Run((found.result,), selected=1)
        located = with_suspects(alone, Selection(list(choices)), runner, options)
        if located.interrupted:
            raise KeyboardInterrupt
        found = replace(found, result=located.results[0])
    found = replace(found, result=at_commit(found.result, commit))
    print_explanation(console, found, listing)
    if len(choices) > 1:
        say(console, f"this is one of {len(choices)} variants; choose another with -k", "dim")
    exit_code = Run((found.result,), selected=1).exit_code
    if json_file:
        save(json_file, encode({"exit_code": exit_code, **explanation_to_json(found)}))
    if folder and found.result.status is Status.ERROR:
        say(console, "nothing was saved: mend the error first", "yellow")
    elif folder:
        files = reproduction(choice, options.seed, found.pattern, found.result.arithmetic)
        files = actual_outputs(found.result) | files
        refuse_inputs_of(selection, (folder / name for name in files))
        for name, content in files.items():
            save(folder / name, content)
        replayed = replay(folder, runner, options)
        print_replay(console, folder, found.result, replayed, options)
        if found.result.status is Status.PASS and replayed.status is Status.FAIL:
            exit_code = Exit.FAILED
    raise SystemExit(exit_code)
