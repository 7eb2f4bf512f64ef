"""Wrong values that are a simple function of the right ones: a sign, a factor, an offset."""

from collections.abc import Callable, Iterator

import numpy as np

from kharness.judge.diagnosis.chance import fitted, unlikely
from kharness.judge.diagnosis.faults import Elements, Faults
from kharness.judge.diagnosis.words import Axis, axes_of, listed
from kharness.tensors.dtypes import Array

Prediction = Callable[[Elements], tuple[Array, Array]]
"""What the wrong values would be if a guess were right, and how far from it they may lie."""


def predicts(faults: Faults, prediction: Prediction, free: int = 1) -> bool:
    """Whether a guess holds for every wrong element, and by more than luck."""

    def holds(elements: Elements) -> Array:
        values, slack = prediction(elements)
        return np.asarray(np.abs(elements.got - values) <= slack)

    return faults.all(holds) and unlikely(fitted(faults.sample, prediction(faults.sample)[1], free))


def factor(faults: Faults) -> Iterator[str]:
    sample = faults.sample
    if not np.isfinite(sample.want).all():
        return
    best = np.abs(sample.want) >= np.median(np.abs(sample.want))
    ratio = float(np.median((sample.got / sample.want)[best]))
    if not np.isfinite(ratio) or ratio == 0:
        return
    size = abs(ratio)
    whole = round(size) if size >= 1 else 1 / round(1 / size)
    for guess in (float(np.copysign(whole, ratio)), ratio):
        if predicts(faults, _scaled(faults, guess)):
            yield _spell_factor(faults, guess)
            return


def _scaled(faults: Faults, ratio: float) -> Prediction:
    rounding = 0 if faults.judge.is_float or ratio.is_integer() else 1
    return lambda e: (e.want * ratio, e.limit * max(abs(ratio), 1) + rounding)


def _spell_factor(faults: Faults, ratio: float) -> str:
    if ratio == -1:
        return "the sign is flipped"
    size = abs(ratio)
    times, way = (size, "large") if size > 1 else (1 / size, "small")
    text = (
        f"{times:.4g} times too {way}" if times >= 1.2 else f"{abs(size - 1) * 100:.2g}% too {way}"
    )
    text += _named(faults, times)
    return f"{text}, with the sign flipped" if ratio < 0 else text


def _named(faults: Faults, value: float) -> str:
    """The parameters that have this value, unless it is too common a number to mean much."""
    values = faults.judge.oracle.variant.values
    names = [n for n, v in values.items() if type(v) in (int, float) and np.isclose(v, value)]
    return (
        f" ({' = '.join(names)} = {value:.6g})"
        if 0 < len(names) < 3 and value not in (1, 2)
        else ""
    )


def offset(faults: Faults) -> Iterator[str]:
    sample = faults.sample
    best = sample.limit.argmin()
    shift, doubt = float(sample.error[best]), float(sample.limit[best])
    if np.isfinite(shift) and predicts(faults, lambda e: (e.want + shift, e.limit + doubt)):
        size = next(v for n in range(1, 18) if abs((v := float(f"{shift:.{n}g}")) - shift) <= doubt)
        way = "high" if shift > 0 else "low"
        yield f"a constant offset: {abs(size):.10g} too {way}{_named(faults, abs(size))}"


def per_line(faults: Faults) -> Iterator[str]:
    """A factor or an offset that is constant along an axis, as a wrong normaliser or bias is."""
    axes = [axis for axis in axes_of(faults.tensor) if axis.length > 2]
    half = -(-faults.sample.at.size // 2)  # neighbours vouch for each other, so count one
    for guess, what in ((_same_factor, "a factor"), (_same_offset, "an offset")):
        if along := [axis.name for axis in axes if predicts(faults, guess(faults, axis), half)]:
            yield f"off by {what} that is constant along {listed(along)}"
            return


def _neighbours(faults: Faults, elements: Elements, axis: Axis) -> Elements:
    index = list(np.unravel_index(elements.at, faults.shape))
    index[axis.number] = (index[axis.number] + 1) % axis.length
    return faults.elements(np.asarray(np.ravel_multi_index(index, faults.shape)))


def _same_factor(faults: Faults, axis: Axis) -> Prediction:
    def prediction(own: Elements) -> tuple[Array, Array]:
        other = _neighbours(faults, own, axis)
        ratio = other.got / other.want
        slack = (own.limit + other.limit * np.abs(own.want / other.want)) * np.fmax(abs(ratio), 1)
        return own.want * ratio, slack

    return prediction


def _same_offset(faults: Faults, axis: Axis) -> Prediction:
    def prediction(own: Elements) -> tuple[Array, Array]:
        other = _neighbours(faults, own, axis)
        return own.want + other.error, own.limit + other.limit

    return prediction
