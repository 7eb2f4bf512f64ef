"""Reads source files and splices their includes in.

The compiler then sees one text with no `#include` left, so that text alone identifies a program,
and a worker needs none of the user's files.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kharness.core.errors import InputError, Place, shown
from kharness.languages.embedded import HOST_SUFFIXES, extract
from kharness.languages.lexer import blank_comments

_DIRECTIVE = re.compile(r"\s*#\s*(include|pragma\s+once|version|line|define)\b\s*(.*?)\s*")
_NAMED_FILE = re.compile(r'"([^"]+)"|<([^>]+)>')
_INCLUDE_EXTENSION = re.compile(r"\s*#\s*extension\s+GL_\w+_include(_directive)?\b")
_MAX_NESTING = 2  # a guarded header may include itself once, to no effect


@dataclass(frozen=True)
class Request:
    """Everything that decides a unit's text, apart from the files' contents."""

    path: Path
    folders: tuple[Path, ...] = ()
    symbol: str | None = None
    prelude: str = ""
    prelude_place: Place = Place("prelude")  # noqa: RUF009 (immutable)
    headers: tuple[tuple[str, str], ...] = ()
    """Defines whose value is a quoted file name, for `#include MACRO`."""


@dataclass(frozen=True, eq=False)
class Unit:
    """A prelude and a source file with their includes, and the origin of every line."""

    text: str
    origins: tuple[Place, ...]
    version: str | None
    """The operand of the source's own `#version` line, which is taken out of the text."""
    hashes: Mapping[Path, str]
    """SHA-256 of each file read."""
    path: Path


class SourceFiles:
    """The files on disk. Override `read` to take sources from elsewhere."""

    def __init__(self) -> None:
        self._units: dict[Request, Unit] = {}

    def read(self, path: Path) -> bytes | None:
        """The content of an absolute path, or None if there is no such file."""
        try:
            return path.read_bytes()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except OSError as error:
            raise InputError(f"cannot read: {error.strerror}", Place(shown(path))) from None

    def unit(self, request: Request) -> Unit:
        if request not in self._units:
            self._units[request] = _Splicer(self, request).unit()
        return self._units[request]


@dataclass
class _Splicer:
    files: SourceFiles
    request: Request
    lines: list[tuple[str, Place]] = field(default_factory=list)
    hashes: dict[Path, str] = field(default_factory=dict)
    headers: dict[str, set[str]] = field(default_factory=dict)
    open_files: list[Path] = field(default_factory=list)
    version: str | None = None

    def unit(self) -> Unit:
        request, path = self.request, self.request.path
        if (text := self._text(path)) is None:
            raise InputError(f"source file '{shown(path)}' does not exist")
        if request.prelude:
            lines = request.prelude.splitlines()
            self._splice(path, [(line, request.prelude_place) for line in lines])
        embedded = path.suffix in HOST_SUFFIXES and extract(text, shown(path), request.symbol)
        self._splice(path, _placed(path, embedded or _numbered(text)))
        body = "".join(f"{line}\n" for line, _ in self.lines)
        return Unit(body, tuple(place for _, place in self.lines), self.version, self.hashes, path)

    def _text(self, path: Path) -> str | None:
        if (content := self.files.read(path)) is None:
            return None
        if b"\0" in content:
            raise InputError("holds NUL bytes; save it as UTF-8 text", Place(shown(path)))
        self.hashes[path] = hashlib.sha256(content).hexdigest()
        return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig", "replace"))

    def _splice(self, path: Path, lines: list[tuple[str, Place]]) -> None:
        self.open_files.append(path)
        bare = blank_comments("\n".join(line for line, _ in lines)).split("\n")
        closing: list[tuple[str, Place]] = []
        for (line, place), code in zip(lines, bare, strict=True):
            directive = _DIRECTIVE.fullmatch(code)
            name, operand = directive.groups() if directive else ("", "")
            if name == "define" and len(words := operand.split(None, 1)) == 2:
                self.headers.setdefault(words[0], set()).add(words[1])
            if name in ("", "define") and not _INCLUDE_EXTENSION.match(code):
                self.lines.append((line, place))
                continue
            # The directive goes, but a comment that it closes or opens must stay balanced.
            self.lines.append((line[: len(code) - len(code.lstrip())], place))
            if name == "include":
                self._include(operand, path, place)
            elif name == "version":
                self.version = self.version or operand
            elif name.startswith("pragma"):
                guard = f"KHARNESS_ONCE_{list(self.hashes).index(path)}"
                self.lines += [(f"#ifndef {guard}", place), (f"#define {guard}", place)]
                closing.append(("#endif", place))
            self.lines.append((line[len(code.rstrip()) :], place))
        self.lines += closing
        self.open_files.pop()

    def _include(self, operand: str, parent: Path, place: Place) -> None:
        """Problems become `#error`, which counts only if the compiler reaches the line."""
        given = dict(self.request.headers)
        values = {given[operand]} if operand in given else self.headers.get(operand, {operand})
        named = _NAMED_FILE.fullmatch(next(iter(values))) if len(values) == 1 else None
        if not named:
            self.lines.append((f"#error cannot tell which file {operand} names; define it", place))
            return
        name = named[1] or named[2]
        for folder in (parent.parent, *self.request.folders):
            path = (folder / name).resolve()
            if (text := self._text(path)) is not None:
                if self.open_files.count(path) < _MAX_NESTING:
                    self._splice(path, _placed(path, _numbered(text)))
                else:
                    self.lines.append((f'#error "{name}" includes itself', place))
                return
        self.lines.append((f'#error "{name}" not found; add its folder to includes', place))


def _numbered(text: str) -> list[tuple[str, int]]:
    return [(line, number) for number, line in enumerate(text.split("\n"), 1)]


def _placed(path: Path, lines: list[tuple[str, int]]) -> list[tuple[str, Place]]:
    file = shown(path)
    return [(line, Place(file, number)) for line, number in lines]
