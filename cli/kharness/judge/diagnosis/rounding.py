"""Errors of the size that a narrower float type would leave."""

from collections.abc import Iterator

import numpy as np

from kharness.judge.diagnosis.faults import Faults

_NARROWER = {"float32": ("float16",), "float64": ("float16", "float32")}
_NAMES = {"float16": "half", "float32": "float"}
_FEWEST = 6


def through_narrower(faults: Faults) -> Iterator[str]:
    """Every value fits the narrower type exactly, and is about as near as that type allows."""
    for dtype in _NARROWER.get(faults.tensor.element, ()):
        if np.unique(faults.sample.got).size > 2 and _fits(faults, dtype) and _small(faults, dtype):
            name = _NAMES[dtype]
            yield f"errors are the size of {name} rounding, and every wrong value fits a {name}"
            return


def rounding_sized(faults: Faults) -> Iterator[str]:
    sample = faults.sample
    if faults.count < max(_FEWEST, faults.mask.size / 2):
        return
    for dtype in _NARROWER.get(faults.tensor.element, ()):
        typical = np.median(np.abs(sample.error) / (np.abs(sample.want) + _scale(faults)))
        if 1 / 128 <= typical / np.finfo(dtype).eps <= 1 and _small(faults, dtype):
            name = _NAMES[dtype]
            yield f"errors are the size of {name} rounding: a step may be in {name} precision"
            return


def _scale(faults: Faults) -> float:
    return float(np.median(np.nan_to_num(np.abs(faults.typical))))


def _fits(faults: Faults, dtype: str) -> bool:
    return faults.all(lambda e: e.got.astype(dtype) == e.got)


def _small(faults: Faults, dtype: str) -> bool:
    room, scale = 8 * float(np.finfo(dtype).eps), _scale(faults)
    return faults.all(lambda e: np.abs(e.error) <= room * (np.abs(e.want) + scale))
