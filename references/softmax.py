"""Softmax along the last axis, and the intermediate result of each of its three stages."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def row_max(logits: Array) -> Array:
    """The largest value of each row, as a row of length one."""
    return np.asarray(logits.max(axis=-1, keepdims=True))


def shifted_exp(logits: Array) -> Array:
    """Exponentials scaled so that the largest of each row is 1, and none can overflow."""
    return np.exp(logits - row_max(logits))


def exp_sum(logits: Array) -> Array:
    """The total of each row of `shifted_exp`, as a row of length one."""
    return np.asarray(shifted_exp(logits).sum(axis=-1, keepdims=True))


def softmax(logits: Array) -> Array:
    """Probabilities that add up to 1 along each row."""
    return shifted_exp(logits) / exp_sum(logits)
