"""Where one output differs between two sides, and which side is nearer the reference."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kharness.catalogue.variant import Variant
from kharness.core.arithmetic import Arithmetic, together
from kharness.core.results import Evidence, Output, Result
from kharness.judge.elements import plain
from kharness.judge.limits import Expectation
from kharness.reference.oracle import Draw, Oracle
from kharness.reference.survey import Survey
from kharness.reference.tracing import Tracer
from kharness.report.error_map import ErrorMap, error_map
from kharness.tensors.dtypes import Array, Arrays, Mask
from kharness.tensors.layout import Shape
from kharness.tensors.patterns import Pattern

Number = int | float | str


@dataclass(frozen=True)
class Accuracy:
    """One side against the reference."""

    wrong: int
    mean_error: float
    max_error: float


@dataclass(frozen=True)
class Difference:
    tensor: str
    total: int
    unequal: int
    beyond: int
    """Unequal elements that the tolerance does not excuse."""
    index: Shape
    """Where the two are furthest apart."""
    label: str
    a: Number
    b: Number
    expected: Number | None
    accuracy: tuple[Accuracy, Accuracy] | None
    map: ErrorMap | None

    @property
    def nearer(self) -> Literal["A", "B"] | None:
        """A side within the tolerance, else the one with the smaller mean error."""
        if self.accuracy is None:
            return None
        a, b = ((one.wrong > 0, one.mean_error, one.wrong) for one in self.accuracy)
        return None if a == b else "A" if a < b else "B"


def differences(variant: Variant, first: Result, second: Result) -> list[Difference]:
    """One for each output whose values are not all equal. Both sides ran on the same data."""
    a, b = first.evidence, second.evidence
    if a is None or b is None:
        return []
    found = []
    for name, one in a.outputs.items():
        other = b.outputs[name]
        unequal = _unequal(one.got, other.got)
        if one.free is not None:
            unequal &= ~one.free
        if not unequal.any():
            continue
        if one.expected is None and name not in variant.check:
            arithmetic = together(r.arithmetic for r in (first, second) if r.arithmetic)
            beyond = _out_of_tolerance(_StandIn(variant, first.seed, arithmetic, a), a, other)
        else:
            beyond = unequal & (one.wrong | other.wrong)
        found.append(_described(one, other, unequal, beyond))
    return found


def _unequal(a: Array, b: Array) -> Mask:
    return np.asarray((a != b) & ~(np.isnan(a) & np.isnan(b)))


def _distance(a: Array, b: Array) -> Array:
    with np.errstate(all="ignore"):
        distance = np.abs(np.subtract(a, b, dtype=np.float64))
    return np.where(_unequal(a, b), np.where(np.isnan(distance), np.inf, distance), 0)


class _StandIn(Oracle):
    """Side A's outputs, in the place of the reference that the case lacks."""

    def __init__(
        self, variant: Variant, seed: int, arithmetic: Arithmetic, evidence: Evidence
    ) -> None:
        bounded = any(tensor.tolerance.bound for tensor in variant.tensors.values())
        super().__init__(
            variant if bounded else replace(variant, references={}, modules={}),
            seed,
            lambda: arithmetic,
        )
        self.outputs = {name: output.got for name, output in evidence.outputs.items()}

    def answer(self, data: Arrays, tracer: Tracer | None = None) -> tuple[Arrays, dict[str, Mask]]:
        if tracer:
            tracer.is_complete = False
        return self.outputs, {}


def _out_of_tolerance(oracle: _StandIn, a: Evidence, b: Output) -> Mask:
    """With no reference there is no noise to measure, so the limit is format 1's formula."""
    draw = Draw(Pattern(a.pattern), a.inputs, oracle.outputs)
    expectation = Expectation(Survey(oracle), b.tensor.name, draw, as_format_1=True)
    wrong = expectation.compare(b.got).wrong
    return np.zeros(b.got.shape, bool) if wrong is None else wrong


def _described(a: Output, b: Output, unequal: Mask, beyond: Mask) -> Difference:
    distance = np.where(beyond if beyond.any() else unequal, _distance(a.got, b.got), -1)
    index = tuple(map(int, np.unravel_index(distance.argmax(), distance.shape)))
    return Difference(
        tensor=a.tensor.name,
        total=unequal.size,
        unequal=int(unequal.sum()),
        beyond=int(beyond.sum()),
        index=index,
        label=a.tensor.label(index),
        a=plain(a.got[index]),
        b=plain(b.got[index]),
        expected=None if a.expected is None else plain(a.expected[index]),
        accuracy=None if a.expected is None else (_accuracy(a), _accuracy(b)),
        map=error_map(a.tensor, {"X": beyond}, index) if beyond.any() else None,
    )


def _accuracy(output: Output) -> Accuracy:
    assert output.expected is not None
    errors = _distance(output.got, output.expected)
    errors = np.where(np.isinf(errors) & ~output.wrong, 0, errors)  # a correct overflow
    return Accuracy(int(output.wrong.sum()), float(errors.mean()), float(errors.max()))
