"""The options that commands share, gathered into the values that the library takes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from kharness.catalogue.build_flags import BuildFlags
from kharness.catalogue.selection import Query, Selection, require_references, select
from kharness.catalogue.settings import parse_setting
from kharness.commands.outputs import existing, refuse_inputs_of, refuse_source_name
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.execution.runner import Runner, checked_remote, pool_of, usual_jobs
from kharness.report.text import printable

Command = Callable[..., Any]
FILE = click.Path(dir_okay=False, path_type=Path)

json_option = click.option("--json", "json_file", type=FILE, help="Write the results as JSON.")
_source_option = click.option(
    "--source", type=FILE, help="Use this file in place of the cases' source."
)


def time_option(text: str) -> Callable[[Command], Command]:
    """Adds --time, a search's budget; passes `seconds`."""
    seconds = click.FloatRange(0, min_open=True)
    return click.option("--time", "seconds", type=seconds, metavar="SECONDS", help=text)


def _with(function: Command, *decorators: Callable[[Command], Command]) -> Command:
    for decorator in reversed(decorators):
        function = decorator(function)
    return function


def selecting(command: Command, with_source: bool = True) -> Command:
    """Adds PATH..., -k, --tag, --set, -D, --options and perhaps --source; passes `query`."""

    @wraps(command)
    def gather(**given: Any) -> Any:
        paths, patterns, tags = given.pop("paths"), given.pop("patterns"), given.pop("tags")
        settings = dict(map(parse_setting, given.pop("settings")))
        source = given.pop("source", None)
        flags = BuildFlags.parse(given.pop("defines"), given.pop("build_options"))
        return command(query=Query(paths, patterns, tags, settings, source, flags), **given)

    return _with(
        gather,
        click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path()),
        click.option(
            "-k",
            "patterns",
            metavar="PATTERN",
            multiple=True,
            help="Only ids that match: a substring, a glob or a whole id.",
        ),
        click.option(
            "--tag", "tags", metavar="TAG", multiple=True, help="Only cases with this tag."
        ),
        click.option(
            "--set",
            "settings",
            metavar="NAME=VALUE",
            multiple=True,
            help="Replace a parameter's values.",
        ),
        click.option(
            "-D",
            "defines",
            metavar="NAME[=VALUE]",
            multiple=True,
            help="Define a macro, in place of the catalogue's.",
        ),
        click.option(
            "--options",
            "build_options",
            metavar="TEXT",
            multiple=True,
            help="More build options. -D, -U and -I work for shaders too.",
        ),
        *([_source_option] if with_source else []),
    )


remote_option = click.option(
    "--remote",
    "remotes",
    metavar="WHERE",
    multiple=True,
    help="Run OpenCL on adb[:SERIAL], ssh://[USER@]HOST[:PORT] or local.",
)


def one_remote(remotes: Sequence[str], sanitize: bool = False) -> str | None:
    if len(remotes) > 1:
        raise InputError("give --remote once; only 'compare' and 'bench' have two sides")
    return checked_remote(remotes[0], sanitize) if remotes else None


def running(command: Command, has_sides: bool = False, is_search: bool = True) -> Command:
    """Adds the options of a run; passes `options`, an open `runner`, and for sides `remotes`."""

    @wraps(command)
    def gather(jobs: int | None, remotes: tuple[str, ...], **given: Any) -> Any:
        keys = ("seed", "devices", "timeout", "sanitize", "batch", "cache")
        options = Options(**{key: given.pop(key) for key in keys})
        if has_sides:
            given["remotes"] = [checked_remote(text, options.sanitize) for text in remotes]
            size = min(map(usual_jobs, given["remotes"] or [None]))
        else:
            options = replace(options, remote=one_remote(remotes, options.sanitize))
            size = usual_jobs(options.remote)
        with Runner(pool_of(jobs, size), is_search) as runner:
            try:
                return command(options=options, runner=runner, **given)
            finally:
                if runner.cut_off:
                    raise InputError(runner.cut_off)

    seconds = click.FloatRange(0, min_open=True)
    return _with(
        gather,
        click.option(
            "--device",
            "devices",
            metavar="NAME",
            multiple=True,
            help="Part of a device's name, its id, cpu or gpu. Repeat it for two back ends.",
        ),
        remote_option,
        click.option(
            "--seed",
            type=int,
            metavar="N",
            default=Options.seed,
            show_default=True,
            help="Seed of the data.",
        ),
        click.option(
            "--timeout",
            type=seconds,
            metavar="SECONDS",
            default=Options.timeout,
            show_default=True,
            help="Limit for one launch.",
        ),
        click.option(
            "-j",
            "--jobs",
            type=click.IntRange(1),
            metavar="N",
            help="Worker processes.  [default: up to the cores; 1 with --remote]",
        ),
        click.option(
            "--sanitize", is_flag=True, help="Look for bad accesses, races and divergent barriers."
        ),
        click.option(
            "--batch/--no-batch", default=True, help="Build many variants in one program."
        ),
        click.option("--cache/--no-cache", default=True, help="Keep compiled programs on disk."),
    )


def running_each(command: Command) -> Command:
    """As `running`, for a command in which a lost link costs only the variant at hand."""
    return running(command, is_search=False)


def selected(query: Query, report: Path | None = None, needs_references: bool = True) -> Selection:
    """The selection, with its notes printed. `report` is a file that the command will write."""
    selection = select(query)
    if needs_references:
        require_references(selection.cases)
    warn([*selection.notes, *(text for case in selection.cases for text in case.warnings)])
    for path in existing([report]):
        refuse_source_name(path)
        for source in click.get_current_context().params.get("sources", ()):
            refuse_inputs_of(select(replace(query, source=source)), [path])
        refuse_inputs_of(selection, [path])
    return selection


def warn(warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        click.echo(printable(f"warning: {warning}"), err=True)
