"""`kharness compare`."""

from pathlib import Path

import click

from kharness.catalogue.selection import Query
from kharness.commands.arguments import json_option, selected
from kharness.commands.outputs import save
from kharness.commands.sides import contrasting, reword
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.devices.registry import sanitizer_simulates
from kharness.execution.runner import Runner
from kharness.report.json_file import encode
from kharness.report.terminal import make_console, progress
from kharness.tools.compare.pairs import compare
from kharness.tools.compare.report import comparison_to_json, print_comparison
from kharness.tools.compare.sides import Contrast, sides_of
from kharness.tools.compare.two_cases import case_sides


@click.command("compare")
@contrasting
@click.option(
    "--case",
    "cases",
    metavar="NAME",
    multiple=True,
    help="Twice: a case for each side, on the same data.",
)
@json_option
@click.option("-v", "--verbose", is_flag=True, help="Show every variant.")
def command(
    query: Query,
    options: Options,
    runner: Runner,
    contrast: Contrast,
    cases: tuple[str, ...],
    json_file: Path | None,
    verbose: bool,
) -> None:
    """Compare two devices, sources, revisions or cases.

    Give one of --device, --remote, --source, --rev and --case twice. A lone --rev faces the work
    tree, a lone --source the catalogue's own, and a lone --remote this machine. The cases need no
    reference.

    \b
    Examples:
      kharness compare cases/ --device NVIDIA --device pocl
      kharness compare cases/pool.yaml --source faster.cl
      kharness compare cases/ --rev main
      kharness compare cases/ --remote adb
      kharness compare cases/pool.yaml --case opencl --case vulkan
    """
    contrast = contrast.with_own_source()
    if not cases:
        contrast = contrast.with_this_machine()
    if not (contrast.is_pair or cases):
        raise InputError(
            "nothing to compare; give --device or --case twice, or --source, --rev or --remote"
        )
    choices = selected(query, json_file, needs_references=False).choices
    if cases:
        sides = case_sides(choices, options, contrast, cases)
    else:
        sides = sides_of(choices, options, contrast)
    if options.sanitize and len(contrast.devices) > 1:
        backends = {variant.backend for side in sides for variant in side.variants}
        if any(map(sanitizer_simulates, backends)):
            raise InputError("--sanitize runs OpenCL on Oclgrind, so it cannot compare two devices")
    console = make_console()
    with progress(console, len(sides[0].variants)) as advance:
        found = compare(sides, runner, lambda pair: advance(pair.is_red))
    print_comparison(console, found, verbose)
    if json_file:
        save(json_file, encode(comparison_to_json(found)))
    raise SystemExit(found.exit_code)


reword(command)
