"""Seeded input data: the ordinary patterns, which every variant runs on."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kharness.tensors.dtypes import Array, is_float
from kharness.tensors.spec import Generated, Tensor

PATTERNS = ("mixed", "negative", "positive", "ties", "wide", "extremes", "special")
_WIDE = 8.0  # past the usual activation clamps, and small enough for exp() in half precision
_MOST_STEPS = 120  # there are up to twice as many levels, and a byte picks one
_INTEGER_SPAN = {1: 255, 2: 100, 4: 1000, 8: 1000}


@dataclass(frozen=True)
class Pattern:
    family: str
    reach: float = 1.0
    """The size of its largest values."""
    tensor: str | None = None
    """The input that it singles out."""
    axis: int | None = None
    number: int = 0
    """Which of several draws."""
    is_tall: bool = False
    teeth: int = 1
    """Spikes to a row."""

    @property
    def is_harsh(self) -> bool:
        return self.family not in PATTERNS

    @property
    def name(self) -> str:
        """With the seed it decides the data. Such as `large`, `small x` or `spike x:1 #3`."""
        name = f"tall {self.family}" if self.is_tall else self.family
        if self.tensor:
            name += f" {self.tensor}" if self.axis is None else f" {self.tensor}:{self.axis}"
        return f"{name} #{self.number}" if self.number else name


def generator(*keys: object) -> np.random.Generator:
    """A random stream that depends on `keys` alone."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(keys).encode()).digest()[:8]))


def patterns_for(tensors: Iterable[Tensor]) -> list[str]:
    """The patterns that differ from `mixed` for at least one of the generated tensors."""
    useful = {"mixed"}
    for tensor in tensors:
        if not isinstance(data := tensor.data, Generated):
            continue
        low, high = span(tensor.dtype, data, "mixed")
        useful.add("ties")
        if low < 0 < high:
            useful |= {"negative", "positive"}
        if not is_float(tensor.dtype):
            useful.add("extremes")
        elif span(tensor.dtype, data, "wide") != (low, high):
            useful.add("wide")
        if data.special:
            useful.add("special")
    return [pattern for pattern in PATTERNS if pattern in useful]


def generate(tensor: Tensor, data: Generated, pattern: str, rng: np.random.Generator) -> Array:
    low, high = span(tensor.dtype, data, pattern)
    if pattern == "ties":
        return _pick(_levels(low, high, tensor), tensor, rng)
    if not is_float(tensor.dtype):
        values: Array = rng.integers(int(low), int(high), tensor.shape, tensor.dtype, endpoint=True)
        if pattern == "extremes":
            edges = [n for n in (low, low + 1, -1, 0, 1, high - 1, high) if low <= n <= high]
            _sprinkle(values, edges, 0.75, tensor, rng)
        return values
    values = uniform(low, high, tensor, rng)
    if pattern == "special" and data.special:
        tiny = float(np.finfo(tensor.dtype).smallest_normal) / 4
        kinds = {"nan": [math.nan], "inf": [math.inf, -math.inf], "denormal": [tiny, -tiny]}
        kinds["-inf"] = [-math.inf]
        _sprinkle(values, [v for kind in data.special for v in kinds[kind]], 0.1, tensor, rng)
    return values


def uniform(low: float, high: float, tensor: Tensor, rng: np.random.Generator) -> Array:
    values = rng.random(tensor.shape, np.float64 if tensor.dtype == "float64" else np.float32)
    # Weighing the two ends, rather than scaling by their distance, cannot overflow.
    rest = 1 - values
    rest *= low
    values *= high
    values += rest
    return values.astype(tensor.dtype, copy=False)


def span(dtype: str, data: Generated, pattern: str) -> tuple[float, float]:
    """The least and the greatest value of an ordinary pattern."""
    if is_float(dtype):
        reach, floor, ceiling = (_WIDE if pattern == "wide" else 1.0), -math.inf, math.inf
    else:
        info = np.iinfo(dtype)
        reach = 2**64 if pattern == "extremes" else _INTEGER_SPAN[info.bits // 8]
        floor, ceiling = info.min, info.max
    low, high = data.low, data.high
    if low is None:
        low = -reach if high is None or high > -reach else high - reach
    if high is None:
        high = reach if low < reach else low + reach
    low, high = max(low, floor), min(high, ceiling)
    if low < 0 < high and pattern in ("negative", "positive"):
        gap = min(-low, high) / 1024 if is_float(dtype) else 1
        return (low, -gap) if pattern == "negative" else (gap, high)
    return low, high


def _levels(low: float, high: float, tensor: Tensor) -> list[float]:
    """A few round values. Sums of them are exact, so repeats add no systematic rounding error.

    Sums of a function of them are not exact, and each repeat then rounds the same way. So a long
    axis of floats gets more levels, while it still holds each of them several times.
    """
    if low == high:
        return [low]
    floats = is_float(tensor.dtype)
    steps = min(max(4, max(tensor.shape, default=1) // 16), _MOST_STEPS) if floats else 4
    grid = 2 ** math.floor(math.log2(high / steps - low / steps))
    grid = grid if floats else max(grid, 1)
    return [step * grid for step in range(-int(-low // grid), int(high // grid) + 1)]


def _pick(choices: list[float], tensor: Tensor, rng: np.random.Generator) -> Array:
    which = rng.integers(0, len(choices), tensor.shape, np.uint8)
    return np.asarray(np.array(choices, tensor.dtype)[which])


def _sprinkle(
    values: Array, choices: list[float], share: float, tensor: Tensor, rng: np.random.Generator
) -> None:
    """Replace about `share` of the values, using every choice if there is room."""
    chosen = rng.random(tensor.shape, np.float32) < share
    np.copyto(values, _pick(choices, tensor, rng), where=chosen)
    spots = rng.choice(values.size, min(values.size, len(choices)), replace=False)
    values.flat[spots] = rng.permutation(np.array(choices, tensor.dtype))[: len(spots)]
