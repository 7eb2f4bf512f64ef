"""Where each logical element of a tensor is stored.

Every axis is padded, then split into blocks of `lanes[axis]` elements (1 when it is not split).
The pieces are stored in the order of `dims`, densely unless the layout has gaps or states its
strides.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kharness.core.errors import InputError, suggestion
from kharness.core.limits import Limit
from kharness.tensors.dtypes import Array, Mask

Shape = tuple[int, ...]
Padding = tuple[tuple[int, int], ...]


class Piece(NamedTuple):
    axis: int
    is_lane: bool


@dataclass(frozen=True)
class Layout:
    shape: Shape
    padding: Padding
    lanes: Shape
    dims: tuple[tuple[Piece, ...], ...]
    gaps: tuple[tuple[int, int], ...] = ()
    """Axes, each with the elements that are added to its stride."""
    lead: int = 0
    """Elements before all the others."""
    tail: int = 0
    stated_strides: Shape | None = None
    """For a layout with no padding and no lanes. Elements may then share their place."""

    @cached_property
    def padded(self) -> Shape:
        return tuple(n + sum(pair) for n, pair in zip(self.shape, self.padding, strict=True))

    @cached_property
    def storage_shape(self) -> Shape:
        return tuple(prod(map(self._length, dim)) for dim in self.dims)

    @cached_property
    def size(self) -> int:
        """Stored elements, with padding, unused lanes and gaps."""
        spans = (step * self._length(piece) for piece, step in self._steps.items())
        last = sum(step * (self._length(piece) - 1) for piece, step in self._steps.items())
        return self.lead + max([*spans, last + 1]) + self.tail

    @property
    def may_overlap_itself(self) -> bool:
        """False if each stated stride steps over all that lies inward of it."""
        last = 0
        for step, length in sorted(zip(self.stated_strides or (), self.shape, strict=False)):
            if length > 1 and step <= last:
                return True
            last += step * (length - 1)
        return False

    @cached_property
    def overlaps_itself(self) -> bool:
        if not self.may_overlap_itself:
            return False
        return int(np.count_nonzero(self._occupied())) < prod(self.shape)

    @property
    def has_unused_lanes(self) -> bool:
        return prod(self.storage_shape) > prod(self.padded)

    @cached_property
    def order(self) -> Shape:
        """The logical axes in storage order, innermost first."""
        return tuple(piece.axis for piece in self._steps if not piece.is_lane)

    @cached_property
    def stride(self) -> tuple[int | None, ...]:
        """Elements between neighbours on each axis; None where lanes are stored apart."""
        strides: list[int | None] = []
        for axis, lanes in enumerate(self.lanes):
            block = self._steps[Piece(axis, False)]
            lane = self._steps[Piece(axis, True)] if lanes > 1 else block
            strides.append(lane if lane * lanes == block else None)
        return tuple(strides)

    @cached_property
    def offset(self) -> int:
        padding = sum(self._along(axis, pair[0]) for axis, pair in enumerate(self.padding))
        return self.lead + int(padding)

    def inside(self, axis: int) -> tuple[int, int]:
        """The stride and the length of the piece that is stored next inward of an axis."""
        pieces = list(self._steps)
        if not (at := pieces.index(Piece(axis, False))):
            return 1, 1
        return self._steps[pieces[at - 1]], self._length(pieces[at - 1])

    def with_gap(self, axis: int, elements: int) -> "Layout":
        return replace(self, gaps=(*self.gaps, (axis, elements))) if elements else self

    def read(self, stored: Array) -> Array:
        """The logical elements of flat storage: a view where the layout allows one.

        Any further axes of `stored` lie within an element, and stay.
        """
        if None in self.stride:
            picked: Array = stored[self._positions]
            return picked
        size, *inner = stored.strides
        strides = [*((step or 0) * size for step in self.stride), *inner]
        if stored.flags.c_contiguous:  # several times faster
            shape = self.shape + stored.shape[1:]
            return np.ndarray(shape, stored.dtype, stored, self.offset * size, strides)
        return as_strided(stored[self.offset :], self.shape + stored.shape[1:], strides)

    def write(self, stored: Array, values: Array) -> None:
        if None in self.stride:
            stored[self._positions] = values
        else:
            self.read(stored)[...] = values

    def padding_mask(self) -> Mask | None:
        """Which stored elements are padding; None when there are none."""
        if self.padded == self.shape:
            return None
        mask = np.zeros(self.size, bool)
        self._whole().write(mask, np.asarray(True))
        self.write(mask, np.asarray(False))
        return mask

    def unused_mask(self) -> Mask | None:
        """Which stored elements are unused lanes; None when there are none."""
        if not self.has_unused_lanes:
            return None
        mask = self._occupied()
        self._whole().write(mask, np.asarray(False))
        return mask

    def gap_mask(self) -> Mask | None:
        """Which stored elements are gaps; None when there are none."""
        if self.size == prod(self.storage_shape) and self.stated_strides is None:
            return None
        mask = ~self._occupied()
        return mask if mask.any() else None

    def _occupied(self) -> Mask:
        whole, mask = self._whole(), np.zeros(self.size, bool)
        rounded = (-(-n // lanes) * lanes for n, lanes in zip(whole.shape, self.lanes, strict=True))
        replace(whole, shape=tuple(rounded)).write(mask, np.asarray(True))
        return mask

    def index_of(self, position: int) -> Shape:
        """The logical index of a stored element: outside the shape for padding and lanes."""
        index = [-before for before, _ in self.padding]
        rest = position - self.lead
        for piece, step in reversed(self._steps.items()):
            count, rest = divmod(rest, step) if step else (0, rest)
            index[piece.axis] += count * (1 if piece.is_lane else self.lanes[piece.axis])
        return tuple(index)

    def _whole(self) -> "Layout":
        """The same storage, with the padding counted as logical elements."""
        return replace(self, shape=self.padded, padding=((0, 0),) * len(self.shape))

    def _length(self, piece: Piece) -> int:
        lanes = self.lanes[piece.axis]
        return lanes if piece.is_lane else -(-self.padded[piece.axis] // lanes)

    @cached_property
    def _steps(self) -> dict[Piece, int]:
        """Innermost first."""
        if self.stated_strides is not None:
            pairs = reversed(list(enumerate(self.stated_strides)))
            return {Piece(axis, False): n for axis, n in sorted(pairs, key=lambda pair: pair[1])}
        steps, step, gaps = {}, 1, dict(self.gaps)
        for piece in reversed([piece for dim in self.dims for piece in dim]):
            step += 0 if piece.is_lane else gaps.get(piece.axis, 0)
            steps[piece] = step
            step *= self._length(piece)
        return steps

    def _along(self, axis: int, index: Any) -> Any:
        """The part of a position that one index, or an array of them, accounts for."""
        block, lane = divmod(index, self.lanes[axis])
        return block * self._steps[Piece(axis, False)] + lane * self._steps.get(
            Piece(axis, True), 0
        )

    @cached_property
    def _positions(self) -> Array:
        per_axis = [
            self._along(axis, np.arange(before, before + n))
            for axis, (n, (before, _)) in enumerate(zip(self.shape, self.padding, strict=True))
        ]
        return np.asarray(self.lead + sum(np.ix_(*per_axis)))


_PIECE = re.compile(r"([^\W\d]\w*)(?:([/%])([1-9]\d{0,17}))?")


def make_layout(shape: Shape, padding: Padding, axes: tuple[str, ...], text: str | None) -> Layout:
    """A layout from its catalogue spelling, such as `(n h) (c/4 w) c%4`; None is row-major."""
    if text is None:
        dims = tuple((Piece(axis, False),) for axis in range(len(shape)))
        return Layout(shape, padding, (1,) * len(shape), dims)
    if shape and not axes:
        raise InputError("a layout needs 'axes' to name the axes, such as axes: [n, c, h, w]")
    return Layout(shape, padding, *_parse(text, axes))


@lru_cache(256)
def _parse(text: str, axes: tuple[str, ...]) -> tuple[Shape, tuple[tuple[Piece, ...], ...]]:
    Limit.MAX_EXPRESSION.enforce(len(text), "the layout has {} characters")
    uses: dict[str, list[tuple[str, int]]] = {axis: [] for axis in axes}
    dims = []
    for group, single in re.findall(r"\(([^()]*)\)|(\S+)", re.sub(r"\s*([/%])\s*", r"\1", text)):
        dim = []
        for word in (group or single).split():
            if word == "1":
                continue
            if not (match := _PIECE.fullmatch(word)):
                raise InputError(f"cannot read '{word}' in layout; write it as c, c/4, c%4 or 1")
            if match[1] not in uses:
                raise InputError(
                    f"unknown axis '{match[1]}' in layout; write the axes ({' '.join(axes)}) "
                    f"with spaces between them{suggestion(match[1], axes)}"
                )
            uses[match[1]].append((match[2] or "", int(match[3] or 1)))
            dim.append(Piece(axes.index(match[1]), match[2] == "%"))
        dims.append(tuple(dim))
    for axis, found in uses.items():
        lanes = found[0][1] if found else 1
        if sorted(found) not in ([("", 1)], [("%", lanes), ("/", lanes)]):
            raise InputError(
                f"layout '{text}' must hold axis '{axis}' once, or as a pair like {axis}/4 {axis}%4"
            )
    return tuple(found[0][1] for found in uses.values()), tuple(dims)
