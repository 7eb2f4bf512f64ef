"""Keeps `__LINE__` at the value that it has in the user's own file.

`#line` would do that, but then no compiler's log could be traced to a file. So the directive is
obeyed here, and the macro is replaced.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kharness.core.errors import Place
from kharness.languages.lexer import (
    CONTINUATION,
    OPENERS,
    Token,
    call_end,
    inner_tokens,
    macro_bodies,
    replaced,
    tokens,
    without_comments,
    words_of,
)
from kharness.languages.macro_reach import leading_to, macro_words
from kharness.languages.program import Unit

_STAND_IN = "KHARNESS_LINE"


class _Renumbering(NamedTuple):
    """A `#line`."""

    line: int
    shift: int
    marker: str | None
    """Defined if the compiler reached it. None if that is sure."""


def with_true_line_macro(unit: Unit) -> Unit:
    if not re.search(r"__LINE__|^[ \t]*#[ \t]*(line\b|\d)", unit.text, re.MULTILINE):
        return unit
    return _Rewriter(unit).rewritten()


class _Rewriter:
    def __init__(self, unit: Unit) -> None:
        self.unit, self.text = unit, unit.text
        self.line_ends = [match.start() for match in re.finditer("\n", unit.text)]
        self.joined = CONTINUATION.sub(lambda m: " " * len(m[0]), without_comments(unit.text))
        """With the same offsets, and a line end only where a directive could follow."""
        self.edits: list[tuple[int, int, str]] = []
        self.inserted: dict[int, str] = {}
        """The directives that set the stand-in, by their offset."""

    def rewritten(self) -> Unit:
        found = list(tokens(self.text))
        uses = {use.start: (call, end) for use, call, end in _uses(self.text, found)}
        by_file: dict[str, list[_Renumbering]] = defaultdict(list)
        depth = 0
        for token in found:
            place = self._place(token)
            stated = by_file[place.file]
            if stated and place.line <= stated[-1].line:  # another copy of the file has begun
                stated.clear()
            depth += (token.text in OPENERS) - (token.text == "#endif")
            if number := re.match(r"#(?:line )?(\d+)", f"{token.text} {token.operands}"):
                stated.append(self._renumbering(token, int(number[1]), is_sure=not depth))
                if not depth:
                    del stated[:-1]
                continue
            is_known = token.text != "#define" and not any(one.marker for one in stated)
            for word in inner_tokens(self.text, token) if token.is_directive else [token]:
                if word.text == "__LINE__" and is_known:
                    line = self._place(word).line + (stated[0].shift if stated else 0)
                    self.edits.append((word.start, word.end, str(line)))
                    continue
                if word.text == "__LINE__":
                    self.edits.append((word.start, word.end, _STAND_IN))
                if word.start in uses:
                    call, end = uses[word.start]
                    self._insert(_definition(self._place(end).line, stated), call, token)
        return self._edited()

    def _place(self, token: Token) -> Place:
        return self.unit.origins[bisect_left(self.line_ends, token.start)]

    def _renumbering(self, directive: Token, number: int, is_sure: bool) -> _Renumbering:
        """Takes the directive out. Under a condition, it leaves a marker."""
        marker = None if is_sure else f"{_STAND_IN}_{directive.start}"
        breaks = "\n" * self.text.count("\n", directive.start, directive.end)
        left = f"#define {marker}{breaks}" if marker else breaks
        self.edits.append((directive.start, directive.end, left))
        line = self._place(directive).line
        return _Renumbering(line, number - line - 1, marker)

    def _insert(self, lines: str, call: Token, within: Token) -> None:
        """Before the call's line, or before the call if one to its left needs another value."""
        start = self.joined.rfind("\n", 0, call.start) + 1
        if start not in self.inserted:
            self.inserted[start] = lines
        elif self.inserted[start] != lines and not within.is_directive:
            self.inserted.setdefault(call.start, f"\n{lines}")

    def _edited(self) -> Unit:
        edits, origins = list(self.edits), list(self.unit.origins)
        for start, lines in sorted(self.inserted.items(), reverse=True):
            edits.append((start, start, lines))
            index = bisect_left(self.line_ends, start)
            origins[index:index] = [origins[index]] * lines.count("\n")
        return replace(self.unit, text=replaced(self.text, edits), origins=tuple(origins))


def _uses(text: str, found: list[Token]) -> Iterator[tuple[Token, Token, Token]]:
    """Each word that may come to `__LINE__`, the outermost macro call that it is in, and the
    word whose line that gives: for a call, the closing bracket."""
    bodies = macro_bodies(found)
    macros = macro_words(bodies, set(words_of(without_comments(text))))
    users = leading_to(["__LINE__"], macros)
    with_parameters = (name for name, body in bodies.items() if body.startswith(" ("))
    calling = leading_to(with_parameters, macros)
    conditions = (inner_tokens(text, t) for t in found if t.is_directive and t.text != "#define")
    for run in [[token for token in found if not token.is_directive], *conditions]:
        words, call, until = [token.text for token in run], 0, 0
        for at, word in enumerate(words):
            end = call_end(words, at) if word in calling else at + 1
            if at >= until:
                call, until = at, end
            if word in users:
                yield run[at], run[call], run[end - 1]


def _definition(line: int, stated: Sequence[_Renumbering]) -> str:
    """Directives that set the stand-in, after the last `#line` that the compiler reached."""
    parts = []
    for one in [_Renumbering(0, 0, None), *stated]:
        lines = f"#undef {_STAND_IN}\n#define {_STAND_IN} {line + one.shift}\n"
        parts.append(f"#ifdef {one.marker}\n{lines}#endif\n" if one.marker else lines)
    return "".join(parts)
