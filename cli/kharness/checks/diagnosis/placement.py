"""Right values in the wrong places: shifted, mirrored, transposed or repeated."""

import math
from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

from kharness.checks.diagnosis.chance import repeated, unlikely
from kharness.checks.diagnosis.scene import CHUNK, Elements, Scene
from kharness.checks.diagnosis.words import Axis, axes_of, listed
from kharness.tensors.dtypes import Array
from kharness.tensors.layout import Shape

Move = Callable[[Array], Array]
"""From flat indices to those whose expected values they would hold; -1 for none."""

_PROBES = 3
_MATCHES = 3
_GUESSES = 64


def misplaced(scene: Scene) -> Iterator[str]:
    sample = scene.sample
    distinct = np.unique(sample.got[np.isfinite(sample.got)]).size
    if distinct < 2 or not (found := _probe(scene)):
        return
    luck = _luck(scene)
    for text, move in (*_rearrangements(scene), *_shifts(scene, found)):
        source = move(sample.at)
        inside = source >= 0
        # Elements whose source lies outside the tensor can hold anything.
        enough = 2 * inside.sum() >= inside.size
        odds = repeated(luck, np.unique(sample.got[inside]).size - 1)
        if enough and unlikely(odds, _GUESSES) and _explains(scene, move):
            yield text
            return


def scrambled(scene: Scene) -> Iterator[str]:
    """Every wrong value belongs somewhere else, by no rule that `misplaced` knows."""
    if scene.mask.size > CHUNK:
        return
    order = scene.judge.flat.argsort()
    ranked = scene.judge.flat[order]

    def belongs(e: Elements) -> Array:
        above = np.searchsorted(ranked, e.got)
        nearest = (order.take(rank, mode="clip") for rank in (above - 1, above))
        return np.asarray(np.any([_agree(scene, e.at, source) for source in nearest], axis=0))

    if scene.judge.is_float and scene.all(belongs):
        # The share of the values' range that is within the limit of one of them.
        steps = np.diff(ranked[np.isfinite(ranked)].astype(np.float64))
        window = 2 * np.nanmax(scene.sample.limit)
        covered = np.mean(window / np.maximum(steps, window)) if steps.size else 1
        if unlikely(repeated(float(covered), np.unique(scene.sample.got).size - 1)):
            yield "the wrong values are right for other elements: look at the indexing"


def _agree(scene: Scene, at: Array, source: Array) -> Array:
    return np.asarray(scene.judge.shares(scene.got[at], source) <= 1)


def _explains(scene: Scene, move: Move) -> bool:
    def holds(elements: Elements) -> Array:
        source = move(elements.at)
        return np.asarray((source < 0) | _agree(scene, elements.at, np.maximum(source, 0)))

    return scene.all(holds)


def _luck(scene: Scene) -> float:
    """How often a wrong value passes for the expected value of an unrelated element."""
    rng, size = np.random.default_rng(0), scene.mask.size
    agreed = _agree(scene, rng.choice(scene.sample.at, 1024), rng.integers(size, size=1024))
    return max(float(agreed.sum() + 1) / agreed.size, 1 / size)


def _probe(scene: Scene) -> list[tuple[int, int]]:
    """For a few wrong elements, the nearest elements that should hold their values."""
    pairs = []
    for at in scene.sample.at[np.linspace(0, scene.sample.at.size - 1, _PROBES + 2, dtype=int)]:
        near = np.arange(max(at - CHUNK, 0), min(at + CHUNK, scene.mask.size))
        matches = near[_agree(scene, np.full(near.size, at), near)]
        nearest = matches[np.abs(matches - at).argsort(kind="stable")[:_MATCHES]]
        pairs += [(int(at), int(match)) for match in nearest]
    # In a large tensor the source can lie beyond the search, so the fixed guesses are still tried.
    return pairs or [(0, 0)] * (scene.mask.size > CHUNK)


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


def _shifts(scene: Scene, pairs: list[tuple[int, int]]) -> Iterator[tuple[str, Move]]:
    shape = scene.shape
    moves = (np.subtract(np.unravel_index(b, shape), np.unravel_index(a, shape)) for a, b in pairs)
    flat_steps = sorted({b - a for a, b in pairs if a != b}, key=abs)
    distinct = {tuple(map(int, move)) for move in moves}
    for steps in sorted(distinct, key=lambda s: (np.count_nonzero(s), sum(map(abs, s)), s)):
        moved = [(Axis(scene.tensor, n), step) for n, step in enumerate(steps) if step]
        if moved:
            by = listed(f"{'one' if abs(s) == 1 else abs(s)} in {axis.name}" for axis, s in moved)
            names = [axis.name if scene.tensor.axes else "index" for axis, _ in moved]
            there = ", ".join(f"{n} {_signed(s)}" for n, (_, s) in zip(names, moved, strict=True))
            yield f"shifted by {by}: it holds what belongs at {there}", _shifted(shape, steps)
    for step in flat_steps:
        text = (
            f"shifted by {abs(step)} in flat order: it holds what belongs at index {_signed(step)}"
        )
        yield text, _flat_shift(scene.mask.size, step)


def _signed(step: int) -> str:
    return f"{'+' if step > 0 else '-'} {abs(step)}"


def _rearrangements(scene: Scene) -> Iterator[tuple[str, Move]]:
    axes = axes_of(scene.tensor)
    for axis in axes:
        yield from _within(scene, axis)
    for one, other in combinations(axes, 2):
        order = list(range(len(scene.shape)))
        order[one.number], order[other.number] = other.number, one.number
        for move in _transposes(scene.shape, order):
            yield f"axes swapped: {one.name} and {other.name}", move
    for start in range(len(axes) - 2):  # such as channels first against channels last
        first = axes[start]
        order = [n for n in range(len(scene.shape)) if n != first.number] + [first.number]
        for move in _transposes(scene.shape, order):
            yield f"axes out of order: {first.name} is taken as innermost on one side", move


def _within(scene: Scene, axis: Axis) -> Iterator[tuple[str, Move]]:
    yield f"every {axis.steps(1)} repeats the first", _on_axis(axis, np.zeros_like)
    if np.ptp(np.unravel_index(scene.sample.at, scene.shape)[axis.number]) == 0:
        return  # one index that holds another's values is no sign of a reversal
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
