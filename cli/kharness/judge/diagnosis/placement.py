"""Right values in the wrong places: shifted, mirrored, transposed or repeated."""

import math
from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

from kharness.judge.diagnosis.chance import repeated, unlikely
from kharness.judge.diagnosis.faults import Elements, Faults
from kharness.judge.diagnosis.words import Axis, axes_of, listed
from kharness.tensors.dtypes import Array
from kharness.tensors.layout import Shape

Move = Callable[[Array], Array]
"""From flat indices to those whose expected values they would hold; -1 for none."""

_REACH = 1 << 18  # elements that are searched for a value, on each side
_PROBES = 3
_MATCHES = 3
_GUESSES = 64


def misplaced(faults: Faults) -> Iterator[str]:
    sample = faults.sample
    distinct = np.unique(sample.got[np.isfinite(sample.got)]).size
    if distinct < 2 or not (found := _probe(faults)):
        return
    luck = _luck(faults)
    for text, move in (*_rearrangements(faults), *_shifts(faults, found)):
        source = move(sample.at)
        inside = source >= 0
        # Elements whose source lies outside the tensor can hold anything.
        enough = 2 * inside.sum() >= inside.size
        odds = repeated(luck, np.unique(sample.got[inside]).size - 1)
        if enough and unlikely(odds, _GUESSES) and _explains(faults, move):
            yield text
            return


def scrambled(faults: Faults) -> Iterator[str]:
    """Every wrong value belongs somewhere else, by no rule that `misplaced` knows."""
    if faults.mask.size > _REACH:
        return
    order = faults.judge.flat.argsort()
    ranked = faults.judge.flat[order]

    def belongs(e: Elements) -> Array:
        above = np.searchsorted(ranked, e.got)
        nearest = (order.take(rank, mode="clip") for rank in (above - 1, above))
        return np.asarray(np.any([_agree(faults, e.at, source) for source in nearest], axis=0))

    if faults.judge.is_float and faults.all(belongs):
        # The share of the values' range that is within the limit of one of them.
        steps = np.diff(ranked[np.isfinite(ranked)].astype(np.float64))
        window = 2 * np.nanmax(faults.sample.limit)
        covered = np.mean(window / np.maximum(steps, window)) if steps.size else 1
        if unlikely(repeated(float(covered), np.unique(faults.sample.got).size - 1)):
            yield "the wrong values are right for other elements: look at the indexing"


def _agree(faults: Faults, at: Array, source: Array) -> Array:
    return np.asarray(faults.judge.shares(faults.got[at], source) <= 1)


def _explains(faults: Faults, move: Move) -> bool:
    def holds(elements: Elements) -> Array:
        source = move(elements.at)
        return np.asarray((source < 0) | _agree(faults, elements.at, np.maximum(source, 0)))

    return faults.all(holds)


def _luck(faults: Faults) -> float:
    """How often a wrong value passes for the expected value of an unrelated element."""
    rng, size = np.random.default_rng(0), faults.mask.size
    agreed = _agree(faults, rng.choice(faults.sample.at, 1024), rng.integers(size, size=1024))
    return max(float(agreed.sum() + 1) / agreed.size, 1 / size)


def _probe(faults: Faults) -> list[tuple[int, int]]:
    """For a few wrong elements, the nearest elements that should hold their values."""
    pairs = []
    for at in faults.sample.at[np.linspace(0, faults.sample.at.size - 1, _PROBES + 2, dtype=int)]:
        near = np.arange(max(at - _REACH, 0), min(at + _REACH, faults.mask.size))
        matches = near[_agree(faults, np.full(near.size, at), near)]
        nearest = matches[np.abs(matches - at).argsort(kind="stable")[:_MATCHES]]
        pairs += [(int(at), int(match)) for match in nearest]
    # In a large tensor the source can lie beyond the search, so the fixed guesses are still tried.
    return [(0, 0)] if not pairs and faults.mask.size > _REACH else pairs


def _by_index(shape: Shape, change: Callable[[list[Array]], list[Array]]) -> Move:
    def move(at: Array) -> Array:
        index = change(list(np.unravel_index(at, shape)))
        inside = np.all([(i >= 0) & (i < n) for i, n in zip(index, shape, strict=True)], axis=0)
        return np.where(inside, np.ravel_multi_index(index, shape, mode="clip"), -1)

    return move


def _on_axis(axis: Axis, change: Callable[[Array], Array]) -> Move:
    return _by_index(
        axis.tensor.shape,
        lambda index: [change(i) if n == axis.number else i for n, i in enumerate(index)],
    )


def _shifted(shape: Shape, steps: Shape) -> Move:
    return _by_index(shape, lambda index: [i + step for i, step in zip(index, steps, strict=True)])


def _flat_shift(size: int, step: int) -> Move:
    return lambda at: np.where((at + step >= 0) & (at + step < size), at + step, -1)


def _shifts(faults: Faults, pairs: list[tuple[int, int]]) -> Iterator[tuple[str, Move]]:
    shape = faults.shape
    moves = (np.subtract(np.unravel_index(b, shape), np.unravel_index(a, shape)) for a, b in pairs)
    flat_steps = sorted({b - a for a, b in pairs if a != b}, key=abs)
    distinct = {tuple(map(int, move)) for move in moves}
    for steps in sorted(distinct, key=lambda s: (np.count_nonzero(s), sum(map(abs, s)), s)):
        moved = [(Axis(faults.tensor, n), step) for n, step in enumerate(steps) if step]
        if moved:
            by = listed(f"{'one' if abs(s) == 1 else abs(s)} in {axis.name}" for axis, s in moved)
            names = [axis.name if faults.tensor.axes else "index" for axis, _ in moved]
            there = ", ".join(f"{n} {_signed(s)}" for n, (_, s) in zip(names, moved, strict=True))
            yield f"shifted by {by}: it holds what belongs at {there}", _shifted(shape, steps)
    for step in flat_steps:
        text = (
            f"shifted by {abs(step)} in flat order: it holds what belongs at index {_signed(step)}"
        )
        yield text, _flat_shift(faults.mask.size, step)


def _signed(step: int) -> str:
    return f"{'+' if step > 0 else '-'} {abs(step)}"


def _rearrangements(faults: Faults) -> Iterator[tuple[str, Move]]:
    axes = axes_of(faults.tensor)
    for axis in axes:
        yield from _within(faults, axis)
    for one, other in combinations(axes, 2):
        order = list(range(len(faults.shape)))
        order[one.number], order[other.number] = other.number, one.number
        for move in _transposes(faults.shape, order):
            yield f"axes swapped: {one.name} and {other.name}", move
    for start in range(len(axes) - 2):  # such as channels first against channels last
        first = axes[start]
        order = [n for n in range(len(faults.shape)) if n != first.number] + [first.number]
        for move in _transposes(faults.shape, order):
            yield f"axes out of order: {first.name} is taken as innermost on one side", move


def _within(faults: Faults, axis: Axis) -> Iterator[tuple[str, Move]]:
    yield f"every {axis.steps(1)} repeats the first", _on_axis(axis, np.zeros_like)
    if np.ptp(np.unravel_index(faults.sample.at, faults.shape)[axis.number]) == 0:
        return  # one index that holds another's values is no sign of a reversal
    if faults.mask.take([0, -1], axis.number).any():  # a reversal does not spare the ends
        yield f"reversed in {axis.name}", _on_axis(axis, lambda i: axis.length - 1 - i)
    for lanes in (2, 4, 8):
        if lanes < axis.length:
            flip = _on_axis(axis, _xor(lanes - 1))
            yield f"reversed within each group of {axis.steps(lanes)}", flip


def _xor(bits: int) -> Callable[[Array], Array]:
    return lambda index: index ^ bits


def _transposes(shape: Shape, order: list[int]) -> Iterator[Move]:
    """The output stored in another order of axes, and an input read in it."""
    turned = tuple(shape[n] for n in order)
    for origin, target, picks in ((turned, shape, np.argsort(order)), (shape, turned, order)):
        yield _reordered(origin, target, list(picks))


def _reordered(origin: Shape, target: Shape, picks: list[int]) -> Move:
    strides = [math.prod(target[n + 1 :]) for n in range(len(target))]

    def move(at: Array) -> Array:
        index = np.unravel_index(at, origin)
        return np.asarray(sum(index[n] * stride for n, stride in zip(picks, strides, strict=True)))

    return move
