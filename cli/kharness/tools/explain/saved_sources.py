"""Copies of a variant's sources that assemble to the very same text in another folder."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kharness.catalogue.variant import Variant
from kharness.languages.files import SourceFiles
from kharness.languages.includes import Request
from kharness.languages.program import Unit

FOLDER = "src"
_TRIAL = Path("/nowhere/reproduction")


class Sources(NamedTuple):
    files: dict[str, bytes]
    keys: list[dict[str, object]]
    """For each stage, the catalogue keys that lead to its files."""


class Requests(SourceFiles):
    """Notes what each stage asks of other files."""

    def __init__(self, files: SourceFiles) -> None:
        super().__init__()
        self.files = files
        self.seen: list[tuple[Request, Mapping[str, str], Unit]] = []

    def read(self, path: Path) -> bytes | None:
        return self.files.read(path)

    def unit(self, request: Request, macros: Mapping[str, str]) -> Unit:
        unit = self.files.unit(request, macros)
        self.seen.append((self.files.located(request), macros, unit))
        return unit


class _Copies(SourceFiles):
    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__()
        self.files = {_TRIAL / name: content for name, content in files.items()}

    def read(self, path: Path) -> bytes | None:
        return self.files.get(path)


def copied_sources(variant: Variant, requests: Requests) -> Sources:
    """The files as they are; or, where an include goes by a link or absolute path, spliced."""
    return _as_tree(variant, requests) or _spliced(variant)


def _as_tree(variant: Variant, requests: Requests) -> Sources | None:
    paths = variant.sources
    used = [
        [f for f in r.folders if any(f in p.parents for p in paths)] for r, _, _ in requests.seen
    ]
    top = Path(os.path.commonpath([*(p.parent for p in paths), *(f for u in used for f in u)]))

    def name(path: Path) -> str:
        return (FOLDER / path.relative_to(top)).as_posix()

    sources = Sources({name(path): requests.read(path) or b"" for path in paths}, [])
    copies = _Copies(sources.files)
    for (request, macros, unit), folders in zip(requests.seen, used, strict=True):
        moved = replace(
            request.with_paths(_TRIAL / name(path) for path in request.paths),
            folders=tuple(_TRIAL / name(folder) for folder in folders),
        )
        if copies.unit(moved, macros).text != unit.text:
            return None
        includes = [literal(name(folder)) for folder in folders]
        names = [literal(name(path)) for path in request.paths]
        sources.keys.append({"source": names if request.before else names[0], "includes": includes})
    return sources


def _spliced(variant: Variant) -> Sources:
    sources = Sources({}, [])
    names: dict[str, str] = {}
    for stage in variant.stages:
        program = stage.program
        text = program.preamble + program.unit.text
        stem = f"{program.unit.path.stem}-{len(names) + 1}" if names else program.unit.path.stem
        name = names.setdefault(text, f"{FOLDER}/{stem}{program.language.suffix}")
        sources.files[name] = text.encode()
        sources.keys.append(
            {"source": literal(name), "includes": [], "prelude": [], "symbol": None}
        )
    return sources


def literal(text: str) -> str:
    """As a catalogue must spell text for nothing in it to be substituted."""
    return text.replace("$", "$$")
