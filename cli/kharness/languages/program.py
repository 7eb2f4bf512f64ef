"""The text that a compiler gets for one stage of one variant, and its way back to user files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kharness.core.errors import Place

if TYPE_CHECKING:
    from kharness.languages.language import Language

# What compilers call the text that they were given. A position in one of their headers is not it.
_OWN_TEXT = (
    r"[^\n:]*\.cl"  # PoCL, Oclgrind, Mesa
    r"|[^\n:]*/CompileSource"  # AMD ROCm
    r"|<(?:kernel|source|stdin|program source)>"  # NVIDIA, Mali, Apple
    r"|BC-src-code"  # Adreno
    r"|\d*"  # Intel, and older NVIDIA
)
_POSITIONS = (
    rf"(?:{_OWN_TEXT}):(\d+):\d+(?: <Spelling=(?:<[^>]*>)?[^>]*>)?:",  # any Clang
    r'"[^"\n]*\.cl", line (\d+):',  # AMD before ROCm
    r"\d+:(\d+)\(\d+\):",  # GLSL: Mesa
    r"\d+\((\d+)\) :",  # GLSL: NVIDIA
    rf"(?:{_OWN_TEXT}):(\d+):",  # GLSL: AMD, Intel, Mali and Adreno
)
_POSITION = re.compile(
    rf"(?:^|(?<=error: )|(?<=warning: )|(?<=note: ))(?:{'|'.join(_POSITIONS)})",
    re.MULTILINE | re.IGNORECASE,
)


class Define(NamedTuple):
    head: str
    """The macro's name, with its parameter list if it has one."""
    value: str
    place: Place

    @property
    def name(self) -> str:
        return self.head.partition("(")[0]


@dataclass(frozen=True, eq=False)
class Unit:
    """A prelude and a source file with their includes, and the origin of every line."""

    text: str
    origins: tuple[Place, ...]
    hashes: Mapping[Path, str]
    """SHA-256 of each file read."""
    path: Path
    edited_from: str | None = None
    """The text of which this is one of many small edits, some of which may not build.

    An edit declares no name at file scope, and changes no directive but for a macro's body.
    """

    def origin_at(self, offset: int) -> Place:
        return self.origins[self.text.count("\n", 0, offset)]


@dataclass(frozen=True)
class Program:
    language: "Language"
    unit: Unit
    defines: tuple[Define, ...]
    options: tuple[str, ...] = ()
    preamble: str = ""
    """Lines that the language demands before all others."""

    @property
    def header(self) -> str:
        # Lines of source rather than -D options, whose quoting differs from driver to driver.
        lines = (f"#define {head} {value}\n" for head, value, _ in self.defines)
        return self.preamble + "".join(lines)

    @property
    def text(self) -> str:
        return self.header + self.unit.text

    @property
    def macros(self) -> dict[str, str]:
        return host_macros(self.defines, self.options)

    def origin(self, line: int) -> Place:
        """The user's line behind a line of `text`."""
        whole = Place(self.unit.origins[-1].file)
        places = [whole for _ in self.preamble.splitlines()]
        places += [*(define.place for define in self.defines), *self.unit.origins]
        return places[min(line, len(places)) - 1] if line > 0 else whole

    def map_log(self, log: str) -> tuple[str, Place | None]:
        """A compiler log that names the user's files and lines, and its first error's place."""
        errors: list[Place] = []
        others: list[Place] = []

        def mapped(match: re.Match[str]) -> str:
            place = self.origin(int(next(filter(None, match.groups()))))
            entry = log[log.rfind("\n", 0, match.start()) + 1 :].partition("\n")[0]
            (errors if "error" in entry.lower() else others).append(place)
            return f"{place}:"

        return _POSITION.sub(mapped, log), next(iter(errors + others), None)


def error_lines(log: str) -> list[int]:
    """The lines of the compiled text on which the log has an error."""
    found = (_POSITION.search(entry) for entry in log.splitlines() if "error" in entry.lower())
    return [int(next(filter(None, match.groups()))) for match in found if match]


def host_macros(defines: tuple[Define, ...], options: tuple[str, ...]) -> dict[str, str]:
    """Head to value, for each macro that comes from `defines` or from a -D option."""
    macros: dict[str, str] = {}
    for letter, head, value in re.findall(r"(?:^| )-([DU]) ?([^\s=]+)(=\S*)?", " ".join(options)):
        macros.pop(head, None)
        if letter == "D":
            macros[head] = value[1:] if value else "1"
    return macros | {define.head: define.value for define in defines}
