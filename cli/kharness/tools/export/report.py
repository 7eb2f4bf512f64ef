"""What `export` says on the terminal."""

import shlex
from pathlib import Path

from rich.console import Console

from kharness.core.results import Result
from kharness.report.terminal import STATUS_STYLES, say
from kharness.report.text import headline
from kharness.tools.export.rehearsal import Rehearsal


def print_result(console: Console, result: Result) -> None:
    say(console, f"{result.status.upper()} {result.id}", STATUS_STYLES[result.status])
    for finding in result.findings:
        say(console, f"  {headline(finding)}")


def print_written(console: Console, folder: Path) -> None:
    say(console, f"wrote {folder}; to run it:")
    say(console, f"  cd {shlex.quote(str(folder))} && cc *.c -o repro -ldl -lm && ./repro")


def print_rehearsal(console: Console, rehearsal: Rehearsal) -> None:
    if rehearsal.agrees is None:
        say(console, f"the program was not tried: {rehearsal.text}", "yellow")
    elif rehearsal.agrees:
        say(console, f"the program agrees: {rehearsal.text}")
    else:
        say(console, f"the program does not agree: {rehearsal.text}", "yellow")
        say(console, "  the fault may come and go; run it a few times before you send it", "yellow")
