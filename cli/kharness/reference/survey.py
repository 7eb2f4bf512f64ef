"""What a reference does and what it is sensitive to, found by trying it."""

from functools import cached_property
from math import prod

import numpy as np

from kharness.catalogue.expressions import parse
from kharness.reference.oracle import Draw, Oracle
from kharness.reference.tracing import Tracer
from kharness.tensors.blocks import blockwise
from kharness.tensors.dtypes import Array, Arrays, Mask, is_float
from kharness.tensors.patterns import Pattern, span
from kharness.tensors.spec import Generated, Tensor

_SELECTING = {"maximum", "minimum", "fmax", "fmin", "median", "sort", "partition", "unique"}
_SELECTING |= {"argmax", "argmin", "argsort", "argpartition", "logical_or", "logical_and"}
_STEPS = _SELECTING - {"maximum", "minimum", "fmax", "fmin"}
_STEPS |= {"floor", "ceil", "trunc", "rint", "astype", "floor_divide", "remainder", "fmod", "sign"}
_STEPS |= {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "signbit"}
_STEPS |= {"heaviside", "digitize", "histogram", "searchsorted", "modf", "divmod", "arctan2"}
_ROUNDING_NOTHING = (
    _SELECTING
    | _STEPS - {"arctan2", "floor_divide", "remainder", "fmod"}
    | {"clip", "absolute", "fabs", "negative"}
)
_USUAL_DRAWS = 6
_PROBES = 3


class Survey:
    def __init__(self, oracle: Oracle) -> None:
        self.oracle, self.tensors = oracle, oracle.variant.tensors

    @cached_property
    def ordinary(self) -> Draw:
        return self.oracle.draw(Pattern("mixed"))

    def draw(self, name: str) -> Draw:
        """Of an ordinary pattern."""
        return self.ordinary if name == "mixed" else self.oracle.draw(Pattern(name))

    @cached_property
    def _trace(self) -> Tracer | None:
        """None if the reference fails when it is traced, or gives something else."""
        tracer, (_, data, expected, _) = Tracer(), self.ordinary
        traced = self.oracle.attempt(data, tracer)
        if traced is None or not all(_are_close(traced[n], expected[n]) for n in expected):
            return None
        return tracer

    @property
    def can_trace(self) -> bool:
        return self._trace is not None

    @property
    def is_complete(self) -> bool:
        """Whether a trace sees all of its arithmetic."""
        return self._trace is not None and self._trace.is_complete

    @property
    def makes_tables(self) -> bool:
        return self._trace is None or self._trace.makes_tables

    @property
    def has_tables(self) -> bool:
        """Whether a trace sees it compute floats that come from no float input."""
        return self._trace is not None and self._trace.has_float_tables

    @cached_property
    def operations(self) -> list[str]:
        return self._trace.operations if self._trace else []

    def _uses(self, names: set[str]) -> bool:
        return not self.is_complete or any(op.partition(".")[0] in names for op in self.operations)

    @property
    def only_moves(self) -> bool:
        """Without even a change of float type."""
        used = [*self.generated, *(self.tensors[name] for name in self.ordinary.expected)]
        converts = len({tensor.element for tensor in used if is_float(tensor.dtype)}) > 1
        return self.is_complete and not self.operations and not converts

    @property
    def steps_taken(self) -> int:
        """How many calls it makes, which for a loop in Python is what it costs."""
        return len(self.operations) + (self._trace.items if self._trace else 0)

    @property
    def has_exp(self) -> bool:
        return self._uses({"exp", "exp2", "logaddexp"})

    @property
    def selects(self) -> bool:
        """Whether one element may hide the others, as under a maximum."""
        return self._uses(_SELECTING)

    @property
    def has_steps(self) -> bool:
        return self._uses(_STEPS)

    @property
    def may_round(self) -> bool:
        """False if it works in integers, or only compares and moves its floats."""
        if self._trace is None or not self.is_complete:
            return True
        return (self._trace.has_floats and self.roundings != []) or bool(self.narrowed)

    @property
    def narrowed(self) -> list[str]:
        """The inputs that the kernel may round to half as it loads them."""
        wide = [
            n for n, t in self.tensors.items() if t.is_read and t.dtype in ("float32", "float64")
        ]
        return wide if wide and self.oracle.arithmetic.half else []

    @cached_property
    def roundings(self) -> list[str] | None:
        """The operations that may round; None if they are not all known."""
        if not self.is_complete:
            return None
        return [op for op in self.operations if op.partition(".")[0] not in _ROUNDING_NOTHING]

    @cached_property
    def generated(self) -> list[Tensor]:
        """The inputs whose values the patterns choose."""
        return [t for t in self.tensors.values() if t.is_read and isinstance(t.data, Generated)]

    def combined_axes(self, tensor: Tensor) -> list[int]:
        """The axes along which several of an input's elements go into one result."""
        assert isinstance(tensor.data, Generated)
        low, high = span(tensor.dtype, tensor.data, "mixed")
        data, axes = self.ordinary.data, []
        for axis, length in enumerate(tensor.shape):
            if length == 1:
                continue
            # Some result must answer both to the even slices and to the odd ones. From a flat
            # start at each end of the range, so that neither a maximum nor a minimum hides it.
            is_odd = (np.indices(tensor.shape, sparse=True)[axis] % 2).astype(bool)
            for ground, peak in ((low, high), (high, low))[: 2 if self.selects else 1]:
                flat = self._with(tensor, ground)
                varied = self._with(tensor, peak) if self.selects else data[tensor.name]
                start = self.oracle.attempt({**data, tensor.name: flat})
                odd = self._changes(start, {**data, tensor.name: np.where(is_odd, varied, flat)})
                even = self._changes(start, {**data, tensor.name: np.where(is_odd, flat, varied)})
                del start  # it may be large
                if odd is None or even is None or self._are_combined(odd, even):
                    axes.append(axis)
                    break
        return axes

    def _changes(self, start: Arrays | None, data: Arrays) -> list[Mask] | None:
        if start is None or (results := self.oracle.attempt(data)) is None:
            return None
        return [_differs(start[name], results[name]) for name in start]

    def _are_combined(self, odd: list[Mask], even: list[Mask]) -> bool:
        """Whether a result answers to both, or to one and there are too few to tell them apart."""
        changed = list(zip(odd, even, strict=True))
        if any((one & other).any() for one, other in changed):
            return True
        # An argmax of equal values gives the first, whether or not the even slices are raised.
        return any(one.any() != other.any() for one, other in changed) and self.has_steps

    @staticmethod
    def _with(tensor: Tensor, value: float) -> Array:
        return np.full(tensor.shape, value, tensor.dtype)

    @cached_property
    def ignored(self) -> list[str]:
        """The `inout` tensors whose old contents have no say in any expected value."""
        candidates = [tensor for tensor in self.generated if tensor.role == "inout"]
        found = {tensor.name for tensor in candidates if self._ignores(tensor)}
        needed = {tensor.owner for tensor in self.tensors.values() if tensor.name not in found}
        return [tensor.name for tensor in candidates if tensor.owner not in needed]

    def _ignores(self, tensor: Tensor) -> bool:
        variant = self.oracle.variant
        sharing = {other.owner for other in self.tensors.values() if other.buffer == tensor.buffer}
        is_looked_at = any("before" in parse(code.text).names for code in variant.check.values())
        is_all_judged = {*variant.expect, *variant.check} >= set(variant.judged)
        if (
            len(sharing) > 1
            or is_looked_at
            or not (is_all_judged and tensor.name in variant.expect)
        ):
            return False
        far = 1e4 if is_float(tensor.dtype) else 100
        for name in self.oracle.patterns:
            _, data, expected, _ = self.draw(name)
            old = data[tensor.name]
            for other in (self._with(tensor, far), -self._with(tensor, far), np.zeros_like(old)):
                results = self.oracle.attempt({**data, tensor.name: other})
                if results is None or any(_differs(results[n], expected[n]).any() for n in results):
                    return False
        return True

    @cached_property
    def usual_sizes(self) -> Arrays:
        """Of each expected element: its mean size over fresh draws of `mixed` data."""
        rng = self.oracle.rng("usual")
        sizes = {name: np.zeros(values.shape) for name, values in self.ordinary.expected.items()}
        for _ in range(_USUAL_DRAWS):
            data = dict(self.ordinary.data)
            for name, values in data.items():
                tensor = self.tensors[name]
                if isinstance(tensor.data, Generated):
                    data[name] = self.oracle.generated(tensor, Pattern("mixed"), rng)
                elif values.dtype.kind == "f":
                    data[name] = rng.permuted(values)
            for name, values in (self.oracle.attempt(data) or {}).items():
                sizes[name] += blockwise(_share_of_usual, values)
        return sizes

    def term_count(self, name: str) -> float:
        """Roughly how many terms one element of an output has, for a reference out of sight."""
        return self._term_counts[name]

    @cached_property
    def _term_counts(self) -> dict[str, float]:
        """An input's size times the results that one element reaches counts every term."""
        _, data, expected, _ = self.ordinary
        rng, counts = self.oracle.rng("terms"), dict.fromkeys(expected, 1.0)
        for source, values in data.items():
            for _ in range(_PROBES if self.tensors[source].is_read else 0):
                changed = values.copy()
                spot = rng.integers(values.size)
                changed.flat[spot] = (
                    values.min() if values.flat[spot] > values.mean() else values.max()
                )
                for name, result in (self.oracle.attempt({**data, source: changed}) or {}).items():
                    reached = max(1, int(np.count_nonzero(_differs(result, expected[name]))))
                    counts[name] = max(counts[name], values.size * reached / prod(result.shape))
        return counts


def _share_of_usual(values: Array) -> Array:
    size = np.abs(values, dtype=np.float64)
    return np.asarray(np.where(np.isfinite(size), size, 0) / _USUAL_DRAWS)


def _differs(one: Array, other: Array) -> Mask:
    return np.asarray((one != other) & ~(np.isnan(one) & np.isnan(other)))


def _are_close(one: Array, other: Array) -> bool:
    """Equal but for the last bits of a double, which the order of a sum may change."""
    with np.errstate(all="ignore"):
        return np.array_equal(one, other) or np.allclose(one, other, 1e-12, 0, equal_nan=True)
