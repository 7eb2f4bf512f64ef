"""Workflow commands that make GitHub Actions show a failure at its line."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kharness.core.errors import Place
from kharness.core.results import Result, Run
from kharness.core.words import first_few
from kharness.report.gate import account, one_line, shortfall

_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def annotations(run: Run) -> Iterator[str]:
    """One per line and kind of defect, as GitHub shows only ten errors of a step."""
    if problem := shortfall(run):
        yield _error(problem, title="kharness")
    alike: dict[object, list[Result]] = {}
    for result in filter(run.blocks, run.results):
        alike.setdefault((_place(result), result.status, result.kinds), []).append(result)
    for first, *others in alike.values():
        place = _place(first)
        line = {"line": str(place.line)} if place.line else {}
        title = f"{first.status.upper()} {first_few([r.id for r in (first, *others)], 1)}"
        yield _error(account(first), file=_in_workspace(place.file), **line, title=title)


@contextmanager
def commands_suspended() -> Iterator[None]:
    """GitHub would obey a line of a compiler log or a kernel's output that looks like a command."""
    token = os.urandom(16).hex()
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"::{token}::", flush=True)


def _place(result: Result) -> Place:
    named = (finding.place for finding in result.findings if finding.place)
    return next(named, result.suspects[0].place if result.suspects else result.place)


def _in_workspace(file: str) -> str:
    """GitHub wants paths from the repository's root, whatever folder the step ran in."""
    root, path = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve(), Path(file).absolute()
    return str(path.relative_to(root)) if path.is_relative_to(root) else file


def _error(message: str, **properties: str) -> str:
    listed = ",".join(f"{k}={one_line(v).translate(_IN_PROPERTY)}" for k, v in properties.items())
    return f"::error {listed}::{message.translate(_IN_MESSAGE)}"
