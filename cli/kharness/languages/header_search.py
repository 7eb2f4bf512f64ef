"""Finds headers as Clang does with -I for each folder given, and then for the source's own."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from kharness.core.budget import spend
from kharness.core.files import real_path

NAMED_FILE = re.compile(r'\s*(?:"([^"]+)"|<([^>]+)>).*')
_HAS_INCLUDE = re.compile(r'\b__has_include(_next)?\s*\(\s*("[^"]+"|<[^<>]+>)\s*\)')
_TESTS_HAS_INCLUDE = re.compile(
    r"\bdefined\s*\(\s*__has_include(_next)?\s*\)|\bdefined\s+__has_include(_next)?\b"
)


class Found(NamedTuple):
    """Where a search found a file."""

    path: Path
    folder: Path
    """Where its own includes start. For a link, that is beside the link."""
    later: tuple[Path, ...] | None
    """The folders that its `#include_next` searches; None if that acts as `#include`."""


class HeaderSearch:
    def __init__(self, own: Path, given: tuple[Path, ...], exists: Callable[[Path], bool]) -> None:
        self.own, self.exists = own, exists
        self.folders = tuple(dict.fromkeys((*given, own)))

    def find(self, operand: str, parent: Found, is_next: bool) -> Found | None:
        named = NAMED_FILE.fullmatch(operand)
        assert named is not None
        own, folders = self.own, self.folders
        beside: list[tuple[Path, tuple[Path, ...] | None]] = []
        if is_next and parent.later is not None:
            folders = parent.later
        elif named[1] and parent.folder == own:
            beside = [(own, tuple(folder for folder in folders if folder != own))]
        elif named[1]:
            beside = [(parent.folder, None)]
        for folder, later in [*beside, *((f, folders[i + 1 :]) for i, f in enumerate(folders))]:
            spend(100 + 4 * len(operand))
            spelled = folder / (named[1] or named[2])
            if self.exists(path := real_path(spelled)):
                return Found(path, spelled.parent.resolve(), later)
        return None

    def answered(self, condition: str, parent: Found) -> str:
        """With 1 or 0 for each `__has_include` that is spelled out, and each test for it."""

        def answer(asked: re.Match[str]) -> str:
            return "1" if self.find(asked[2], parent, is_next=bool(asked[1])) else "0"

        return _HAS_INCLUDE.sub(answer, _TESTS_HAS_INCLUDE.sub(" 1 ", condition))
