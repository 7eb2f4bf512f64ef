"""The expressions and text templates of a catalogue, evaluated without running Python code."""

import ast
import math
import operator
import re
import threading
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import simpleeval

from kharness.catalogue.values import TensorSlice, sampler
from kharness.core.errors import InputError, suggestion
from kharness.core.limits import Limit
from kharness.devices.protocol import LocalMemory
from kharness.tensors.codec import codec_for, size_of

CONSTANTS = {"true": True, "false": False, "null": None, "inf": math.inf, "nan": math.nan}
_DOLLAR = re.compile(r"\$(?:(\$)|([^\W\d]\w*)|\{(\w+)\}|(\())")


def _within_limit(size: int) -> None:
    if size > 64:
        Limit.MAX_EXPRESSION.enforce(size, "the result would have {} items or bits")


def _size(value: Any) -> int:
    """Items in a value at every depth, or bits in an integer."""
    if isinstance(value, list | tuple):
        return sum(_size(item) if isinstance(item, list | tuple | str) else 1 for item in value)
    return value.bit_length() if isinstance(value, int) else len(value) if type(value) is str else 1


def _multiply(a: Any, b: Any) -> Any:
    count, other = (a, b) if isinstance(a, int) else (b, a)
    if isinstance(other, list | tuple | str) and isinstance(count, int):
        _within_limit(count * max(1, _size(other)))
    else:
        _within_limit(_size(a) + _size(b))
    return a * b


def _power(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        _within_limit((a.bit_length() - 1) * b)
    return a**b


def _shift(a: int, b: int) -> int:
    _within_limit(b)
    return a << b


def _modulo(a: Any, b: Any) -> Any:
    if isinstance(a, str):
        raise TypeError("% needs numbers; use $(...) to put a value in text")
    return a % b


def _range(*bounds: int) -> list[int]:
    _within_limit(len(range(*bounds)))
    return list(range(*bounds))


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
    **{f.__name__: f for f in (min, max, abs, sum, len, all, any, round, int, float, str, bool)},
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


class Parsed(NamedTuple):
    tree: ast.expr
    names: frozenset[str]
    """The free names, apart from functions that are only called."""


@lru_cache(4096)
def parse(text: str) -> Parsed:
    Limit.MAX_EXPRESSION.enforce(len(text), "the expression has {} characters")
    try:
        ast.parse(text.strip().replace("\n", " "), mode="eval")
        tree = ast.parse(f"({text}\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = getattr(error, "msg", "it is nested too deeply")
        if text.count("(") != text.count(")"):
            cause += "; inside [...] or {...}, quote an expression that holds a comma"
        elif "$" in text:
            cause += "; in an expression, write the name without $"
        raise InputError(f"cannot read the expression '{text:.80}': {cause}") from None
    nodes = list(ast.walk(tree))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    free = {node.id for node in names if id(node) not in called or node.id not in FUNCTIONS}
    return Parsed(tree, frozenset(free - bound))


def evaluate(text: str, names: Mapping[str, Any]) -> Any:
    """The value of an expression. `names` may compute its values on demand."""
    tree, needed = parse(text)
    values = {}
    for name in sorted(needed):
        if name in names:
            values[name] = names[name]
        elif name in CONSTANTS:
            values[name] = CONSTANTS[name]
        else:
            hint = suggestion(name, [*names, *FUNCTIONS])
            raise InputError(f"unknown name '{name}' in '{text}'{hint}")
    if isinstance(tree, ast.Name):
        return values[tree.id]
    evaluator = _evaluator()
    evaluator.names = values
    try:
        result = evaluator.eval(text, tree)
    except simpleeval.FeatureNotAvailable as error:
        hint = (
            f"; a tensor offers {', '.join(TensorSlice.ATTRIBUTES)}"
            if "TensorSlice" in str(error)
            else ""
        )
        raise InputError(f"'{text}' uses something that expressions lack{hint}") from None
    except (simpleeval.InvalidExpression, ArithmeticError, LookupError, TypeError) as error:
        raise InputError(f"cannot evaluate '{text}': {error}") from None
    except (ValueError, RecursionError, AttributeError) as error:
        raise InputError(f"cannot evaluate '{text:.80}': {error}") from None
    _within_limit(_size(result))
    return result


_THREAD = threading.local()


def _evaluator() -> Any:
    if not hasattr(_THREAD, "evaluator"):
        functions = dict(FUNCTIONS)
        _THREAD.evaluator = simpleeval.EvalWithCompoundTypes(_OPERATORS, functions, {}, _ATTRIBUTES)
    return _THREAD.evaluator


def substitute(template: str, names: Mapping[str, Any]) -> Any:
    """Fill in `$name` and `$(expression)`. A lone one gives its value, not its spelling."""
    parts = _split(template)
    if len(parts) == 3 and not parts[0] and not parts[2]:
        return evaluate(parts[1], names)
    return "".join(spell(evaluate(p, names)) if i % 2 else p for i, p in enumerate(parts))


def spell(value: Any) -> str:
    """A value as it is written in ids, source text and `--set`."""
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell, value))}]"
    return str(value)


@lru_cache(4096)
def _split(template: str) -> tuple[str, ...]:
    """Literal text and expressions in turn, starting and ending with text."""
    parts, at = [""], 0
    while match := _DOLLAR.search(template, at):
        parts[-1] += template[at : match.start()] + (match[1] or "")
        at = match.end()
        if match[4]:
            end = _closing(template, at)
            parts += [template[at:end], ""]
            at = end + 1
        elif not match[1]:
            parts += [match[2] or match[3], ""]
    parts[-1] += template[at:]
    return tuple(parts)


def _closing(template: str, start: int) -> int:
    depth = 1
    for match in re.compile(r"""'[^']*'|"[^"]*"|[()]""").finditer(template, start):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if not depth:
            return match.start()
    raise InputError(
        f"'$(' is never closed in '{template}'; inside [...] or {{...}}, quote text with a comma"
    )
