"""Like failures as one group, with a worked example and the rule that picks them out.

Only what the JSON report keeps is used, so merged shards group as one run does.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kharness.core.results import FATAL_KINDS, Finding, Kind, Result, Status
from kharness.judge.likeness import alike, example_of, gist, mark_of
from kharness.report.rules import Rule, separating_rule
from kharness.report.text import by_case, headline

_MOST_CAUSES = 4


@dataclass(frozen=True)
class Symptom:
    """A finding that only some of a group have."""

    example: Finding
    count: int
    rule: Rule | None


@dataclass(frozen=True)
class Group:
    results: tuple[Result, ...]
    """The worked example first, then the rest in the run's order."""
    among: int
    """How many variants of their cases were not skipped."""
    rule: Rule | None = None
    symptoms: tuple[Symptom, ...] = ()
    known: bool = False
    """Whether a baseline excuses these failures."""

    @property
    def example(self) -> Result:
        return self.results[0]


def group_failures(results: Sequence[Result], known: Collection[str] = ()) -> list[Group]:
    """Every red result in exactly one group, in the order of the run.

    Failures whose ids are `known` are grouped apart and come last, so that they hide no new one.
    """
    groups = _grouped([result for result in results if result.id not in known])
    if known:
        old = _grouped([r for r in results if r.id in known or not r.status.is_red])
        # With part of the failures set aside, no rule would be exact.
        mixed = {g.example.case for g in groups} & {g.example.case for g in old}
        groups += [replace(group, known=True) for group in old]
        return [replace(g, rule=None) if g.example.case in mixed else g for g in groups]
    return groups


def _grouped(results: Sequence[Result]) -> list[Group]:
    cases = by_case(result for result in results if result.status is not Status.SKIP)
    groups = []
    for members in alike([result for result in results if result.status.is_red]):
        whole = _group(members, cases)
        groups += [whole] if whole.rule and whole.rule.joiner == "and" else _split(whole, cases)
    return groups


def overview(group: Group) -> Iterator[tuple[str, str]]:
    """The lines that say what a group's example stands for, each as (role, text)."""
    count, cases = len(group.results), len(by_case(group.results))
    if group.known:
        yield "remark", "known: the baseline has this failure too"
    if count == 1:
        return
    share = f"all {count}" if count == group.among else f"{count} of {group.among}"
    verbs = {Status.ERROR: "have this error", Status.XPASS: "pass like this one"}
    verb = verbs.get(group.example.status, "fail like this one")
    variants = f"variants of {cases} cases" if cases > 1 else "variants"
    yield "group", f"{share} {variants} {verb}"
    if group.rule:
        verb = "passes" if group.example.status is Status.XPASS else "fails"
        yield "rule", f"{verb} exactly when {group.rule}"
        yield "note", f"  {group.rule.basis}"
        for term, twin in group.rule.twins:
            yield "note", f"  this sweep cannot tell {term} from {twin}"
    shown = {mark_of(group.example, finding) for finding in group.example.findings}
    for symptom in group.symptoms:
        finding = symptom.example
        when = f", exactly when {symptom.rule}" if symptom.rule else ""
        yield "group", f"{finding.kind} in {symptom.count} of them{when}"
        if symptom.rule:
            yield "note", f"  {symptom.rule.basis}"
        if mark_of(group.example, finding) not in shown:
            yield "note", f"  such as {headline(finding)}"


def _depth(result: Result) -> int:
    """How far a variant got. One that stopped early says nothing about later faults."""
    if result.status is Status.ERROR:
        return 0
    if Kind.BUILD_ERROR in result.kinds:
        return 1
    return 2 if result.kinds & FATAL_KINDS else 3


def _split(whole: Group, cases: Mapping[str, Sequence[Result]]) -> list[Group]:
    """Part a group by diagnosis, if each part then has a rule: those are separate faults."""
    parts: dict[Hashable, list[Result]] = {}
    for result in whole.results:
        parts.setdefault(gist(result), []).append(result)
    if not 1 < len(parts) <= _MOST_CAUSES:
        return [whole]
    groups = [_group(part, cases) for part in parts.values()]
    return groups if all(group.rule for group in groups) else [whole]


def _group(members: Sequence[Result], cases: Mapping[str, Sequence[Result]]) -> Group:
    peers = [result for case in by_case(members) for result in cases[case]]
    example = example_of(members)
    having: dict[Hashable, list[tuple[Result, Finding]]] = {}
    for result in members:
        for mark, finding in {mark_of(result, f): f for f in result.findings}.items():
            having.setdefault(mark, []).append((result, finding))
    symptoms = tuple(
        Symptom(pairs[0][1], len(pairs), _rule([result for result, _ in pairs], peers))
        for pairs in having.values()
        if len(pairs) < len(members)
    )
    rest = (result for result in members if result is not example)
    return Group((example, *rest), len(peers), _rule(members, peers), symptoms)


def _rule(members: Sequence[Result], peers: Sequence[Result]) -> Rule | None:
    if len(by_case(members)) > 1:
        return None
    inside, depth = set(map(id, members)), _depth(members[0])
    others = [r for r in peers if id(r) not in inside and _depth(r) >= max(depth, 1)]
    failing, rest = ([{**r.params, **r.let} for r in side] for side in (members, others))
    return separating_rule(failing, rest, {name for result in peers for name in result.let})
