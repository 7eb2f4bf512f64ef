"""`kharness check`."""

import click

from kharness.catalogue.selection import Query
from kharness.commands.arguments import selected, selecting, warn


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
    warnings: dict[str, None] = {}
    for choice in selection.choices:
        variant = choice.variant()
        variant.require_judged()
        warnings |= dict.fromkeys(text for stage in variant.stages for text in stage.warnings)
    warn(warnings)
    click.echo(
        f"ok: {len(selection.cases)} cases, {len(selection.choices)} variants, "
        f"{selection.left_out} left out by 'where'"
    )
