"""The conditions on parameters that a rule may be made of, spelled as `where` would take them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np

from kharness.catalogue.expressions import spell
from kharness.tensors.dtypes import Array, Mask

PLAIN = 3
"""The highest cost of a condition that an engineer would try first."""
_VECTOR_WIDTHS = (4, 2, 8, 16, 32, 64)  # the likeliest first, as a sweep often fits several
_OTHER_DIVISORS = (3, 5, 6, 7, 128, 256)
_MOST_VALUES = 256
_MOST_PAIRED = 24

_Test = tuple[int, str, Mask]


class Condition(NamedTuple):
    cost: int
    """Lower is simpler."""
    text: str
    names: tuple[str, ...]
    holds: int
    """Bit i is set if it holds for variant i."""


def conditions(rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> list[Condition]:
    """Every condition on the parameters `names`, the simplest first."""
    found: list[Condition] = []
    whole: dict[str, Array] = {}

    def add(tests: Iterator[_Test], *used: str) -> None:
        found.extend(Condition(cost, text, used, _packed(mask)) for cost, text, mask in tests)

    for name in names:
        values = [row.get(name) for row in rows]
        if all(type(value) in (int, float) and abs(value or 0) < 2**53 for value in values):
            column = np.array(values)
            add(_on_numbers(name, column), name)
            if column.dtype.kind == "i":
                whole[name] = column
        else:
            add(_on_words(name, values), name)
    for one, other in permutations(list(whole)[:_MOST_PAIRED], 2):
        add(_on_pair(one, whole[one], other, whole[other]), one, other)
    return sorted(found, key=lambda condition: condition.cost)


def _packed(mask: Mask) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _on_words(name: str, values: Sequence[Any]) -> Iterator[_Test]:
    spelled = [repr(value) if isinstance(value, str) else spell(value) for value in values]
    column, words = np.array(spelled), list(dict.fromkeys(spelled))[:_MOST_VALUES]
    for word in words:
        yield 1, f"{name} == {word}", column == word
        yield 2, f"{name} != {word}", column != word
    for pair in combinations(words[:12], 2):
        yield 3, f"{name} in [{', '.join(pair)}]", np.isin(column, pair)


def _on_numbers(name: str, column: Array) -> Iterator[_Test]:
    values = np.unique(column).tolist()
    for value in values[:_MOST_VALUES]:
        at_end = value in (values[0], values[-1])
        # A threshold with one value beyond it, and a gap between, would be a guess about the gap.
        # It is none above 0 or 1, which turn a feature off.
        is_guess = values[-2:-1] == [value] and value not in (0, 1, values[-1] - 1)
        yield 3 if is_guess else 1, f"{name} > {value}", column > value
        yield 1 if value == values[0] else 2, f"{name} == {value}", column == value
        yield 2, f"{name} < {value}", column < value
        if len(values) > 2:
            yield 2 if at_end else 4, f"{name} != {value}", column != value
    if column.dtype.kind != "i":
        return
    for divisor in (*_VECTOR_WIDTHS, *_OTHER_DIVISORS):
        cost, rest = 3 if divisor in _VECTOR_WIDTHS else 4, column % divisor
        yield cost, f"{name} % {divisor} != 0", rest != 0
        yield cost, f"{name} % {divisor} == 0", rest == 0
        for remainder in range(1, divisor if divisor <= 8 else 0):
            yield 5, f"{name} % {divisor} == {remainder}", rest == remainder


def _on_pair(one: str, left: Array, other: str, right: Array) -> Iterator[_Test]:
    yield 5, f"{one} > {other}", left > right
    yield 5, f"{one} >= {other}", left >= right
    yield 4, f"{one} != {other}", left != right
    yield 4, f"{one} == {other}", left == right
    if right.min() > 0:
        yield 5, f"{one} % {other} != 0", left % right != 0
        yield 6, f"{one} % {other} == 0", left % right == 0
