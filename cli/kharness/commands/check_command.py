"""`kharness check`."""

from collections.abc import Iterator
from itertools import groupby

import click

from kharness.catalogue.faults import Faults
from kharness.catalogue.selection import Choice, Query, require_references, select
from kharness.commands.arguments import selecting, warn
from kharness.report.text import printable


@click.command("check")
@selecting
def command(query: Query) -> None:
    """Validate catalogues, with no device.

    None of their Python is run. The first fault of each bad catalogue is reported.

    \b
    Example:
      kharness check cases/
    """
    faults = Faults(keeps_going=True)
    try:
        selection = select(query, faults)
        warnings = dict.fromkeys(_checked(selection.choices, faults))
    finally:
        # A faulty base is the fault of each catalogue that extends it, and is told once.
        for message in dict.fromkeys(str(error) for _, error in sorted(faults.found.items())):
            click.echo(printable(f"error: {message}"), err=True)
    if faults.found:
        click.get_current_context().exit(2)
    warn([*selection.notes, *(text for case in selection.cases for text in case.warnings)])
    warn(warnings)
    click.echo(
        f"ok: {len(selection.cases)} cases, {len(selection.choices)} variants, "
        f"{selection.left_out} left out by 'where'"
    )


def _checked(choices: list[Choice], faults: Faults) -> Iterator[str]:
    """Resolve each catalogue's variants up to its first fault, giving their warnings."""
    for case, group in groupby(choices, lambda choice: choice.case):
        if case.path in faults.found:
            continue
        with faults.of(case.path):
            require_references([case])
            for choice in group:
                variant = choice.variant()
                variant.require_judged()
                yield from (text for stage in variant.stages for text in stage.warnings)
