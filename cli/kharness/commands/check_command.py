"""`kharness check`."""

import click

from kharness.catalogue.selection import Query
from kharness.commands.arguments import selected, selecting
from kharness.report.text import printable


@click.command("check")
@selecting
def command(query: Query) -> None:
    """Validate catalogues, with no device.

    None of their Python is run.

    \b
    Example:
      kharness check cases/
    """
    selection = selected(query)
    for choice in selection.choices:
        choice.variant().require_judged()
    for warning in dict.fromkeys(text for case in selection.cases for text in case.warnings):
        click.echo(printable(f"warning: {warning}"), err=True)
    click.echo(
        f"ok: {len(selection.cases)} cases, {len(selection.choices)} variants, "
        f"{selection.left_out} left out by 'where'"
    )
