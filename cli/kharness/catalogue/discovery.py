"""Finds catalogue files, and names those that a walk passes over."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from kharness.core.errors import InputError, Place, shown

BUNDLED_PREFIX = "bundled:"

_PACKAGE = Path(__file__).resolve().parents[1]
_CATALOGUE_KEY = re.compile(rb"""\b(cases|tensors)["']?\s*:""")


def bundled_cases() -> Path:
    """The folder of catalogues that ship with kharness, installed or in a checkout."""
    installed = _PACKAGE / "bundled" / "cases"
    return installed if installed.is_dir() else _PACKAGE.parents[1] / "cases"


def find_catalogues(paths: Iterable[str | Path]) -> tuple[list[Path], list[Path]]:
    """The files to read, and the catalogues that are left out because they are hidden."""
    found: dict[Path, Path] = {}
    hidden: list[Path] = []
    for given in map(str, paths):
        path = _existing(given)
        files = [path]
        if path.is_dir():
            below = list(yaml_files(path))
            files = [file for file in below if not _is_hidden(file.relative_to(path))]
            hidden += [file for file in below if file not in files and looks_like_catalogue(file)]
        if not files:
            raise InputError("the folder holds no .yaml or .yml file", Place(given))
        found.update({file.resolve(): file for file in files})
    return list(found.values()), [file for file in hidden if file.resolve() not in found]


def _existing(given: str) -> Path:
    path = Path(given)
    if given.startswith(BUNDLED_PREFIX):
        name = given.removeprefix(BUNDLED_PREFIX).removesuffix(".yaml")
        path = bundled_cases() / (f"{name}.yaml" if name else "")
    if path.exists():
        return path
    message = "no such file or folder"
    if path.stem in (file.stem for file in bundled_cases().glob("*.yaml")):
        message += f"; the bundled one is '{BUNDLED_PREFIX}{path.stem}'"
    raise InputError(message, Place(given))


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def yaml_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """In order, through links too. Git's own folder and virtual environments hold no user's."""
    real = folder.resolve()
    is_foreign = folder.name == ".git" or os.access(folder / "pyvenv.cfg", os.F_OK)
    if real in above or (above and is_foreign):
        return
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        if above and folder.name.startswith("."):
            return
        raise InputError(f"cannot read: {error.strerror}", Place(shown(folder))) from None
    for child in children:
        if child.is_dir():
            yield from yaml_files(child, (*above, real))
        elif is_yaml(child):
            yield child


def looks_like_catalogue(file: Path) -> bool:
    """In UTF-16 too, and if it cannot be read: the catalogue reader then says what is wrong."""
    try:
        return bool(_CATALOGUE_KEY.search(file.read_bytes().replace(b"\0", b"")))
    except OSError:
        return True
