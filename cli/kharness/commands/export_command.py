"""`kharness export`."""

from collections.abc import Collection
from pathlib import Path

import click

from kharness.catalogue.selection import Query
from kharness.commands.arguments import running, selected, selecting
from kharness.commands.outputs import refuse_inputs_of, save
from kharness.core.options import Options
from kharness.core.results import Exit, Status
from kharness.execution.runner import Runner
from kharness.report.terminal import make_console, say
from kharness.tools.explain.explanation import first_failing
from kharness.tools.explain.reproduction import claim
from kharness.tools.export.exporter import export, exportable
from kharness.tools.export.rehearsal import rehearse
from kharness.tools.export.report import (
    print_leftovers,
    print_rehearsal,
    print_result,
    print_written,
)

# What an earlier export leaves, and what the build command would take in.
_LIKE_AN_EXPORT = ("repro", "*.c", "kernel*.cl", "expected*.h", "data/*", "data_[0-9]*/*")


@click.command("export")
@selecting
@running
@click.option(
    "-o",
    "--output",
    "folder",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder to write.",
)
@click.option("--force", is_flag=True, help="Overwrite files of the same names.")
@click.option(
    "--verify/--no-verify", default=True, help="Build and run the program, to see that it agrees."
)
def command(
    query: Query, options: Options, runner: Runner, folder: Path, force: bool, verify: bool
) -> None:
    """Write one OpenCL variant as a C program that needs no kharness.

    Of several variants, the first that fails is exported. The exit status is 0 once the folder
    is written, whether the kernel is right or wrong.

    \b
    Example:
      kharness export cases/pool.yaml -k 'pool/max[W=7]' -o repro
    """
    selection, console = selected(query), make_console()
    claim(folder, force)
    variants = exportable([choice.variant() for choice in selection.choices])
    index, seen = first_failing(variants, runner, options)
    made = export(variants[index], runner, options, seen)
    print_result(console, made.result)
    if len(variants) > 1:
        say(console, f"this is one of {len(variants)} variants; choose another with -k", "dim")
    if made.refusal:
        say(console, f"nothing was exported: {made.refusal}", "yellow")
        raise SystemExit(Exit.NOTHING_RAN if made.result.status is Status.SKIP else Exit.BAD_INPUT)
    refuse_inputs_of(selection, (folder / name for name in made.files))
    for name, content in made.files.items():
        save(folder / name, content)
    print_written(console, folder, made.needs_sanitizer)
    print_leftovers(console, _leftovers(folder, made.files))
    if verify and not options.remote:  # a device here would say nothing of that one
        print_rehearsal(console, rehearse(folder, made))


def _leftovers(folder: Path, written: Collection[str]) -> list[str]:
    found = (path for pattern in _LIKE_AN_EXPORT for path in sorted(folder.glob(pattern)))
    return [name for path in found if (name := path.relative_to(folder).as_posix()) not in written]
