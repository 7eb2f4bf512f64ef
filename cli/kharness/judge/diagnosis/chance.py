"""How likely a pattern is to show in random errors. Odds are natural logarithms."""

import math

import numpy as np

from kharness.judge.diagnosis.faults import Elements
from kharness.tensors.dtypes import Array

_CONFIDENT = math.log(1e-4)


def unlikely(odds: float, guesses: int = 1) -> bool:
    """Whether luck is ruled out, when `guesses` such patterns were looked for."""
    return odds + math.log(max(guesses, 1)) < _CONFIDENT


def ways(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def confined(count: int, region: int, total: int) -> float:
    """That `count` elements out of `total`, picked at random, all lie in a given region."""
    return ways(region, count) - ways(total, count)


def repeated(share: float, times: int) -> float:
    """That something which happens to a `share` of elements happens `times` in a row."""
    return times * math.log(min(max(share, 1e-300), 1))


def are_round(values: Array) -> bool:
    """Whole numbers and halves, say, which are few enough to coincide by luck."""
    return bool((np.nan_to_num(values.astype(np.float64)) * 256 % 1 == 0).all())


def fitted(sample: Elements, slack: Array, free: int = 1) -> float:
    """That errors of this size each land within `slack` of a prediction.

    Equal pairs of values count once, and `free` elements are spent on fitting the prediction.
    """
    first = np.unique(sample.got + 1j * sample.want, return_index=True)[1]
    window = np.maximum(slack, np.where(sample.got == np.round(sample.got), 0.5, 0))
    shares = np.nan_to_num(2 * window / np.abs(sample.error), nan=np.inf)[first]
    # A prediction that is closer than the error at least gets its sign right.
    shares = np.where(shares < 2, np.clip(shares, 1e-3, 0.5), 1)
    return float(np.log(np.sort(shares)[free:]).sum())
