"""Values for memory that a correct kernel neither reads nor leaves in its output.

No single value shows every misuse: `max` swallows NaN, `min` a large value, both absorb a stray
`+=`, and any integer can be a right answer. So there are four fills. Each tensor has its own value
in each, so that copied poison can be traced.
"""

from enum import StrEnum
from typing import Literal

import numpy as np

from kharness.tensors.dtypes import Array, is_float

Content = float | Literal["poison", "finite"]
"""What memory without data holds."""

# Quiet NaNs: drivers preserve their payloads, but quieten signalling ones.
_NAN_BITS = {"float16": 0x7F50, "float32": 0x7FC1_A500, "float64": 0x7FF8_0001_A5A5_A500}
_LARGE = {"float16": 60_000.0, "float32": 1e30, "float64": 1e30}
_SMALL = 2.0**-12  # a normal number even in half precision, and changed by almost any addend
_MODEST = 1000.0  # stays finite in half arithmetic


class Fill(StrEnum):
    NAN = "NaN"
    HIGH = "large positive"
    LOW = "large negative"
    SMALL = "small"


def poison(dtype: str, fill: Fill, number: int, finite: bool = False) -> Array:
    """The value of `fill` for a variant's tensor `number`, as an array with no axes."""
    number %= 32
    size = np.dtype(dtype).itemsize
    if not is_float(dtype):
        info = np.iinfo(dtype)
        if fill is Fill.NAN:
            return np.array(int("a5" * size, 16) + number, f"u{size}").view(dtype)
        if fill is Fill.SMALL:
            return np.array(41 + number, dtype)
        return np.array(info.max - number if fill is Fill.HIGH else info.min + 1 + number, dtype)
    if fill is Fill.NAN and not finite:
        return np.array(_NAN_BITS[dtype] + number, f"u{size}").view(dtype)
    if fill is Fill.SMALL:
        return np.array(_SMALL * (1.3 + number / 64), dtype)
    scale = {Fill.NAN: 0.25, Fill.HIGH: 1, Fill.LOW: -1}[fill] * (1 - number / 64)
    return np.array(scale * (_MODEST if finite else _LARGE[dtype]), dtype)
