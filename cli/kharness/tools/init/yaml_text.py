"""YAML with comments, which no YAML writer keeps."""

import json
import re
from collections.abc import Iterable

_WIDTH = 76  # of a case, which is indented by four
_PLAIN = re.compile(r"[\w$./][\w$./()' -]*(?<! )")
_OTHER_THAN_TEXT = re.compile(r"true|false|null|\.?\d[\w.-]*", re.IGNORECASE)


def scalar(text: str) -> str:
    """Text as YAML that reads back as the same text."""
    plain = _PLAIN.fullmatch(text) and not _OTHER_THAN_TEXT.fullmatch(text)
    return text if plain else json.dumps(text, ensure_ascii=False)


def comment(note: str) -> str:
    return "# " + " ".join("".join(c if c.isprintable() else " " for c in note).split())


def noted(line: str, note: str) -> list[str]:
    """A line with a comment beside it, or above it where it would not fit."""
    if not note:
        return [line]
    if len(beside := f"{line}  {comment(note)}") + 2 <= _WIDTH:
        return [beside]
    return [comment(note), line]


def section(key: str, note: str, lines: Iterable[str]) -> list[str]:
    indented = [f"  {line}" for line in lines]
    return [f"{key}:  {comment(note)}" if note else f"{key}:", *indented] if indented else []
