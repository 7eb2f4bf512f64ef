"""Marked elements of a tensor as rows of characters, a few slices of its last two axes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kharness.tensors.dtypes import Array, Mask
from kharness.tensors.layout import Shape
from kharness.tensors.spec import Tensor

UNMARKED = "."
_CELLS = (16, 64)
_SLICES = 3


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
