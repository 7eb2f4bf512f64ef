"""`kharness init`."""

import os
from pathlib import Path

import click

from kharness.catalogue.build_flags import BuildFlags
from kharness.catalogue.placeholders import PLACEHOLDER
from kharness.commands.arguments import FILE
from kharness.commands.outputs import refuse_inputs, save
from kharness.core.errors import InputError, Place
from kharness.core.shell import command_line, operand
from kharness.languages.files import SourceFiles
from kharness.languages.includes import Request
from kharness.report.text import printable

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command("init")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=FILE)
@click.option("--kernel", "kernels", metavar="NAME", multiple=True, help="Only this entry point.")
@click.option("--symbol", metavar="NAME", help="The string that holds the kernel in a C++ file.")
@click.option("-I", "folders", type=_FOLDER, multiple=True, help="A folder for #include.")
@click.option("-D", "macros", metavar="NAME[=VALUE]", multiple=True, help="Define a macro.")
@click.option("--options", metavar="TEXT", multiple=True, help="Build options.")
@click.option(
    "--device", "devices", metavar="NAME", multiple=True, help="The device whose compiler is asked."
)
@click.option("-o", "--output", type=FILE, help="Where to write; - prints.  [default: <stem>.yaml]")
@click.option("--force", is_flag=True, help="Replace the catalogue if it exists.")
def command(
    sources: tuple[Path, ...],
    kernels: tuple[str, ...],
    symbol: str | None,
    folders: tuple[Path, ...],
    macros: tuple[str, ...],
    options: tuple[str, ...],
    devices: tuple[str, ...],
    output: Path | None,
    force: bool,
) -> None:
    """Draft a catalogue for a kernel or a shader.

    SOURCE may be a C++ file that holds one, and several are joined in order. This finds the
    arguments and the macros, asks a compiler if there is one, and leaves FILL_IN for what only you
    know.

    \b
    Example:
      kharness init my_kernel.cl
      kharness init library.cl --kernel blur -I include -o cases/blur.yaml
      kharness init common.cl blur.cl -D REAL=half
    """
    from kharness.tools.init.catalogue import Order, draft_catalogue

    output = output or Path(f"{sources[-1].stem}.yaml")
    if str(output) != "-" and os.path.lexists(output) and not force:
        message = "exists; name another file with -o, or replace it with --force"
        raise InputError(message, Place(str(output)))
    flags = BuildFlags.parse(macros, options)
    request = Request(sources[-1], (*folders, *flags.folders), symbol)
    request = request.with_paths(source.resolve() for source in sources)
    defines = {head: value for head, value in flags.macros if value is not None}
    unit = SourceFiles().unit(request, defines)
    refuse_inputs([output], unit.hashes)
    order = Order(request, defines, flags.options, kernels, devices)
    text = draft_catalogue(order, unit, output.absolute().parent.resolve())
    if str(output) == "-":
        click.echo(text, nl=False)
        return
    save(output, text.encode(errors="surrogateescape"))
    click.echo(printable(f"wrote {output}; replace each {PLACEHOLDER} in it, then:"))
    click.echo("  " + command_line(["kharness", "run", operand(output)]))
