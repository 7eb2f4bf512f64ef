"""The blanks that `kharness init` leaves. A catalogue that still has one is refused."""

import re
from collections.abc import Iterator
from typing import Any

from kharness.catalogue.document import Document, KeyPath
from kharness.core.errors import InputError

PLACEHOLDER = "FILL_IN"

_WORD = re.compile(rf"\b{PLACEHOLDER}\b")
_WANTED = {
    "shape": "its sizes, outermost first, such as [H, W]",
    "global": "work-items per dimension, such as [W, H]",
    "local": "work-items per group, such as [64]",
    "expect": "a NumPy expression over the inputs",
    "defines": "what the host code defines it as",
    "args": "what the host code passes",
}


def refuse_placeholders(document: Document, skipped: str | None = None) -> None:
    """`skipped` is a top-level key that is of no use to the caller."""
    found = dict.fromkeys(_blanks(document.data, ()))
    blanks = [path for path in found if path[:1] != (skipped,)]
    if not blanks:
        return
    lines = [f"replace each {PLACEHOLDER}:"]
    for path in blanks:
        keys = [key for key in path if isinstance(key, str) and key not in ("cases", "tensors")]
        wanted = next((_WANTED[key] for key in keys if key in _WANTED), "a value")
        lines.append(f"  line {document.place(path).line}, {'.'.join(keys)}: {wanted}")
    raise InputError("\n".join(lines), document.place(blanks[0]))


def _blanks(value: Any, path: KeyPath) -> Iterator[KeyPath]:
    """The keys whose value holds the placeholder; a list of plain values counts once."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _blanks(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _blanks(item, (*path, index) if isinstance(item, dict) else path)
    elif isinstance(value, str) and _WORD.search(value):
        yield path
