"""`extends`: the files that a catalogue takes its defaults from."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from kharness.catalogue.checks import FORMAT_VERSION
from kharness.catalogue.discovery import BUNDLED_PREFIX, bundled_cases, bundled_stem, hidden_files
from kharness.catalogue.document import Document, read_document
from kharness.catalogue.placeholders import refuse_placeholders
from kharness.catalogue.schema import CaseModel
from kharness.catalogue.validation import merge, validate
from kharness.core.budget import DEEPEST, spend, weight
from kharness.core.errors import InputError, Place, shown, suggestion
from kharness.core.files import is_file, read_bounded

_NOT_DEFAULTS = ("version", "extends", "cases")


def read_with_bases(path: Path) -> Document:
    """The file, linked to its base, and that to its own."""
    chain = [read_document(path)]
    while base := _base_of(chain[-1]):
        if len(chain) > DEEPEST:
            message = f"'extends' leads through more than {DEEPEST} files"
            raise InputError(message, chain[0].place(("extends",)))
        files = [document.file for document in chain]
        if shown(base) in files:
            circle = " -> ".join([*files[files.index(shown(base)) :], shown(base)])
            raise InputError(f"circular 'extends': {circle}", chain[-1].place(("extends",)))
        chain[-1].base = read_document(base)
        chain.append(chain[-1].base)
    return chain[0]


def _base_of(document: Document) -> Path | None:
    if not isinstance(document.data, dict) or (name := document.data.get("extends")) is None:
        return None
    place = document.place(("extends",))
    if not isinstance(name, str) or not name:
        raise InputError(f"'extends' must be one file or {BUNDLED_PREFIX}NAME, not {name!r}", place)
    if name.startswith(BUNDLED_PREFIX):
        bundled = {file.stem: file for file in sorted(bundled_cases().glob("*.yaml"))}
        if (stem := bundled_stem(name)) not in bundled:
            raise InputError(f"nothing is bundled as '{stem}'{suggestion(stem, bundled)}", place)
        return bundled[stem]
    if not is_file(path := document.path.parent / name):
        raise InputError(f"there is no file '{name}' to extend in {shown(document.folder)}", place)
    return path


def defaults_of(document: Document) -> dict[str, Any]:
    """The case keys at the top of a file, over those of its bases."""
    defaults: dict[str, Any] = {}
    for one in reversed(document.chain):
        if one is not document:
            _check_base(one)
        own = {k: v for k, v in one.data.items() if k not in _NOT_DEFAULTS and k[:2] != "x-"}
        defaults = merge(defaults, own)
        spend(weight(defaults))
        validate(CaseModel, defaults | {"stages": []}, one.place, _NOT_DEFAULTS)
    return defaults


def _check_base(base: Document) -> None:
    if not isinstance(base.data, dict):
        found = "the file is empty" if base.data is None else "this is not a mapping"
        raise InputError(f"{found}; a base holds case keys, as defaults", Place(base.file, 1))
    if base.data.get("version") is not None:
        version_of(base)
    refuse_placeholders(base, skipped="cases")


def version_of(document: Document) -> int:
    version, place = document.data.get("version"), document.place(("version",))
    if version is None:
        message = f"the catalogue needs 'version: {FORMAT_VERSION}'"
        raise InputError(message, Place(document.file, 1))
    if type(version) is int and version > FORMAT_VERSION:
        message = f"format version {version} is newer than this kharness reads ({FORMAT_VERSION})"
        raise InputError(f"{message}; upgrade kharness", place)
    if str(version) not in ("1", "1.0", "2", "2.0"):
        raise InputError(f"unknown format version {version!r}; write 'version: 2'", place)
    return int(float(version))


class NoCases(InputError):
    """The file is a base, or a catalogue that has lost its cases."""


def user_of(base: Path, places: Iterable[Path]) -> Path | None:
    """A catalogue with cases, at or below one of `places`, that takes defaults from the file."""
    for file in _extending(places):
        with suppress(InputError):  # its own run says what is wrong with it
            document = read_with_bases(file)
            if shown(base) in (one.file for one in document.chain[1:]) and document.data.get(
                "cases"
            ):
                return file
    return None


def _extending(places: Iterable[Path]) -> Iterator[Path]:
    """A hidden file does not count, as a run of its folder leaves it out."""
    for place in places:
        for file in hidden_files(place):
            if any(part.startswith(".") for part in file.relative_to(place).parts):
                continue
            with suppress(OSError, InputError):
                if b"extends" in read_bounded(file):
                    yield file
