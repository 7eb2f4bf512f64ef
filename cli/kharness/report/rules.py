"""The simplest rule on parameters and `let` values that separates failing variants from the others.

A rule is exact for the variants that ran. With many parameters some rule fits almost any
outcome, so one is given only if the sweep tests each of its terms, or if luck is unlikely.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from math import comb
from operator import and_
from typing import Any

from kharness.catalogue.expressions import spell
from kharness.core.words import counted
from kharness.report.conditions import PLAIN, Condition, conditions

Row = Mapping[str, Any]
_Fit = tuple[str, Sequence[Condition]]
_CANDIDATES = {1: 4096, 2: 160, 3: 40, 4: 18}  # by the number of terms; bounds the search
_ONE_IN = 20


@dataclass(frozen=True)
class Rule:
    terms: tuple[str, ...]
    joiner: str
    """`and` or `or`."""
    basis: str
    """In words, how much it rests on."""
    twins: tuple[tuple[str, str], ...] = ()
    """A term, and a condition on another parameter that picks the same variants."""

    def __str__(self) -> str:
        return f" {self.joiner} ".join(self.terms)


def separating_rule(
    failing: Sequence[Row], others: Sequence[Row], lets: Collection[str] = ()
) -> Rule | None:
    """`lets` name the values that follow from the others. A rule uses them if that is simpler."""
    if len(failing) < 2 or not others:
        return None
    sweep = _Sweep(failing, others, lets)
    names = [*sweep.names, *sweep.lets]
    known = conditions([*failing, *others], names)
    on_parameters = [c for c in known if set(c.names) <= set(sweep.names)]
    choices = [on_parameters, known] if sweep.lets else [known]
    fits = [fit for choice in choices if (fit := _simplest(sweep, choice))]
    if not fits:
        return None
    joiner, terms = min(fits, key=_cost)
    terms = sorted(terms, key=lambda term: names.index(term.names[0]))
    counts = f"{counted(len(failing), 'variant')} against {len(others):,}"
    basis = "; ".join((f"this rests on {counts}", *sweep.lone_values(terms)))
    return Rule(tuple(term.text for term in terms), joiner, basis, _twins(terms, known))


def _cost(fit: _Fit) -> int:
    return sum(term.cost + 2 for term in fit[1])


def _simplest(sweep: "_Sweep", known: Sequence[Condition]) -> _Fit | None:
    distinct = list({c.holds: c for c in reversed(known)}.values())
    order = {id(c): at for at, c in enumerate(known)}
    distinct.sort(key=lambda c: order[id(c)])
    everything, target = (1 << len(sweep.rows)) - 1, (1 << sweep.failing) - 1
    # "a or b" picks the failures exactly when "not a and not b" picks the others.
    fits = [
        (joiner, terms)
        for joiner, flip in (("and", 0), ("or", everything))
        for terms in _conjunctions(distinct, target ^ flip, flip)
    ]
    for joiner, terms in sorted(fits, key=_cost):
        if sweep.tests_each(terms) or sweep.beats_chance(terms, distinct):
            return joiner, terms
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
    def __init__(
        self, failing: Sequence[Row], others: Sequence[Row], lets: Collection[str]
    ) -> None:
        self.failing = len(failing)
        self.rows = [{name: spell(v) for name, v in row.items()} for row in (*failing, *others)]
        varied = [n for n in self.rows[0] if len({row.get(n) for row in self.rows}) > 1]
        self.names = [name for name in varied if name not in lets]
        self.lets = [name for name in varied if name in lets]

    def lone_values(self, terms: Sequence[Condition]) -> Iterator[str]:
        """Where a term speaks of many numbers, and only one of them was tried."""
        for term in terms:
            name, rows = term.names[0], enumerate(self.rows)
            tried = {row.get(name) for at, row in rows if term.holds >> at & 1}
            if len(tried) == len(term.names) == 1 and not term.text.startswith(f"{name} == "):
                yield f"{term.text} was tried only at {name}={tried.pop()}"

    def _seen_by(self, names: Sequence[str]) -> tuple[set[object], set[object]]:
        """The failing and the other variants, told apart by `names` alone."""
        keys = [tuple(map(row.get, names)) for row in self.rows]
        return set(keys[: self.failing]), set(keys[self.failing :])

    def tests_each(self, terms: Sequence[Condition]) -> bool:
        """Whether, for each term, changing its parameter alone turns some failure into a pass."""
        used = {name for term in terms for name in term.names}
        if any(term.cost > PLAIN for term in terms) or not len(used) == len(terms) <= self.failing:
            return False
        if used & {*self.lets}:  # they cannot change alone, and of many, one may fit by luck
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
                matters = set.intersection(*self._seen_by(fewer))  # through a `let` value
                names = fewer if smaller <= size * 0.75 and not matters else names
        failing, others = map(len, self._seen_by(names))
        dearest = max(term.cost for term in terms)
        rivals = [c for c in known if c.cost <= dearest and set(c.names) <= {*names, *self.lets}]
        if len(terms) == 1:
            rivals = [c for c in rivals if c.holds.bit_count() == self.failing]
        return comb(len(rivals), len(terms)) * _ONE_IN <= comb(failing + others, failing)
