"""Draws distinct points from a grid, so that every value of a small axis gets its turn early."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from math import prod
from random import Random

from kharness.tools.shrink.shrinker import Point

SMALL_AXIS = 256
_ATTEMPTS = 500
"""To meet `where` with one value held."""
_TURNS = 6
"""For a value whose variants are skipped."""
_LISTED = 1 << 14


class Draws:
    def __init__(self, sizes: Point, admits: Callable[[Point], bool], seed: str) -> None:
        self.sizes, self.admits, self.random = sizes, cache(admits), Random(seed)
        self.wanted = [self._wanted(size) for size in sizes]
        """Per axis, in a random order, the indices that should all be judged."""
        self.judged: list[set[int]] = [set() for _ in sizes]
        self.exhausted = False
        """Whether every admitted point has been drawn."""
        self.drawn: set[Point] = set()
        self._turns: Counter[tuple[int, int]] = Counter()
        self._rest = self._every_point()

    def take(self, count: int, only_owed: bool = False) -> list[Point]:
        """Up to `count` new points. Tell `record` of those that are judged before taking more."""
        owed = [
            [i for i in wanted if i not in self.judged[axis] and self._turns[axis, i] < _TURNS]
            for axis, wanted in enumerate(self.wanted)
        ]
        points: list[Point] = []
        while len(points) < count and (any(owed) or not only_owed):
            if not any(owed):
                if (point := self._fresh()) is None:
                    break
            elif (point := self._paying(owed)) is None:
                continue
            self.drawn.add(point)
            points.append(point)
        return points

    def record(self, point: Point) -> None:
        for judged, index in zip(self.judged, point, strict=True):
            judged.add(index)

    def _wanted(self, size: int) -> list[int]:
        """All of a small axis; of a large one the low end, the top, powers of two and a sample."""
        indices = set(range(size if size <= SMALL_AXIS else SMALL_AXIS // 2))
        powers = [1 << bit for bit in range(1, (size - 1).bit_length())]
        indices |= {power - below for power in powers for below in (0, 1, 2)}
        indices |= {size - 1, *(self._any(size) for _ in range(SMALL_AXIS // 4))}
        return self.random.sample(sorted(indices), len(indices))

    def _any(self, size: int) -> int:
        """Uniform, except that half the draws from a large axis are spread over its magnitudes."""
        if size > SMALL_AXIS and self.random.random() < 0.5:
            return min(size - 1, int(size ** self.random.random()))
        return self.random.randrange(size)

    def _paying(self, owed: Sequence[list[int]]) -> Point | None:
        """A point with one owed value for certain, and with as many others as `where` allows."""
        focus = max(range(len(owed)), key=lambda axis: len(owed[axis]))
        held = owed[focus].pop()
        retry = bool(self._turns[focus, held])
        for attempt in range(_ATTEMPTS):
            point = tuple(
                held if axis == focus else self._companion(axis, owed[axis], attempt, retry)
                for axis in range(len(owed))
            )
            if self._is_new(point):
                self._turns[focus, held] += 1
                for indices, index in zip(owed, point, strict=True):
                    indices[:] = [other for other in indices if other != index]
                return point
        self._turns[focus, held] = _TURNS
        return None

    def _companion(self, axis: int, owed: list[int], attempt: int, retry: bool) -> int:
        """After a skip, prefer values that have run: one of the others may be the cause."""
        if retry and self.judged[axis] and attempt < _ATTEMPTS // 2:
            return self.random.choice(sorted(self.judged[axis]))
        if owed and self.random.random() >= attempt / 16:
            return self.random.choice(owed)
        return self._any(self.sizes[axis])

    def _fresh(self) -> Point | None:
        if prod(self.sizes) <= _LISTED:
            point = next(filter(self._is_new, self._rest), None)
            self.exhausted = point is None
            return point
        candidates = (tuple(map(self._any, self.sizes)) for _ in range(_LISTED))
        return next(filter(self._is_new, candidates), None)

    def _every_point(self) -> Iterator[Point]:
        points = list(product(*map(range, self.sizes)))
        self.random.shuffle(points)
        yield from points

    def _is_new(self, point: Point) -> bool:
        return point not in self.drawn and self.admits(point)
