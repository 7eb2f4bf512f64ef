"""The report and gate flags that `run` and `merge` share, and the delivery of the reports.

A report that exists is this run's, so earlier ones are removed first. A file that may be something
else stays until the command knows its inputs, and that the file is none of them.
"""

import os
import signal
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from kharness.commands.arguments import FILE, Command
from kharness.commands.outputs import (
    IsInput,
    beginning,
    existing,
    is_report,
    refuse_inputs,
    refuse_source_name,
    save,
)
from kharness.core.errors import InputError, Place
from kharness.core.files import is_stream
from kharness.core.results import Run
from kharness.gate.baseline import Baseline
from kharness.report import github
from kharness.report.formats import FORMATS, Format, render
from kharness.report.gate import gate_remarks, one_line, verdict
from kharness.report.terminal import make_console, print_run, say

_MOST_IDS = 20
_SUFFIXES = {"json": ".json", "junit": ".xml", "markdown": ".md", "html": ".html"}


class _Unsaved(InputError):
    """A report could not be written. The others are this run's, and stay."""


@dataclass(frozen=True)
class Reports:
    files: Mapping[Format, Path]
    github: bool
    verbose: bool

    def clear(self) -> None:
        """Remove what is left in the reports' places, once it is known to be no input."""
        for path in existing(self.files.values()):
            _remove(path)

    def without(self, paths: Sequence[Path]) -> "Reports":
        return replace(self, files={f: path for f, path in self.files.items() if path not in paths})

    def deliver(self, run: Run) -> None:
        """Files come first, as printing can wait long for a pager."""
        try:
            with _signals_ignored():
                self._save(run)
        finally:
            with github.commands_suspended() if self.github else nullcontext():
                self._print(run)
        if self.github:
            for annotation in github.annotations(run):
                click.echo(annotation)

    def _save(self, run: Run) -> None:
        """One report that cannot be written costs no other."""
        refusals = []
        for format, path in self.files.items():
            try:
                save(path, render(run, format).encode(errors="backslashreplace"))
            except InputError as refusal:
                refusals.append(refusal)
        if self.github and (name := os.environ.get("GITHUB_STEP_SUMMARY")):
            try:
                with Path(name).open("a", encoding="utf-8") as summary:
                    summary.write(render(run, "markdown") + "\n")
            except OSError as error:
                click.echo(f"warning: {name}: cannot write: {error.strerror}", err=True)
        if refusals:
            raise _Unsaved(refusals[0].message, refusals[0].place)

    def _print(self, run: Run) -> None:
        console = make_console()
        if run.selected or not run.ok:
            print_run(console, run, self.verbose)
        found = list(gate_remarks(run))
        for text, ids in found:
            say(console, text, "bold")
            listed = ids if self.verbose else ids[:_MOST_IDS]
            for id in listed:
                say(console, f"  {one_line(id)}")
            if more := len(ids) - len(listed):
                say(console, f"  ... and {more} more (-v lists them)")
        if found:
            say(console, verdict(run), "bold green" if run.ok else "bold red")


class ReportingCommand(click.Command):
    """Leaves no report behind when the command line or the input is refused."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["words"] = list(args)
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError:
            lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
            lenient.meta["words"] = list(args)
            super().parse_args(lenient, args)
            self._discard(lenient, given_up=True)
            raise

    def invoke(self, ctx: click.Context) -> Any:
        try:
            self._discard(ctx, given_up=False)
            _require_usable(ctx.params, self.inputs(ctx))
            return super().invoke(ctx)
        except _Unsaved:
            raise
        except InputError as error:
            self._discard(ctx, given_up=not isinstance(error, IsInput))
            raise

    def inputs(self, ctx: click.Context) -> list[Path]:
        """As far as the command line tells."""
        params = ctx.params
        named = [params.get("baseline"), params.get("source"), *(params.get("paths") or ())]
        return [Path(path) for path in named if isinstance(path, str | Path)]

    def _discard(self, ctx: click.Context, given_up: bool) -> None:
        """A command that has `given_up` also removes plain text that has a report's suffix."""
        inputs = set(map(os.path.realpath, self.inputs(ctx)))
        for format, path in _targets(ctx.params):
            is_data = beginning(path).lstrip().startswith((b"{", b"[", b"<"))
            is_stale = given_up and path.suffix.lower() == _SUFFIXES[format] and not is_data
            if (is_stale or is_report(path)) and os.path.realpath(path) not in inputs:
                with suppress(InputError):
                    _remove(path)


def reporting(command: Command) -> Command:
    """For a ReportingCommand. Passes `reports`, `baseline` and `fail_on_skip`."""

    @wraps(command)
    def gather(**given: Any) -> Any:
        files = {format: path for format in FORMATS if (path := given.pop(format))}
        annotate = given.pop("github")
        if annotate is None:
            annotate = os.environ.get("GITHUB_ACTIONS") == "true"
        if given["baseline"]:
            from kharness.report.json_reader import read_results

            given["baseline"] = Baseline(read_results(given["baseline"]))
        return command(reports=Reports(files, annotate, given.pop("verbose")), **given)

    decorated: Command = gather
    for option in (
        click.option("-v", "--verbose", is_flag=True, help="List every variant and every failure."),
        click.option(
            "--github/--no-github",
            default=None,
            help="Annotations and a job summary.  [default: in GitHub Actions]",
        ),
        *(
            click.option(f"--{f}", type=FILE, help=f"Write {FORMATS[f]}.")
            for f in reversed(FORMATS)
        ),
        click.option(
            "--baseline", type=FILE, help="Fail only on failures that this --json file lacks."
        ),
        click.option("--fail-on-skip", is_flag=True, help="Count a skipped variant as a failure."),
    ):
        decorated = option(decorated)
    return decorated


def _targets(params: Mapping[str, Any]) -> Iterator[tuple[Format, Path]]:
    """Each report that goes to an ordinary file."""
    for format in FORMATS:
        if isinstance(path := params.get(format), Path) and not is_stream(path):
            yield format, path


def _remove(path: Path) -> None:
    try:
        Path(os.path.realpath(path)).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write here: {error.strerror}", Place(str(path))) from None


def _require_usable(params: Mapping[str, Any], inputs: Sequence[Path]) -> None:
    taken: dict[Path, Format] = {}
    for format, path in _targets(params):
        refuse_inputs([path], inputs)
        refuse_source_name(path)
        real, objection = Path(os.path.realpath(path)), None
        if (other := taken.setdefault(real, format)) != format:
            objection = f"--{other} names it too"
        try:
            with suppress(FileNotFoundError):
                real.stat()  # for what is wrong with the path itself
            real.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=real.parent).close()
        except OSError as error:
            objection = error.strerror
        if objection:
            raise InputError(f"--{format} cannot write here: {objection}", Place(str(path)))


@contextmanager
def _signals_ignored() -> Iterator[None]:
    """A CI server that cancels a job sends one signal after another."""
    handlers = {n: signal.signal(n, signal.SIG_IGN) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
