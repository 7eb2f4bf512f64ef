"""Expands the sweeps of many cases, within the limits on a whole selection."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from kharness.catalogue.case import Case
from kharness.catalogue.faults import Faults
from kharness.catalogue.variant import Params
from kharness.core.limits import Limit

if TYPE_CHECKING:
    from kharness.catalogue.selection import Choice

# A selection may have this many times the combinations of one case, and a catalogue this many
# times the launches of one `repeat`.
_FULL_CASES = 3
# Work in proportion to a sweep is not drawn from its catalogue's budget. These are the steps
# allowed for a combination, for a variant (less than it takes to run), and for the variant that is
# the first to read a case's sources.
_PER_COMBINATION, _PER_VARIANT, _PER_CASE = 100, 20_000, 500_000
_BUDGETS = 20  # the allowances of a catalogue's variants shrink so as to come to no more


def combinations(cases: Iterable[Case], faults: Faults) -> Iterator[tuple[Case, Params]]:
    """All are counted before any is listed."""
    counts, total = {}, 0
    for case in cases:
        with faults.of(case.path):
            counts[case] = case.combinations()
        total += counts.get(case, 0)
        what = "the cases up to this one have {} combinations"
        Limit.MAX_VARIANTS.enforce(total, what, case.place, _FULL_CASES)
    for case, count in counts.items():
        listed = []
        with faults.of(case.path), case.budget.at(case.place, count * _PER_COMBINATION):
            listed = list(case.sweep())
        yield from ((case, params) for params in listed)


def admitted(swept: Iterable["Choice"], faults: Faults) -> list["Choice"]:
    """Those that meet their `where`, each with its allowance."""
    choices = []
    for case, group in groupby(swept, lambda choice: choice.case):
        with faults.of(case.path):
            for choice in group:
                with case.budget.at(case.place, _PER_COMBINATION):
                    if case.admits(choice.params):
                        choices.append(choice)
    sharers, last = Counter(choice.case.budget for choice in choices), None
    for choice in choices:
        share = _BUDGETS * choice.case.budget.limit // sharers[choice.case.budget]
        choice.allowance = min(share, _PER_VARIANT if choice.case is last else _PER_CASE)
        last = choice.case
    _limit_repeats(choices, faults)
    return choices


def _limit_repeats(choices: Sequence["Choice"], faults: Faults) -> None:
    totals: Counter[Path] = Counter()
    what = "'repeat' adds over {} launches to the catalogue's variants"
    for case, group in groupby(choices, lambda choice: choice.case):
        repeating = [locate for stage, locate in case.stages if stage.repeat]
        with faults.of(case.path):
            for choice in group if repeating else ():
                with case.budget.at(case.place, choice.allowance or 0):
                    totals[case.path] += case.repeats(choice.params)
                place = repeating[0](("repeat",))
                Limit.MAX_VARIANTS.enforce(totals[case.path], what, place, _FULL_CASES)
