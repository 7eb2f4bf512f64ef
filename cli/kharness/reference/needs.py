"""The files that a variant's Python depends on, found without running it."""

import ast
import sys
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

# With any of these, Python may read a file or load a module that its imports do not name.
_OPENERS = frozenset(
    {"__file__", "__import__", "import_module", "importlib", "runpy", "exec", "eval", "sys"}
    | {"open", "load", "loadtxt", "genfromtxt", "fromfile", "memmap", "read_bytes", "read_text"}
    | {"ctypes", "ctypeslib", "subprocess", "os", "pathlib"}
)


class Needs(NamedTuple):
    files: frozenset[Path]
    """The references, and every place where a module that they import could be."""
    opaque: bool
    """Whether it may read other files too."""
    modules: frozenset[Path]
    """Those of `files` that exist, by the paths that Python finds them at."""


def python_needs(references: Iterable[Path], expressions: Iterable[str]) -> Needs:
    pending = list(references)
    folders = {file.parent for file in pending}
    files = set(pending)
    opaque = any(_opens_files(_parsed(f"({text}\n)")) for text in expressions)
    while pending:
        file = pending.pop()
        tree = _parsed(file.read_bytes())
        opaque |= _opens_files(tree)
        for level, name in _imports(tree):
            homes = list(file.parents[level - 1 : level]) if level else folders
            places = {place for home in homes for place in _places(home, name)}
            found = {place for place in places if place.is_file()}
            opaque |= not (found or level or _is_installed(name[0]))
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


def _is_installed(name: str) -> bool:
    """An editable install is not: its files are some project's own."""
    if name in sys.stdlib_module_names:
        return True
    spec = find_spec(name)
    parts = Path(spec.origin or "").parts if spec else ()
    return "site-packages" in parts or "dist-packages" in parts
