"""Where the elements are: a tail, a border, some batches, every k-th."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kharness.core.results import Kind
from kharness.judge.diagnosis.chance import confined, unlikely, ways
from kharness.judge.diagnosis.faults import Faults
from kharness.judge.diagnosis.words import Axis, axes_of, listed, ordinal
from kharness.tensors.dtypes import Mask

_PERIODS = (2, 3, 4, 5, 6, 7, 8, 16, 32, 64)
_FEW = 4
_FILLED = math.log(1 / 40)  # the odds that do for a prime suspect, if it fits exactly


class _Span(NamedTuple):
    """The indices of one axis that hold every element."""

    text: str
    guesses: int
    """How many spans as simple as this one there are."""
    widths: tuple[int, ...] = ()
    """Of the blocks whose remainder it could be."""


def regions(faults: Faults) -> Iterator[str]:
    if faults.count == faults.mask.size:
        return
    spans = [text for axis in axes_of(faults.tensor) if (text := _along(faults, axis))]
    if spans:
        yield "only " + ", and only ".join(spans)
    elif text := _border(faults) or _flat(faults):
        yield f"only {text}"


def _shadow(faults: Faults, *axes: Axis) -> Mask:
    kept = {axis.number for axis in axes}
    return np.asarray(faults.mask.any(tuple(set(range(len(faults.shape))) - kept)))


def _along(faults: Faults, axis: Axis) -> str | None:
    hit, total = _shadow(faults, axis), faults.mask.size
    if hit.all() or not (span := _run(axis, hit) or _scattered(axis, hit)):
        return None
    region = int(hit.sum()) * (total // axis.length)
    odds = confined(faults.count, region, total)
    # A vector's remainder is the first suspect, so a small one counts if all of it is wrong.
    filled = span.widths and 1 < faults.count == region and odds < _FILLED
    if not (filled or unlikely(odds, span.guesses)):
        return None
    if span.widths:
        faults.remainders.append(axis.remainder(span.text, span.widths))
    return span.text


def _run(axis: Axis, hit: Mask) -> _Span | None:
    """One stretch of indices, or one at each end."""
    length, count = axis.length, int(hit.sum())
    first, last = int(hit.argmax()), length - 1 - int(hit[::-1].argmax())
    if last - first + 1 != count:
        before, after = int(hit.argmin()), int(hit[::-1].argmin())
        if before + after != count:
            return None
        if before != after and length - count < min(before, after):
            return None  # a narrow gap off the middle is no sign of a border
        ends = "first and last" if count == 2 else f"first {before} and the last"
        return _Span(f"the {ends} {axis.steps(after)}", count * count)
    if axis.noun == "part":
        return _Span(axis.at(str(first)), length)
    if first == 0:
        if count > length / 2:
            text = f"{axis.at(f'0 to {last}', several=True)} of {length}"
            return _Span(text, length - count)
        return _Span(f"the first {axis.steps(count)}", count)
    if last < length - 1:
        text = axis.at(f"{first} to {last}", several=True) if count > 1 else axis.at(str(first))
        return _Span(text, length * count)
    if axis.noun != "batch" and (widths := axis.widths_leaving(count)):
        return _Span(f"the last {axis.steps(count)}", 2, widths)
    if first <= count:
        return _Span(f"{axis.at(str(first))} and up", first)
    return _Span(f"the last {axis.steps(count)}", count)


def _scattered(axis: Axis, hit: Mask) -> _Span | None:
    if text := _periodic(hit, axis.steps(1), axis.name if axis.tensor.axes else "index"):
        return _Span(text, 256)
    if hit.sum() > _FEW or hit.size == math.prod(axis.tensor.shape):
        return None
    indices = np.flatnonzero(hit)
    return _Span(
        axis.at(listed(indices), several=True), int(math.exp(ways(hit.size, indices.size)))
    )


def _periodic(hit: Mask, noun: str, index: str) -> str | None:
    for period in _PERIODS:
        if hit.size >= 2 * period and (hit[period:] == hit[:-period]).all():
            rests = np.flatnonzero(hit[:period])
            if rests.size == 1:
                return f"every {ordinal(period)} {noun} ({index} % {period} == {rests[0]})"
            if rests.size == period - 1:
                return f"where {index} % {period} != {hit.argmin()}"
            if rests.size <= _FEW and period <= 16:
                return f"where {index} % {period} is {listed(rests, 'or')}"
            if rests[-1] - rests[0] + 1 == rests.size:
                return f"where {index} % {period} is {rests[0]} to {rests[-1]}"
    return None


def _border(faults: Faults) -> str | None:
    for down, across in reversed(list(combinations(axes_of(faults.tensor), 2))):
        plane = _shadow(faults, down, across)
        height, width = plane.shape
        # The middle of each side is away from the corners, where two sides meet.
        column, row = plane[:, width // 2], plane[height // 2]
        top, bottom, left, right = (int(e.argmin()) for e in (column, column[::-1], row, row[::-1]))
        inside = plane[top : height - bottom, left : width - right]
        if inside.any() or not (top + bottom and left + right):
            continue
        if max(top, bottom) > height / 2 or max(left, right) > width / 2:
            continue  # a side that passes the middle is no border
        region = (plane.size - inside.size) * (faults.mask.size // plane.size)
        guesses = math.prod(side + 1 for side in (top, bottom, left, right))
        if not unlikely(confined(faults.count, region, faults.mask.size), guesses):
            continue
        if top == bottom == left == right:
            return f"the border, {top} wide in {down.name} and {across.name}"
        sides = zip(("first", "last") * 2, (down, down, across, across), strict=True)
        sizes = zip(sides, (top, bottom, left, right), strict=True)
        return f"the border: the {listed(f'{end} {a.steps(n)}' for (end, a), n in sizes if n)}"
    return None


def _flat(faults: Faults) -> str | None:
    """Patterns that ignore the shape, as a one-dimensional launch does."""
    if len(axes_of(faults.tensor)) < 2:
        return None
    flat, count = np.ravel(faults.mask), faults.count
    odds = confined(count, count, flat.size)
    if flat[-count:].all() and unlikely(odds) and count > 1:
        return f"flat index {flat.size - count} and up, of {flat.size}"
    if flat[:count].all() and unlikely(odds) and count > 1:
        return f"the first {count} elements in flat order"
    return _periodic(flat, "element", "flat index") if unlikely(odds, 256) else None


def value_classes(faults: Faults) -> Iterator[str]:
    """Elements that are set apart by what they should hold, as where a branch skips a store."""
    want, total = faults.judge.flat, faults.mask.size
    classes = {"0": 0, "a negative value": -1, "a positive value": 1}
    signs = np.unique(np.sign(faults.sample.want))
    for name, sign in classes.items():
        if signs.tolist() == [sign] and faults.all(lambda e: np.sign(e.want) == signs[0]):
            test = (np.equal, np.greater, np.less)[sign]
            region = int(np.count_nonzero(test(want, 0)))
            odds = confined(faults.count, region, total)
            skipped = faults.kind == Kind.UNWRITTEN and 1 < region == faults.count
            if (skipped and odds < _FILLED) or unlikely(odds, len(classes)):
                yield f"only where {name} is expected"
