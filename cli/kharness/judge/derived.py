"""The default limit: what rounding does to the reference itself.

docs/reference/error-limits.md derives it:

    noise + k * eps * (|expected| + usual size + size of terms) + the rounding of the store

Each part is measured only while some element is still beyond the limit, and can only raise it.
So the verdict is that of the whole formula, and a right kernel seldom pays for all of it.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from kharness.judge.precision import precision_of
from kharness.reference.noise import MOST_LOST, SAMPLES, Noise
from kharness.reference.oracle import Draw
from kharness.reference.sensitivity import term_sizes
from kharness.reference.survey import Survey
from kharness.tensors.blocks import blocks
from kharness.tensors.dtypes import Array, Where, is_float, precision_named, ulp
from kharness.tensors.spec import Generated, Tensor

# Room for a kernel whose formula is not the reference's, such as (1 + tanh(x / 2)) / 2 for a
# sigmoid: 32 roundings at the scale of the result, or the 4 that half precision can afford.
_EPSILONS = {"bfloat16": 2.0, "float16": 2.0, "float32": 16.0, "float64": 16.0}
# On flat data all the terms of a sum round the same way, and a kernel may sum other terms than
# the reference does, such as differences from the first element. These patterns make a fault gross.
_FLAT_FAMILIES = ("top", "bottom", "spike", "dip")
_ROOM_WHEN_FLAT = 16
_PAST_A_STEP = 1.02  # a noisy run lands near the other side of a step, and the kernel on it
_MOST_FROM_TABLES = 1 / 32  # an angle of 30,000 is good to 1%; a wrong index is far worse
_LONGEST_COORDINATE = 4096
_MADE_SMALL = ("small", "dominant", "tiny", "spike", "dip")
_NORMALISED_STORE = 0.6  # of a step: what OpenCL and Direct3D allow a float's conversion
_ONLY_ROUNDED_ONCE = 2**15  # below this, float32 has 8 bits to spare for an integer's fraction


class DerivedLimit:
    def __init__(self, survey: Survey, tensor: Tensor, draw: Draw) -> None:
        self.survey, self.oracle, self.tensor, self.draw = survey, survey.oracle, tensor, draw
        self.flat = np.ravel(draw.expected[tensor.name])
        self._sizes = tensor.codec.sizes(self.flat)
        self.precision = precision_of(tensor, self.oracle.arithmetic, survey.tensors)
        self.eps = precision_named(self.precision).eps
        self._is_half = precision_named(self.precision).is_half
        method = "traced" if survey.is_complete else "estimated"
        kind = "default for" if is_float(tensor.dtype) else "either side of a step in"
        self.rule = f"{kind} {self.precision}, {method}"
        self._slack = _EPSILONS[self.precision] * self.eps
        self._parts: dict[str, tuple[float, Array]] = {}
        """Each is a share of some sizes."""
        self._is_lone = survey.roundings is not None and len(survey.roundings) <= 1
        # A reference that is one of these is there for its accuracy near zero.
        self._is_exact_at_zero = survey.operations in (["expm1"], ["log1p"])
        inputs = (self.oracle.variant.tensors[name] for name in draw.data)
        is_given = any(not isinstance(one.data, Generated) for one in inputs)
        self._is_ordered = is_given or draw.pattern.is_harsh or survey.makes_tables

    def at(self, where: Where) -> Array:
        size = np.abs(self._sizes[where], dtype=np.float64)
        limit: Array = np.zeros(size.shape)
        for share, sizes in self._parts.values():
            limit += share * sizes[where]
        if is_float(self.tensor.dtype):
            if self.draw.pattern.family in _FLAT_FAMILIES and not self._is_half:
                limit *= _ROOM_WHEN_FLAT
            size[~np.isfinite(size)] = 0  # these have to match
            limit += self._slack * size + self._store(size)
        return limit * self.tensor.tolerance.factor

    def _store(self, size: Array) -> Array:
        variant, tensor = self.oracle.variant, self.tensor
        is_flushed = not variant.has_denormals
        info = precision_named(self.precision)
        underflow = float(info.smallest_normal if is_flushed else info.smallest_subnormal)
        if tensor.codec.is_normalised:
            return _NORMALISED_STORE * tensor.codec.spacing(size)
        if tensor.element == "bfloat16":  # no driver converts it, so it is rounded to nearest
            return 0.5 * tensor.codec.spacing(size) + underflow
        if tensor.dtype != "float16":
            return np.asarray(underflow)
        is_rounded = tensor.storage == "buffer" and self.oracle.arithmetic.rounds_stores
        # Half an ULP, or a whole one if stores may truncate. A kernel may also keep a value in its
        # output between two steps, and that rounding is up to an ULP of the final result.
        ulps = (0.5 if is_rounded else 1) * (1 if self._is_lone else 3)
        error = ulps * ulp(size, "float16") + underflow
        if is_flushed and not is_rounded:
            error += np.where(size < np.finfo(np.float16).smallest_normal, size, 0)
        return np.asarray(error)

    def refinements(self) -> Iterator[None]:
        """The parts that most often settle it come first."""
        noise = self._noise()
        if not is_float(self.tensor.dtype):
            yield from noise if self.survey.has_steps else ()
            return
        if not self.survey.is_complete:
            self._slack = max(self._slack, self._estimated_slack())
        if not self._is_exact_at_zero:
            self._parts["usual"] = self._usual()
        yield
        terms_found = self._terms()
        yield from islice(noise, 4)
        yield from islice(terms_found, 2)
        yield from islice(noise, 4)
        yield from terms_found
        yield from noise

    def _estimated_slack(self) -> float:
        terms = self.survey.term_count(self.tensor.name)
        epsilons = terms / 4  # the worst sum: each of n additions loses eps / 2 of half the total
        if terms > 1 and not self._is_half:  # a coordinate or an angle of n errs by n eps
            longest = max(max(one.shape, default=1) for one in self.survey.tensors.values())
            epsilons = max(epsilons, min(longest, _LONGEST_COORDINATE))
        allowed = map(sum, self.oracle.arithmetic.allowances.values())
        return min(epsilons * self.eps + max(allowed, default=0), MOST_LOST)

    def _usual(self) -> tuple[float, Array]:
        share, pattern = self._slack, self.draw.pattern
        is_estimated = not self.survey.is_complete
        if pattern.is_harsh and not (is_estimated and pattern.family not in _MADE_SMALL):
            # It must not hide what the pattern has made small
            precision = self.precision
            if self._is_half and pattern.reach <= 1:
                precision = "float32"
            share = _EPSILONS[precision] * precision_named(precision).eps
        sizes = np.ravel(self.survey.usual_sizes[self.tensor.name])
        if is_estimated and self.survey.term_count(self.tensor.name) > 1:
            # Even a result that is always zero may be the end of a sum like the others.
            now = np.nan_to_num(np.abs(self.flat), posinf=0)
            sizes = np.fmax(sizes, max(np.median(now), np.median(sizes)))
        return share, sizes

    def _terms(self) -> Iterator[None]:
        is_coarse = self._is_half
        is_ordered = self._is_ordered and not self.survey.is_complete
        for terms in term_sizes(self.oracle, self.draw, self.tensor.name, is_coarse, is_ordered):
            terms[~np.isfinite(terms)] = 0
            self._parts["terms"] = self._slack, terms
            yield

    def _noise(self) -> Iterator[None]:
        widest = np.zeros(self.flat.size)
        self._parts["noise"] = 1, widest
        has_floats = self.oracle.arithmetic.has_floats
        # Noise in a table can change the reference's indices, and few kernels' can be so. For
        # the others, every second run has exact tables, and the rest count only so far.
        is_split = self.survey.has_tables and has_floats and not self.oracle.takes_whole_parts()
        for sample in range(SAMPLES):
            has_exact_tables = is_split and sample % 2 == 1
            is_capped = is_split and not has_exact_tables
            self._widen(widest, self._sample(sample, has_exact_tables), is_capped)
            yield

    def _widen(self, widest: Array, values: Array | None, is_capped: bool) -> None:
        if values is not None:
            flat = np.ravel(values)
            for where in blocks(flat.size):
                strayed = self._strayed(flat[where], self.flat[where])
                if is_capped:
                    strayed = np.minimum(strayed, self._most_from_tables(where))
                np.maximum(widest[where], strayed, out=widest[where])

    def _most_from_tables(self, where: slice) -> Array | float:
        if not is_float(self.tensor.dtype):
            return 0.0
        usual = np.ravel(self.survey.usual_sizes[self.tensor.name])[where]
        return np.asarray(_MOST_FROM_TABLES * (np.nan_to_num(np.abs(self.flat[where])) + usual))

    def _sample(self, number: int, has_exact_tables: bool) -> Array | None:
        tables = "float32" if self._is_half else self.precision
        if self.oracle.arithmetic.half_only:
            tables = self.precision
        noise = Noise(
            number,
            self.precision,
            self.oracle.arithmetic.allowances,
            is_ordered=self._is_ordered,
            keeps_denormals=self.oracle.variant.has_denormals,
            is_exact_at_zero=self._is_exact_at_zero,
            divides_exactly=not self.oracle.arithmetic.has_floats,
            tables=None if has_exact_tables else tables,
        )
        data = dict(self.draw.data)
        # Out of sight, only the inputs can be disturbed. On harsh data a fault is gross, so there
        # is also room for a kernel that scales its inputs before it subtracts them.
        if not self.survey.is_complete or (self.draw.pattern.is_harsh and not self._is_lone):
            data |= {name: noise.input(v) for name, v in data.items() if v.dtype.kind == "f"}
        elif self.survey.has_steps:
            data |= {name: noise.input(data[name]) for name in self.survey.narrowed}
        weighs_integers = self.oracle.arithmetic.has_floats and not is_float(self.tensor.dtype)
        if weighs_integers and not self.survey.is_complete and number % 2:
            narrow = (n for n, v in data.items() if v.dtype.kind != "f" and v.itemsize <= 2)
            data |= {name: noise.pixels(data[name]) for name in list(narrow)}
        results = self.oracle.attempt(data, noise if self.survey.can_trace else None)
        return None if results is None else results[self.tensor.name]

    def _strayed(self, values: Array, expected: Array) -> Array:
        distance: Array = np.abs(np.subtract(values, expected, dtype=np.float64))
        distance[~np.isfinite(distance)] = 0
        if is_float(self.tensor.dtype):
            return distance * _PAST_A_STEP
        distance[values != np.rint(values)] = 0  # only a step can change an integer
        if all(data.dtype.kind != "f" for data in self.draw.data.values()):
            # Integers that are too long for a float should not have gone through one.
            is_long = np.abs(expected, dtype=np.float64) > _ONLY_ROUNDED_ONCE
            distance[is_long] = np.minimum(distance[is_long], 1)
        return distance
