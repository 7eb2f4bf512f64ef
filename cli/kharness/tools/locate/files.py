"""Relates the lines that the compiler gets to the files, which may hold them in strings."""

import re
from difflib import unified_diff
from pathlib import Path

from kharness.core.errors import Place
from kharness.tools.mutate.mutants import Mutant

_NO_NEWLINE = "\n\\ No newline at end of file\n"


def diff_of(mutant: Mutant) -> str | None:
    """A patch for the file as it is; None if its lines are not those that were edited."""
    file = mutant.place.file
    old = _lines(file)
    new = old.copy()
    for place, before, after in mutant.changes:
        if place.file != file or not (line := _line(old, place)):
            return None
        code = line.rstrip("\r\n")
        if code != before.rstrip("\r"):
            return None
        new[place.line - 1] = after.rstrip("\r") + line[len(code) :]
    name = f"{file}\t" if " " in file else file  # `patch` would end the name at the space
    lines = unified_diff(old, new, name, name)
    return "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in lines)


def runs_on(place: Place, code: str) -> bool:
    """Whether the file's line holds only a part of the code, as when strings are joined."""
    line = _line(_lines(place.file), place)
    return bool(line) and len(code.strip()) > len(line.strip())


def _line(lines: list[str], place: Place) -> str:
    return lines[place.line - 1] if 0 < place.line <= len(lines) else ""


def _lines(file: str) -> list[str]:
    """With their endings. A file that cannot be read as UTF-8 has none."""
    try:
        return re.findall(r".*\n|.+", Path(file).read_bytes().decode())
    except (OSError, UnicodeDecodeError):
        return []
