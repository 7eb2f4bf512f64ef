"""The text that a compiler gets for one stage of one variant, and its way back to user files."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from kharness.core.errors import Place
from kharness.languages.files import Unit
from kharness.languages.lexer import blank_comments

# How each compiler spells a position in the text it was given.
_POSITION = re.compile(
    r"(?:^|(?<=error: )|(?<=warning: )|(?<=note: ))"
    r"(?:(?:[^\n:]*\.cl|<kernel>|<source>|<stdin>|\d+):(?P<line>\d+):(?:\d+)?"
    r"(?: <Spelling=(?:<[^>]*>)?[^>]*>)?"
    r"|\d+:(?P<mesa>\d+)\(\d+\)|\d+\((?P<nvidia>\d+)\) ):?",
    re.MULTILINE,
)


class Define(NamedTuple):
    head: str
    """The macro's name, with its parameter list if it has one."""
    value: str
    place: Place

    @property
    def name(self) -> str:
        return self.head.partition("(")[0]


@dataclass(frozen=True)
class Program:
    unit: Unit
    defines: tuple[Define, ...]
    options: tuple[str, ...] = ()
    version: str | None = None
    """The GLSL version; None for OpenCL."""

    @property
    def header(self) -> str:
        # Lines of source rather than -D options, whose quoting differs from driver to driver.
        version = f"#version {self.version}\n" if self.version else ""
        return version + "".join(f"#define {head} {value}\n" for head, value, _ in self.defines)

    @property
    def text(self) -> str:
        return self.header + self.unit.text

    @property
    def reduced_precision(self) -> bool:
        """Whether this is an ES shader that lets the driver compute in half precision."""
        if not (self.version or "").endswith("es"):
            return False
        return _mentions_mediump(self.header) or _mentions_mediump(self.unit.text)

    def origin(self, line: int) -> Place:
        """The user's line behind a line of `text`."""
        whole = Place(self.unit.origins[-1].file)
        places = [whole] * bool(self.version) + [define.place for define in self.defines]
        places += self.unit.origins
        return places[min(line, len(places)) - 1] if line > 0 else whole

    def map_log(self, log: str) -> tuple[str, Place | None]:
        """A compiler log that names the user's files and lines, and its first error's place."""
        places: list[tuple[bool, Place]] = []

        def replace(match: re.Match[str]) -> str:
            place = self.origin(int(match["line"] or match["mesa"] or match["nvidia"]))
            entry = log[log.rfind("\n", 0, match.start()) + 1 :].partition("\n")[0]
            places.append(("error" not in entry.lower(), place))
            return f"{place}:"

        mapped = _POSITION.sub(replace, log)
        return mapped, min(places, key=lambda found: found[0])[1] if places else None


@lru_cache(64)
def _mentions_mediump(text: str) -> bool:
    return bool(re.search(r"\b(?:mediump|lowp)\b(?!\s+u?int\b)", blank_comments(text)))
