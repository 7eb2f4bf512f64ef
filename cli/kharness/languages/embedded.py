"""Kernels held in the string literals of a C or C++ file, or in a file of bare raw strings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kharness.core.budget import spend
from kharness.core.errors import InputError, Place, suggestion
from kharness.languages.lexer import Token, blank_comments, inner_tokens, tokens

_HOST_SUFFIXES = {".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".inc", ".clembed", ".csembed"}
_KEYWORD = r"\b(?:__)?kernel\b"
_KERNEL = re.compile(rf'{_KEYWORD}(?:(?!{_KEYWORD})[^;{{}}"])*?\bvoid\b|\bvoid\s+main\s*\(')
_CPP_SUFFIXES = (".cc", ".cpp", ".cxx")
_CODE_LINE = re.compile(r"^\s*#\s*\w|[;{}]\s*$")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", re.DOTALL)
_RAW = re.compile(r'(?:u8)?R"[^(]*\((.*)\)[^)]*"', re.DOTALL)
_LETTERS = {"n": "\n", "t": "\t", "r": "", "\n": ""}


@dataclass
class _Literal:
    """Adjacent string literals, which the host compiler would join."""

    symbol: str
    is_raw: bool = False
    lines: list[str] = field(default_factory=lambda: [""])
    numbers: list[int] = field(default_factory=lambda: [0])

    def append(self, text: str, line: int, raw: bool) -> None:
        for index, part in enumerate(text.split("\n")):
            if index:
                self.lines.append("")
                self.numbers.append(0)
            if not self.lines[-1]:
                self.numbers[-1] = line + index if raw else line
            spend(1 + len(self.lines[-1]) // 4096)
            self.lines[-1] += part


def is_host_file(path: Path) -> bool:
    return path.suffix.lower() in _HOST_SUFFIXES


def unwrap(text: str) -> list[tuple[str, int]] | None:
    """As `extract`, for a file of nothing but raw strings, which a host pulls in by `#include`.

    An `#include "..."` between them brings in more of the same, so it stays as a line.
    """
    if 'R"' not in text:
        return None
    content, has_string = _Literal(""), False
    line, counted = 1, 0
    for token in tokens(text):
        line, counted = line + text.count("\n", counted, token.start), token.start
        if raw := _RAW.fullmatch(token.text):
            content.append(raw[1], line, raw=True)
            has_string = True
        elif token.text == "#include" and token.operands.startswith('"'):
            content.append(f"\n#include {token.operands}\n", line, raw=False)
        elif token.text != ";":
            return None
    return list(zip(content.lines, content.numbers, strict=True)) if has_string else None


def extract(text: str, file: str, symbol: str | None) -> list[tuple[str, int]] | None:
    """The kernel's lines, each with its line in the file; None if the file is itself a kernel."""
    literals, code = _split(text)
    if symbol is None and _KERNEL.search(code):
        return None
    if symbol is None:
        found = [one for one in literals if _KERNEL.search(blank_comments("\n".join(one.lines)))]
        found = found or [one for one in literals if _is_code(one, file)]
    else:
        found = [one for one in literals if one.symbol == symbol]
    if len(found) == 1:
        return list(zip(found[0].lines, found[0].numbers, strict=True))
    if found:
        names = ", ".join(one.symbol for one in found)
        raise InputError(f"holds several kernels; choose one with 'symbol': {names}", Place(file))
    if symbol is None:
        return None
    hint = suggestion(symbol, (one.symbol for one in literals))
    raise InputError(f"has no string named '{symbol}'{hint}", Place(file))


def _is_code(literal: _Literal, file: str) -> bool:
    """Whether a string with no kernel is a piece of one, and no string of the device's own."""
    is_lines_of_code = len(literal.lines) > 1 and any(map(_CODE_LINE.search, literal.lines))
    return literal.is_raw or (file.lower().endswith(_CPP_SUFFIXES) and is_lines_of_code)


def _split(text: str) -> tuple[list[_Literal], str]:
    """The file's string literals, and the host code between them."""
    literals: list[_Literal] = []
    code: list[str] = []
    word, symbol, adjacent = "", "", False
    line, counted = 1, 0
    for token in _host_tokens(text):
        if len(token.text) > 1 and token.text.endswith('"'):
            line, counted = line + text.count("\n", counted, token.start), token.start
            if not adjacent:
                literals.append(_Literal(symbol or word))
            raw = _RAW.fullmatch(token.text)
            body = raw[1] if raw else _ESCAPE.sub(_unescape, token.text[1:-1])
            literals[-1].append(body, line, bool(raw))
            literals[-1].is_raw |= bool(raw)
            adjacent = True
        else:
            code.append(token.text)
            adjacent = False
            word = token.text if token.text.isidentifier() else word
            symbol = {"=": word, ";": ""}.get(token.text, symbol)
    return literals, " ".join(code)


def _host_tokens(text: str) -> Iterator[Token]:
    """A literal may stand in a `#define`, and may go on after any other directive."""
    for token in tokens(text):
        if token.text == "#define":
            yield from inner_tokens(text, token)
        elif not token.is_directive:
            yield token


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] == "x" and len(code) > 1:
        return chr(int(code[1:], 16))
    return chr(int(code, 8)).strip("\0") if code[0] in "01234567" else _LETTERS.get(code, code)
