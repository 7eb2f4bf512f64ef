"""1x1 convolution of one `[channels, height, width]` image, with bias and an activation."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

ACTIVATION_RANGES = {"none": (-np.inf, np.inf), "relu": (0.0, np.inf), "relu6": (0.0, 6.0)}


def conv1x1(image: Array, weights: Array, bias: Array, activation: str = "none") -> Array:
    """Mix the channels of each pixel by `weights[out, in]`, add `bias[out]` and activate."""
    low, high = ACTIVATION_RANGES[activation]
    return np.clip(np.tensordot(weights, image, axes=1) + bias[:, None, None], low, high)
