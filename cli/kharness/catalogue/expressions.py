"""The expressions and text templates of a catalogue, evaluated without running Python code."""

import ast
import math
import re
import threading
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import simpleeval

from kharness.catalogue.operations import FUNCTIONS, Evaluator, items_or_bits, within_limit
from kharness.catalogue.operations import HELPERS as HELPERS
from kharness.catalogue.values import TensorSlice
from kharness.core.budget import spend, weight
from kharness.core.errors import InputError, suggestion
from kharness.core.limits import Limit

CONSTANTS = {"true": True, "false": False, "null": None, "inf": math.inf, "nan": math.nan}
_DOLLAR = re.compile(r"\$(?:(\$)|([^\W\d]\w*)|\{(\w+)\}|(\())")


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
        spend(4 + weight(values[tree.id]))
        return values[tree.id]
    spend(4 + len(text))
    evaluator = _evaluator()
    evaluator.names, evaluator.loops = values, "for" in text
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
    within_limit(items_or_bits(result))
    return result


_THREAD = threading.local()


def _evaluator() -> Any:
    if not hasattr(_THREAD, "evaluator"):
        _THREAD.evaluator = Evaluator()
    return _THREAD.evaluator


def substitute(template: str, names: Mapping[str, Any]) -> Any:
    """Fill in `$name` and `$(expression)`. A lone one gives its value, not its spelling."""
    parts = _split(template)
    if len(parts) == 3 and not parts[0] and not parts[2]:
        return evaluate(parts[1], names)
    spend(len(template) // 32)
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
        spend(1 + len(parts[-1]) // 4096)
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
