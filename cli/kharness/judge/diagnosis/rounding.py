"""Errors of the size that a narrower float type would leave."""

from collections.abc import Iterator

import numpy as np

from kharness.judge.diagnosis.faults import Elements, Faults
from kharness.tensors.dtypes import Array

_NARROWER = {"float32": ("float16",), "float64": ("float16", "float32")}
_NAMES = {"float16": "half", "float32": "float"}
_FEWEST = 6
_NUDGE = 4  # steps of the narrower type, so that each rounding falls out anew
# Unrelated rounding errors differ by about 1.4 times their size, and a formula's by under 1%.
_LEAST_CHANGE = 0.25
_LARGEST_WHOLE = 30011  # a prime that a half can reach, though only in steps of 16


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
        is_sized = 1 / 128 <= typical / np.finfo(dtype).eps <= 1 and _small(faults, dtype)
        if is_sized and _is_erratic(faults, dtype):
            name = _NAMES[dtype]
            causes = f"a step in {name} precision, or terms that cancel"  # both are erratic
            yield f"errors are the size of {name} rounding: look for {causes}"
            return


def _is_erratic(faults: Faults, dtype: str) -> bool:
    """Whether slightly other inputs give other errors. A rough formula would repeat its own."""
    rng, tensors = np.random.default_rng(0), faults.judge.oracle.variant.tensors
    changed = {}
    for name, data in faults.free_inputs.items():
        if data.dtype.kind == "f":
            nudged = data * (1 - rng.random(data.shape) * _NUDGE * float(np.finfo(dtype).eps))
            changed[name] = tensors[name].codec.rounded(_within(nudged, data))
    if (expected := faults.expected_with(changed)) is None:
        return False
    sample = faults.sample
    error = faults.got_with(changed)[sample.at].astype(np.float64) - expected[sample.at]
    return bool(np.median(np.abs(error / sample.error - 1)) > _LEAST_CHANGE)


def through_floats(faults: Faults) -> Iterator[str]:
    """Integers that have been held in a float with too few digits for them."""
    if faults.judge.is_float or faults.tensor.encoding:
        return
    for dtype, name in _NAMES.items():
        if _are_rounded(faults, dtype) and _shows_rounding(faults, dtype):
            exact = f"2**{np.finfo(dtype).nmant + 1}"
            yield f"lost precision: the values pass through a {name}, which is exact up to {exact}"
            return


def _are_rounded(faults: Faults, dtype: str) -> bool:
    """What overflows on the way may come back as anything."""
    low, high = faults.tensor.codec.range

    def holds(elements: Elements) -> Array:
        rounded = elements.want.astype(dtype).astype(np.float64)
        return np.asarray((elements.got == rounded) | (rounded < low) | (rounded > high))

    return faults.all(holds)


def _shows_rounding(faults: Faults, dtype: str) -> bool:
    """Overflows alone say nothing of the type, so then smaller values are tried."""
    if _count_rounded(faults.sample.got, faults.sample.want, dtype) > 2:
        return True
    changed = {
        name: _within(np.fmod(data, _LARGEST_WHOLE), data)
        for name, data in faults.free_inputs.items()
        if data.dtype.kind in "iu" and data.itemsize > 1
    }
    if (expected := faults.expected_with(changed)) is None:
        return False
    got = faults.got_with(changed)
    return _count_rounded(got, expected, dtype) > 1 and bool((got == expected.astype(dtype)).all())


def _count_rounded(got: Array, want: Array, dtype: str) -> int:
    return np.unique(want[(got != want) & (got == want.astype(dtype))]).size


def _within(values: Array, data: Array) -> Array:
    """The catalogue may have promised the kernel a range."""
    return values.clip(np.fmin.reduce(data, None), np.fmax.reduce(data, None))


def _scale(faults: Faults) -> float:
    return float(np.median(np.nan_to_num(np.abs(faults.typical))))


def _fits(faults: Faults, dtype: str) -> bool:
    return faults.all(lambda e: e.got.astype(dtype) == e.got)


def _small(faults: Faults, dtype: str) -> bool:
    room, scale = 8 * float(np.finfo(dtype).eps), _scale(faults)
    return faults.all(lambda e: np.abs(e.error) <= room * (np.abs(e.want) + scale))
