"""Error limits, and the judgement of one output with its expected values."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kharness.reference.oracle import Oracle
from kharness.reference.sensitivity import term_sizes
from kharness.tensors.dtypes import Array, Arrays, Mask, is_float

Where = slice | Array

_DEFAULT_EPSILONS = {"float16": 4.0, "float32": 32.0, "float64": 32.0}
_CHUNK = 1 << 18  # elements compared at once, which bounds the temporaries
_MEDIAN_SAMPLE = 1 << 16
_WORTH_REFINING = 0.5
_LONGEST_ROW = 1 << 16  # a longer axis is more likely mapped over than summed along


class Judgement(NamedTuple):
    wrong: Mask | None
    """None if every element is within its limit."""
    used: float
    """The largest error as a share of its limit."""


class Expectation:
    """Flat indices address the logical elements in row-major order."""

    def __init__(
        self, oracle: Oracle, name: str, pattern: str, data: Arrays, expected: Arrays
    ) -> None:
        self.oracle, self.pattern, self.data = oracle, pattern, data
        self.tensor = tensor = oracle.variant.tensors[name]
        self.values = expected[name]
        self.flat = np.ravel(self.values)
        self.is_float = is_float(tensor.dtype)
        tolerance = tensor.tolerance
        self.exact = tolerance.exact or not (self.is_float or tolerance.stated)
        own = tensor.dtype if self.is_float else "float32"
        self.precision = tolerance.precision or ("float16" if oracle.half_precision else own)
        self.eps = float(np.finfo(self.precision).eps)
        self.truncates = tensor.dtype == "float16" and tensor.storage != "buffer" and not self.exact
        self._bound = tolerance.bound and np.ravel(oracle.bound(tensor, data, expected, self.eps))
        self._terms: Array | None = None

    @property
    def rule(self) -> str:
        tolerance = self.tensor.tolerance
        if self.exact:
            return "exact"
        if not tolerance.stated:
            return f"default for {self.precision}"
        terms = {"ulp": tolerance.ulp, "rtol": tolerance.rtol, "atol": tolerance.atol}
        stated = [f"{key} {value:g}" for key, value in terms.items() if value is not None]
        return " + ".join([*stated, "bound"] if tolerance.bound else stated)

    def compare(self, got: Array) -> Judgement:
        with np.errstate(all="ignore"):
            judgement = self._compare(got)
            while (
                judgement.used > _WORTH_REFINING
                and (terms := next(self._refinements, None)) is not None
            ):
                self._terms = np.ravel(terms)
                judgement = self._compare(got)
        return judgement

    def limit(self, where: Where) -> Array:
        size: Array = np.abs(self.flat[where], dtype=np.float64)
        tolerance = self.tensor.tolerance
        if self.exact:
            return np.zeros_like(size)
        if not tolerance.stated:
            scale = size + self._median + (0 if self._terms is None else self._terms[where])
            return np.asarray(self._epsilons * self.eps * scale + self._underflow)
        limit: Array = (tolerance.atol or 0) + (tolerance.rtol or 0) * size
        if tolerance.ulp or self.truncates:
            limit += ((tolerance.ulp or 0) + self.truncates) * self._ulp(size)
        return limit if self._bound is None else limit + self._bound[where]

    def shares(self, got: Array, where: Where) -> Array:
        """Each error over its limit: 0 for a correctly rounded value, infinite with no limit."""
        want = self.flat[where]
        if self.is_float:
            right = (got == want.astype(got.dtype)) | (np.isnan(got) & np.isnan(want))
            if self.truncates:  # such a store also stops at the largest finite value
                top = np.finfo(got.dtype).max
                right |= (np.abs(want) > top) & np.isfinite(want) & (got == np.copysign(top, want))
        else:
            right = got == want
            if self.pattern == "extremes" and got.itemsize >= 4:  # overflow has no right answer
                right |= (want < np.iinfo(got.dtype).min) | (want > np.iinfo(got.dtype).max)
        if right.all():
            return np.zeros(got.shape)
        error = np.abs(np.subtract(got, want, dtype=np.float64))
        if not self.is_float and want.dtype.kind != "f":
            error = np.maximum(error, 1)  # 64-bit neighbours are equal as floats
        shares: Array = error / self.limit(where)
        shares[np.isnan(shares)] = np.inf
        shares[right] = 0
        return shares

    def constants_allowed(self) -> tuple[float, float]:
        """The range of constants that would pass for every element; empty if low > high."""
        with np.errstate(all="ignore"):
            ends = np.array([self.flat.argmax(), self.flat.argmin()])
            values, limits = (
                self.flat[ends].astype(np.float64),
                np.nan_to_num(self.limit(ends), posinf=0),
            )
            if np.isnan(values[0]):
                return (-math.inf, math.inf) if np.isnan(self.flat).all() else (math.inf, -math.inf)
            return float(values[0] - limits[0]), float(values[1] + limits[1])

    def _compare(self, got: Array) -> Judgement:
        flat, wrong, used = np.ravel(got), None, 0.0
        for start in range(0, flat.size, _CHUNK):
            where = slice(start, start + _CHUNK)
            shares = self.shares(flat[where], where)
            used = max(used, worst := float(shares.max()))
            if worst > 1:
                wrong = np.zeros(flat.size, bool) if wrong is None else wrong
                wrong[where] = shares > 1
        return Judgement(None if wrong is None else wrong.reshape(got.shape), used)

    def _ulp(self, size: Array) -> Array:
        if not self.is_float:
            return np.ones_like(size)
        info = np.finfo(self.tensor.tolerance.precision or self.tensor.dtype)
        exponent = np.frexp(np.maximum(size, float(info.smallest_normal)))[1]
        return np.asarray(np.ldexp(float(info.eps), exponent - 1))

    @cached_property
    def _refinements(self) -> Iterator[Array]:
        if self.exact or self.tensor.tolerance.stated:
            return iter(())
        coarse = self.precision == "float16"
        return term_sizes(self.oracle, self.data, self.tensor.name, self.values, coarse)

    @cached_property
    def _median(self) -> float:
        """Of the sizes that are not zero. Unlike a mean, one huge value cannot loosen the rest."""
        sizes = np.abs(self.flat[:: 1 + self.flat.size // _MEDIAN_SAMPLE], dtype=np.float64)
        sizes = np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
        return float(sizes[(sizes.size - 1) // 2]) if sizes.size else 0.0

    @cached_property
    def _epsilons(self) -> float:
        """More room for long sums, whose length the shapes only hint at."""
        base = _DEFAULT_EPSILONS[self.precision]
        if self.precision == "float16" or not self.data:
            return base
        per_output = max(values.size for values in self.data.values()) / self.flat.size
        longest = max(max(values.shape, default=1) for values in self.data.values())
        terms = max(per_output, min(longest, _LONGEST_ROW))
        # Rounding errors add up as a random walk, but those of equal terms all lean one way.
        return max(base, terms / 4 if self.pattern == "ties" else math.sqrt(terms) / 2)

    @cached_property
    def _underflow(self) -> float:
        """Devices may flush 32-bit denormals to zero, unless the case asks for denormals."""
        info = np.finfo(self.precision)
        specials = [getattr(t.data, "special", ()) for t in self.oracle.variant.tensors.values()]
        kept = self.precision != "float32" or any("denormal" in kinds for kinds in specials)
        return float(info.smallest_subnormal if kept else info.smallest_normal)
