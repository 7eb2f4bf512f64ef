"""`kharness list`."""

import click

from kharness.catalogue.selection import Query
from kharness.commands.arguments import selected, selecting
from kharness.report.text import printable


@click.command("list")
@selecting
def command(query: Query) -> None:
    """Print the id of each variant, one to a line.

    \b
    Example:
      kharness list cases/ -k float16
    """
    selection = selected(query, needs_references=False)
    click.echo(printable("\n".join(choice.id for choice in selection.choices)))
    click.echo(
        f"{len(selection.choices)} variants, {selection.left_out} left out by 'where'", err=True
    )
