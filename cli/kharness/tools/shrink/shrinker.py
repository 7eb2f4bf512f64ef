"""Finds a small failing point on a grid, and a passing one beside it.

A point is smaller if the sum of its indices is. Nothing here assumes that a failure is monotonic:
bisection only speeds the descent, and the values below are then tried one by one.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain, combinations, islice, product

Point = tuple[int, ...]

EVERY_VALUE_BELOW = 256
_BOX, _PAIR, _NEIGHBOURS = 128, 16, 96
"""The most points tried in one pass of each of these kinds."""
_SCANNED = 4096  # `where` may refuse nearly every point of a large grid


class Answer(Enum):
    FAILS = auto()
    """In the way that is being shrunk."""
    PASSES = auto()
    OTHER = auto()


class OutOfBudget(Exception):
    """Raised by `ask` to end the search with what it has."""


def size_of(point: Point) -> tuple[int, Point]:
    return sum(point), point


@dataclass
class Shrinker:
    sizes: Point
    admits: Callable[[Point], bool]
    ask: Callable[[Sequence[Point]], Sequence[Answer]]
    """Gets only admitted points, and none twice."""
    widest_batch: int = 32
    answers: dict[Point, Answer] = field(default_factory=dict)
    trail: list[Point] = field(default_factory=list)
    """Failing points, each smaller than the one before."""

    @property
    def best(self) -> Point:
        return self.trail[-1]

    def shrink(self, start: Point) -> bool:
        """Descend from a failing point. False if the budget ended first."""
        self.answers[start] = Answer.FAILS
        self.trail.append(start)
        cheapest_first = (self._leaps, self._ladders, self._steps, self._together, self._anywhere)
        try:
            while any(attempt() for attempt in cheapest_first):
                pass
        except OutOfBudget:
            return False
        return True

    def neighbours(self, point: Point) -> list[Point]:
        """Every point known to pass, after a search near this one."""
        rings = chain(_along_axes(point, self.sizes), _diagonals(point, self.sizes))
        with suppress(OutOfBudget):
            self._first(self._admitted(rings, _NEIGHBOURS), Answer.PASSES)
        return [known for known, answer in self.answers.items() if answer is Answer.PASSES]

    def _leaps(self) -> bool:
        return self._each_axis(lambda index: range(min(index, 1)))

    def _ladders(self) -> bool:
        return self._each_axis(_ladder)

    def _steps(self) -> bool:
        return self._each_axis(lambda index: range(min(index, EVERY_VALUE_BELOW)))

    def _each_axis(self, lower: Callable[[int], Iterable[int]]) -> bool:
        before = self.best
        for axis in range(len(before)):
            best = self.best
            self._descend(self._admitted(_moved(best, {axis: i}) for i in lower(best[axis])))
        return self.best != before

    def _together(self) -> bool:
        """Lower several axes at once, for failures and conditions that tie them to each other."""
        best = self.best
        if self._descend(self._admitted(_ascending(best, sum(best)), _BOX)):
            return True
        for a, b in combinations([axis for axis, index in enumerate(best) if index], 2):
            span = min(best[a], best[b])
            level = ((best[a] - span + i, best[b] - span + i) for i in _ladder(span))
            corner = _ascending((best[a], best[b]), best[a] + best[b])
            for moves, most in ((level, None), (corner, _PAIR)):
                points = (_moved(best, {a: i, b: j}) for i, j in moves)
                if self._descend(self._admitted(points, most)):
                    return True
        return False

    def _anywhere(self) -> bool:
        """Try every smaller point, where those are few: some are larger along one axis."""
        best = self.best
        within = _ascending(tuple(size - 1 for size in self.sizes), sum(best))
        smaller = list(self._admitted((p for p in within if size_of(p) < size_of(best)), _SCANNED))
        unknown = [point for point in smaller if point not in self.answers]
        return len(unknown) <= _BOX and self._descend(smaller)

    def _admitted(self, points: Iterable[Point], most: int | None = None) -> Iterator[Point]:
        return islice(filter(self.admits, islice(points, _SCANNED)), most)

    def _descend(self, points: Iterable[Point]) -> bool:
        found = self._first((point for point in points if point != self.best), Answer.FAILS)
        self.trail += [found] if found else []
        return bool(found)

    def _first(self, points: Iterable[Point], wanted: Answer) -> Point | None:
        """Ask in growing batches: an early answer wastes little, and a late one builds fast."""
        stream, width = iter(points), min(4, self.widest_batch)
        while batch := list(dict.fromkeys(islice(stream, width))):
            known = (at for at, point in enumerate(batch) if self.answers.get(point) is wanted)
            if fresh := [p for p in batch[: next(known, None)] if p not in self.answers]:
                self.answers.update(zip(fresh, self.ask(fresh), strict=True))
            if found := next((p for p in batch if self.answers.get(p) is wanted), None):
                return found
            width = min(2 * width, self.widest_batch)
        return None


def _moved(point: Point, changes: dict[int, int]) -> Point:
    return tuple(changes.get(axis, index) for axis, index in enumerate(point))


def _ladder(index: int) -> list[int]:
    """Lower indices: about the powers of two, and ever closer to `index`."""
    powers = [1 << bit for bit in range(index.bit_length())]
    rungs = {rung for power in powers for rung in (power - 1, power, index - power)}
    return sorted(rung for rung in rungs if rung < index)


def _ascending(limits: Point, most: int) -> Iterator[Point]:
    """Points up to `limits` on each axis and `most` in sum, smallest first."""
    for total in range(most + 1):
        yield from _summing_to(limits, total)


def _summing_to(limits: Point, total: int) -> Iterator[Point]:
    if not limits:
        yield ()
        return
    for first in range(max(0, total - sum(limits[1:])), min(limits[0], total) + 1):
        for rest in _summing_to(limits[1:], total - first):
            yield (first, *rest)


def _along_axes(point: Point, sizes: Point) -> Iterator[Point]:
    """Points that differ on one axis: the nearest first, and below before above."""
    for distance in range(1, min(max(sizes), EVERY_VALUE_BELOW)):
        for step, axis in product((-distance, distance), range(len(point))):
            if 0 <= point[axis] + step < sizes[axis]:
                yield _moved(point, {axis: point[axis] + step})


def _diagonals(point: Point, sizes: Point) -> Iterator[Point]:
    for (a, b), i, j in product(combinations(range(len(point)), 2), (-1, 1), (-1, 1)):
        if 0 <= point[a] + i < sizes[a] and 0 <= point[b] + j < sizes[b]:
            yield _moved(point, {a: point[a] + i, b: point[b] + j})
