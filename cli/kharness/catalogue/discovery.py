"""Finds catalogue files, and names those that a walk passes over."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from kharness.catalogue.faults import Faults
from kharness.core.errors import InputError, Place, shown
from kharness.core.files import read_bounded, real_path

BUNDLED_PREFIX = "bundled:"

_PACKAGE = Path(__file__).resolve().parents[1]
_CATALOGUE_KEY = re.compile(rb"""\b(cases|tensors)["']?\s*:""")
# Other tools' files have an `extends` too, so it counts only beside a version that is ours.
_EXTENSION_KEYS = (re.compile(rb"(?m)^extends\s*:"), re.compile(rb"(?m)^version\s*:\s*[12]\s"))


def bundled_cases() -> Path:
    """The folder of catalogues that ship with kharness, installed or in a checkout."""
    installed = _PACKAGE / "bundled" / "cases"
    return installed if installed.is_dir() else _PACKAGE.parents[1] / "cases"


def bundled_stem(name: str) -> str:
    """Of `bundled:NAME`, which may have the file's extension."""
    return re.sub(r"(?i)\.yaml$", "", name.removeprefix(BUNDLED_PREFIX))


def find_catalogues(
    paths: Iterable[str | Path], faults: Faults | None = None
) -> tuple[list[Path], list[str]]:
    """The files to read, and a note on each place that may hold a catalogue and is left out."""
    found: dict[Path, Path] = {}
    passed_over: dict[Path, str] = {}
    for given in map(str, paths):
        with (faults or Faults()).of(Path(given)):
            path = _existing(given)
            files = list(_walk(path, passed_over)) if path.is_dir() else [path]
            if not files:
                raise InputError("the folder holds no .yaml or .yml file", Place(given))
            found.update({real_path(file): file for file in files})
    notes = [
        f"{p} is not run, as {why}" for p, why in passed_over.items() if real_path(p) not in found
    ]
    return list(found.values()), notes


def _existing(given: str) -> Path:
    path = Path(given)
    if given.startswith(BUNDLED_PREFIX):
        name = bundled_stem(given)
        path = bundled_cases() / (f"{name}.yaml" if name else "")
    if os.access(path, os.F_OK):
        return path
    message = "no such file or folder"
    if path.stem in (file.stem for file in bundled_cases().glob("*.yaml")):
        message += f"; the bundled one is '{BUNDLED_PREFIX}{path.stem}'"
    raise InputError(message, Place(given))


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def _walk(
    folder: Path, passed_over: dict[Path, str], above: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """In order. A link may lead to another project, so only what looks like a catalogue counts."""
    if (real := folder.resolve()) in above:
        return
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", Place(shown(folder))) from None
    for child in children:
        if child.name.startswith("."):
            for file in filter(looks_like_catalogue, hidden_files(child)):
                passed_over[file] = "it is hidden; name it to run it"
        elif child.is_dir():
            below = _walk(child, passed_over, (*above, real))
            yield from filter(looks_like_catalogue, below) if child.is_symlink() else below
        elif is_yaml(child):
            yield child
        elif not child.exists():
            passed_over[child] = "it is a link that leads nowhere"


def hidden_files(path: Path) -> Iterator[Path]:
    """The YAML files at or below a path, but for those of git and of virtual environments."""
    if is_yaml(path) and path.is_file():
        yield path
    for folder, inner, names in os.walk(path):
        if "pyvenv.cfg" in names or Path(folder).name == ".git":
            inner.clear()
        else:
            yield from filter(is_yaml, map(Path(folder).joinpath, sorted(names)))


def looks_like_catalogue(file: Path) -> bool:
    """In UTF-16 too, and if it cannot be read: the catalogue reader then says what is wrong."""
    try:
        text = read_bounded(file).replace(b"\0", b"")
    except (OSError, InputError):
        return True
    return bool(_CATALOGUE_KEY.search(text)) or all(key.search(text) for key in _EXTENSION_KEYS)
