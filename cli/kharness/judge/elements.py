"""Describes a set of wrong elements: how many, the first and the worst."""

import math
from typing import Any

import numpy as np

from kharness.core.results import Finding, Kind, Output
from kharness.judge.limits import Expectation
from kharness.tensors.dtypes import Mask


def plain(value: Any) -> int | float | str:
    """A NumPy scalar as a JSON value, with the digits that its type needs."""
    if not isinstance(value, np.floating | float):
        return int(value)
    return float(str(value)) if math.isfinite(value) else str(float(value))


def spelled(value: int | float | str) -> str:
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def element_finding(
    kind: Kind, claim: str, mask: Mask, output: Output, expectation: Expectation | None
) -> Finding:
    """`claim` completes "3 of 49 values in 'dst' ..."."""
    tensor, positions = output.tensor, np.flatnonzero(mask)
    got = output.got[mask]
    picks = {"first": 0}
    if expectation:
        with np.errstate(all="ignore"):
            shares = expectation.shares(got, positions)
            error = np.abs(np.subtract(got, expectation.flat[positions], dtype=np.float64))
        picks["worst"] = int(np.where(shares == shares.max(), error, -1).argmax())
    details: dict[str, Any] = {
        "count": positions.size,
        "total": mask.size,
        "axes": list(tensor.axes),
    }
    notes: dict[str, str] = {}
    for label, pick in picks.items():
        index = tuple(map(int, np.unravel_index(positions[pick], mask.shape)))
        element: dict[str, Any] = {"index": list(index), "got": plain(got[pick])}
        text = f"at {tensor.label(index)}: got {spelled(element['got'])}"
        if expectation:
            with np.errstate(all="ignore"):
                limit = float(expectation.limit(positions[pick : pick + 1])[0])
                rule = expectation.rule_at(int(positions[pick]))
            element |= {"expected": plain(expectation.flat[positions[pick]]), "limit": plain(limit)}
            if not expectation.exact:
                rule = f"limit {limit:.2g}, {rule}"
            text += f", expected {spelled(element['expected'])} ({rule})"
        details[label] = element
        notes[text] = f"{notes[text]} and {label}" if text in notes else label
    return Finding(
        kind,
        f"{positions.size:,} of {mask.size:,} values in '{tensor.name}' {claim}",
        tensor.name,
        notes=tuple(f"{label} {text}" for text, label in notes.items()),
        details=details,
    )
