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
    leading_to,
    macro_bodies,
    macro_words,
    replaced,
    tokens,
    without_comments,
    words_of,
)
from kharness.languages.program import Unit

_STAND_IN = "KHARNESS_LINE"


class _Renumbering(NamedTuple):
    """A `#line`."""

    line: int
    shift: int
    marker: str | None
    """Defined if the compiler reached it. None if that is sure."""


def with_true_line_macro(unit: Unit) -> Unit:
    text = unit.text
    if not re.search(r"__LINE__|^[ \t]*#[ \t]*(line\b|\d)", text, re.MULTILINE):
        return unit
    found = list(tokens(text))
    bare = CONTINUATION.sub(lambda match: " " * len(match[0]), without_comments(text))
    line_ends = [match.start() for match in re.finditer("\n", text)]

    def place_of(token: Token) -> Place:
        return unit.origins[bisect_left(line_ends, token.start)]

    uses = {use.start: (call, end) for use, call, end in _uses(text, found)}
    stated: dict[str, list[_Renumbering]] = defaultdict(list)
    edits, depth, inserted = [], 0, dict[int, str]()
    for token in found:
        place = place_of(token)
        earlier = stated[place.file]
        if earlier and place.line <= earlier[-1].line:  # another copy of the file has begun
            earlier.clear()
        depth += (token.text in OPENERS) - (token.text == "#endif")
        if number := re.match(r"#(?:line )?(\d+)", f"{token.text} {token.operands}"):
            marker = f"{_STAND_IN}_{token.start}" if depth else None
            new = _Renumbering(place.line, int(number[1]) - place.line - 1, marker)
            stated[place.file] = [*earlier, new] if marker else [new]
            breaks = "\n" * text.count("\n", token.start, token.end)
            edits.append(
                (token.start, token.end, f"#define {marker}{breaks}" if marker else breaks)
            )
            continue
        is_sure = not any(one.marker for one in earlier)
        for word in inner_tokens(text, token) if token.is_directive else [token]:
            if word.text == "__LINE__" and is_sure and token.text != "#define":
                shift = earlier[0].shift if earlier else 0
                edits.append((word.start, word.end, str(place_of(word).line + shift)))
                continue
            if word.text == "__LINE__":
                edits.append((word.start, word.end, _STAND_IN))
            if word.start in uses:
                call, end = uses[word.start]
                lines = _definition(place_of(end).line, earlier)
                start = bare.rfind("\n", 0, call.start) + 1
                if inserted.setdefault(start, lines) != lines and not token.is_directive:
                    inserted.setdefault(call.start, f"\n{lines}")
    origins = list(unit.origins)
    for start, lines in sorted(inserted.items(), reverse=True):
        edits.append((start, start, lines))
        index = bisect_left(line_ends, start)
        origins[index:index] = [origins[index]] * lines.count("\n")
    return replace(unit, text=replaced(text, edits), origins=tuple(origins))


def _uses(text: str, found: list[Token]) -> Iterator[tuple[Token, Token, Token]]:
    """Each word that may come to `__LINE__`, the outermost macro call that it is in, and the
    word whose line that gives: for a call, the closing bracket."""
    bodies = macro_bodies(found)
    macros = macro_words(bodies, set(words_of(without_comments(text))))
    users = leading_to(["__LINE__"], macros)
    callable_ = leading_to((name for name, body in bodies.items() if body.startswith(" (")), macros)
    conditions = (inner_tokens(text, t) for t in found if t.is_directive and t.text != "#define")
    for run in [[token for token in found if not token.is_directive], *conditions]:
        words, call, until = [token.text for token in run], 0, 0
        for at, word in enumerate(words):
            end = call_end(words, at) if word in callable_ else at + 1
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
