"""Keeps `__LINE__` at the value that it has in the user's own file.

`#line` would do that, but then no compiler's log could be traced to a file. So the directive is
obeyed here, and the macro is replaced.
"""

import re
from bisect import bisect_left
from dataclasses import replace

from kharness.languages.lexer import (
    blanked,
    inner_tokens,
    macro_bodies,
    reachable,
    replaced,
    tokens,
    without_comments,
)
from kharness.languages.program import Unit

_STAND_IN = "KHARNESS_LINE"


def with_true_line_macro(unit: Unit) -> Unit:
    text = unit.text
    if not re.search(r"__LINE__|^[ \t]*#[ \t]*(line\b|\d)", text, re.MULTILINE):
        return unit
    found, bare = list(tokens(text)), without_comments(text)
    bodies = macro_bodies(found) | {"__LINE__": ""}
    users = {name for name in bodies if "__LINE__" in reachable([name], bodies)} - {"__LINE__"}
    line_ends = [match.start() for match in re.finditer("\n", text)]
    shifts: dict[str, int] = {}
    edits, inserted = [], {}
    for token in found:
        place = unit.origins[bisect_left(line_ends, token.start)]
        if stated := re.match(r"#(?:line )?(\d+)", f"{token.text} {token.operands}"):
            shifts[place.file] = int(stated[1]) - place.line - 1
            edits.append((token.start, token.end, blanked(text[token.start : token.end])))
            continue
        number = str(place.line + shifts.get(place.file, 0))
        for word in inner_tokens(text, token) if token.is_directive else [token]:
            if word.text == "__LINE__":
                edits.append(
                    (word.start, word.end, _STAND_IN if token.text == "#define" else number)
                )
            elif word.text in users and token.text != "#define":
                inserted[_line_start(bare, word.start)] = number
    origins = list(unit.origins)
    for start, number in sorted(inserted.items(), reverse=True):
        edits.append((start, start, f"#undef {_STAND_IN}\n#define {_STAND_IN} {number}\n"))
        index = bisect_left(line_ends, start)
        origins[index:index] = [origins[index]] * 2
    return replace(unit, text=replaced(text, edits), origins=tuple(origins))


def _line_start(bare: str, offset: int) -> int:
    """Of the logical line, which goes on past comments and backslashes."""
    start = bare.rfind("\n", 0, offset)
    while start > 0 and bare[start - 1] == "\\":
        start = bare.rfind("\n", 0, start)
    return start + 1
