"""`kharness schema`."""

import json

import click

from kharness.catalogue.editor_schema import editor_schema


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of catalogues, for editors.

    \b
    Example:
      kharness schema > kharness.schema.json
    """
    click.echo(json.dumps(editor_schema(), indent=2))
