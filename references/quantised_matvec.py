"""A matrix of block-quantised weights times a batch of vectors."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def matvec(scales: Floats, weights: NDArray[np.integer], x: Floats) -> Floats:
    """The axes are [batch, row, block], [batch, row, block, 32] and [batch, column]."""
    batches, rows = scales.shape[:2]
    matrix = (scales[..., None] * weights).reshape(batches, rows, -1)
    return np.asarray(np.einsum("brc,bc->br", matrix, x))


def in_tiles(y: Floats, tile: int) -> Floats:
    """Lengthened to whole tiles by elements that may hold anything."""
    rows = y.shape[1]
    longer = np.pad(y, [(0, 0), (0, -rows % tile)])
    spare = np.broadcast_to(np.arange(longer.shape[1]) >= rows, longer.shape)
    masked: Floats = np.ma.masked_array(longer, spare)
    return masked
