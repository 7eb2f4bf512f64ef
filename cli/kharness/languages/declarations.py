"""Declarations of C-like languages, read from expanded source."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kharness.devices.protocol import ParameterKind
from kharness.languages.lexer import Words, enclosed, split, without_calls

_QUALIFIER = re.compile(
    r"(__)?(global|local|constant|private|const|restrict(__)?|volatile|(read|write)_?only|read_write"
    r"|uniform|buffer|coherent|highp|mediump|lowp|struct|signed)|\*"
)


@dataclass(frozen=True)
class Slot:
    """A kernel argument, a uniform or a storage block."""

    name: str
    kind: ParameterKind
    type: str
    """The type of the value, or of what it points to."""
    qualifiers: frozenset[str] = frozenset()
    """Without leading underscores; a shader's include the words of `layout(...)`."""
    is_array: bool = False
    is_raw: bool = False
    """Whether its type may be that of bytes or words, and not of the tensor's elements."""
    dtype: str | None = None
    """The element type, where the language tells it."""
    channels: int = 4
    block: str | None = None


class Types:
    """The source's typedefs and structs."""

    def __init__(self, words: Words) -> None:
        self.aliases: dict[str, str] = {}
        self.structs: dict[str, list[Slot]] = {}
        for at, word in enumerate(words):
            if word in ("typedef", "struct"):
                self._read(without_calls(next(split(words[at:], ";"), []), "__attribute__"))

    def _read(self, words: Words) -> None:
        if "{" in words[1:4] and "struct" in words[:2]:
            opening = words.index("{")
            members = list(members_of(enclosed(words, opening)))
            self.structs |= dict.fromkeys([words[opening - 1], words[-1]], members)
        elif words[:1] == ["typedef"]:
            self.aliases |= {slot.name: self.resolved(slot.type) for slot in declared(words[1:])}

    def resolved(self, name: str) -> str:
        return self.aliases.get(name, name)


def members_of(words: Words) -> Iterator[Slot]:
    for part in split(words, ";"):
        yield from declared(without_calls(part, "layout"))


def declared(words: Words) -> Iterator[Slot]:
    """The names of one declaration, such as `const float a, b[4]`."""
    qualifiers = frozenset(word.strip("_") for word in words if _QUALIFIER.fullmatch(word))
    type_name = ""
    for part in split(words, ","):
        end = next((i for i, word in enumerate(part) if word in ("[", "=")), len(part))
        *before, name = [word for word in part[:end] if not _QUALIFIER.fullmatch(word)] or [""]
        if before:
            base = "int" if before[-1] == "unsigned" else before[-1]
            type_name = f"u{base}" if "unsigned" in before else base
        if type_name and name.isidentifier():
            yield Slot(name, "value", type_name, qualifiers, "[" in part[end : end + 1])
