"""Patterns in a failure that point to its cause, one module for each family of clue.

A clue is given only if it holds for every element that it speaks of, and random errors would
hardly ever show it. One that another cause could mimic is checked by a launch on other data.
Diagnosis adds only words: it never changes a verdict.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kharness.core.results import Evidence, Finding, Kind, Remainder
from kharness.devices.protocol import DeviceLost
from kharness.judge.diagnosis import (
    arithmetic,
    integers,
    origins,
    placement,
    regions,
    rounding,
    terms,
    values,
)
from kharness.judge.diagnosis.faults import Faults, Launch
from kharness.judge.diagnosis.overruns import overruns
from kharness.judge.limits import Expectation
from kharness.tensors.spec import Tensor

# Rival accounts of wrong values, the most specific first. Only the first that holds is given.
_ACCOUNTS: Sequence[Callable[[Faults], Iterator[str]]] = (
    integers.unrepresentable,
    values.not_finite,
    terms.other_tie,
    rounding.through_floats,
    integers.out_of_range,
    values.constant,
    integers.off_by_one,
    arithmetic.factor,
    arithmetic.offset,
    values.unchanged,
    placement.misplaced,
    rounding.through_narrower,
    terms.lost_terms,
    arithmetic.per_line,
    placement.scrambled,
    rounding.rounding_sized,
)


def diagnosed(
    finding: Finding,
    evidence: Evidence,
    expectations: Mapping[str, Expectation],
    tensors: Mapping[str, Tensor],
    launch: Launch,
    has_gaps: bool = False,
) -> Finding:
    """With `has_gaps`, the layout is kharness's own, so where elements lie is no clue."""
    found: list[str] = []
    remainders: list[Remainder] = []
    name, count = finding.tensor or "", finding.details.get("count")
    mask, stray = evidence.masks.get((name, finding.kind)), evidence.stray.get(name, ())
    # Two findings of one kind share a mask, which may say more than either of them does.
    if mask is not None and np.count_nonzero(mask) == count:
        output, expectation = evidence.outputs[name], expectations.get(name)
        faults = Faults(finding.kind, output, mask, expectation, launch, remainders)
        sought = _arithmetic_clues(faults) if has_gaps else clues(faults)
    elif has_gaps:
        return finding
    elif finding.details.get("region") == "padding" and mask is None and len(stray) == count:
        sought = overruns(tensors[name], stray, remainders)
    else:
        return finding
    try:
        with np.errstate(all="ignore"):
            for clue in sought:
                found.append(clue)
    except DeviceLost:  # the worker cannot go on
        raise
    except Exception as error:  # the finding stands whatever goes wrong here, memory included
        note = f"diagnosis stopped early: {type(error).__name__}: {error}"
        finding = replace(finding, notes=(*finding.notes, note))
    return replace(finding, diagnosis=(*found, *finding.diagnosis), remainders=tuple(remainders))


def _arithmetic_clues(faults: Faults) -> Iterator[str]:
    """Those that a wrong stride or offset cannot mimic."""
    if faults.kind == Kind.MISMATCH and faults.expectation is not None:
        yield from list(arithmetic.factor(faults)) or arithmetic.offset(faults)


def account_of(faults: Faults) -> str | None:
    """What is wrong with the values of a mismatch, if they show a pattern."""
    return next((clue for family in _ACCOUNTS for clue in family(faults)), None)


def clues(faults: Faults) -> Iterator[str]:
    """Where the elements are, then what is wrong with them."""
    yield from (places := list(regions.regions(faults)))
    if not places and faults.kind == Kind.MISMATCH and (faults.output.wrong != faults.mask).any():
        together = replace(faults, mask=faults.output.wrong)
        yield from (f"with the other findings, {place}" for place in regions.regions(together))
    if faults.kind == Kind.UNWRITTEN:
        yield from values.untouched(faults)
    if faults.expectation is None or faults.kind == Kind.NONDETERMINISTIC:
        return
    account = account_of(faults) if faults.kind == Kind.MISMATCH else None
    if not places and not (account or "").startswith(("only where", "every")):
        yield from regions.value_classes(faults)
    if account:
        yield account
    if faults.kind == Kind.MISMATCH or faults.count < faults.mask.size:
        yield from origins.origins(faults)
