"""Plain words for results, shared by every report."""

import re
from collections.abc import Iterable, Iterator

from kharness.results import Finding, Result, Run, Status

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_COUNTED = {
    Status.PASS: "passed",
    Status.FAIL: "failed",
    Status.ERROR: "in error",
    Status.XPASS: "passed unexpectedly",
    Status.XFAIL: "failed as expected",
    Status.SKIP: "skipped",
}


def printable(text: str) -> str:
    """Spell out control characters, which would act on a terminal or break XML."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def by_case(results: Iterable[Result]) -> dict[str, list[Result]]:
    cases: dict[str, list[Result]] = {}
    for result in results:
        cases.setdefault(result.case, []).append(result)
    return cases


def headline(finding: Finding) -> str:
    stage = f"stage '{finding.stage}': " if finding.stage else ""
    place = (
        f"{finding.place}: " if finding.place and str(finding.place) not in finding.message else ""
    )
    kind = "" if finding.kind == "error" else f"{finding.kind}: "
    return f"{kind}{stage}{place}{finding.message}"


def explanation(result: Result) -> Iterator[tuple[str, str]]:
    """The lines that explain a result, each as (role, text)."""
    if result.status is Status.XPASS:
        yield "finding", f"passed, but was expected to fail: {result.reason}"
    for finding in result.findings:
        yield "finding", headline(finding)
        yield from (("note", f"  {note}") for note in finding.notes)
        yield from (("diagnosis", f"  diagnosis: {clue}") for clue in finding.diagnosis)
    for title, text in (("compiler log", result.log), ("output", result.output)):
        if text and (title == "output") != ("build-error" in result.kinds):
            yield "note", f"{title}:"
            yield from (("log", f"  {line}") for line in text.splitlines())
    yield "rerun", f"rerun: {result.rerun}"


def summary(run: Run) -> str:
    counts = run.counts
    parts = [f"{counts[status]} {word}" for status, word in _COUNTED.items() if counts[status]]
    if missing := run.selected - len(run.results):
        parts.append(f"{missing} not run")
    if run.left_out:
        parts.append(f"{run.left_out} left out by 'where'")
    return "INTERRUPTED: " * run.interrupted + ", ".join(parts or ["nothing ran"])


def devices(run: Run) -> list[str]:
    found = (f"{r.backend}: {r.device} ({r.driver})" for r in run.results if r.device)
    return list(dict.fromkeys(found))
