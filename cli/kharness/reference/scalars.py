"""Lets a tracer see a reference's arithmetic on plain Python numbers.

A loop that computes `(i + 0.5) * W / O` never calls NumPy, and a kernel has to round that too. So
for the length of a trace, the reference's functions run code in which each operator is a call.
"""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

HOOK = "_kharness_operator"
"""The global that such code calls, with the operator's name and its two operands."""

_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"}
_OPERATORS |= {ast.FloorDiv: "floordiv", ast.Mod: "mod"}


class _Calls(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if (name := _OPERATORS.get(type(node.op))) is None:
            return node
        call = ast.Call(ast.Name(HOOK, ast.Load()), [ast.Constant(name), node.left, node.right], [])
        return ast.copy_location(call, node)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        name, target = _OPERATORS.get(type(node.op)), node.target
        if name is None or not isinstance(target, ast.Name):
            return node
        operands = [ast.Constant(f"i{name}"), ast.Name(target.id, ast.Load()), node.value]
        call = ast.Call(ast.Name(HOOK, ast.Load()), operands, [])
        return ast.copy_location(ast.Assign([target], call), node)

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        return ast.copy_location(ast.Pass(), node)  # noise would trip one that is about rounding

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.AST:
        return node  # a pattern cannot hold a call


@lru_cache(256)
def compiled_with_calls(source: str | bytes, file: str, mode: str) -> CodeType:
    tree = ast.fix_missing_locations(_Calls().visit(ast.parse(source, file, mode)))
    code: CodeType = compile(tree, file, mode)
    return code


def replacements(namespaces: Iterable[dict[str, Any]]) -> dict[FunctionType, CodeType]:
    """New code for each function that these modules define."""
    found = {}
    for namespace in namespaces:
        file = Path(namespace.get("__file__") or "")
        if file.suffix.lower() != ".py" or not file.is_file():
            continue
        module = compiled_with_calls(file.read_bytes(), str(file), "exec")
        keys = Counter(map(_key, _within(module)))  # two lambdas on one line look alike
        codes = {_key(code): code for code in _within(module) if keys[_key(code)] == 1}
        for function in _functions(namespace.values(), namespace):
            if code := codes.get(_key(function.__code__)):
                found[function] = code
    return found


def _within(code: CodeType) -> Iterator[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield inner
            yield from _within(inner)


def _functions(values: Iterable[Any], namespace: dict[str, Any]) -> Iterator[FunctionType]:
    """A module's own, with those in its classes and behind decorators."""
    for value in values:
        if isinstance(value, FunctionType) and value.__globals__ is namespace:
            yield value
        if isinstance(value, type) and value.__module__ == namespace["__name__"]:
            members = (one for one in vars(value).values() if not isinstance(one, type))
            yield from _functions(members, namespace)
        elif isinstance(value, FunctionType | staticmethod | classmethod) or is_cached(value):
            wrapped = getattr(value, "__wrapped__", None)
            yield from _functions([wrapped] if wrapped else [], namespace)


def is_cached(value: Any) -> bool:
    return isinstance(value, type(compiled_with_calls))


def _key(code: CodeType) -> tuple[object, ...]:
    return (
        code.co_qualname,
        code.co_firstlineno,
        code.co_varnames[: code.co_argcount],
        code.co_freevars,
    )


@contextmanager
def replaced(codes: dict[FunctionType, CodeType]) -> Iterator[None]:
    usual = {function: function.__code__ for function in codes}
    try:
        for function, code in codes.items():
            function.__code__ = code
        yield
    finally:
        for function, code in usual.items():
            function.__code__ = code
