"""Splices a source's includes in, so that one text is the whole program.

That text is the key of the cache, and a worker or a remote device needs none of the user's files.
Every `#if` is left for the compiler to decide. So a header goes in wherever it is named, unless
its guard is sure to be defined there; what stands in its place makes the compiler confirm that.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from kharness.core.budget import spend
from kharness.core.errors import InputError, Place, shown
from kharness.languages.header_search import NAMED_FILE, Found, HeaderSearch
from kharness.languages.lexer import Token, call_end, tokens, without_comments, words_of
from kharness.languages.line_macro import with_true_line_macro
from kharness.languages.macro_history import MacroHistory
from kharness.languages.program import Unit
from kharness.languages.scanned_file import (
    Lines,
    ScannedFile,
    header_lines,
    is_shader,
    source_lines,
    with_loose_backslashes_ended,
)

UNFOLLOWED = "kharness cannot follow this include"

_INCLUDES = ("#include", "#include_next", "#import")
_OPERATORS = ("__has_include", "__has_include_next")
_ONCE = re.compile(r'_Pragma\s*\(\s*"\s*once\s*"\s*\)')
_ALLOW_ONCE = '#pragma clang diagnostic ignored "-Wpragma-once-outside-header"'
_MOST_COPIES = 16  # of one header, before it pays to work out which conditions hold
_DEEPEST = 128  # Clang allows 200, which Python's own stack does not

Read = Callable[[Path], bytes | None]


@dataclass(frozen=True)
class Request:
    """Everything that decides a unit's text, apart from the files' contents and the macros."""

    path: Path
    """The source file; of several, the last. It gives the unit its name and its own folder."""
    folders: tuple[Path, ...] = ()
    symbol: str | None = None
    prelude: str = ""
    prelude_place: Place = Place("prelude")  # noqa: RUF009 (immutable)
    before: tuple[Path, ...] = ()
    """Source files that are joined, in order, in front of `path`."""

    @property
    def paths(self) -> tuple[Path, ...]:
        return (*self.before, self.path)

    def with_paths(self, paths: Iterable[Path]) -> "Request":
        *before, last = paths
        return replace(self, path=last, before=tuple(before))


class _TooManyCopies(Exception):
    pass


def splice(request: Request, macros: Mapping[str, str], read: Read) -> tuple[Unit, set[str]]:
    """The unit, and the names of the macros whose values from the host may have shaped it."""
    try:
        with suppress(_TooManyCopies):
            return _Splicer(request, read, MacroHistory(macros)).unit()
        return _Splicer(request, read, MacroHistory(macros, evaluate=True)).unit()
    except RecursionError:
        raise InputError("its macros are nested too deeply", Place(shown(request.path))) from None


class _Splicer:
    def __init__(self, request: Request, read: Read, history: MacroHistory) -> None:
        self.request, self.read, self.history = request, read, history
        self.search = HeaderSearch(request.path.parent, request.folders, self._exists)
        self.lines: list[tuple[str, Place, str | None]] = []
        """A line that only defines a marker has its name, and stays only if that is tested."""
        self.hashes: dict[Path, str] = {}
        self.files: dict[Path, ScannedFile] = {}
        self.sources: dict[str, Found] = {}
        """The request's own files, by the names that places give them."""
        self.only_once: set[Path] = set()
        self.copies: Counter[Path] = Counter()
        self.dead_copies: Counter[Path] = Counter()
        self.depth = 0
        self.is_shader = False
        self.names_once = any("once" in definition for definition in history.given.values())
        """Whether code so far could hold a `_Pragma("once")`, which is slow to look for."""

    def unit(self) -> tuple[Unit, set[str]]:
        request, path = self.request, self.request.path
        found, source = Found(path, path.parent, None), self._joined_sources()
        if request.prelude:
            lines = [(line, request.prelude_place) for line in request.prelude.splitlines()]
            self._copy(ScannedFile(lines), found)
        self._copy(source, found)
        kept = [line for line in self.lines if line[2] is None or line[2] in self.history.tested]
        text = "".join(f"{text}\n" for text, _, _ in kept)
        unit = Unit(text, tuple(place for _, place, _ in kept), self.hashes, path)
        return with_true_line_macro(unit), self.history.consulted

    def _joined_sources(self) -> ScannedFile:
        """As a host joins strings: a function or a conditional may go on in the next file."""
        paths = self.request.paths
        for path in paths:
            if not self._exists(path):
                raise InputError(f"source file '{shown(path)}' does not exist")
        pieces = source_lines({path: self.read(path) or b"" for path in paths}, self.request.symbol)
        self.is_shader = any(is_shader(path, lines) for path, lines in pieces.items())
        for path, lines in pieces.items():
            self._scan(path, lines)
            self.sources[shown(path)] = Found(path, path.parent, None)
        if len(paths) == 1:
            return self.files[paths[0]]
        return ScannedFile([line for path in paths for line in self.files[path].lines])

    def _exists(self, path: Path) -> bool:
        if path not in self.hashes and (content := self.read(path)) is not None:
            self.hashes[path] = hashlib.sha256(content).hexdigest()
        return path in self.hashes

    def _scan(self, path: Path, lines: Lines) -> ScannedFile:
        if self.is_shader:
            lines = with_loose_backslashes_ended(lines)
        self.files[path] = ScannedFile(lines)
        return self.files[path]

    def _header(self, path: Path) -> ScannedFile:
        return self.files.get(path) or self._scan(path, header_lines(path, self.read(path) or b""))

    def _copy(self, file: ScannedFile, found: Found) -> None:
        """What a file leaves open is an error, even if the file that includes it closes it."""
        last = file.lines[-1][1]
        if not file.is_whole:
            self._add(f"#error {Path(last.file).name} ends inside a comment", last)
            return
        spend(20 + file.copying_steps, file.lines[0][1])
        outer, copied = self.history.depth, 0
        self.names_once |= file.names_once
        for token, first, end in file.directives:
            self._code(file.lines[copied:first], found)
            written, copied = file.lines[first:end], end
            if not self.depth:
                found = self.sources.get(written[0][1].file, found)
            if token.text in ("#elif", "#else", "#endif") and self.history.depth == outer:
                self._add(f"#error {token.text[1:]} without an if", written[0][1])
            else:
                is_guard = bool(file.guard) and self.history.depth == outer
                self._directive(token, written, found, is_guard)
        self._code([*file.lines[copied:], ("", last)], found)
        while self.history.depth > outer:
            self._add("#endif", last)
            if self.history.depth == outer:
                self._add("#error a conditional is not closed in this file", last)

    def _code(self, lines: Lines, found: Found) -> None:
        """Copy the lines between two directives, and obey a `_Pragma("once")` among them."""
        start = len(self.lines)
        self.lines += [(text, place, None) for text, place in lines]
        if not self.names_once:
            return
        words = words_of(without_comments("\n".join(text for text, _ in lines)))
        for at, word in enumerate(words):
            if not self.history.may_expand_to(word, "_Pragma"):
                continue
            place = lines[-1][1]
            call = "".join(words[at : call_end(words, at)])
            for text, when in self.history.expansions(call).items():
                if _ONCE.search(text):
                    self.lines.insert(start, (_ALLOW_ONCE, place, None))
                    self._add(f"#if {when}", place)
                    self._close(found.path, place)
                    self._add("#endif", place)

    def _directive(self, token: Token, written: Lines, found: Found, is_guard: bool) -> None:
        place = written[0][1]
        if token.text in _INCLUDES:
            self._include(token, found, place)
        elif token.text == "#pragma" and token.operands == "once":
            self._close(found.path, place)
        elif token.text in ("#ifdef", "#ifndef") and token.macro in _OPERATORS:
            self._add("#if 1" if token.text == "#ifdef" else "#if 0", place)
        elif token.text in ("#if", "#elif") and (new := self._condition(token, found)):
            self._add(f"{token.text} {new}", place)
        else:
            self.lines += [(text, at, None) for text, at in written]
            if marker := self.history.follow(token, is_guard):
                self._mark(marker, place)

    def _add(self, directive: str, place: Place) -> None:
        spend(10 + len(directive) // 32, place)
        self.lines.append((directive, place, None))
        self.history.follow(next(tokens(directive)))

    def _mark(self, marker: str, place: Place) -> None:
        self.lines.append((f"#define {marker}", place, marker))
        self.history.follow(Token("#define", 0, 0, marker))

    def _marker(self, kind: str, path: Path) -> str:
        spend(len(self.hashes) // 4)
        return f"KHARNESS_{kind}_{list(self.hashes).index(path)}"

    def _close(self, path: Path, place: Place) -> None:
        """From here on, including the file does nothing."""
        self.only_once.add(path)
        self._mark(self._marker("ONCE", path), place)

    def _condition(self, token: Token, found: Found) -> str | None:
        """The condition with the answer to each `__has_include` in it; None if it has none."""
        condition = self.search.answered(token.operands, found)
        words, at = words_of(condition), 0
        while at < len(words):
            is_tested = words[at - 1 : at] == ["defined"] or words[at - 2 : at] == ["defined", "("]
            if not is_tested and self.history.may_expand_to(words[at], "__has_include"):
                end = call_end(words, at)
                cases = self.history.expansions("".join(words[at:end]))
                answers = (
                    (when, self.search.answered(text, found)) for text, when in cases.items()
                )
                terms = (f"(({when}) && ({answer}))" for when, answer in answers)
                words[at:end] = [f"({' || '.join(terms) or UNFOLLOWED})"]
                condition = " ".join(words)
                spend(len(words) // 16)
            at += 1
        return None if condition == token.operands else condition

    def _include(self, token: Token, parent: Found, place: Place) -> None:
        """Problems become `#error`, which counts only if the compiler reaches the line."""
        if NAMED_FILE.fullmatch(token.operands):
            self._include_file(token.text, token.operands, parent, place)
            return
        self._add("#if 0", place)
        operand = re.sub(r"\b__FILE__\b", lambda _: f'"{parent.path.name}"', token.operands)
        for text, when in self.history.expansions(operand).items():
            if NAMED_FILE.fullmatch(text):
                self._add(f"#elif {when}", place)
                self._include_file(token.text, text, parent, place)
        self._add("#else", place)
        self._add(f"#error cannot tell which file {token.operands} names; define it", place)
        self._add("#endif", place)

    def _include_file(self, how: str, operand: str, parent: Found, place: Place) -> None:
        try:
            found = self.search.find(operand, parent, how == "#include_next")
        except InputError as error:
            raise InputError(str(error), place) from None
        if not found:
            self._add(f"#error {operand.strip()} not found; add its folder to includes", place)
            return
        path, file, history = found.path, self._header(found.path), self.history
        wrapper = None
        if how == "#import":
            wrapper = self._marker("SEEN", path)
            self._close(path, place)
        elif path in self.only_once:
            wrapper = self._marker("ONCE", path)
        guards = [guard for guard in (wrapper, file.guard) if guard]
        history.tested.update(guards)
        defined = next(filter(history.is_defined, guards), None)
        is_spare = self.copies[path] > 0 and not history.is_live
        if is_spare and not guards:  # the compiler may know better, so a few such copies go in
            self.dead_copies[path] += 1
            is_spare = self.dead_copies[path] > _MOST_COPIES
        if defined or is_spare:
            skipped = defined or next(iter(guards), None)
            self._add(f"#ifndef {skipped}" if skipped else "#if 1", place)
            self._add(f"#error {UNFOLLOWED}; include {path.name} outside conditionals", place)
            self._add("#endif", place)
            self._mark(self._marker("SEEN", path), place)
        elif self.depth >= _DEEPEST:
            self._add(f"#error {operand.strip()} includes itself, or lies too deep", place)
        else:
            self._enter(file, found, wrapper, place)

    def _enter(self, file: ScannedFile, found: Found, wrapper: str | None, place: Place) -> None:
        """Copy a header in, to be skipped if `wrapper` is defined."""
        self._count(found.path)
        if wrapper:
            self._add(f"#ifndef {wrapper}", place)
        self._mark(self._marker("SEEN", found.path), place)
        self.depth += 1
        self._copy(file, found)
        self.depth -= 1
        guards = [file.guard, wrapper if wrapper and self.history.is_defined(wrapper) else None]
        if wrapper:
            self._add("#endif", place)
        for guard in filter(None, guards):  # defined whether this copy is read or skipped
            self.history.note_defined(guard)

    def _count(self, path: Path) -> None:
        self.copies[path] += 1
        if self.copies[path] > _MOST_COPIES and not self.history.evaluates:
            raise _TooManyCopies
