"""Chooses the variant on which edits are tried, and the others that bear witness."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

from kharness.catalogue.selection import Selection
from kharness.catalogue.variant import Variant
from kharness.core.results import Finding, Kind, Result, Run, Status
from kharness.tools.shrink.reducer import Reducer, differences, failing_cases, smallest_of

# With fewer elements than the first, wrong and right ones cannot be told apart, and edits pass by
# chance. With more than the second, judging an edit takes longer than building it.
_FEWEST_ELEMENTS, _MOST_ELEMENTS = 32, 1 << 18
_FREE_WITNESSES = 3


class Ran(NamedTuple):
    variant: Variant
    result: Result


@dataclass(frozen=True)
class Subject:
    variant: Variant
    result: Result
    smallest: Result
    failing: tuple[Variant, ...]
    """Others that fail as it does."""
    passing: tuple[Variant, ...]
    """The nearest first."""
    findings: tuple[Finding, ...]
    """Of all the selected variants that fail so, with their second opinions."""
    unselected: tuple[Variant, ...]
    """The failures that shrinking met outside the selection."""

    @property
    def pattern(self) -> str | None:
        """The data that shows the failure."""
        patterns = (finding.details.get("pattern") for finding in self.result.findings)
        return next(filter(None, patterns), None)


def subject_of(
    failures: Sequence[Result], selection: Selection, run: Run, reducer: Reducer
) -> Subject:
    """Shrinks the smallest of the failures, which are of one case."""
    [(domain, _)] = failing_cases(selection, replace(run, results=tuple(failures)))

    def ran(result: Result) -> Ran:
        wider, point = domain.including(result.params)
        return Ran(wider.choice(point).variant(), result)

    passes = [r for r in run.results if r.case == failures[0].case and r.status is Status.PASS]
    smallest = original = smallest_of(domain, failures)
    met: tuple[Result, ...] = ()
    # Each step of shrinking a hang would take a whole timeout.
    if domain.case.model.domain and not original.kinds & {Kind.TIMEOUT, Kind.BUILD_ERROR}:
        shrunk = reducer.reduced(domain, original)
        if shrunk.interrupted:
            raise KeyboardInterrupt
        smallest, met = shrunk.smallest, shrunk.failing
        passes += [shrunk.neighbour] if shrunk.neighbour else []
    known = [
        ran(result) for result in {r.id: r for r in (smallest, original, failures[-1])}.values()
    ]
    chosen = next((one for one in known if _is_telling(one.variant)), None) or _fallback(known)
    passes.sort(key=lambda result: len(differences(result.params, chosen.result.params)))
    nearest = [ran(result).variant for result in passes[: 1 + _FREE_WITNESSES]]
    # Those with the subject's program cost no build.
    free = [one for one in nearest[1:] if one.program_identity == chosen.variant.program_identity]
    others = tuple(one.variant for one in known if one is not chosen)
    findings = tuple(finding for result in failures for finding in result.findings)
    selected = {choice.id for choice in selection.choices}
    unselected = tuple(ran(result).variant for result in met if result.id not in selected)
    return Subject(*chosen, smallest, others, (*nearest[:1], *free), findings, unselected)


def _elements(variant: Variant) -> int:
    return sum(prod(variant.tensors[name].shape) for name in variant.judged)


def _is_telling(variant: Variant) -> bool:
    return _FEWEST_ELEMENTS <= _elements(variant) <= _MOST_ELEMENTS


def _fallback(known: Sequence[Ran]) -> Ran:
    """The largest that is not too large."""
    small = [one for one in known if _elements(one.variant) <= _MOST_ELEMENTS]
    return max(small, key=lambda one: _elements(one.variant), default=known[0])
