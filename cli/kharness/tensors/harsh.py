"""Data that makes a fault large: far from 1, all alike, or with one element that decides a row.

A range that the catalogue states bounds every pattern here.
"""

import math

import numpy as np

from kharness.tensors.dtypes import Array, is_float
from kharness.tensors.patterns import Pattern, generate, span, uniform
from kharness.tensors.spec import Generated, Tensor

# Each family's span at a reach of 1. An offset is large beside its spread: what cancels, fails.
_SPANS = {
    "large": (-1, 1),
    "huge": (-1, 1),
    "tiny": (-1, 1),
    "far-negative": (-1, -0.2),
    "offset": (1, 1.004),
}
# How much smaller an input is made. Less for float16, whose normal numbers end at 2^-14.
_DWARFED = {"float16": 2.0**-10, "float32": 2.0**-13, "float64": 2.0**-13}
_ENDS_FIRST = 4
_WORDS = {
    "zeros": "every value is 0",
    "top": "every value is at the top of its range",
    "bottom": "every value is at the bottom of its range",
    "round": "short binary fractions, which make ties in rounding",
    "small": "'{tensor}' is a thousand times smaller than usual, or more",
    "dominant": "all but '{tensor}' are a thousand times smaller than usual, or more",
    "spike": "one high value{along} in '{tensor}', the rest flat",
    "dip": "one low value{along} in '{tensor}', the rest flat",
    "ramp": "'{tensor}' is sorted",
    "masked": "runs of -inf in '{tensor}'",
    "nan": "some NaN in '{tensor}'",
}
FAMILIES = (*_WORDS, *_SPANS)


def described(pattern: Pattern) -> str:
    if pattern.family in _SPANS:
        low, high = (pattern.reach * end for end in _SPANS[pattern.family])
        return f"values from {low:g} to {high:g}"
    along = "" if pattern.axis is None else f" along axis {pattern.axis}"
    text = _WORDS[pattern.family].format(tensor=pattern.tensor, along=along)
    if pattern.teeth > 1:
        return text.replace("one high value", f"{pattern.teeth} high values")
    if pattern.family == "top" and pattern.tensor:
        return f"{text}, but at the bottom in '{pattern.tensor}'"
    return text + along if pattern.family == "ramp" else text


def generate_harsh(
    tensor: Tensor, data: Generated, pattern: Pattern, rng: np.random.Generator
) -> Array:
    """A tensor that the pattern has no use for gets `mixed` data."""
    family, is_chosen = pattern.family, pattern.tensor == tensor.name
    floats = is_float(tensor.dtype)
    low, high = span(tensor.dtype, data, "mixed")
    if family in _SPANS and (ends := harsh_span(tensor, data, pattern)):
        return _normal(uniform(*ends, tensor, rng), ends)
    if family == "zeros" and low <= 0 <= high:
        signs = rng.choice([0.0, -0.0], tensor.shape) if floats and low < 0 else 0
        return np.full(tensor.shape, signs, tensor.dtype)
    if family in ("top", "bottom"):
        if not floats and tensor.itemsize <= 2:  # the sums of wider ones would only overflow
            low, high = span(tensor.dtype, data, "extremes")
        is_top = (family == "top") != is_chosen
        return np.full(tensor.shape, high if is_top else low, tensor.dtype)
    if family == "round" and floats:
        return _round(tensor, *span(tensor.dtype, data, "wide"), rng)
    if family in ("spike", "dip") and is_chosen:
        return _spikes(tensor, data, pattern, rng)
    if family == "ramp" and is_chosen:
        return _ramp(tensor, data, pattern, rng)
    values = generate(tensor, data, "mixed", rng)
    is_dwarfed = is_chosen if family == "small" else family == "dominant" and not is_chosen
    if is_dwarfed and floats and low <= 0 <= high:
        return _normal(values * values.dtype.type(_DWARFED[tensor.dtype]), (low, high))
    if family == "nan" and is_chosen:
        values.flat[rng.choice(values.size, 1 + values.size // 64)] = math.nan
    if family == "masked" and is_chosen:
        _mask(values, pattern.axis, rng)
    return values


def harsh_span(tensor: Tensor, data: Generated, pattern: Pattern) -> tuple[float, float] | None:
    """None if the tensor cannot hold such values, or is not allowed them."""
    if not is_float(tensor.dtype):
        return None
    low, high = _within(tensor, data, *(pattern.reach * end for end in _SPANS[pattern.family]))
    return (low, high) if low < high else None


def _within(tensor: Tensor, data: Generated, low: float, high: float) -> tuple[float, float]:
    top = float(np.finfo(tensor.dtype).max)
    return (
        max(low, -top if data.low is None else data.low),
        min(high, top if data.high is None else data.high),
    )


def _reached(tensor: Tensor, data: Generated, reach: float) -> tuple[float, float]:
    """The span of `mixed`, stretched to `reach` where the catalogue leaves it open."""
    low, high = span(tensor.dtype, data, "mixed")
    if not is_float(tensor.dtype):
        return low, high
    return _within(tensor, data, min(low, -reach), max(high, reach))


def _normal(values: Array, ends: tuple[float, float]) -> Array:
    """Without denormals, which a device may take for zero."""
    smallest = np.finfo(values.dtype).smallest_normal
    raised = np.where(np.abs(values) < smallest, np.copysign(smallest, values), values)
    return np.asarray(np.where((raised >= ends[0]) & (raised <= ends[1]), raised, values))


def _round(tensor: Tensor, low: float, high: float, rng: np.random.Generator) -> Array:
    """Odd multiples of many powers of two, so that after any such scale some end in a half."""
    values = (2 * rng.integers(-8, 8, tensor.shape) + 1) * 2.0 ** rng.integers(-10, 4, tensor.shape)
    ordinary = uniform(low, high, tensor, rng)
    return np.where((values >= low) & (values <= high), values, ordinary).astype(tensor.dtype)


def _spikes(tensor: Tensor, data: Generated, pattern: Pattern, rng: np.random.Generator) -> Array:
    """One to each row along the axis, or with no axis one in all. The rest is flat."""
    low, high = _reached(tensor, data, pattern.reach)
    peak, other = (high, low) if pattern.family == "spike" else (low, high)
    ground = 0 if low < 0 < high else other
    length = math.prod(tensor.shape) if pattern.axis is None else tensor.shape[pattern.axis]
    rows = math.prod(tensor.shape) // length
    # Draws 0 and 1 have every spike at an end. Later ones deal out the positions, to every row.
    if pattern.number < 2:
        places = np.full((rows, 1), length - 1 if pattern.number == 0 else 0)
    else:
        turn = pattern.number - 2
        turns = turn * rows + np.arange(rows) + turn // (length // math.gcd(rows, length))
        places = _ends_first(length)[
            (turns[:, None] * pattern.teeth + np.arange(pattern.teeth)) % length
        ]
    values = np.full((rows, length), ground, tensor.dtype)
    heights = ground + (peak - ground) * rng.uniform(0.75, 1, (rows, 1))
    values[np.arange(rows)[:, None], places] = heights if is_float(tensor.dtype) else peak
    if pattern.axis is None:
        return values.reshape(tensor.shape)
    moved = np.moveaxis(np.empty(tensor.shape, bool), pattern.axis, -1).shape
    return np.ascontiguousarray(np.moveaxis(values.reshape(moved), -1, pattern.axis))


def _ends_first(length: int) -> Array:
    """Every position: a few from each end, where loops go wrong, then the rest scattered."""
    positions = np.random.default_rng(length).permutation(length)
    is_inner = np.minimum(positions, length - 1 - positions) >= _ENDS_FIRST
    return np.asarray(positions[np.argsort(is_inner, kind="stable")])


def _ramp(tensor: Tensor, data: Generated, pattern: Pattern, rng: np.random.Generator) -> Array:
    """Rising along the axis in draw 0, and falling in draw 1."""
    low, high = _reached(tensor, data, pattern.reach)
    if is_float(tensor.dtype):
        values = uniform(low, high, tensor, rng)
    else:
        values = generate(tensor, data, "mixed", rng)
    values = np.sort(values, pattern.axis).reshape(tensor.shape)
    return np.flip(values, pattern.axis).copy() if pattern.number else values


def _mask(values: Array, axis: int | None, rng: np.random.Generator) -> None:
    """A run of -inf opens each row or closes it, as in attention. One value stays."""
    rows = np.moveaxis(np.atleast_1d(values), -1 if axis is None else axis, -1)
    length, outer = rows.shape[-1], (*rows.shape[:-1], 1)
    runs, closes = rng.integers(0, length, outer), rng.random(outer) < 0.25
    runs.flat[0], closes.flat[0] = length - 1, False
    place = np.arange(length)
    rows[np.where(closes, length - 1 - place, place) < runs] = -math.inf
