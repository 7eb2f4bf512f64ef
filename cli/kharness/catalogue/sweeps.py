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
# allowed for listing a combination, and for its `where`: a tuner's constraints take a few hundred.
_TO_LIST, _TO_ADMIT = 100, 1_000
# A catalogue's variants share this many budgets. Each gets at least what most variants need, and
# at most what a large source takes to read, as each may have a prelude or includes of its own.
_BUDGETS = 20
_LEAST_PER_VARIANT, _MOST_PER_VARIANT = 5_000, 500_000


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
        with faults.of(case.path), case.budget.at(case.place, count * _TO_LIST):
            listed = list(case.sweep())
        yield from ((case, params) for params in listed)


def admitted(swept: Iterable["Choice"], faults: Faults) -> list["Choice"]:
    """Those that meet their `where`, each with its allowance."""
    choices = []
    for case, group in groupby(swept, lambda choice: choice.case):
        with faults.of(case.path):
            for choice in group:
                with case.budget.at(case.place, _TO_ADMIT):
                    if case.admits(choice.params):
                        choices.append(choice)
    sharers = Counter(choice.case.budget for choice in choices)
    for choice in choices:
        share = _BUDGETS * choice.case.budget.limit // sharers[choice.case.budget]
        choice.allowance = min(max(share, _LEAST_PER_VARIANT), _MOST_PER_VARIANT)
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
