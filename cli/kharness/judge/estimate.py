"""The default limit of catalogue format 1. A kernel within it never fails in a file of that format.

k * eps * (|expected| + the median of all expected sizes + the size of the element's terms)
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from kharness.reference.oracle import Draw, Oracle
from kharness.reference.sensitivity import term_sizes
from kharness.tensors.dtypes import Array, Where, precision_named
from kharness.tensors.spec import Tensor

_EPSILONS = {"bfloat16": 4.0, "float16": 4.0, "float32": 32.0, "float64": 32.0}
_MEDIAN_SAMPLE = 1 << 16
_LONGEST_ROW = 1 << 16  # a longer axis is more likely mapped over than summed along


class Format1Limit:
    def __init__(self, oracle: Oracle, tensor: Tensor, draw: Draw, precision: str) -> None:
        self.oracle, self.tensor, self.draw, self.precision = oracle, tensor, draw, precision
        self.flat = np.ravel(draw.expected[tensor.name])
        self.rule = f"default for {precision}"
        self._terms: Array | None = None

    def at(self, where: Where) -> Array:
        info = precision_named(self.precision)
        scale = np.abs(self.flat[where], dtype=np.float64) + self._median
        if self._terms is not None:
            scale += self._terms[where]
        flushes = self.precision == "float32" and not self.oracle.variant.has_denormals
        underflow = info.smallest_normal if flushes else info.smallest_subnormal
        return np.asarray(self._epsilons * float(info.eps) * scale + float(underflow))

    def refinements(self) -> Iterator[None]:
        is_coarse = precision_named(self.precision).is_half
        for terms in term_sizes(self.oracle, self.draw, self.tensor.name, is_coarse):
            self._terms = terms
            yield

    @cached_property
    def _median(self) -> float:
        """Of the sizes that are not zero. Unlike a mean, one huge value cannot loosen the rest."""
        sizes = np.abs(self.flat[:: 1 + self.flat.size // _MEDIAN_SAMPLE], dtype=np.float64)
        sizes = np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
        return float(sizes[(sizes.size - 1) // 2]) if sizes.size else 0.0

    @cached_property
    def _epsilons(self) -> float:
        """More room for long sums, whose length the shapes only hint at."""
        base, data = _EPSILONS[self.precision], self.draw.data
        if precision_named(self.precision).is_half or not data:
            return base
        per_output = max(values.size for values in data.values()) / self.flat.size
        longest = max(max(values.shape, default=1) for values in data.values())
        terms = max(per_output, min(longest, _LONGEST_ROW))
        # Rounding errors add up as a random walk, but those of equal terms all lean one way.
        return max(base, terms / 4 if self.draw.pattern.family == "ties" else math.sqrt(terms) / 2)
