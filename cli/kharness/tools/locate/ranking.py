"""Scores each line from what is known of it, and puts that evidence in a sentence."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from kharness.core.errors import Place
from kharness.core.results import Suspect
from kharness.core.words import counted
from kharness.tools.locate.files import diff_of, runs_on
from kharness.tools.locate.search import Tried
from kharness.tools.locate.suggestion import Suggestion

# Beside an edit's merit, which is 0.5 if it changes just the wrong elements and 3 if it is a cure.
_ONLY_FAILING, _NAMED, _SUGGESTED = 0.25, 0.5, 0.5
_MOST = 3 + _ONLY_FAILING + _NAMED + _SUGGESTED
_IN_A_HEADER = 0.8  # it serves many kernels, so it is the less likely to be wrong
# To stand out, a line must do more than reach the wrong elements, as all that feed them do. And few
# others may come within a tenth of it.
_LEAST, _NEAR, _FEW = 0.75 / _MOST, 0.9, 3


@dataclass
class Clues:
    source: Mapping[Place, str]
    """The text of each line that the failing variant runs."""
    named: Mapping[Place, str] = field(default_factory=dict)
    """The lines that a compiler or a sanitizer has named, and who did."""
    only_failing: Set[Place] = frozenset()
    shared: Set[Place] = frozenset()
    """The lines of headers."""
    tried: Sequence[Tried] = ()
    suggestion: Suggestion | None = None


def ranked(clues: Clues) -> list[Suspect]:
    """Every line that has some evidence against it, best first."""
    by_line: dict[Place, list[Tried]] = defaultdict(list)
    for tried in clues.tried:
        by_line[tried.mutant.place].append(tried)
    suspects = (_suspect(place, by_line[place], clues) for place in clues.source)
    return sorted((one for one in suspects if one.score), key=lambda one: -one.score)


def rivals(suspects: Sequence[Suspect]) -> int:
    """How many lines are about as suspect as the first, with that one."""
    return sum(one.score >= _NEAR * suspects[0].score for one in suspects)


def stands_out(suspects: Sequence[Suspect]) -> bool:
    if not suspects or suspects[0].score < _LEAST:
        return False
    is_all_alike = 1 < rivals(suspects) == len(suspects) and suspects[0].score <= 1 / _MOST
    return bool(suspects[0].suggestion) or (rivals(suspects) <= _FEW and not is_all_alike)


def stores(tried: Sequence[Tried]) -> list[Place]:
    """The statements without which wrong elements are never written."""
    return list(dict.fromkeys(one.mutant.place for one in tried if _is_store(one)))


def _is_store(tried: Tried) -> bool:
    """Setting a variable may only have moved the store."""
    sets_a_variable = re.match(r"\s*[\w.]+\s*(\S?=|\+\+|--)", tried.mutant.changes[0].before)
    return tried.mutant.kind == "statement" and tried.effect.unwritten > 0 and not sets_a_variable


def _suspect(place: Place, tried: Sequence[Tried], clues: Clues) -> Suspect:
    best = max(tried, key=lambda one: one.merit, default=None)
    score, evidence, edit, proposal = 0.0, [], None, None
    if place in clues.named:
        score += _NAMED
        evidence.append(f"{clues.named[place]} names this line")
    if place in clues.only_failing:
        score += _ONLY_FAILING
        evidence.append("it runs in the failing variant, and in none of the nearest that pass")
    if best and best.merit:
        score += best.merit
        if clues.suggestion and clues.suggestion.mutant.place == place:
            score += _SUGGESTED
            edit, proposal = diff_of(clues.suggestion.mutant), clues.suggestion.proposal
        evidence.append("".join(_told(best)))
    if place in clues.shared and not proposal:
        score *= _IN_A_HEADER
    source = clues.source[place].strip()
    if score and runs_on(place, source):
        evidence.append("the line only begins here, and is joined from the strings that follow")
    return Suspect(*place, round(score / _MOST, 3), source, "; ".join(evidence), edit, proposal)


def _told(tried: Tried) -> Iterator[str]:
    effect = tried.effect
    if tried.mutant.kind in ("statement", "barrier"):
        yield "removing this statement "
    else:
        yield "adding a bounds check here " if tried.mutant.kind == "guard" else "an edit here "
    if effect.passes:
        yield "makes the variant pass"
        if tried.agreement is not None:
            yield ", as do the others tried" if tried.agreement == 1 else ", but not on every check"
        return
    faults = counted(effect.wrong, "symptom" if effect.findings else "wrong value")
    if effect.mended > effect.broken:
        yield f"mends {effect.mended:,} of the {faults}"
    elif effect.nearer / 4 > effect.broken:
        yield f"brings {effect.nearer:,} of the {faults} nearer"
    elif effect.unwritten == effect.changed:
        yield f"leaves {effect.changed:,} of the {faults} unwritten"
    else:
        yield f"changes {effect.changed:,} of the {faults}"
    if effect.right and effect.broken <= effect.right:
        yield f" and breaks {effect.broken or 'none'} of the {effect.right:,} right"
    if tried.agreement == 1:
        yield "; what passed before still passes"
