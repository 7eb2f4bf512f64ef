"""`kharness init`."""

import os
import shlex
from pathlib import Path

import click

from kharness.catalogue.placeholders import PLACEHOLDER
from kharness.commands.arguments import FILE
from kharness.commands.outputs import refuse_inputs, save
from kharness.core.errors import InputError, Place
from kharness.languages.files import SourceFiles
from kharness.languages.includes import Request
from kharness.report.text import printable

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command("init")
@click.argument("source", type=FILE)
@click.option("--kernel", "kernels", metavar="NAME", multiple=True, help="Only this entry point.")
@click.option("--symbol", metavar="NAME", help="The string that holds the kernel in a C++ file.")
@click.option("-I", "folders", type=_FOLDER, multiple=True, help="A folder for #include.")
@click.option("-D", "macros", metavar="NAME[=VALUE]", multiple=True, help="Define a macro.")
@click.option("-o", "--output", type=FILE, help="Where to write; - prints.  [default: <stem>.yaml]")
@click.option("--force", is_flag=True, help="Replace the catalogue if it exists.")
def command(
    source: Path,
    kernels: tuple[str, ...],
    symbol: str | None,
    folders: tuple[Path, ...],
    macros: tuple[str, ...],
    output: Path | None,
    force: bool,
) -> None:
    """Draft a catalogue for a kernel or a shader.

    SOURCE may also be a C++ file that holds one. This reads the signature and the macros that the
    source needs, and leaves FILL_IN for shapes, launch size and reference. It needs no device.

    \b
    Example:
      kharness init my_kernel.cl
      kharness init library.cl --kernel blur -I include -o cases/blur.yaml
    """
    from kharness.tools.init.catalogue import draft_catalogue

    output = output or Path(f"{source.stem}.yaml")
    if str(output) != "-" and os.path.lexists(output) and not force:
        message = "exists; name another file with -o, or replace it with --force"
        raise InputError(message, Place(str(output)))
    defines = dict(map(_define, macros))
    request = Request(source.resolve(), folders, symbol)
    unit = SourceFiles().unit(request, defines)
    refuse_inputs([output], unit.hashes)
    text = draft_catalogue(request, unit, defines, kernels, output.absolute().parent.resolve())
    if str(output) == "-":
        click.echo(text, nl=False)
        return
    save(output, text.encode(errors="surrogateescape"))
    click.echo(printable(f"wrote {output}; replace each {PLACEHOLDER} in it, then:"))
    click.echo(printable(f"  kharness run {shlex.quote(str(output))}"))


def _define(option: str) -> tuple[str, str]:
    head, equals, value = option.partition("=")
    if not head.partition("(")[0].isidentifier():
        raise InputError(f"-D: '{head}' is not a macro name")
    return head, value if equals else "1"
