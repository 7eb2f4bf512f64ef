"""Describes a set of wrong elements: how many, the first and the worst."""

import math
from typing import Any

import numpy as np

from kharness.core.results import Finding, Kind, Output
from kharness.judge.limits import Expectation
from kharness.tensors.blocks import positions_in
from kharness.tensors.dtypes import Array, Mask


def plain(value: Any) -> int | float | str:
    """A NumPy scalar as a JSON value, with the digits that its type needs."""
    if not isinstance(value, np.floating | float):
        return int(value)
    return float(str(value)) if math.isfinite(value) else str(float(value))


def spelled(value: int | float | str) -> str:
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def _worst(got: Array, at: Array, expectation: Expectation) -> int:
    """Of some flat indices: by share of the limit, then by error, and then the first."""
    with np.errstate(all="ignore"):
        shares = expectation.shares(got[at], at)
        tied = at[shares == shares.max()]
        error = np.abs(np.subtract(got[tied], expectation.flat[tied], dtype=np.float64))
    return int(tied[error.argmax()])


def element_finding(
    kind: Kind, claim: str, mask: Mask, output: Output, expectation: Expectation | None
) -> Finding:
    """`claim` completes "3 of 49 values in 'dst' ..."."""
    tensor, got, count = output.tensor, np.ravel(output.got), int(np.count_nonzero(mask))
    picks = {"first": int(mask.argmax())}
    if expectation:
        finalists = [_worst(got, at, expectation) for at in positions_in(mask)]
        picks["worst"] = _worst(got, np.array(finalists), expectation)
    details: dict[str, Any] = {
        "count": count,
        "total": mask.size,
        "axes": list(tensor.axes),
    }
    notes: dict[str, str] = {}
    for label, pick in picks.items():
        index = tuple(map(int, np.unravel_index(pick, mask.shape)))
        element: dict[str, Any] = {"index": list(index), "got": plain(got[pick])}
        text = f"at {tensor.label(index)}: got {spelled(element['got'])}"
        if expectation:
            with np.errstate(all="ignore"):
                limit = float(expectation.limit(slice(pick, pick + 1))[0])
                rule = expectation.rule_at(pick)
            element |= {"expected": plain(expectation.flat[pick]), "limit": plain(limit)}
            if not expectation.exact:
                rule = f"limit {limit:.2g}, {rule}"
            text += f", expected {spelled(element['expected'])} ({rule})"
        details[label] = element
        notes[text] = f"{notes[text]} and {label}" if text in notes else label
    return Finding(
        kind,
        f"{count:,} of {mask.size:,} values in '{tensor.name}' {claim}",
        tensor.name,
        notes=tuple(f"{label} {text}" for text, label in notes.items()),
        details=details,
    )
