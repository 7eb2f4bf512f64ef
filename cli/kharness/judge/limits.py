"""The judgement of one output by its expected values, and the choice of its limit."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, reduce
from itertools import zip_longest
from typing import NamedTuple, Protocol

import numpy as np

from kharness.core.errors import InputError
from kharness.judge.derived import DerivedLimit
from kharness.judge.estimate import Format1Limit
from kharness.reference.oracle import Draw
from kharness.reference.survey import Survey
from kharness.tensors.blocks import LARGE, blocks
from kharness.tensors.codec import codec_for
from kharness.tensors.dtypes import Array, Mask, Where, is_float, precision_named
from kharness.tensors.spec import DataFile, Tensor

_FIRST_REFINEMENTS = 5  # made even for a pass past half its limit, so that `used` means something
# Refining stops early for a gross failure. By then each part of the limit has been sampled, and
# what is left raises it by a small factor.
_ENOUGH_REFINEMENTS = 12
_GROSS = 1000
_FEWEST_GROSS = 4
_RANDOM = ("mixed", "negative", "positive", "wide")


class Judgement(NamedTuple):
    wrong: Mask | None
    """None if every element is within its limit."""
    used: float
    """The largest error as a share of its limit."""
    gross: int = 0
    """How many errors are a thousand times their limit."""
    worst: int = 0
    """Where the largest share is, if that is over 1."""


class Limit(Protocol):
    rule: str

    def refinements(self) -> Iterator[None]:
        """Each step measures more, and may raise the limit.

        The caller keeps it: kept by the limit, it would make a cycle that holds on to large arrays.
        """

    def at(self, where: Where) -> Array: ...


class StatedLimit:
    """The sum of the terms that the catalogue gives."""

    def __init__(self, survey: Survey, tensor: Tensor, draw: Draw, precision: str) -> None:
        self.tensor, self.sizes = tensor, tensor.codec.sizes(np.ravel(draw.expected[tensor.name]))
        tolerance, eps = tensor.tolerance, precision_named(precision).eps
        self._bound = tolerance.bound and np.ravel(survey.oracle.bound(tensor, draw, eps))
        terms = {"ulp": tolerance.ulp, "rtol": tolerance.rtol, "atol": tolerance.atol}
        stated = [f"{key} {value:g}" for key, value in terms.items() if value is not None]
        self.rule = " + ".join([*stated, "bound"] if tolerance.bound else stated)

    def refinements(self) -> Iterator[None]:
        return iter(())

    def at(self, where: Where) -> Array:
        tensor, tolerance = self.tensor, self.tensor.tolerance
        size = np.abs(self.sizes[where], dtype=np.float64)
        limit: Array = (tolerance.atol or 0) + (tolerance.rtol or 0) * size
        if ulps := (tolerance.ulp or 0) + tensor.may_truncate:
            has_own_unit = tolerance.precision is None or not is_float(tensor.dtype)
            codec = tensor.codec if has_own_unit else codec_for(tolerance.precision or "")
            limit += ulps * codec.spacing(size)
        return limit if self._bound is None else limit + self._bound[where]


class Expectation:
    """Flat indices address the logical elements in row-major order."""

    def __init__(
        self,
        survey: Survey,
        name: str,
        draw: Draw,
        as_format_1: bool = False,
        tensor: Tensor | None = None,
    ) -> None:
        """With `as_format_1`, what a catalogue of that format has always let pass is right too.

        `tensor` stands in for the catalogue's, to try another tolerance.
        """
        self.survey, self.oracle, self.draw, self.data = survey, survey.oracle, draw, draw.data
        self.as_format_1 = as_format_1
        self.tensor = tensor = tensor or survey.tensors[name]
        self.values = draw.expected[name]
        self.flat = np.ravel(self.values)
        self.free = np.ravel(draw.masks[name]) if name in draw.masks else None
        """The elements that may hold anything."""
        self.is_float = is_float(tensor.dtype)
        self._refined = 0
        if tensor.tolerance.bound and not draw.pattern.is_harsh:
            self.limit(slice(0))  # a faulty bound is an error even where every value is right

    @cached_property
    def exact(self) -> bool:
        tolerance = self.tensor.tolerance
        if tolerance.exact or tolerance.stated or self.is_float:
            return tolerance.exact
        return not (self.survey.has_steps and self.survey.may_round)

    @cached_property
    def _limits(self) -> list[Limit]:
        """The loosest of them holds."""
        survey, tensor, draw = self.survey, self.tensor, self.draw
        if self.exact:
            return []
        stored = tensor.dtype if self.is_float else "float32"
        coarsest = tensor.tolerance.precision or (
            "float16" if self.oracle.arithmetic.half else stored
        )
        if not tensor.tolerance.stated:
            derived = DerivedLimit(survey, tensor, draw)
            # A file shows nothing of how its values were computed, so there is no noise to find.
            is_from_file = isinstance(self.oracle.variant.expect.get(tensor.name), DataFile)
            if (self.as_format_1 or is_from_file) and self.is_float:
                return [Format1Limit(self.oracle, tensor, draw, coarsest), derived]
            return [derived]
        if not draw.pattern.is_harsh:
            return [StatedLimit(survey, tensor, draw, coarsest)]
        # A stated limit was chosen for other data, on which its bound may even fail.
        limits: list[Limit] = []
        with suppress(InputError):
            limits.append(StatedLimit(survey, tensor, draw, coarsest))
        return [*limits, DerivedLimit(survey, tensor, draw)]

    @cached_property
    def _refinements(self) -> Iterator[object]:
        return zip_longest(*(limit.refinements() for limit in self._limits))

    @property
    def rule(self) -> str:
        return self._limits[0].rule if self._limits else "exact"

    def rule_at(self, position: int) -> str:
        """Of a stated limit and the default, the one that is the looser for this element."""
        if not (self._limits and self.tensor.tolerance.stated):
            return self.rule
        return max(self._limits, key=lambda one: one.at(slice(position, position + 1))[0]).rule

    def limit(self, where: Where) -> Array:
        if not self._limits:
            return np.zeros(self.flat[where].shape)
        return reduce(np.fmax, (one.at(where) for one in self._limits))

    def compare(self, got: Array) -> Judgement:
        with np.errstate(all="ignore"):
            judgement = self._compare(got)
            while self._is_open(judgement, got) and self._refine():
                while self._stays_open(judgement, got) and self._refine():
                    pass
                judgement = self._compare(got)
        return judgement

    def _refine(self) -> bool:
        """False if there is nothing left to measure."""
        has_more = next(self._refinements, None) is not None
        self._refined += has_more
        return has_more

    def _stays_open(self, judgement: Judgement, got: Array) -> bool:
        """Seen from one element. Limits only rise, so a failure cannot become more gross."""
        if judgement.used <= 1 or self._refined == _ENOUGH_REFINEMENTS:
            return False
        where = slice(judgement.worst, judgement.worst + 1)
        return bool(self.shares(got.flat[where], where)[0] > 1)

    def refine_fully(self) -> None:
        with np.errstate(all="ignore"):
            for _ in self._refinements:
                pass

    def _is_open(self, judgement: Judgement, got: Array) -> bool:
        if judgement.used <= 1:
            is_reported = not self.draw.pattern.is_harsh
            return is_reported and judgement.used > 0.5 and self._refined < _FIRST_REFINEMENTS
        is_gross = judgement.gross >= _FEWEST_GROSS and self._refined >= _ENOUGH_REFINEMENTS
        if is_gross and self.survey.has_steps:
            # The other side of a step may yet turn up, but not for much of random data.
            is_random = self.draw.pattern.family in _RANDOM
            return not (is_random and judgement.gross >= self.flat.size / 4)
        return not (is_gross or self._are_outliers(judgement, got))

    def _are_outliers(self, judgement: Judgement, got: Array) -> bool:
        """Whether a few gross errors are all that is wrong, and no element has room for them.

        The samples so far may have missed how far one element can stray. But where the reference
        has no steps, they have not missed it in every one of a million elements.
        """
        if self.flat.size < LARGE or self._refined < _ENOUGH_REFINEMENTS or self.survey.has_steps:
            return False
        assert judgement.wrong is not None
        if np.count_nonzero(judgement.wrong) > judgement.gross:
            return False
        at = np.flatnonzero(judgement.wrong)
        errors = np.abs(np.subtract(got.flat[at], self.flat[at], dtype=np.float64))
        widest = max(self.limit(where).max() for where in blocks(self.flat.size))
        return not (errors <= widest).any()

    def shares(self, got: Array, where: Where) -> Array:
        """Each error over its limit: 0 for a correctly rounded value, infinite with no limit."""
        want = self.flat[where]
        if self.is_float:
            right = (got == self.tensor.codec.rounded(want)) | (np.isnan(got) & np.isnan(want))
            if self.tensor.may_truncate and not self.exact:  # it stops at the largest finite value
                top = np.finfo(got.dtype).max
                right |= (np.abs(want) > top) & np.isfinite(want) & (got == np.copysign(top, want))
        else:
            right = got == want
            if self.draw.pattern.family == "extremes" and got.itemsize >= 4:
                # Overflow has no right answer.
                right |= (want < np.iinfo(got.dtype).min) | (want > np.iinfo(got.dtype).max)
        if self.free is not None:
            right |= self.free[where]
        if right.all():
            return np.zeros(got.shape)
        error = np.abs(np.subtract(got, want, dtype=np.float64))
        if not self.is_float and want.dtype.kind != "f":
            error = np.maximum(error, 1)  # 64-bit neighbours are equal as floats
        shares: Array = error / self.limit(where)
        shares[np.isnan(shares)] = np.inf
        shares[right] = 0
        return shares

    def accepts(self, values: Array) -> bool:
        """Whether they are within the limit as far as it has been measured."""
        with np.errstate(all="ignore"):
            return self._compare(values).used <= 1

    def constants_allowed(self) -> tuple[float, float]:
        """The range of constants that would pass for every element; empty if low > high."""
        with np.errstate(all="ignore"):
            cared_for = np.arange(0) if self.free is None else np.flatnonzero(~self.free)
            flat = self.flat if self.free is None else self.flat[cared_for]
            if not flat.size:
                return -math.inf, math.inf
            ends = np.array([flat.argmax(), flat.argmin()])
            values = flat[ends].astype(np.float64)
            limits = self.limit(ends if self.free is None else cared_for[ends])
            limits = np.nan_to_num(limits, posinf=0)
            if np.isnan(values[0]):
                return (-math.inf, math.inf) if np.isnan(flat).all() else (math.inf, -math.inf)
            return float(values[0] - limits[0]), float(values[1] + limits[1])

    def _compare(self, got: Array) -> Judgement:
        flat, wrong, used, gross, worst = np.ravel(got), None, 0.0, 0, 0
        for where in blocks(flat.size):
            shares = self.shares(flat[where], where)
            most = float(shares.max())
            if most > 1:
                wrong = np.zeros(flat.size, bool) if wrong is None else wrong
                wrong[where] = shares > 1
                gross += int(np.count_nonzero(shares > _GROSS))
                worst = where.start + int(shares.argmax()) if most > used else worst
            used = max(used, most)
        return Judgement(None if wrong is None else wrong.reshape(got.shape), used, gross, worst)
