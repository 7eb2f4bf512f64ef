"""The files that a variant's Python depends on, found without running it."""

import ast
import re
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

# Libraries for computing, which read no file unless one of `_OPENERS` is used.
_PURE = re.compile(
    r"(__future__|abc|bisect|cmath|collections|copy|dataclasses|decimal|enum|fractions|functools"
    r"|heapq|itertools|math|numbers|numpy|operator|re|statistics|struct|typing"
    r"|scipy\.(fft|interpolate|linalg|ndimage|signal|special))(\.\w+)*"
)
# With any of these, Python may read a file or load a module that its imports do not name.
_OPENERS = frozenset(
    {"open", "load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap", "open_memmap"}
    | {"npyio", "DataSource", "ctypes", "ctypeslib", "f2py", "testing", "io", "datasets"}
    | {"exec", "eval", "input", "getattr", "attrgetter", "methodcaller", "vars", "globals"}
    | {"sys", "os", "__import__", "__builtins__", "__dict__", "__file__", "__getattribute__"}
)


class Needs(NamedTuple):
    files: frozenset[Path]
    """The references, and every place where a module that they import could be."""
    opaque: bool
    """Whether it may read other files too."""
    modules: frozenset[Path]
    """Those of `files` that exist, by the paths that Python finds them at."""


def python_needs(
    references: Iterable[Path], expressions: Iterable[str], imported: Iterable[str] = ()
) -> Needs:
    """`imported` are the references that are modules."""
    pending = list(references)
    folders = {file.parent for file in pending}
    files = set(pending)
    opaque = any(_opens_files(_parsed(f"({text}\n)")) for text in expressions)
    opaque |= not all(map(_PURE.fullmatch, imported))
    while pending:
        file = pending.pop()
        tree = _parsed(file.read_bytes())
        opaque |= _opens_files(tree)
        for level, name in _imports(tree):
            homes = list(file.parents[level - 1 : level]) if level else folders
            places = {place for home in homes for place in _places(home, name)}
            found = {place for place in places if place.is_file()}
            # An installed module wins over a neighbour of the same name.
            is_own = level or (found and not find_spec(name[0]))
            opaque |= not (is_own or _PURE.fullmatch(".".join(name)))
            pending += found - files
            files |= places
    modules = frozenset(filter(Path.is_file, files))
    return Needs(frozenset(file.resolve() for file in files), opaque, modules)


def _parsed(source: str | bytes) -> ast.AST | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _opens_files(tree: ast.AST | None) -> bool:
    return tree is None or any(
        getattr(node, field, None) in _OPENERS
        for node in ast.walk(tree)
        for field in ("id", "attr", "name", "module")
    )


def _imports(tree: ast.AST | None) -> Iterator[tuple[int, list[str]]]:
    """Each import's leading dots, and the parts of the longest module name that it may load."""
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = node.module.split(".") if node.module else []
            yield from ((node.level, [*package, alias.name]) for alias in node.names)


def _places(folder: Path, name: list[str]) -> Iterator[Path]:
    for part in name:
        if part == "*":
            yield from folder.glob("*.py")
        else:
            yield folder / f"{part}.py"
            folder /= part
            yield folder / "__init__.py"
