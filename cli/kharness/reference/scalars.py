"""Lets a tracer see a reference's arithmetic on plain Python numbers.

A loop that computes `(i + 0.5) * W / O` never calls NumPy, and a kernel has to round that too. So
for the length of a trace, the reference's functions run code in which each operator is a call.
"""

import ast
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

HOOK = "_kharness_operator"
"""The global that such code calls, with the operator's name and its two operands."""

_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"}


class _Calls(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if (name := _OPERATORS.get(type(node.op))) is None:
            return node
        call = ast.Call(ast.Name(HOOK, ast.Load()), [ast.Constant(name), node.left, node.right], [])
        return ast.copy_location(call, node)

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
        if file.suffix != ".py" or not file.is_file():
            continue
        module = compiled_with_calls(file.read_bytes(), str(file), "exec")
        codes = {_key(code): code for code in module.co_consts if isinstance(code, CodeType)}
        for value in namespace.values():
            function = getattr(value, "__wrapped__", value) if is_cached(value) else value
            is_own = isinstance(function, FunctionType) and function.__globals__ is namespace
            if is_own and (code := codes.get(_key(function.__code__))):
                found[function] = code
    return found


def is_cached(value: Any) -> bool:
    return isinstance(value, type(compiled_with_calls))


def _key(code: CodeType) -> tuple[object, ...]:
    return code.co_qualname, code.co_firstlineno, code.co_varnames, code.co_freevars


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
