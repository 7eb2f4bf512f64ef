"""One file's lines, and what splicing needs to know of them before it starts."""

import re
from collections.abc import Mapping
from pathlib import Path

from kharness.core.budget import spend
from kharness.core.errors import InputError, Place, shown
from kharness.languages.embedded import extract, is_host_file, unwrap
from kharness.languages.entries import entries
from kharness.languages.lexer import OPENERS, Token, tokens
from kharness.languages.vulkan.ready_made import as_text

_ONCE_OUTSIDE_DIRECTIVE = re.compile(r"(?<!#pragma )\bonce\b")
_LOOSE_BACKSLASH = re.compile(r"\\[ \t\f\v]+$")
_GUARD = re.compile(r"#ifndef (\w+)|#if !\s*defined\s*(?:\(\s*)?(\w+)\s*\)?")

Lines = list[tuple[str, Place]]


class ScannedFile:
    def __init__(self, lines: Lines) -> None:
        self.lines = lines
        text = "".join(f"{line}\n" for line, _ in lines) + "\n"
        *found, last = [Token("", 0, 0), *tokens(f"{text}#end")]
        self.is_whole = last.text == "#end" and last.end == len(text) + len("#end")
        """False if it ends inside a comment."""
        self.guard = _guard(found[1:])
        self.names_once = "once" in text and any(
            _ONCE_OUTSIDE_DIRECTIVE.search(f"{token.text} {token.operands}") for token in found
        )
        """Whether it may have a part in a `_Pragma("once")`."""
        self.directives: list[tuple[Token, int, int]] = []
        """Each with the index of its first line and of the line after it."""
        line = at = 0
        for token in found if self.is_whole else [*found, last]:
            if token.is_directive:
                line, at = line + text.count("\n", at, token.start), token.start
                self.directives.append((token, line, line + text.count("\n", at, token.end) + 1))
        self.copying_steps = len(lines) + len(text) // 48 + 5 * len(self.directives)


def _guard(found: list[Token]) -> str | None:
    """The macro that an `#ifndef` round the whole file tests, and its body then defines."""
    opening = _GUARD.fullmatch(f"{found[0].text} {found[0].rest}") if found else None
    if not opening or "__has_include" in opening[0]:
        return None
    name, depth, defined = opening[1] or opening[2], 0, False
    for token in found[:-1]:
        depth += (token.text in OPENERS) - (token.text == "#endif")
        if not depth or (depth == 1 and token.text in ("#else", "#elif")):
            return None
        defined |= depth == 1 and token.text == "#define" and token.macro == name
    return name if defined and found[-1].text == "#endif" else None


def header_lines(path: Path, content: bytes) -> Lines:
    """Of a file of raw strings, those inside them."""
    name, text = shown(path), _decoded(path, content)
    if lines := unwrap(text):
        return [(line, Place(name, number)) for line, number in lines]
    return [(line, Place(name, number)) for number, line in enumerate(text.split("\n"), 1)]


def source_lines(contents: Mapping[Path, bytes], symbol: str | None) -> dict[Path, Lines]:
    """For each source file. `symbol` is sought in the last host's file that mentions it."""
    hosts = [path for path in contents if is_host_file(path)]
    mention = re.compile(rb"\b%b\b" % re.escape((symbol or "").encode()))
    holders = [path for path in hosts if mention.search(contents[path])] or hosts
    return {
        path: _kernel_lines(path, content, symbol if path in holders[-1:] else None)
        for path, content in contents.items()
    }


def _kernel_lines(path: Path, content: bytes, symbol: str | None) -> Lines:
    """Of a host's file, those of the string that holds the kernel."""
    if module := as_text(content):
        return [(module, Place(shown(path)))]
    name, text = shown(path), _decoded(path, content)
    is_host = is_host_file(path) and (symbol or not unwrap(text))
    if is_host and (lines := extract(text, name, symbol)):
        return [(line, Place(name, number)) for line, number in lines]
    return header_lines(path, content)


def _decoded(path: Path, content: bytes) -> str:
    if b"\0" in content:
        raise InputError("holds NUL bytes; save it as UTF-8 text", Place(shown(path)))
    spend(len(content) // 32 + content.count(b"\n") + content.count(b"\r"), Place(shown(path)))
    return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig", "replace"))


def is_shader(path: Path, lines: Lines) -> bool:
    if path.suffix.lower() in (".comp", ".glsl"):
        return True
    text = "\n".join(line for line, _ in lines)
    return "main" in text and any(entry.name == "main" for entry in entries(text))


def with_loose_backslashes_ended(lines: Lines) -> Lines:
    """A GLSL line does not go on after a backslash and a space. A comment shows the lexer that."""
    return [(_LOOSE_BACKSLASH.sub(r"\g<0>//", line), place) for line, place in lines]
