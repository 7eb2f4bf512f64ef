"""Masked arrays, by which a catalogue's Python says that it does not care about some elements."""

from typing import Any

import numpy as np

from kharness.tensors.dtypes import Mask
from kharness.tensors.layout import Shape


def unmasked(given: Any) -> tuple[Any, Mask | None]:
    """The values, and the mask if any element is masked."""
    if not (hasattr(given, "mask") and np.ma.isMaskedArray(given)):  # np.ma is slow to import
        return given, None
    mask = np.asarray(np.ma.getmaskarray(given))
    return given.data, mask if mask.any() else None


def spread(mask: Mask, shape: Shape) -> Mask:
    """A mask of the leading axes of `shape`, for every element."""
    padded = mask.reshape(mask.shape + (1,) * (len(shape) - mask.ndim))
    return np.array(np.broadcast_to(padded, shape))
