"""`kharness bisect` on the terminal and as JSON."""

from typing import Any

from rich.console import Console

from kharness.core.words import first_few
from kharness.report.json_file import result_to_json
from kharness.report.terminal import print_failure, say
from kharness.tools.bisect.bisector import Bisection, Mark, Step

_MARK_STYLES = {Mark.GOOD: "green", Mark.BAD: "red", Mark.SKIP: "yellow"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def print_step(console: Console, step: Step) -> None:
    say(console, f"{step.mark:5} {step.commit}", _MARK_STYLES[step.mark])
    if step.reason:
        say(console, f"      {step.reason}", "dim")


def print_bisection(console: Console, found: Bisection) -> None:
    if found.ignored:
        say(
            console,
            f"left out, as they pass at neither end: {first_few(found.ignored, 1)}",
            "yellow",
        )
    say(console)
    if commit := found.first_bad:
        say(console, f"first bad commit: {commit.hash} {commit.subject}", "bold")
    else:
        say(console, "skipped commits leave the answer ambiguous; it is one of:", "bold yellow")
        for commit in found.candidates:
            say(console, f"  {commit.hash} {commit.subject}")
    say(console)
    for line in found.diff.split("\n"):
        say(console, line.removesuffix("\r"), _DIFF_STYLES.get(line[:1], ""))
    assert found.failing.result is not None
    print_failure(console, found.failing.result)


def bisection_to_json(found: Bisection) -> dict[str, Any]:
    assert found.failing.result is not None
    return {
        "exit_code": found.exit_code,
        "repository": str(found.repository),
        "first_bad": found.first_bad and found.first_bad._asdict(),
        "candidates": [commit._asdict() for commit in found.candidates],
        "sought": found.sought,
        "ignored": found.ignored,
        "steps": [s.commit._asdict() | {"mark": s.mark, "reason": s.reason} for s in found.steps],
        "diff": found.diff,
        "results": [result_to_json(found.failing.result)],
    }
