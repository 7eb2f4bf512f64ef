"""`kharness check`."""

import click

from kharness.catalogue.selection import Query, require_references, select
from kharness.commands.arguments import selecting


@click.command("check")
@selecting
def command(query: Query) -> None:
    """Validate catalogues, with no device.

    None of their Python is run.

    \b
    Example:
      kharness check cases/
    """
    selection = select(query)
    require_references(selection.cases)
    for choice in selection.choices:
        choice.variant()
    click.echo(
        f"ok: {len(selection.cases)} cases, {len(selection.choices)} variants, "
        f"{selection.left_out} left out by 'where'"
    )
