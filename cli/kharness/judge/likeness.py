"""Which failures are alike, and which of them stands for the others.

Reports show that one, and second opinions are asked about it. Only what JSON keeps is used.
"""

import re
from collections import Counter
from collections.abc import Hashable, Sequence

from kharness.core.results import Finding, Kind, Result

OPINIONS = "second_opinions"
"""The key of a finding's details that lists the clues which came from further runs."""
_NUMBER = re.compile(r"\b\d[\d.,]*(?:e[-+]?\d+)?")


def mark_of(result: Result, finding: Finding) -> Hashable:
    """Equal for findings that are alike. One error in a shared file can stop many cases."""
    if finding.kind in (Kind.ERROR, Kind.BUILD_ERROR):
        return finding.kind, finding.place, _NUMBER.sub("#", finding.message)
    return result.case, finding.kind, finding.tensor, finding.stage, finding.place


def alike(red: Sequence[Result]) -> list[list[Result]]:
    """Results that share a finding, directly or through others: one fault has many symptoms."""
    parents: dict[Hashable, Hashable] = {}

    def root(mark: Hashable) -> Hashable:
        while parents.setdefault(mark, mark) != mark:
            mark = parents[mark]
        return mark

    marks = [[mark_of(r, f) for f in r.findings] or [(r.case, r.status, r.reason)] for r in red]
    for first, *rest in marks:
        for mark in rest:
            parents[root(mark)] = root(first)
    groups: dict[Hashable, list[Result]] = {}
    for result, own in zip(red, marks, strict=True):
        groups.setdefault(root(own[0]), []).append(result)
    return list(groups.values())


def gist(result: Result) -> Hashable:
    """Its kinds, and how its first clue begins. Most results never get a second opinion."""
    own = (c for f in result.findings for c in f.diagnosis if c not in f.details.get(OPINIONS, ()))
    return result.kinds, tuple(re.findall(r"[a-z]+", next(own, ""))[:3])


def example_of(members: Sequence[Result]) -> Result:
    """The best explained, then the most typical, then the smallest."""
    gists = Counter(map(gist, members))

    def merit(result: Result) -> tuple[bool, int, int, int]:
        has_opinions = any(OPINIONS in finding.details for finding in result.findings)
        clues = sum(len(finding.diagnosis) for finding in result.findings)
        size = sum(finding.details.get("total", 0) for finding in result.findings)
        return not has_opinions, -clues, -gists[gist(result)], size

    return min(members, key=merit)
