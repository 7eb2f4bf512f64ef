"""The report on the terminal. Users' text always goes in as `Text`, never as markup."""

import os
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from kharness.core.results import Exit, Result, Run, Status
from kharness.report.grouping import group_failures, overview
from kharness.report.table import Line, case_table, title
from kharness.report.text import devices, explanation, printable, remarks, summary

STATUS_STYLES = {
    Status.PASS: "green",
    Status.FAIL: "bold red",
    Status.ERROR: "bold magenta",
    Status.XPASS: "bold red",
    Status.XFAIL: "yellow",
    Status.SKIP: "yellow",
}
_ROLE_STYLES: dict[str, str] = {
    **{str(status): style for status, style in STATUS_STYLES.items()},
    **dict.fromkeys(("log", "rerun", "quiet"), "dim"),
    **dict.fromkeys(("diagnosis", "rule"), "bold cyan"),
    "finding": "red",
    "case": "bold",
    "remark": "yellow",
}
_EXIT_STYLES = {Exit.OK: "bold green", Exit.NOTHING_RAN: "bold yellow"}
_VERBATIM = ("log", "rerun")
_UNBROKEN = re.compile(
    r"""\([^()]{1,44}\)|\b(?:got|expected) \S+|(['"`])(?:apt|pip|kharness) .*?\1"""
)
_UNLIMITED = 1 << 20


def make_console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(console: Console, text: str = "", style: str = "") -> None:
    """Print text unwrapped, so that ids and commands can be copied whole."""
    console.print(Text(printable(text), style), soft_wrap=True)


@contextmanager
def progress(
    console: Console, total: int | None, what: str = "variants"
) -> Iterator[Callable[[bool], None]]:
    """A counter on a terminal, and nothing in a pipe. Call it with whether an item was red."""
    if not (console.is_terminal and console.file.isatty()):  # FORCE_COLOR asks only for colour
        yield lambda red: None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (BarColumn(), MofNCompleteColumn(), "{task.description}", TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True) as bar:
        task, failed = bar.add_task(what, total=total), 0

        def advance(red: bool) -> None:
            nonlocal failed
            failed += red
            bar.update(task, advance=1, description=f"{what}, {failed} red" if failed else what)

        yield advance


def print_run(console: Console, run: Run, verbose: bool = False) -> None:
    """The table of cases, one example of each group of failures, and the totals."""
    width = _prose_width(console)
    if run.results:
        _print(console, [*case_table(run.results, console.width, verbose), []])
    groups = group_failures(run.results, run.known)
    for group in groups:
        _print(console, _failure(group.example, overview(group), width))
        for result in group.results[1:] if verbose else ():
            print_failure(console, result)
    closing = [("remark", remark) for remark in remarks(run.results)]
    if not verbose and any(len(group.results) > 1 for group in groups):
        closing.append(("quiet", "like failures are shown once; -v shows each"))
    if any(finding.tensor for group in groups for finding in group.example.findings):
        closing.append(
            ("quiet", "for more, rerun with 'explain', 'locate' or 'shrink' in place of 'run'")
        )
    closing += [("quiet", device) for device in devices(run)]
    _print(console, ([(role, _wrapped(text, width))] for role, text in closing))
    totals = f"{summary(run)} in {run.seconds:.1f} s (seed {run.seed})"
    say(console, _wrapped(totals, width), _EXIT_STYLES.get(run.exit_code, "bold red"))


def print_failure(console: Console, result: Result) -> None:
    _print(console, _failure(result, (), _prose_width(console)))


def print_lines(console: Console, lines: Iterable[tuple[str, str]], indent: str = "") -> None:
    """Each (role, text), styled and wrapped as the lines of a failure are."""
    width, indented = _prose_width(console), ((role, indent + text) for role, text in lines)
    _print(console, ([(r, t if r in _VERBATIM else _wrapped(t, width))] for r, t in indented))


def _failure(result: Result, preface: Iterable[tuple[str, str]], width: int) -> Iterator[Line]:
    heading = f"{result.status.upper()} {result.id}"
    yield title(heading, result.status, ", ".join(result.kernels), width)
    for role, text in (*preface, *explanation(result)):
        yield [(role, f"  {text}" if role in _VERBATIM else _wrapped(f"  {text}", width))]
    yield []


def _prose_width(console: Console) -> int:
    """In a pipe a sentence stays on one line, where grep can find it."""
    return console.width if console.is_terminal or "COLUMNS" in os.environ else _UNLIMITED


def _wrapped(text: str, width: int) -> str:
    """With a hanging indent. An index, a quoted command and a value with its label stay whole."""
    if len(text) <= width:
        return text
    indent = " " * (len(text) - len(text.lstrip()) + 2)
    glued = _UNBROKEN.sub(lambda match: match[0].replace(" ", "\0"), printable(text))
    lines = textwrap.fill(
        glued, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return lines.replace("\0", " ")


def _print(console: Console, lines: Iterable[Line]) -> None:
    """In one call, as each costs far more than a line does."""
    text = Text()
    for line in lines:
        for role, piece in line:
            text.append(printable(piece), _ROLE_STYLES.get(role))
        text.append("\n")
    console.print(text, soft_wrap=True, end="")
