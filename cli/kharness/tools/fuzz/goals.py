"""What the draws from a domain should cover, in families of goals, the most telling first."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from math import prod
from typing import Any, Literal, NamedTuple

from kharness.languages.block_sizes import LARGEST_BLOCK
from kharness.tools.fuzz import blocks
from kharness.tools.fuzz.pool import Pool, Wish
from kharness.tools.fuzz.quantities import Quantity, Row, hashable

DEFAULT_COUNT = 100
LARGEST_FAMILY = 512
"""That is run to its end by default. It holds the remainders of all powers of two up to 256."""
_LESSER_FAMILY = DEFAULT_COUNT // 3
"""Families get in each other's way, so it takes about the default count to finish many of these."""
_FEW_BUILDS = 32  # one batch
_WITNESSES = 4  # of a value, so that one whose variant is skipped has other companions
_VALUE_ATTEMPTS, _ATTEMPTS = 500, 12  # to meet `where`

Key = tuple[Hashable, ...]
Kind = Literal["value", "remainder", "let", "pair", "combination"]


@dataclass(frozen=True, eq=False)
class Family:
    """Goals of one form. A variant meets at most one of them."""

    kind: Kind
    labels: tuple[str, ...]
    """For the parts of a key."""
    axes: frozenset[int]
    """Those that decide which goal is met."""
    key: Callable[[Row], Key | None]
    keys: Callable[[], Iterable[Key]]
    """Every goal, even if `where` may rule it out."""
    total: int
    is_owed: bool
    """Whether the default plan goes past its count for these."""
    prefers: Callable[[Row], bool] = lambda row: True
    """A variant that is not preferred will do only if no other meets the goal."""
    wishes: Mapping[Key, Sequence[Wish]] = field(default_factory=dict)
    """Ways to meet a goal, the best first."""


class _Block(NamedTuple):
    name: str
    of: Callable[[Row], Any]
    axes: frozenset[int]
    wishes: Mapping[int, Wish]
    """For each of its values."""


def families(pool: Pool) -> list[Family]:
    """The pool gains the points that the owed ones need."""
    values = list(_values(pool))
    planner = _Planner(pool)
    others = [*planner.remainders(), *planner.lets(), *planner.pairs(), *planner.combinations()]
    for family in others:
        if family.is_owed and family.wishes:
            met = {family.key(row) for row in pool.rows if family.prefers(row)}
            for key, wishes in family.wishes.items():
                for wish in wishes if key not in met else ():
                    if pool.grant(wish, _ATTEMPTS):
                        break
    return [*values, *sorted(others, key=lambda family: not family.is_owed)]


def _values(pool: Pool) -> Iterator[Family]:
    for axis, wanted in enumerate(pool.wanted):
        met = Counter(row.point[axis] for row in pool.rows)
        for index in wanted:
            if met[index] < _WITNESSES:
                pool.grant({axis: index}, _VALUE_ATTEMPTS, _WITNESSES - met[index])
        key = partial(_index_among, frozenset(wanted), axis)
        keys = [(index,) for index in wanted]
        yield Family("value", (), frozenset([axis]), key, keys.copy, len(keys), is_owed=True)


def _index_among(wanted: frozenset[int], axis: int, row: Row) -> Key | None:
    return (row.point[axis],) if row.point[axis] in wanted else None


class _Planner:
    def __init__(self, pool: Pool) -> None:
        self.pool, self.quantities, self.domain = pool, pool.quantities, pool.quantities.domain
        self.sizes = blocks.sizes(pool)
        self.blocks = list(map(self._block, blocks.blocks(pool)))
        self.constants = blocks.constants(pool)
        parameters = (one for one in self.quantities.all if one.kind == "parameter")
        self.varied = [one for one in parameters if self._count(one) > 1]
        built_in = [(s.source, s.defines, s.options, s.prelude) for s, _ in self.domain.case.stages]
        builds = prod(pool.sizes[axis] for axis in self.quantities.axes_in(built_in))
        self.affordable = LARGEST_FAMILY if builds <= _FEW_BUILDS else _LESSER_FAMILY
        """The largest family of lesser remainders that is owed. A build costs many runs."""

    def remainders(self) -> Iterator[Family]:
        for size in self.sizes:
            most = self.affordable if size.kind == "tensor" else LARGEST_FAMILY
            for block in self.blocks:
                if block.name != size.name:
                    yield from self._remainders("remainder", size, block, most)
            for value, only_with in self.constants:
                if only_with:
                    axis, index = only_with
                    given = self._choices(axis, [index])
                    yield from self._remainders("remainder", size, _constant(value), most, given)
                elif all(set(block.wishes) != {value} for block in self.blocks):
                    yield from self._remainders("remainder", size, _constant(value), most)

    def lets(self) -> Iterator[Family]:
        for quantity in (one for one in self.quantities.all if one.kind == "let"):
            name = quantity.name
            key = partial(_values_of, (name,))
            keys = _in_order(filter(None, map(key, self.pool.rows)))
            if len(keys) > 1:
                is_owed = len(keys) <= DEFAULT_COUNT
                yield Family("let", (name,), quantity.axes, key, keys.copy, len(keys), is_owed)

    def pairs(self) -> list[Family]:
        """Small families come first, so that as many as can be are complete."""
        found = (self._pair(a, b) for a, b in combinations(self.varied, 2) if a.axes != b.axes)
        return sorted(found, key=lambda family: family.total)

    def combinations(self) -> Iterator[Family]:
        """How many blocks a size has; and its remainders under each choice, as a mode may have a
        block size of its own."""
        general = [value for value, only_with in self.constants if not only_with]
        for size in (one for one in self.sizes if one.kind != "tensor"):
            for block in self.blocks:
                if block.name != size.name and len(block.wishes) > 1:
                    yield self._block_counts(size, block)
            for axis, count in enumerate(self.pool.sizes):
                for value in general if 1 < count <= blocks.FEW and axis not in size.axes else ():
                    given, block = self._choices(axis, range(count)), _constant(value)
                    yield from self._remainders("combination", size, block, self.affordable, given)

    def _count(self, parameter: Quantity) -> int:
        [axis] = parameter.axes
        is_shared = self.domain.axes[axis].name is None
        return len(dict(self._settings(parameter))) if is_shared else self.pool.sizes[axis]

    def _settings(self, quantity: Quantity) -> Iterator[tuple[Any, Wish]]:
        """Its values, each with a way to get it. Only a parameter's are sure to be all."""
        if quantity.kind == "parameter":
            [axis] = quantity.axes
            for index in range(self.pool.sizes[axis]):
                yield hashable(self.domain.axes[axis].setting(index)[quantity.name]), {axis: index}
            return
        for row in self.pool.rows:
            if (value := row.values[quantity.name]) is not None:
                yield value, {axis: row.point[axis] for axis in quantity.axes}

    def _block(self, quantity: Quantity) -> _Block:
        wishes = {v: wish for v, wish in self._settings(quantity) if type(v) is int and v > 1}
        return _Block(quantity.name, lambda row: row.values[quantity.name], quantity.axes, wishes)

    def _choices(self, axis: int, indices: Iterable[int]) -> "_Given":
        names = [one.name for one in self.varied if one.axes == {axis}]
        settings = ((index, self.domain.axes[axis].setting(index)) for index in indices)
        return _Given(axis, names, {i: tuple(hashable(s[n]) for n in names) for i, s in settings})

    def _size_settings(self, size: Quantity, block: int) -> list[tuple[int, Wish]]:
        """Shuffled, but with those that fill a block first. Twice a block has every remainder."""
        settings = self._settings(size)
        if size.kind == "parameter":
            settings = (one for one, _ in zip(settings, range(2 * LARGEST_BLOCK), strict=False))
        found = [one for one in dict(settings).items() if type(one[0]) is int]
        self.pool.random.shuffle(found)
        return sorted(found, key=lambda setting: setting[0] < block)

    def _remainders(
        self, kind: Kind, size: Quantity, block: _Block, most: int, given: "_Given | None" = None
    ) -> Iterator[Family]:
        """A fault in a tail often needs a whole block before it, so such sizes are preferred."""
        wishes: dict[Key, list[Wish]] = {}
        choices = [(key, {given.axis: i}) for i, key in given.keys.items()] if given else [((), {})]
        is_named = bool(block.axes)
        for value, for_block in sorted(block.wishes.items()):
            settings = self._size_settings(size, value)
            if len(block.wishes) == 1 and max(dict(settings), default=0) <= value:
                return  # the remainders are the values
            ways: dict[int, list[Wish]] = {}
            for number, wish in settings:
                ways.setdefault(number % value, [wish, wish])[1] = wish
            for chosen, for_choice in choices:
                for remainder in sorted(ways):
                    key = (*chosen, value, remainder) if is_named else (*chosen, remainder)
                    wishes[key] = [{**one, **for_block, **for_choice} for one in ways[remainder]]

        def key_of(row: Row) -> Key | None:
            number, value = row.values[size.name], block.of(row)
            chosen = given.keys.get(row.point[given.axis]) if given else ()
            if chosen is None or number is None or value not in block.wishes:
                return None
            return (*chosen, value, number % value) if is_named else (*chosen, number % value)

        axes = size.axes | block.axes | ({given.axis} if given else set())
        if not size.axes.isdisjoint(block.axes):  # the two are not free of each other
            wishes = {key: [] for key in _in_order(filter(None, map(key_of, self.pool.rows)))}
        labels = [*given.names] if given else []
        labels += [block.name] if is_named else []
        yield Family(
            kind,
            (*labels, f"{size.name} % {block.name}"),
            axes,
            key_of,
            wishes.keys,
            len(wishes),
            is_owed=len(wishes) <= most,
            prefers=lambda row: (row.values[size.name] or 0) >= (block.of(row) or 0),
            wishes=wishes,
        )

    def _block_counts(self, size: Quantity, block: _Block) -> Family:
        def key_of(row: Row) -> Key | None:
            number, value = row.values[size.name], block.of(row)
            if number is None or value not in block.wishes:
                return None
            count = ("none", "one", "several")[min(number // value, 2)]
            return value, f"{count} with a tail" if number % value else count

        keys = _in_order(filter(None, map(key_of, self.pool.rows)))
        labels, axes = (block.name, f"blocks in {size.name}"), size.axes | block.axes
        return Family("combination", labels, axes, key_of, keys.copy, len(keys), is_owed=True)

    def _pair(self, first: Quantity, second: Quantity) -> Family:
        def settings() -> Iterator[tuple[Key, Wish]]:
            for a, for_first in self._settings(first):
                yield from (((a, b), {**for_first, **wish}) for b, wish in self._settings(second))

        names, total = (first.name, second.name), self._count(first) * self._count(second)
        is_owed = total <= _LESSER_FAMILY or prod(self.pool.sizes) <= self.affordable
        return Family(
            "pair",
            names,
            first.axes | second.axes,
            partial(_values_of, names),
            lambda: (key for key, _ in settings()),
            total,
            is_owed,
            wishes={key: [wish] for key, wish in settings()} if is_owed else {},
        )


class _Given(NamedTuple):
    """Some choices on one axis, under each of which a family's goals are to be met."""

    axis: int
    names: Sequence[str]
    keys: Mapping[int, Key]
    """By index."""


def _constant(value: int) -> _Block:
    return _Block(str(value), lambda row: value, frozenset(), {value: {}})


def _values_of(names: Sequence[str], row: Row) -> Key | None:
    key = tuple(row.values[name] for name in names)
    return None if None in key else key


def _in_order(keys: Iterable[Key]) -> list[Key]:
    """Numbers before texts."""
    return sorted(set(keys), key=lambda key: [(isinstance(part, str), part) for part in key])
