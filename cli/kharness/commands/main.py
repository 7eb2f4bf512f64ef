"""The `kharness` command. Each subcommand is the `command` of the module with its name."""

import atexit
import gc
import os
import signal
import sys
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

import click

from kharness import commands
from kharness.commands.streams import guarded_streams
from kharness.core.errors import DISK_FULL, InputError
from kharness.execution.process import early_server

_SUFFIX = "_command"
_COLLECT_AFTER = 100_000  # allocations; nearly all that this process makes, it keeps


class _Commands(click.Group):
    """Imports a subcommand only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = [module.name for module in iter_modules(commands.__path__)]
        return [name.removesuffix(_SUFFIX) for name in modules if name.endswith(_SUFFIX)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        found: click.Command = import_module(f"kharness.commands.{cmd_name}{_SUFFIX}").command
        return found

    def invoke(self, ctx: click.Context) -> Any:
        try:
            _require_working_folder()
            return super().invoke(ctx)
        except InputError as error:
            from kharness.report.text import printable

            click.echo(printable(f"error: {error}"), err=True)
            ctx.exit(2)
        except OSError as error:
            if error.errno not in DISK_FULL:
                raise
            click.echo(f"error: cannot write: {error.strerror}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            ctx.exit(130)


def _require_working_folder() -> None:
    try:
        Path.cwd()
    except FileNotFoundError:
        raise InputError("the working folder has been removed; change to another") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kharness")
def cli() -> None:
    """Test GPU compute kernels against NumPy references, with no host code.

    \b
    Example:
      kharness run cases/

    Exit status: 0 passed, 1 a kernel failed, 2 bad input, 3 nothing could run.
    """


@guarded_streams()
def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # this process does no linear algebra
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # It loads while this process imports the rest and reads the catalogues.
    with early_server() if sys.argv[1:2] == ["run"] else nullcontext():
        gc.set_threshold(_COLLECT_AFTER)
        atexit.register(gc.freeze)  # or the interpreter would end by collecting all of it
        cli(prog_name="kharness")
