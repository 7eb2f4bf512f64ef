"""Which side of a tensor its stray writes are on."""

from collections.abc import Iterator, Sequence

import numpy as np

from kharness.judge.diagnosis.words import Axis, listed
from kharness.tensors.layout import Shape
from kharness.tensors.spec import Tensor

_WIDTHS = (4, 2, 8, 16, 32, 64)


def overruns(tensor: Tensor, stray: Sequence[Shape]) -> Iterator[str]:
    """`stray` are the logical indices of all the padding that was overwritten."""
    indices, sides = np.array(stray), []
    for number, length in enumerate(tensor.layout.shape):
        axis = Axis(tensor, number)
        low, high = int(indices[:, number].min()), int(indices[:, number].max())
        if low < 0:
            sides.append(f"{_steps(axis, -low)} before the start")
        if high >= length:
            width = next((w for w in _WIDTHS if high + 1 == -(-length // w) * w), None)
            # Writes that reach the end of the padding may have gone further.
            telling = width and high + 1 - length < tensor.layout.padding[number][1]
            rounded = f" ({axis.size} rounded up to {width})" if telling else ""
            sides.append(f"{_steps(axis, high + 1 - length)} past the end{rounded}")
    if 0 < len(sides) <= 2:
        yield f"the writes reach {listed(sides)}"


def _steps(axis: Axis, count: int) -> str:
    return f"1 {axis.steps(1)}" if count == 1 else axis.steps(count)
