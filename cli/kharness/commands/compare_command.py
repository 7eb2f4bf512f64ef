"""`kharness compare`."""

from pathlib import Path

import click

from kharness.catalogue.selection import Query
from kharness.commands.arguments import json_option, selected
from kharness.commands.outputs import save
from kharness.commands.sides import contrasting, reword
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.execution.runner import Runner
from kharness.report.json_file import encode
from kharness.report.terminal import make_console, progress
from kharness.tools.compare.pairs import compare
from kharness.tools.compare.report import comparison_to_json, print_comparison
from kharness.tools.compare.sides import Contrast, sides_of


@click.command("compare")
@contrasting
@json_option
@click.option("-v", "--verbose", is_flag=True, help="Show every variant.")
def command(
    query: Query,
    options: Options,
    runner: Runner,
    contrast: Contrast,
    json_file: Path | None,
    verbose: bool,
) -> None:
    """Compare two devices, sources or revisions.

    Give one of --device, --source and --rev twice. A lone --rev faces the work tree, and a lone
    --source the catalogue's own. The cases need no reference.

    \b
    Examples:
      kharness compare cases/ --device NVIDIA --device pocl
      kharness compare cases/pool.yaml --source faster.cl
      kharness compare cases/ --rev main
    """
    contrast = contrast.with_own_source()
    if not contrast.is_pair:
        raise InputError("nothing to compare; give --device twice, or --source, or --rev")
    if options.sanitize and len(contrast.devices) > 1:
        raise InputError("--sanitize runs OpenCL on Oclgrind, so it cannot compare two devices")
    choices = selected(query, json_file, needs_references=False).choices
    sides, console = sides_of(choices, options, contrast), make_console()
    with progress(console, len(choices)) as advance:
        found = compare(sides, runner, lambda pair: advance(pair.is_red))
    print_comparison(console, found, verbose)
    if json_file:
        save(json_file, encode(comparison_to_json(found)))
    raise SystemExit(found.exit_code)


reword(command)
