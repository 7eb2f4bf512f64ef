"""Plain words for results, shared by every report."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from kharness.core.results import Finding, Kind, Proposal, Result, Run, Status
from kharness.core.words import counted

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_ESTIMATED = "the reference cannot be traced, so its limits are estimated from its inputs"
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
    kind = "" if finding.kind == Kind.ERROR else f"{finding.kind}: "
    return f"{kind}{stage}{place}{finding.message}"


def explanation(result: Result) -> Iterator[tuple[str, str]]:
    """The lines that explain a result, each as (role, text)."""
    if result.status is Status.XPASS:
        yield "finding", f"passed, but was expected to fail: {result.reason}"
    for finding in result.findings:
        yield "finding", headline(finding)
        yield from (("note", f"  {note}") for note in finding.notes)
        yield from (("diagnosis", f"  diagnosis: {clue}") for clue in finding.diagnosis)
    for suspect in result.suspects:
        yield "diagnosis", f"suspect: {suspect.place}: {suspect.evidence}"
        yield "log", f"    {suspect.source}"
        if proposal := suspect.suggestion:
            yield from (("note", f"  {line}") for line in proposal_terms(proposal))
            yield from (("log", f"    {line}") for line in proposed_lines(proposal))
    for title, text in (("compiler log", result.log), ("output", result.output)):
        if text and (title == "output") != (Kind.BUILD_ERROR in result.kinds):
            yield "note", f"{title}:"
            yield from (("log", f"  {line}") for line in _without_echoes(text, title))
    yield "rerun", f"rerun: {result.rerun}"


def proposal_terms(proposal: Proposal) -> Iterator[str]:
    """What is known of a suggested edit, and what is not."""
    further = "the case on other data (it has no 'domain' to fuzz)"
    if proposal.fuzzed:
        further = counted(proposal.fuzzed, "fuzzed variant")
    passed = counted(proposal.passed, "selected variant")
    yield f"suggestion, not applied: it passes {passed}, and {further}"
    if proposal.still_failing:
        yield f"other cases still fail in {counted(proposal.still_failing, 'variant')}"
    yield "it assumes that the catalogue and the reference are right; if not, it may do harm"


def proposed_lines(proposal: Proposal) -> list[str]:
    return [f"-{line}" for line in proposal.before] + [f"+{line}" for line in proposal.after]


def _without_echoes(text: str, title: str) -> list[str]:
    """A compiler repeats a message for each use on the line; a kernel's own output stays whole."""
    lines = text.splitlines()
    return lines if title == "output" else [line for line, _ in groupby(lines)]


def summary(run: Run) -> str:
    counts = run.counts
    parts = [f"{counts[status]} {word}" for status, word in _COUNTED.items() if counts[status]]
    if missing := run.selected - len(run.results):
        parts.append(f"{missing} not run")
    if run.left_out:
        parts.append(f"{run.left_out} left out by 'where'")
    totals = ", ".join(parts) or "nothing ran"
    return f"INTERRUPTED: {totals}" if run.interrupted else totals


def devices(run: Run) -> list[str]:
    found = (f"{r.backend}: {r.device_in_full}" for r in run.results if r.device)
    return list(dict.fromkeys(found))


def limit_used(results: Iterable[Result]) -> str:
    """How near the closest of these passes came to its error limit."""
    used = max((result.used for result in results if result.used is not None), default=None)
    if used is None:
        return ""
    return f"{used:.0%}" if used >= 0.01 else "<1%" if used else "exact"


def remarks(results: Iterable[Result]) -> list[str]:
    """Each reason for a skip or an expected failure, and each warning, once."""
    counts: Counter[str] = Counter()
    for result in results:
        if result.status in (Status.SKIP, Status.XFAIL):
            counts[f"{result.status}: {result.reason}"] += 1
        counts.update(f"warning: {result.case}: {warning}" for warning in result.warnings)
        if result.used and any(rule.endswith("estimated") for rule in result.rules.values()):
            counts[f"note: {result.case}: {_ESTIMATED}"] += 1
    return [f"{remark} ({counted(count, 'variant')})" for remark, count in counts.items()]
