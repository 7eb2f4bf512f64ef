"""Which side of a tensor its stray writes are on."""

from collections.abc import Iterator, Sequence

import numpy as np

from kharness.core.results import Remainder
from kharness.judge.diagnosis.words import BLOCK_WIDTHS, Axis, listed
from kharness.tensors.layout import Shape
from kharness.tensors.spec import Tensor


def overruns(tensor: Tensor, stray: Sequence[Shape], remainders: list[Remainder]) -> Iterator[str]:
    """`stray` are the logical indices of all the overwritten padding. Adds to `remainders`."""
    indices, sides = np.array(stray), []
    for number, length in enumerate(tensor.layout.shape):
        axis = Axis(tensor, number)
        low, high = int(indices[:, number].min()), int(indices[:, number].max())
        if low < 0:
            sides.append(f"{_steps(axis, -low)} before the start")
        if high >= length:
            sides.append(f"{_steps(axis, high + 1 - length)} past the end")
            widths = tuple(w for w in BLOCK_WIDTHS if high + 1 == -(-length // w) * w)
            # Writes that reach the end of the padding may have gone further.
            if widths and high + 1 - length < tensor.layout.padding[number][1]:
                remainders.append(axis.remainder(sides[-1], widths, "rounded up to"))
    if 0 < len(sides) <= 2:
        yield f"the writes reach {listed(sides)}"


def _steps(axis: Axis, count: int) -> str:
    return f"1 {axis.steps(1)}" if count == 1 else axis.steps(count)
