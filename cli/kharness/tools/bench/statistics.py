"""Summaries of timings that assume nothing about how they are distributed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import comb
from statistics import median
from typing import Literal

import numpy as np

Rounds = Sequence[Sequence[float]]
"""Seconds for each timed launch, round by round."""

CONFIDENCE_PERCENT = 99
FEWEST_ROUNDS = 8  # with fewer, even agreeing rounds fall short of the confidence
_TICK = 1e-9  # a timer can read zero


@dataclass(frozen=True)
class Timing:
    median: float
    q1: float
    q3: float
    min: float

    @property
    def spread(self) -> float:
        """The interquartile range, as a share of the median."""
        return (self.q3 - self.q1) / max(self.median, _TICK)


@dataclass(frozen=True)
class Ratio:
    """B's time over A's, and the confidence interval of that figure."""

    median: float
    low: float
    high: float

    @property
    def verdict(self) -> Literal["slower", "faster", "within noise"]:
        return "slower" if self.low > 1 else "faster" if self.high < 1 else "within noise"

    def exceeds(self, percent: float) -> bool:
        """Whether B is slower by more than `percent`, even at the interval's kinder end."""
        return self.low > 1 + percent / 100


def timing_of(rounds: Rounds) -> Timing:
    samples = np.concatenate(rounds)
    return Timing(*map(float, np.percentile(samples, [50, 25, 75, 0])))


def ratio_of(a: Rounds, b: Rounds) -> Ratio:
    """Launches in a round share its luck, so each pair of rounds is one observation."""
    ratios = sorted(
        max(median(theirs), _TICK) / max(median(ours), _TICK)
        for ours, theirs in zip(a, b, strict=True)
    )
    rank = _interval_rank(len(ratios))
    if not rank:
        return Ratio(median(ratios), 0.0, np.inf)
    return Ratio(median(ratios), ratios[rank - 1], ratios[-rank])


def _interval_rank(count: int) -> int:
    """The sign test: the largest k such that the k-th values from each end enclose the median."""
    tails = accumulate(comb(count, k) for k in range(count))
    return sum(200 * tail <= (100 - CONFIDENCE_PERCENT) * 2**count for tail in tails)
