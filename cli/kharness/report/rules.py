"""The simplest rule on parameters that separates failing variants from the others.

A rule is exact for the variants that ran. With many parameters some rule fits almost any
outcome, so one is given only if the sweep tests each of its terms, or if luck is unlikely.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from math import comb
from operator import and_
from typing import Any

from kharness.catalogue.expressions import spell
from kharness.report.conditions import PLAIN, Condition, conditions

Row = Mapping[str, Any]
_CANDIDATES = {1: 4096, 2: 160, 3: 40, 4: 18}  # by the number of terms; bounds the search
_ONE_IN = 20


@dataclass(frozen=True)
class Rule:
    terms: tuple[str, ...]
    joiner: str
    """`and` or `or`."""
    twins: tuple[tuple[str, str], ...] = ()
    """A term, and a condition on another parameter that picks the same variants."""

    def __str__(self) -> str:
        return f" {self.joiner} ".join(self.terms)


def separating_rule(failing: Sequence[Row], others: Sequence[Row]) -> Rule | None:
    if len(failing) < 2 or not others:
        return None
    sweep = _Sweep(failing, others)
    known = conditions([*failing, *others], sweep.names)
    distinct = list({c.holds: c for c in reversed(known)}.values())
    order = {id(c): at for at, c in enumerate(known)}
    distinct.sort(key=lambda c: order[id(c)])
    everything, target = (1 << len(sweep.rows)) - 1, (1 << len(failing)) - 1
    # "a or b" picks the failures exactly when "not a and not b" picks the others.
    fits = [
        (joiner, terms)
        for joiner, flip in (("and", 0), ("or", everything))
        for terms in _conjunctions(distinct, target ^ flip, flip)
    ]
    fits.sort(key=lambda fit: sum(term.cost + 2 for term in fit[1]))
    for joiner, terms in fits:
        if sweep.tests_each(terms) or sweep.beats_chance(terms, distinct):
            ordered = sorted(terms, key=lambda term: sweep.names.index(term.names[0]))
            return Rule(tuple(term.text for term in ordered), joiner, _twins(ordered, known))
    return None


def _conjunctions(known: Sequence[Condition], target: int, flip: int) -> list[Sequence[Condition]]:
    """For each number of terms, the cheapest whose (flipped) masks intersect in `target`."""
    wider = [c for c in known if (c.holds ^ flip) & target == target]

    def meet(terms: Iterable[Condition]) -> int:
        return reduce(and_, (term.holds ^ flip for term in terms), -1)

    found: list[Sequence[Condition]] = []
    for count, most in _CANDIDATES.items():
        if meet(wider[:most]) != target:
            break
        exact = [terms for terms in combinations(wider[:most], count) if meet(terms) == target]
        if exact:
            found.append(min(exact, key=lambda terms: sum(term.cost for term in terms)))
            if max(term.cost for term in found[-1]) <= PLAIN:
                break
            wider = [c for c in wider if c.cost <= PLAIN]  # more but plainer terms may be simpler
    return found


def _twins(terms: Sequence[Condition], known: Sequence[Condition]) -> tuple[tuple[str, str], ...]:
    twins: dict[str, str] = {}
    for term in terms:
        for other in known:
            elsewhere = not set(other.names) & set(term.names)
            if other.holds == term.holds and elsewhere and other.cost <= max(term.cost, PLAIN):
                twins.setdefault(term.text, other.text)
    return tuple(twins.items())


class _Sweep:
    def __init__(self, failing: Sequence[Row], others: Sequence[Row]) -> None:
        self.failing = len(failing)
        self.rows = [{name: spell(v) for name, v in row.items()} for row in (*failing, *others)]
        self.names = [n for n in self.rows[0] if len({row.get(n) for row in self.rows}) > 1]

    def _seen_by(self, names: Sequence[str]) -> tuple[set[object], set[object]]:
        """The failing and the other variants, told apart by `names` alone."""
        keys = [tuple(map(row.get, names)) for row in self.rows]
        return set(keys[: self.failing]), set(keys[self.failing :])

    def tests_each(self, terms: Sequence[Condition]) -> bool:
        """Whether, for each term, changing its parameter alone turns some failure into a pass."""
        used = {name for term in terms for name in term.names}
        if any(term.cost > PLAIN for term in terms) or not len(used) == len(terms) <= self.failing:
            return False
        rest = ([name for name in self.names if name != changed] for changed in used)
        return all(set.intersection(*self._seen_by(names)) for names in rest)

    def beats_chance(self, terms: Sequence[Condition], known: Sequence[Condition]) -> bool:
        """Whether few of the ways to fail this many variants have as simple a rule."""
        # Variants that differ only in a parameter that does not matter count once.
        names, used = self.names, {name for term in terms for name in term.names}
        for name in self.names:
            if name not in used:
                fewer = [other for other in names if other != name]
                size, smaller = (sum(map(len, self._seen_by(n))) for n in (names, fewer))
                names = fewer if smaller <= size * 0.75 else names
        failing, others = map(len, self._seen_by(names))
        dearest = max(term.cost for term in terms)
        rivals = [c for c in known if c.cost <= dearest and set(c.names) <= set(names)]
        if len(terms) == 1:
            rivals = [c for c in rivals if c.holds.bit_count() == self.failing]
        return comb(len(rivals), len(terms)) * _ONE_IN <= comb(failing + others, failing)
