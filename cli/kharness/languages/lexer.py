"""Just enough lexing of C-like source to tell code from comments, strings and directives."""

import re
from collections.abc import Iterator
from typing import NamedTuple

STRING = r'"(?:\\.|[^"\\\n])*"'
CHARACTER = r"'(?:\\.|[^'\\\n])'"
COMMENT = r"//(?:\\\n|[^\n])*|/\*.*?\*/"
IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*")

_SKIPPED = re.compile(f"({COMMENT})|{STRING}|{CHARACTER}", re.DOTALL)
_TOKEN = re.compile(
    rf"^[ \t]*#[ \t]*(?P<directive>\w*)(?P<rest>(?:\\\n|[^\n])*)|{STRING}|{CHARACTER}|\w+|\S",
    re.MULTILINE,
)


class Token(NamedTuple):
    """A word or symbol, or a whole directive: then `text` is `#name` and `rest` its operands."""

    text: str
    start: int
    rest: str = ""


def blank_comments(text: str) -> str:
    """The text with spaces for comments. Every offset and line number stays the same."""
    return _SKIPPED.sub(lambda m: re.sub(r"[^\n]", " ", m[0]) if m[1] else m[0], text)


def tokens(text: str) -> Iterator[Token]:
    # A comment that spans lines inside a directive does not end the directive.
    joined = _SKIPPED.sub(lambda m: " " * len(m[0]) if m[1] else m[0], text)
    for match in _TOKEN.finditer(joined):
        if match["directive"] is None:
            yield Token(match[0], match.start())
        else:
            rest = match["rest"].replace("\\\n", " ").strip()
            yield Token(f"#{match['directive']}", match.start(), rest)
