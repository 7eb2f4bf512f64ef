"""What a kernel may branch on at each point of a domain: parameters, `let` values, tensor sizes."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from math import prod
from typing import Any, Literal, NamedTuple

from kharness.catalogue.expressions import spell
from kharness.catalogue.scope import Scope
from kharness.core.errors import InputError
from kharness.languages.lexer import names_in
from kharness.tools.shrink.domain import Domain
from kharness.tools.shrink.shrinker import Point


class Quantity(NamedTuple):
    name: str
    kind: Literal["parameter", "let", "tensor"]
    axes: frozenset[int]
    """Those of the domain that it may depend on."""


class Row(NamedTuple):
    point: Point
    values: Mapping[str, Any]
    """By quantity. None where the catalogue cannot resolve it."""


def hashable(value: Any) -> Hashable:
    """Numbers stay as they are. Booleans do not, or they would be taken for 0 and 1."""
    return value if type(value) in (int, float) else spell(value)


class Quantities:
    def __init__(self, domain: Domain) -> None:
        self.domain, model = domain, domain.case.model
        shared = len(domain.axes) - 1
        own = {axis.name: number for number, axis in enumerate(domain.axes)}
        self._axis_of = {name: own.get(name, shared) for name in domain.case.parameters}
        self._texts = {n: repr(raw) for n, raw in (*model.let.items(), *model.tensors.items())}
        self._rows: dict[Point, Row | None] = {}
        self._derived: dict[Quantity, Callable[[Scope], Any]] = {}
        for name, raw in model.let.items():
            self._derived[Quantity(name, "let", self.axes_in(raw))] = partial(_let, name)
        for name, tensor in model.tensors.items():
            if tensor.shape is not None:
                size = Quantity(f"{name}.size", "tensor", self.axes_in(tensor.shape))
                self._derived[size] = partial(_size, tensor.shape)
        self._known: dict[tuple[Quantity, Point], Hashable] = {}
        given = (Quantity(n, "parameter", frozenset([a])) for n, a in self._axis_of.items())
        self.all = [*given, *self._derived]

    def axes_in(self, raw: Any) -> frozenset[int]:
        """Those that a part of the catalogue may depend on, by the names in it."""
        names, new = set[str](), names_in([repr(raw)])
        while new:
            names |= new
            new = names_in(self._texts.get(name, "") for name in new) - names
        return frozenset(self._axis_of[name] for name in names & self._axis_of.keys())

    def row(self, point: Point) -> Row | None:
        """None if the point breaks `where`."""
        if point not in self._rows:
            self._rows[point] = self._resolved(point) if self.domain.admits(point) else None
        return self._rows[point]

    def _resolved(self, point: Point) -> Row:
        params = self.domain.params(point)
        values, scope = {n: hashable(v) for n, v in params.items()}, self.domain.case.scope(params)
        for quantity, resolve in self._derived.items():
            key = (quantity, tuple(point[axis] for axis in quantity.axes))
            if key not in self._known:
                try:
                    self._known[key] = hashable(resolve(scope))
                except InputError:  # it is reported if the point is ever drawn
                    self._known[key] = None
            values[quantity.name] = self._known[key]
        return Row(point, values)


def _let(name: str, scope: Scope) -> Any:
    return scope[name]


def _size(shape: Any, scope: Scope) -> int:
    return prod(scope.sizes(shape, ("shape",)))
