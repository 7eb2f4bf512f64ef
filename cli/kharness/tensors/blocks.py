"""Work on a large array a block at a time, so that temporaries stay in the processor's cache."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kharness.tensors.dtypes import Array, Mask

BLOCK = 1 << 14  # elements: half a dozen arrays of so many doubles fit a cache of 1 MiB
LARGE = 1 << 20
"""Elements, from which a pass over a tensor costs more than a launch or a small build does."""


def blocks(size: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, size, BLOCK))


def positions_in(mask: Mask) -> Iterator[Array]:
    """The flat indices of its true elements, in order."""
    flat = np.ravel(mask)
    for where in blocks(flat.size):
        if (found := np.flatnonzero(flat[where])).size:
            yield found + where.start


def blockwise(function: Callable[..., Array], whole: Array, *others: Any) -> Array:
    """`function(whole, *others)`, for one that works element by element.

    The result has the shape of `whole`, to which the others must broadcast.
    """
    if whole.size <= 4 * BLOCK:
        return function(whole, *others)
    operands = [whole, *others]
    spots = [spot for spot, operand in enumerate(operands) if np.ndim(operand)]
    arrays = [operands[spot] for spot in spots]
    result, start = None, 0
    for parts in np.nditer(arrays, ["external_loop", "buffered"], order="C", buffersize=BLOCK):
        for spot, part in zip(spots, parts if len(spots) > 1 else [parts], strict=True):
            operands[spot] = part
        values = function(*operands)
        if result is None:
            result = np.empty(whole.size, values.dtype)
        result[start : start + values.size] = values
        start += values.size
    assert result is not None
    return result.reshape(whole.shape)
