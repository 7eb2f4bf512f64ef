"""Reductions of one axis of an `[N, C, H, W]` tensor to length 1."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Axis = Literal["batch", "channel", "height", "width"]
Operation = Literal["sum", "mean", "product", "max", "min"]

AXES = ("batch", "channel", "height", "width")
COMBINE: dict[str, np.ufunc] = {
    "sum": np.add,
    "mean": np.add,
    "product": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


def reduce(tensor: NDArray[Any], axis: Axis, operation: Operation) -> NDArray[Any]:
    """Reduce `axis`, keeping it with length 1.

    Integers are combined in 64 bits, so a result too large for the kernel's type shows as a
    difference. An integer mean is truncated toward zero, as division is in C.
    """
    index = AXES.index(axis)
    integral = np.issubdtype(tensor.dtype, np.integer)
    wide = tensor.astype(np.int64 if integral else np.float64)
    result: NDArray[Any] = COMBINE[operation].reduce(wide, axis=index, keepdims=True)
    if operation == "mean":
        count = tensor.shape[index]
        result = np.sign(result) * (np.abs(result) // count) if integral else result / count
    return result


def fill_pixel(tensor: NDArray[Any]) -> NDArray[Any]:
    """Extend the channels with zeros to a multiple of four, the lanes of an RGBA pixel."""
    return np.pad(tensor, ((0, 0), (0, -tensor.shape[1] % 4), (0, 0), (0, 0)))
