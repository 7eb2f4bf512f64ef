"""Loads reference files by path."""

import sys
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

_folders: list[str] = []


def expose_siblings(files: Iterable[Path]) -> None:
    """Let these files import their neighbours, and forget the neighbours of earlier ones."""
    folders = sorted({str(file.parent) for file in files})
    if folders == _folders:
        return
    for folder in _folders:
        sys.path.remove(folder)
        for name, module in list(sys.modules.items()):
            home = Path(folder, name.partition(".")[0])
            file = Path(getattr(module, "__file__", None) or "")
            if file == home.with_suffix(".py") or file.is_relative_to(home):
                del sys.modules[name]
    _folders[:] = folders
    sys.path += folders  # last, so that a neighbour cannot hide an installed module


def own_namespaces(modules: Iterable[ModuleType]) -> list[dict[str, Any]]:
    """The globals of these reference files, and of the neighbours that they import."""
    found = {id(vars(module)): vars(module) for module in modules}
    waiting = list(found.values())
    while waiting:
        for value in list(waiting.pop().values()):
            home = vars(value) if isinstance(value, ModuleType) else None
            home = value.__globals__ if isinstance(value, FunctionType) else home
            if home and id(home) not in found and _is_neighbour(home):
                found[id(home)] = home
                waiting.append(home)
    return list(found.values())


def _is_neighbour(namespace: dict[str, Any]) -> bool:
    top, file = str(namespace.get("__name__")).partition(".")[0], str(namespace.get("__file__"))
    return any(file.startswith((f"{folder}/{top}.py", f"{folder}/{top}/")) for folder in _folders)


def load_module(file: Path) -> ModuleType:
    return _execute(file, file.read_bytes())


@lru_cache(64)
def _execute(file: Path, source: bytes) -> ModuleType:
    module = ModuleType(f"kharness_reference_{abs(hash(file))}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    exec(compile(source, file, "exec"), module.__dict__)
    return module
