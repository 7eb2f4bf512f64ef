"""The report on the terminal. Users' text always goes in as `Text`, never as markup."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kharness.catalogue.expressions import spell
from kharness.report.text import by_case, devices, explanation, printable, summary
from kharness.results import Exit, Result, Run, Status

STATUS_STYLES = {
    Status.PASS: "green",
    Status.FAIL: "bold red",
    Status.ERROR: "bold magenta",
    Status.XPASS: "bold red",
    Status.XFAIL: "yellow",
    Status.SKIP: "yellow",
}
_ROLE_STYLES = {"finding": "red", "diagnosis": "bold cyan", "log": "dim", "rerun": "dim"}
_VALUES_LISTED = 8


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
    if not console.is_terminal:
        yield lambda red: None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (BarColumn(), MofNCompleteColumn(), "{task.description}", TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True) as bar:
        task, failed = bar.add_task(what, total=total), 0

        def advance(red: bool) -> None:
            nonlocal failed
            failed += red
            bar.update(task, advance=1, description=what + f", [red]{failed} red" * bool(failed))

        yield advance


def print_run(console: Console, run: Run, verbose: bool = False) -> None:
    cases = by_case(run.results)
    for name, results in cases.items():
        say(
            console,
            f"{name}  ({', '.join(dict.fromkeys(k for r in results for k in r.kernels))})",
            "bold",
        )
        console.print(_table(results, verbose))
        say(console)
    for result in run.results:
        if result.status.is_red:
            print_failure(console, result)
    _print_remarks(console, run.results)
    for device in devices(run):
        say(console, device, "dim")
    style = {Exit.OK: "bold green", Exit.NOTHING_RAN: "bold yellow"}.get(run.exit_code, "bold red")
    say(console, f"{summary(run)} in {run.seconds:.1f} s (seed {run.seed})", style)


def print_failure(console: Console, result: Result) -> None:
    title = f"{result.status.upper()} {result.id}  ({', '.join(result.kernels)})"
    say(console, title, STATUS_STYLES[result.status])
    for role, line in explanation(result):
        say(console, f"  {line}", _ROLE_STYLES.get(role, ""))
    say(console)


def _print_remarks(console: Console, results: Sequence[Result]) -> None:
    remarks: Counter[str] = Counter()
    for result in results:
        if result.status in (Status.SKIP, Status.XFAIL):
            remarks[f"{result.status}: {result.reason}"] += 1
        remarks.update(f"warning: {result.case}: {warning}" for warning in result.warnings)
    for remark, count in remarks.items():
        say(console, f"{remark} ({count} variant{'s' * (count > 1)})", "yellow")


def _table(results: Sequence[Result], verbose: bool) -> Table:
    """A row per outcome, or per variant when verbose."""
    rows: dict[object, list[Result]] = {}
    for result in results:
        rows.setdefault(result.id if verbose else result.status, []).append(result)
    varying = [n for n in results[0].params if len({spell(r.params[n]) for r in results}) > 1]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="dim")
    table.add_column("status")
    table.add_column("count", justify="right")
    table.add_column("limit used", justify="right", no_wrap=True)
    table.add_column("parameters", overflow="fold")
    for group in rows.values():
        used = [result.used for result in group if result.used is not None]
        table.add_row(
            Text(group[0].status, STATUS_STYLES[group[0].status]),
            str(len(group)),
            (f"{max(used):.0%}" if max(used) >= 0.01 else "<1%" if any(used) else "exact")
            if used
            else "",
            Text(
                printable(" ".join(_values(name, group) for name in varying or results[0].params))
            ),
        )
    return table


def _values(name: str, results: Sequence[Result]) -> str:
    values = list(dict.fromkeys(spell(result.params[name]) for result in results))
    if len(values) > _VALUES_LISTED:
        values[_VALUES_LISTED - 2 : -1] = ["..."]
    return f"{name}={','.join(values)}"
