"""Masked arrays, by which a catalogue's Python says that it does not care about some elements."""

from typing import Any

import numpy as np

from kharness.tensors.dtypes import Mask
from kharness.tensors.layout import Shape


def unmasked(given: Any) -> tuple[Any, Mask | None]:
    """The values, and the mask if any element is masked."""
    if not _has_mask(given):
        return given, None
    if isinstance(given, list | tuple):
        given = _stacked(given)
    mask = np.asarray(np.ma.getmaskarray(given))
    return given.data, mask if mask.any() else None


def _has_mask(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return any(map(_has_mask, given))
    return hasattr(given, "mask") and np.ma.isMaskedArray(given)  # np.ma is slow to import


def _stacked(given: Any) -> Any:
    """NumPy would drop the masks of a list's items."""
    if isinstance(given, list | tuple):
        return np.ma.stack([_stacked(item) for item in given])
    return np.ma.asarray(given)


def spread(mask: Mask, shape: Shape) -> Mask:
    """A mask of the leading axes of `shape`, for every element."""
    padded = mask.reshape(mask.shape + (1,) * (len(shape) - mask.ndim))
    return np.array(np.broadcast_to(padded, shape))
