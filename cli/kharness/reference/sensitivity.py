"""How large the terms behind each expected value are, measured on the reference itself.

A sum that cancels to nearly zero still carries the rounding errors of its terms. Nudging the
inputs shows their size: the result moves by the nudge times the terms, whatever it sums to.
"""

from collections.abc import Iterator

import numpy as np

from kharness.reference.oracle import Draw, Oracle
from kharness.tensors.dtypes import Array, Arrays
from kharness.tensors.spec import Generated

_DRAWS = 8
_NUDGE = 2.0**-24
_MODEST = 16.0


def term_sizes(
    oracle: Oracle, draw: Draw, name: str, coarse: bool, is_ordered: bool | None = None
) -> Iterator[Array]:
    """Estimates for each element of output `name`, each at least as large as the last.

    Ordered terms may have partial sums that grow as if nothing cancelled. Given data may be so.
    """
    data, expected = draw.data, draw.expected[name]
    tensors = oracle.variant.tensors
    floats = {
        key: values.astype(np.float64)
        for key, values in data.items()
        if tensors[key].is_read and values.dtype.kind == "f"
    }

    def result(changed: Arrays) -> Array:
        if (results := oracle.attempt({**data, **changed})) is None:
            return np.full(expected.shape, np.nan)
        values = results[name].astype(np.float64)
        return np.where(np.isfinite(values), values, np.nan)

    def derivatives(direction: Arrays) -> tuple[Array, Array]:
        """The sizes of the slope and of the curvature along `direction`."""
        near, far = (
            result({key: x + step * direction[key] * x for key, x in floats.items()}) - expected
            for step in (_NUDGE, 2 * _NUDGE)
        )
        # At a jump, such as a tie or a floor, a nudge says nothing about rounding.
        bend = np.abs(far - 2 * near)
        smooth = bend <= np.abs(far) / 8
        return np.where(smooth, np.abs(near) / _NUDGE, 0), np.where(smooth, bend / _NUDGE**2, 0)

    if not floats:
        return
    rng = oracle.rng("sensitivity")
    moved, bent, typical, ordered = (np.zeros(expected.shape) for _ in range(4))
    if is_ordered is None:
        is_ordered = any(not isinstance(tensors[key].data, Generated) for key in floats)
    if is_ordered:
        unsigned = np.nan_to_num(np.abs(result({key: np.abs(x) for key, x in floats.items()})))
        slope, _ = derivatives({key: np.sign(x) for key, x in floats.items()})
        ordered = np.minimum(slope, unsigned)
    for _draw in range(_DRAWS):
        direction = {key: rng.standard_normal(x.shape) for key, x in floats.items()}
        slope, curvature = derivatives(direction)
        moved += slope**2 / _DRAWS
        bent += curvature**2 / _DRAWS
        # Steepness is not cancellation: never claim more than the result is with other signs.
        flipped = result({key: np.copysign(x, direction[key]) for key, x in floats.items()})
        typical += np.nan_to_num(flipped) ** 2 / _DRAWS
        yield np.maximum(np.sqrt(np.minimum(moved, typical)), ordered)
    # A clamp hides the terms from other signs too. But a clamped sum runs straight for as far as
    # its terms are large, whereas a steep function such as exp bends within its own value.
    straight = np.nan_to_num(moved / np.sqrt(bent))
    yield np.maximum(np.minimum(np.sqrt(moved), np.maximum(np.sqrt(typical), straight)), ordered)
    # A sum under tanh bends just as exp does. But only large inputs can make a function so steep
    # that its slope would hide a fault, unless the precision is half.
    if not coarse and all(
        np.abs(x[np.isfinite(x)]).max(initial=0) <= _MODEST for x in floats.values()
    ):
        yield np.maximum(np.sqrt(moved), ordered)
