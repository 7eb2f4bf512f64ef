"""The admitted points of a domain that draws are planned from: all of them, or a sample."""

from collections.abc import Iterable, Mapping
from itertools import product
from math import prod
from random import Random

from kharness.tools.fuzz.quantities import Quantities, Row
from kharness.tools.shrink.shrinker import Point

SMALL_AXIS = 256
# It shows each of a hundred equally likely values of a `let` but once in 20,000 times, and takes
# about as long to resolve as one variant does to build.
_SAMPLE = 1024
_LISTED = 4 * _SAMPLE
"""A grid of this size costs no more to list than to sample and then fill in."""

Wish = Mapping[int, int]
"""Indices for some axes."""


class Pool:
    def __init__(self, quantities: Quantities, random: Random) -> None:
        self.quantities, self.random, self.sizes = quantities, random, quantities.domain.sizes
        self.rows: list[Row] = []
        self._points: set[Point] = set()
        self.wanted = [self._wanted(size) for size in self.sizes]
        """Per axis, the indices that should all be judged."""
        self.is_whole = prod(self.sizes) <= _LISTED
        if self.is_whole:
            points = list(product(*map(range, self.sizes)))
            random.shuffle(points)
            self._add(points, len(points))
        else:
            self._add((self.any_point() for _ in range(_LISTED)), _SAMPLE)

    def any_point(self) -> Point:
        return tuple(map(self._any, self.sizes))

    def grant(self, wish: Wish, attempts: int, count: int = 1) -> bool:
        """Add up to `count` points that have the wish's indices. Gives whether there was any.

        The other indices come in turn from a point that meets `where`, and from chance.
        """

        def candidate(attempt: int) -> Point:
            is_known = self.rows and attempt % 2 == 0
            base = self.random.choice(self.rows).point if is_known else self.any_point()
            return tuple(wish.get(axis, index) for axis, index in enumerate(base))

        return not self.is_whole and self._add(map(candidate, range(attempts)), count)

    def _add(self, points: Iterable[Point], count: int) -> bool:
        before = len(self.rows)
        for point in points:
            if point not in self._points and (row := self.quantities.row(point)):
                self._points.add(point)
                self.rows.append(row)
                if len(self.rows) - before == count:
                    break
        return len(self.rows) > before

    def _wanted(self, size: int) -> list[int]:
        """All of a small axis; of a large one the low end, the top, powers of two and a sample."""
        indices = set(range(size if size <= SMALL_AXIS else SMALL_AXIS // 2))
        powers = [1 << bit for bit in range(1, (size - 1).bit_length())]
        indices |= {power - below for power in powers for below in (0, 1, 2)}
        indices |= {size - 1, *(self._any(size) for _ in range(SMALL_AXIS // 4))}
        return sorted(indices)

    def _any(self, size: int) -> int:
        """Uniform, except that half the draws from a large axis are spread over its magnitudes."""
        if size > SMALL_AXIS and self.random.random() < 0.5:
            return min(size - 1, int(size ** self.random.random()))
        return self.random.randrange(size)
