"""The functions and operators of expressions. Any that can make much of little checks first."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import simpleeval

from kharness.catalogue.values import TensorSlice, sampler
from kharness.core.budget import spend, weight
from kharness.core.limits import Limit
from kharness.devices.protocol import LocalMemory
from kharness.tensors.codec import codec_for, size_of

_SMALL = 2**64
_SEQUENCES = (list, tuple, str, bytes)


def within_limit(size: int) -> None:
    if size > 64:
        Limit.MAX_EXPRESSION.enforce(size, "the result would have {} items or bits")


def items_or_bits(value: Any) -> int:
    """Items in a value at every depth, or bits in an integer."""
    if isinstance(value, list | tuple):
        return sum(items_or_bits(item) if isinstance(item, _SEQUENCES) else 1 for item in value)
    if isinstance(value, int):
        return value.bit_length()
    return len(value) if isinstance(value, str | bytes) else 1


def _multiply(a: Any, b: Any) -> Any:
    count, other = (a, b) if isinstance(a, int) else (b, a)
    if isinstance(other, _SEQUENCES) and isinstance(count, int):
        within_limit(count * max(1, items_or_bits(other)))
        spend(max(count, 0) * (weight(other) - 1))
    else:
        within_limit(items_or_bits(a) + items_or_bits(b))
    return a * b


def _power(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        within_limit((a.bit_length() - 1) * b)
    return a**b


def _shift(a: int, b: int) -> int:
    within_limit(b)
    return a << b


def _modulo(a: Any, b: Any) -> Any:
    if isinstance(a, str | bytes):
        raise TypeError("% needs numbers; use $(...) to put a value in text")
    return a % b


def _range(*bounds: int) -> list[int]:
    within_limit(len(range(*bounds)))
    return list(range(*bounds))


def _prod(items: Iterable[Any], start: Any = 1) -> Any:
    return reduce(_multiply, items, start)


def _sum(items: Any, start: Any = 0) -> Any:
    if isinstance(start, list | tuple):  # each item copies all the earlier ones
        spend(len(items) * weight([start, items]) // 256)
    return sum(items, start)


def _round(number: Any, ndigits: int | None = None) -> Any:
    if isinstance(number, int) and ndigits is not None:
        within_limit(-ndigits)  # Python works out that power of ten
    return round(number, ndigits)


def _local(count: int, dtype: str = "uint8") -> LocalMemory:
    return LocalMemory(math.ceil(operator.index(count) * size_of(dtype)))


HELPERS: dict[str, Callable[..., Any]] = {
    "cdiv": lambda a, b: -(-a // b),
    "round_up": lambda a, b: -(-a // b) * b,
    "ctype": lambda dtype: codec_for(dtype).c_name,
    "sizeof": size_of,
    **{f.__name__: f for f in (math.prod, math.floor, math.ceil, math.sqrt, math.log2)},
}
"""The functions that are not Python built-ins."""
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **HELPERS,
    **{f.__name__: f for f in (min, max, abs, len, all, any, int, float, str, bool)},
    "prod": _prod,
    "sum": _sum,
    "round": _round,
    "range": _range,
    "local": _local,
    "sampler": sampler,
}
_OPERATORS = simpleeval.DEFAULT_OPERATORS | {
    ast.Mult: _multiply,
    ast.Pow: _power,
    ast.LShift: _shift,
    ast.Mod: _modulo,
}
_ATTRIBUTES = {
    TensorSlice: {*TensorSlice.ATTRIBUTES, "step"},
    str: {"upper", "lower", "startswith", "endswith"},
    list: {"index"},
    tuple: {"index"},
}


class Evaluator(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
    """It pays for the values on the way to the result."""

    loops = True
    """Whether the text may have a comprehension. If not, its length pays for the small values."""

    def __init__(self) -> None:
        super().__init__(_OPERATORS, dict(FUNCTIONS), {}, _ATTRIBUTES)
        self.nodes[ast.FormattedValue] = self._formatted
        self.nodes[ast.Subscript] = self._item

    def _eval(self, node: ast.AST) -> Any:
        value = super()._eval(node)
        is_small = type(value) is TensorSlice or (type(value) is int and -_SMALL < value < _SMALL)
        if is_small and not self.loops:
            return value
        if type(value) is int:
            within_limit(value.bit_length())
        spend(1 + weight(value))
        return value

    def _item(self, node: ast.Subscript) -> Any:
        """Looking into a named table costs what is taken out, whatever the table's size."""
        evaluate = self.nodes[ast.Name] if isinstance(node.value, ast.Name) else self._eval
        return evaluate(node.value)[self._eval(node.slice)]

    def _formatted(self, node: ast.FormattedValue) -> Any:
        if node.format_spec is None:
            return self._eval(node.value)
        specification = self._eval(node.format_spec)
        for digits in re.findall(r"\d+", specification):  # the width and the precision
            within_limit(int(digits))
        return format(self._eval(node.value), specification)
