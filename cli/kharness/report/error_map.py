"""A tensor's wrong elements in text: a map of them, and the values round one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kharness.core.results import Output
from kharness.judge.elements import plain
from kharness.tensors.dtypes import Array, Mask
from kharness.tensors.layout import Shape
from kharness.tensors.spec import Tensor

UNMARKED = "."
_CELLS = (16, 64)
_SLICES = 3
_WINDOW = (3, 5)
_COLUMN = 13


class Slice(NamedTuple):
    label: str
    """Its index on the leading axes; empty if there are none."""
    alike: int
    """How many other slices have the same marks."""
    rows: tuple[str, ...]


@dataclass(frozen=True)
class ErrorMap:
    axes: tuple[str, str]
    """The axes that run down and across; a vector has none that runs down."""
    cell: tuple[int, int]
    """Elements to a character. It shows a mark if any of them has one."""
    slices: tuple[Slice, ...]
    marked_slices: int
    total_slices: int


def plane_axes(tensor: Tensor) -> tuple[str, str]:
    names = ("", "", *(tensor.axes or (f"axis {n}" for n in range(len(tensor.shape)))))
    return names[-2], names[-1]


def error_map(tensor: Tensor, marks: Mapping[str, Mask], focus: Shape) -> ErrorMap:
    """`marks` maps characters to masks, and a later one wins. The slice at `focus` comes first."""
    leading, plane = tensor.shape[:-2], (1, 1, *tensor.shape)[-2:]
    codes = np.zeros(tensor.shape, np.uint8)
    for code, mask in enumerate(marks.values(), 1):
        codes[mask] = code
    planes = codes.reshape(-1, *plane)
    cell = (-(-plane[0] // _CELLS[0]), -(-plane[1] // _CELLS[1]))
    marked = np.flatnonzero(planes.any(axis=(1, 2))).tolist()
    first = int(np.ravel_multi_index(focus[:-2], leading)) if leading else 0
    groups: dict[bytes, list[int]] = {}
    for number in dict.fromkeys([first, *marked]):
        groups.setdefault(planes[number].tobytes(), []).append(number)
    slices = (
        Slice(
            tensor.label(tuple(map(int, np.unravel_index(number, leading)))) if leading else "",
            len(others),
            _rows(planes[number], cell, UNMARKED + "".join(marks)),
        )
        for number, *others in list(groups.values())[:_SLICES]
    )
    return ErrorMap(plane_axes(tensor), cell, tuple(slices), len(marked), len(planes))


def _rows(plane: Array, cell: tuple[int, int], characters: str) -> tuple[str, ...]:
    for axis, size in enumerate(cell):
        plane = np.maximum.reduceat(plane, np.arange(0, plane.shape[axis], size), axis)
    return tuple("".join(characters[code] for code in row) for row in plane)


def map_lines(found: ErrorMap) -> Iterator[str]:
    (down, across), (high, wide) = found.axes, found.cell
    scale = f"; a character covers {high} x {wide} elements" if found.cell != (1, 1) else ""
    directions = f"{down} runs down, {across} runs across" if down else f"{across} runs across"
    yield directions + scale
    margin = len(str((len(found.slices[0].rows) - 1) * high))
    for label, alike, rows in found.slices:
        if label:
            yield f"slice {label} and {alike} more like it" if alike else f"slice {label}"
        ticks = "".join(f"{start * wide:<16}" for start in range(0, len(rows[0]), 16))
        yield f"  {'':{margin}} {ticks}".rstrip()
        for number, row in enumerate(rows):
            yield f"  {number * high if down else '':>{margin}} {row}"
    if found.total_slices > 1:
        yield f"{found.marked_slices} of {found.total_slices} slices have marks"


def window_lines(output: Output, index: Shape) -> Iterator[str]:
    """Got over expected, for the neighbours of `index` on the last two axes."""
    assert output.expected is not None
    got, expected, wrong = (
        values[index[:-2]].reshape((1, 1, *values.shape)[-2:])
        for values in (output.got, output.expected, output.wrong | output.unwritten)
    )
    rows, columns = map(_around, (0, 0, *index)[-2:], got.shape, _WINDOW)
    down, across = (name.removeprefix("axis ") for name in plane_axes(output.tensor))

    def named(axis: str, position: int) -> str:
        if not axis:
            return ""
        return str(position) if axis.isdigit() else f"{axis}={position}"

    margin = len(named(down, rows[-1]))
    heads = "".join(f"{named(across, column):>{_COLUMN - 1}} " for column in columns)
    yield f"{'':{margin + 9}}{heads}".rstrip()
    for row in rows:
        cells = (_cell(got[row, c]) + ("*" if wrong[row, c] else " ") for c in columns)
        yield f"{named(down, row):{margin}} got     {''.join(cells)}".rstrip()
        cells = (f"{_cell(expected[row, c])} " for c in columns)
        yield f"{'':{margin}} expected{''.join(cells)}".rstrip()


def _around(centre: int, length: int, size: int) -> range:
    start = max(0, min(centre - size // 2, length - size))
    return range(start, min(length, start + size))


def _cell(value: object) -> str:
    number = plain(value)
    return f"{number:>{_COLUMN - 1}{'.6g' if isinstance(number, float) else ''}}"
