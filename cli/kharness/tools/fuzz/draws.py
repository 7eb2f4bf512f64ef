"""Draws distinct points from a domain, each to meet as many of the goals still open as it can."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from math import prod
from random import Random

import numpy as np

from kharness.tensors.dtypes import Mask
from kharness.tools.fuzz.goals import Family, Key, families
from kharness.tools.fuzz.pool import Pool
from kharness.tools.fuzz.quantities import Quantities, Row
from kharness.tools.shrink.domain import Domain
from kharness.tools.shrink.shrinker import Point

_TURNS = 6
"""For a goal whose variants are skipped."""
_GRAFTS = 4
"""Attempts to meet `where` with one more goal."""
_LISTED = 1 << 14


class Progress:
    """Of one family. Its goals are numbered from 1, and 0 stands for none."""

    def __init__(self, family: Family, pool: Pool) -> None:
        self.family, self.axes = family, sorted(family.axes)
        self.met: set[Key] = set()
        """By any judged variant."""
        keys = list(map(family.key, pool.rows))
        self._numbers = {key: n for n, key in enumerate(dict.fromkeys([None, *keys]))}
        goals = np.array([self._numbers[key] for key in keys], int)
        is_preferred = np.array(list(map(family.prefers, pool.rows)), bool)
        self._is_choosy = np.isin(np.arange(len(self._numbers)), goals[is_preferred])
        self.witnessed = np.where(is_preferred | ~self._is_choosy[goals], goals, 0)
        """The goal that each row of the pool meets."""
        self.is_due = np.arange(len(self._numbers)) > 0
        self.is_open = self.is_due.copy()
        """Those that are due, less the ones that a point awaiting its result would meet."""
        self.turns = np.zeros(len(self._numbers), int)

    def goal(self, row: Row) -> int:
        number = self._numbers.get(self.family.key(row), 0)
        return number if not self._is_choosy[number] or self.family.prefers(row) else 0

    def record(self, row: Row) -> None:
        goal, key = self.goal(row), self.family.key(row)
        self.is_due[goal] = False
        if key is not None and (goal or key not in self._numbers):
            self.met.add(key)


class Draws:
    def __init__(self, domain: Domain, seed: str) -> None:
        self.sizes, self.random, self.quantities = domain.sizes, Random(seed), Quantities(domain)
        self.pool = Pool(self.quantities, self.random)
        self.progress = [Progress(family, self.pool) for family in families(self.pool)]
        self.judged: list[set[int]] = [set() for _ in self.sizes]
        self.drawn: set[Point] = set()
        self._points = np.array([row.point for row in self.pool.rows], int)
        self._points = self._points.reshape(-1, len(self.sizes))
        self._row_of = {row.point: number for number, row in enumerate(self.pool.rows)}
        self._is_new = np.ones(len(self.pool.rows), bool)
        self._doubtful = np.zeros(self._points.shape, bool)
        self._unjudged: set[Point] = set()
        self._rest = self._every_point()
        self._has_run_out = False

    @property
    def exhausted(self) -> bool:
        """Whether every admitted point has been drawn."""
        return self._has_run_out or (self.pool.is_whole and not self._is_new.any())

    def take(self, count: int, only_owed: bool = False) -> list[Point]:
        """Up to `count` new points. Tell `record` of those that are judged before taking more."""
        self._find_doubtful()
        for progress in self.progress:
            progress.is_open = progress.is_due & (progress.turns < _TURNS)
        points: list[Point] = []
        while len(points) < count:
            point = self._planned(only_owed) or (None if only_owed else self._fresh())
            if point is None:
                break
            self._draw(point)
            points.append(point)
        return points

    def record(self, point: Point) -> None:
        self._unjudged.discard(point)
        for judged, index in zip(self.judged, point, strict=True):
            judged.add(index)
        for progress in self.progress:
            progress.record(self._row(point))

    def _row(self, point: Point) -> Row:
        row = self.quantities.row(point)
        assert row is not None
        return row

    def _draw(self, point: Point) -> None:
        self.drawn.add(point)
        self._unjudged.add(point)
        if point in self._row_of:
            self._is_new[self._row_of[point]] = False
        for progress in self.progress:
            progress.is_open[progress.goal(self._row(point))] = False

    def _find_doubtful(self) -> None:
        """A value that has only ever been skipped may be the cause, so other goals avoid it."""
        for axis, judged in enumerate(self.judged):
            skipped = Counter(point[axis] for point in self._unjudged)
            doubtful = [index for index in skipped if index not in judged]
            self._doubtful[:, axis] = np.isin(self._points[:, axis], doubtful)

    def _planned(self, only_owed: bool) -> Point | None:
        """A point for the owed family that is furthest from its end, or else for the first."""
        waiting = [one for one in self.progress if one.is_open.any()]
        owed = [one for one in waiting if one.family.is_owed]
        owed.sort(key=lambda one: (one.family.kind != "value", -np.count_nonzero(one.is_open)))
        ordered = [*owed, *(one for one in waiting if not one.family.is_owed)]
        for lead in owed if only_owed else ordered:
            if (row := self._witness(lead)) is not None:
                lead.turns[lead.witnessed[row]] += 1
                return self._grafted(self.pool.rows[row].point, lead, ordered)
            lead.is_open[:] = False
        return None

    def _witnesses(self, progress: Progress) -> Mask:
        return np.asarray(progress.is_open[progress.witnessed])

    def _witness(self, lead: Progress) -> int | None:
        """A new row of the pool that meets an open goal, with the fewest doubtful values."""
        fits = self._witnesses(lead) & self._is_new
        if lead.family.kind != "value":
            fits &= ~self._doubtful[:, lead.axes].any(axis=1)
        if not (rows := np.flatnonzero(fits)).size:
            return None
        doubts = self._doubtful[rows].sum(axis=1)
        return int(self.random.choice(rows[doubts == doubts.min()]))

    def _grafted(self, point: Point, lead: Progress, others: list[Progress]) -> Point:
        """With its other axes set, one family after another, to meet further goals."""
        fixed = set(lead.axes)
        for progress in others:
            if fixed.issuperset(progress.axes):
                continue
            fits = self._witnesses(progress)
            for axis in progress.axes:
                if axis in fixed:
                    fits &= self._points[:, axis] == point[axis]
                else:
                    fits &= ~self._doubtful[:, axis]
            rows = np.flatnonzero(fits)
            for _ in range(min(_GRAFTS, rows.size)):
                donor = self.pool.rows[self.random.choice(rows)].point
                new = tuple(donor[at] if at in progress.axes else i for at, i in enumerate(point))
                if self._is_free(new):
                    point, fixed = new, fixed.union(progress.axes)
                    break
        return point

    def _fresh(self) -> Point | None:
        if prod(self.sizes) <= _LISTED:
            point = next(filter(self._is_free, self._rest), None)
            self._has_run_out = point is None
            return point
        return next(filter(self._is_free, (self.pool.any_point() for _ in range(_LISTED))), None)

    def _every_point(self) -> Iterator[Point]:
        points = list(product(*map(range, self.sizes)))
        self.random.shuffle(points)
        yield from points

    def _is_free(self, point: Point) -> bool:
        return point not in self.drawn and self.quantities.row(point) is not None
