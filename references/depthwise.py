"""Depthwise convolution."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def depthwise(src: Floats, weights: Floats, bias: Floats, stride: int, pad: int) -> Floats:
    """`src` is [C, H, W], `weights` [C, K, K] and `bias` [C]. Zeros lie outside `src`."""
    padded = np.pad(src, ((0, 0), (pad, pad), (pad, pad)))
    size = weights.shape[1]
    rows, columns = (length - size + 1 for length in padded.shape[1:])
    total = bias[:, None, None]
    for y, x in np.ndindex(size, size):
        window = padded[:, y : y + rows : stride, x : x + columns : stride]
        total = total + window * weights[:, y, x, None, None]
    return total
