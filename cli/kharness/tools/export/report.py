"""What `export` says on the terminal."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from kharness.core.results import Result
from kharness.core.shell import command_line, operand
from kharness.languages.recording import BUILD, SANITIZER
from kharness.report.terminal import STATUS_STYLES, say
from kharness.report.text import headline
from kharness.tools.export.rehearsal import Rehearsal

_MOST_NAMED = 12


def print_result(console: Console, result: Result) -> None:
    say(console, f"{result.status.upper()} {result.id}", STATUS_STYLES[result.status])
    for finding in result.findings:
        say(console, f"  {headline(finding)}")


def print_written(console: Console, folder: Path, needs_sanitizer: bool) -> None:
    program = f"{SANITIZER} ./repro" if needs_sanitizer else "./repro"
    say(console, f"wrote {folder}; to run it:")
    say(console, f"  {command_line(['cd', operand(folder)])} && {BUILD} && {program}")


def print_leftovers(console: Console, names: Sequence[str]) -> None:
    if not names:
        return
    listed = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        listed += f" and {len(names) - _MOST_NAMED} more"
    say(console, f"these were there already, and are no part of this export: {listed}", "yellow")


def print_rehearsal(console: Console, rehearsal: Rehearsal) -> None:
    if rehearsal.agrees is None:
        say(console, f"the program was not tried: {rehearsal.text}", "yellow")
    elif rehearsal.is_undecided:
        say(console, f"the program cannot tell: {rehearsal.text}", "yellow")
    elif rehearsal.agrees:
        say(console, f"the program agrees: {rehearsal.text}")
    else:
        say(console, f"the program does not agree: {rehearsal.text}", "yellow")
        say(console, "  the fault may come and go; run it a few times before you send it", "yellow")
