"""Users' text and numbers, spelled so that they stay text and numbers in C."""

import re

import numpy as np

_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n"}
_LONGEST_NAME = 48


def string(text: str) -> str:
    """Octal escapes end after three digits. Two question marks could begin a trigraph."""
    spelled = (
        _ESCAPES.get(chr(byte)) or (chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")
        for byte in text.encode(errors="replace")
    )
    return '"' + re.sub(r"(?<=\?)\?", r"\\?", "".join(spelled)) + '"'


def comment(text: str) -> str:
    """One line, which no backslash or trigraph joins to the next."""
    line = "".join(one if one.isprintable() else " " for one in text.replace("\\", "/"))
    return "// " + re.sub(r"\?{2,}", "?", line).strip()


def number(value: np.generic) -> str:
    """With the fewest digits that give the same bits."""
    if isinstance(value, np.floating):
        if np.isfinite(value):
            return f"{value!s}f" if value.itemsize == 4 else str(value)
        return ("-" if np.signbit(value) else "") + ("NAN" if np.isnan(value) else "INFINITY")
    whole = int(value.item())
    if whole == -(2**63):  # its size is no signed number
        return "INT64_MIN"
    return f"{whole}u" if whole >= 2**63 else str(whole)


def ordinal(number: int) -> str:
    """What tells a name from the first of its kind."""
    return f"_{number}" if number > 1 else ""


class Names:
    """Words that are safe as identifiers and as file names, and distinct even ignoring case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, wanted: str) -> str:
        name = stem = re.sub(r"[^A-Za-z0-9_]+", "_", wanted)[:_LONGEST_NAME]
        count = 1
        while name.lower() in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name.lower())
        return name
