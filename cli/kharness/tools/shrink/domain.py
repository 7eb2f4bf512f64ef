"""The variants that a search may try for one case, as points on a grid.

A point holds an index per axis, and a lower index is a simpler value. Each parameter with a
`domain` is an axis. The others share the last one, so they keep the combinations of the sweep.
"""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from kharness.catalogue.case import Case, count_of, values_of
from kharness.catalogue.expressions import spell
from kharness.catalogue.schema import RangeModel
from kharness.catalogue.selection import Choice
from kharness.catalogue.variant import Params
from kharness.core.limits import Limit
from kharness.tools.shrink.shrinker import Point

_ROWS_COMPARED = 512


@dataclass(frozen=True)
class GridAxis:
    name: str | None
    """None for the shared axis, whose values are whole sets of parameters."""
    values: Sequence[Any]
    outsider: tuple[int, Any] | None = None
    """A value that is not among `values`, and the index that it takes."""

    def __len__(self) -> int:
        return len(self.values) + bool(self.outsider)

    def setting(self, index: int) -> Params:
        at, outsider = self.outsider or (len(self), None)
        value: Any = outsider if index == at else self.values[index - (index > at)]
        return dict(value) if self.name is None else {self.name: value}

    def including(self, params: Params) -> tuple["GridAxis", int]:
        """This axis with a place for the value in `params`, and that place."""
        values = self.values
        value = {n: params[n] for n in values[0]} if self.name is None else params[self.name]
        if isinstance(values, range) and type(value) is int:
            if value in values:
                return self, values.index(value)
            at = len(range(values.start, min(value, values.stop), values.step))
        elif isinstance(values, range):
            at = len(values)
        elif (spelled := spell(value)) in (known := list(map(spell, values))):
            return self, known.index(spelled)
        else:
            larger = (i for i, v in enumerate(values) if 0 <= _magnitude(value) < _magnitude(v))
            at = next(larger, len(values))
        return replace(self, outsider=(at, value)), at


@dataclass(frozen=True)
class Domain:
    case: Case
    axes: tuple[GridAxis, ...]

    @property
    def sizes(self) -> Point:
        return tuple(map(len, self.axes))

    def including(self, params: Params) -> tuple["Domain", Point]:
        """This domain, widened to hold `params` if need be, and their point."""
        axes, point = zip(*(axis.including(params) for axis in self.axes), strict=True)
        return replace(self, axes=axes), point

    def params(self, point: Point) -> Params:
        found: dict[str, Any] = {}
        for axis, index in zip(self.axes, point, strict=True):
            found |= axis.setting(index)
        return {name: found[name] for name in self.case.parameters}

    def admits(self, point: Point) -> bool:
        params = self.params(point)
        return self.case.pinned(params).admits(params)

    def choice(self, point: Point) -> Choice:
        """The variant, reached from the nearest one of the sweep with the fewest `--set`."""
        params = self.params(point)
        spelled = _spelled(params)
        names = min((spelled - row for row in self._sweep), key=len)
        pinned = {name: params[name] for name, _ in sorted(names)}
        return Choice(self.case.pinned(pinned), params)

    @cached_property
    def _sweep(self) -> list[set[tuple[str, str]]]:
        return list(map(_spelled, islice(self.case.sweep(), _ROWS_COMPARED)))


def domain_of(case: Case, sweep: Iterable[Params]) -> Domain:
    """A parameter that `--set` gives has only those values."""
    given = {name: case.overrides.get(name, raw) for name, raw in case.model.domain.items()}
    axes = [GridAxis(n, _simplest_first(case, n, given[n])) for n in case.parameters if n in given]
    rest = ({name: value for name, value in row.items() if name not in given} for row in sweep)
    return Domain(case, (*axes, GridAxis(None, _simplest_rows_first(rest))))


def _spelled(params: Params) -> set[tuple[str, str]]:
    return {(name, repr(value)) for name, value in params.items()}


def _magnitude(value: Any) -> float:
    """How far a number is from zero; -1 for any other value."""
    return abs(value) if type(value) in (int, float) else -1


def _simplest_first(case: Case, name: str, raw: Any) -> Sequence[Any]:
    """A list is in the user's order. A range starts nearest to zero."""
    if not isinstance(raw, RangeModel):
        return list({spell(value): value for value in values_of(raw)}.values())
    whole = isinstance(raw.min, int) and isinstance(raw.step or 1, int)
    if whole and raw.min >= 0 and count_of(raw) < sys.maxsize:
        return values_of(raw)
    what = f"the domain of '{name}' has {{}} values"
    Limit.MAX_VARIANTS.enforce(count_of(raw), what, case.locate(("domain", name)))
    return sorted(values_of(raw), key=lambda value: (abs(value), value < 0))


def _simplest_rows_first(rows: Iterable[Params]) -> list[Params]:
    """By the sum of their values' ranks: numbers by size, the rest as they first appear."""
    distinct = list({repr(row): row for row in rows}.values())
    ranks: dict[tuple[str, str], int] = {}
    for name in distinct[0]:
        values = sorted((row[name] for row in distinct), key=_magnitude)
        ranks |= {(name, text): at for at, text in enumerate(dict.fromkeys(map(repr, values)))}
    return sorted(distinct, key=lambda row: sum(ranks[entry] for entry in _spelled(row)))
