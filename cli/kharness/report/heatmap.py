"""An output as a few small planes of cells, for drawing. The size is bounded whatever the tensor.

Where a plane is too large, each cell shows the worst element of a block, so no fault is lost.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from kharness.core.results import Evidence, Kind, Output
from kharness.judge.elements import plain, spelled
from kharness.tensors.dtypes import Array, Mask
from kharness.tensors.layout import Shape

RIGHT, WRONG, STRAY_READ, UNWRITTEN = range(4)
_MOST_SLICES = 8
_MOST_ROWS, _MOST_COLUMNS = 48, 64
_MARGIN = 4  # cells round a plane in which stray writes are drawn


def heat_map(evidence: Evidence, name: str) -> dict[str, Any]:
    """JSON values for one output. A slice is a plane of its last two axes that exceed 1."""
    output = evidence.outputs[name]
    shape, stray = output.got.shape, evidence.stray.get(name, ())
    by_preference = sorted(range(len(shape)), key=lambda axis: (shape[axis] > 1, axis))
    drawn = sorted(by_preference[-2:])
    outer = [axis for axis in range(len(shape)) if axis not in drawn]
    marks = _marks(output, evidence.masks.get((name, Kind.STRAY_READ)))
    counts = np.count_nonzero(marks, axis=tuple(drawn)) if drawn else np.asarray(marks > 0)
    strays = Counter(tuple(index[axis] for axis in outer) for index in stray)
    slices = []
    for at in _chosen(np.asarray(counts), strays):
        fixed = dict(zip(outer, at, strict=True))
        pick = tuple(fixed.get(axis, slice(None)) for axis in range(len(shape)))
        beside = [i for i in stray if all(i[axis] == fixed[axis] for axis in outer)]
        points = [(0, 0, *(index[axis] for axis in drawn))[-2:] for index in beside]
        slices.append({"at": at, **_plane(output, marks, pick, points)})
    return {
        "name": name,
        "dtype": output.tensor.dtype,
        "shape": shape,
        "axes": output.tensor.axes,
        "drawn": drawn,
        "outer": outer,
        "slices": slices,
        "total": int(np.size(counts)),
        "affected": int(np.count_nonzero(counts)),
        "strayElsewhere": len(stray) - sum(strays[one["at"]] for one in slices),
    }


def cell_count(drawing: dict[str, Any]) -> int:
    return sum(len(one["marks"]) for one in drawing["slices"])


def _marks(output: Output, stray_read: Mask | None) -> Array:
    marks = np.array(output.wrong, np.uint8)
    if stray_read is not None:
        marks[stray_read] = STRAY_READ
    marks[output.unwritten] = UNWRITTEN
    return marks


def _chosen(counts: Array, strays: Counter[Shape]) -> list[Shape]:
    """The slices with most faults, in their own order; clean ones fill up the number."""
    scores = counts.astype(np.int64)
    for at, count in strays.items():
        if all(0 <= i < n for i, n in zip(at, counts.shape, strict=True)):
            scores[at] += count
    best = sorted(np.argsort(-scores.ravel(), kind="stable")[:_MOST_SLICES])
    return [tuple(map(int, np.unravel_index(flat, counts.shape))) for flat in best]


def _plane(
    output: Output, marks: Array, pick: tuple[int | slice, ...], stray: Sequence[Shape]
) -> dict[str, Any]:
    got, marks = np.atleast_2d(output.got[pick]), np.atleast_2d(marks[pick])
    expected = None if output.expected is None else np.atleast_2d(output.expected[pick])
    step = -(-got.shape[0] // _MOST_ROWS), -(-got.shape[1] // _MOST_COLUMNS)
    ys, xs = _representatives(got, expected, marks, step)
    cells = {tuple(map(_cell, point, got.shape, step, ys.shape)): point for point in stray}
    return {
        "rows": ys.shape[0],
        "columns": ys.shape[1],
        "step": step,
        "width": got.shape[1],
        "positions": None if step == (1, 1) else (ys * got.shape[1] + xs).ravel().tolist(),
        "faults": int(np.count_nonzero(marks)),
        "marks": "".join(map(str, marks[ys, xs].ravel())),
        "got": _words(got[ys, xs]),
        "expected": None if expected is None else _words(expected[ys, xs]),
        "stray": [(*cell, *point) for cell, point in cells.items()],
    }


def _cell(index: int, length: int, step: int, cells: int) -> int:
    """Where an index is drawn along one axis: in the margin if it is outside the tensor."""
    if index >= length:
        return cells + min((index - length) // step, _MARGIN - 1)
    return max(index // step, -_MARGIN)


def _representatives(
    got: Array, expected: Array | None, marks: Array, step: tuple[int, int]
) -> tuple[Array, Array]:
    """The row and column of each block's gravest element, one band of blocks at a time."""
    height, width = got.shape
    if step == (1, 1):
        grid: Array = np.indices(got.shape)
        return grid[0], grid[1]
    columns, bands = -(-width // step[1]), []
    for top in range(0, height, step[0]):
        band = slice(top, top + step[0])
        score = np.full((len(got[band]), columns * step[1]), -1, np.float32)
        score[:, :width] = marks[band] * 2
        if expected is not None:
            with np.errstate(all="ignore"):
                error = np.abs(np.subtract(got[band], expected[band], dtype=np.float32))
                score[:, :width] += np.nan_to_num(error / (1 + error), nan=1)
        blocks = score.reshape(-1, columns, step[1]).swapaxes(0, 1).reshape(columns, -1)
        y, x = np.divmod(blocks.argmax(axis=1), step[1])
        bands.append((top + y, np.arange(columns) * step[1] + x))
    return np.array([y for y, _ in bands]), np.array([x for _, x in bands])


def _words(values: Array) -> str:
    """As text, which keeps NaN and 64-bit integers."""
    return " ".join(spelled(plain(value)) for value in values.ravel())
