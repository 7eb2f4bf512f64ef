"""How large the terms behind each expected value are, measured on the reference itself.

A sum that cancels to nearly zero still carries the rounding errors of its terms. Nudging the
inputs shows their size: the result moves by the nudge times the terms, whatever it sums to.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from kharness.reference.oracle import Draw, Oracle
from kharness.tensors.blocks import blocks, blockwise
from kharness.tensors.dtypes import Array, Arrays
from kharness.tensors.spec import Generated

_DRAWS = 8
_NUDGE = 2.0**-24
_MODEST = 16.0


def term_sizes(
    oracle: Oracle, draw: Draw, name: str, coarse: bool, is_ordered: bool | None = None
) -> Iterator[Array]:
    """Flat estimates for the elements of output `name`, each at least as large as the last.

    Ordered terms may have partial sums that grow as if nothing cancelled. Given data may be so.
    Each estimate is a new array, which the caller may change.
    """
    data, expected = draw.data, np.ravel(draw.expected[name])
    tensors = oracle.variant.tensors
    floats = {
        key: values
        for key, values in data.items()
        if tensors[key].is_read and values.dtype.kind == "f"
    }

    def result(change: Callable[[Array, Array], Array], direction: Arrays) -> Array:
        """With each float input changed by a function of its values and their direction."""
        changed = {key: blockwise(change, x, direction[key]) for key, x in floats.items()}
        if (results := oracle.attempt({**data, **changed})) is None:
            return np.full(expected.shape, np.nan)
        values = np.ravel(results[name]).astype(np.float64, copy=False)
        values[np.isinf(values)] = np.nan
        return values

    def derivatives(direction: Arrays) -> Iterator[tuple[slice, Array, Array]]:
        """Block by block, the sizes of the slope and of the curvature along `direction`."""
        ends = [result(partial(_nudged, step), direction) for step in (_NUDGE, 2 * _NUDGE)]
        for where in blocks(expected.size):
            near, far = (values[where] - expected[where] for values in ends)
            # At a jump, such as a tie or a floor, a nudge says nothing about rounding.
            bend = np.abs(far - 2 * near)
            smooth = bend <= np.abs(far) / 8
            slope = np.where(smooth, np.abs(near) / _NUDGE, 0)
            yield where, slope, np.where(smooth, bend / _NUDGE**2, 0)

    def add_draw(direction: Arrays) -> None:
        for where, slope, curvature in derivatives(direction):
            moved[where] += slope**2 / _DRAWS
            bent[where] += curvature**2 / _DRAWS
        flipped = result(partial(np.copysign, dtype=np.float64), direction)
        for where in blocks(expected.size):
            typical[where] += np.where(np.isnan(flipped[where]), 0, flipped[where]) ** 2 / _DRAWS

    if not floats:
        return
    rng = oracle.rng("sensitivity")
    moved, bent, typical, ordered = (np.zeros(expected.shape) for _ in range(4))
    if is_ordered is None:
        is_ordered = any(not isinstance(tensors[key].data, Generated) for key in floats)
    if is_ordered:
        ordered = np.nan_to_num(np.abs(result(lambda x, _: np.abs(x, dtype=np.float64), floats)))
        for where, slope, _ in derivatives({key: np.sign(x) for key, x in floats.items()}):
            ordered[where] = np.minimum(slope, ordered[where])
    for _draw in range(_DRAWS):
        add_draw({key: rng.standard_normal(x.shape) for key, x in floats.items()})
        yield blockwise(_cancelled, moved, typical, ordered)
    yield blockwise(_clamped, moved, bent, typical, ordered)
    # A sum under tanh bends just as exp does. But only large inputs can make a function so steep
    # that its slope would hide a fault, unless the precision is half.
    if not coarse and all(
        np.abs(x[np.isfinite(x)]).max(initial=0) <= _MODEST for x in floats.values()
    ):
        yield np.maximum(np.sqrt(moved), ordered)


def _nudged(step: float, values: Array, direction: Array) -> Array:
    wide = values.astype(np.float64)
    return np.asarray(wide + step * np.asarray(direction, np.float64) * wide)


def _cancelled(moved: Array, typical: Array, ordered: Array) -> Array:
    """Steepness is not cancellation: never claim more than the result is with other signs."""
    return np.asarray(np.maximum(np.sqrt(np.minimum(moved, typical)), ordered))


def _clamped(moved: Array, bent: Array, typical: Array, ordered: Array) -> Array:
    """A clamp hides the terms from other signs too.

    But a clamped sum runs straight for as far as its terms are large, whereas a steep function
    such as exp bends within its own value.
    """
    straight = np.nan_to_num(moved / np.sqrt(bent))
    terms = np.minimum(np.sqrt(moved), np.maximum(np.sqrt(typical), straight))
    return np.asarray(np.maximum(terms, ordered))
