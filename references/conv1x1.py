"""1x1 convolution of one `[channels, height, width]` image, with bias and an activation."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

ACTIVATION_RANGES = {"none": (-np.inf, np.inf), "relu": (0.0, np.inf), "relu6": (0.0, 6.0)}


def conv1x1(image: Array, weights: Array, bias: Array, activation: str = "none") -> Array:
    """Mix the channels of each pixel by `weights[out, in]`, add `bias[out]` and activate."""
    low, high = ACTIVATION_RANGES[activation]
    return np.clip(np.tensordot(weights, image, axes=1) + bias[:, None, None], low, high)


def partial_sum_size(image: Array, weights: Array, bias: Array) -> Array:
    """How large each output's running sum gets: its end value, plus the spread of its terms.

    Rounding errors scale with this. Unlike the sum of the terms' magnitudes, it stays tight where
    many terms cancel.
    """
    spread = np.sqrt(conv1x1(image**2, weights**2, bias**2))
    return np.asarray(np.abs(conv1x1(image, weights, bias)) + spread)
