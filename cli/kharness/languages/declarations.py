"""Declarations of C-like languages, read from expanded source."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kharness.devices.protocol import ParameterKind
from kharness.languages.lexer import Words, enclosed, outer, split, without_calls

BYTE_TYPES = ("char", "uchar", "void")
"""A pointer to one of these may be to anything."""

_QUALIFIER = re.compile(
    r"(__)?(global|local|constant|private|const|restrict(__)?|volatile|(read|write)_?only|read_write"
    r"|uniform|buffer|coherent|highp|mediump|lowp|struct|union|enum)|\*"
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
    length: str = ""
    """What stands between an array's outermost brackets."""
    is_hidden: bool = False
    """Whether only the compiler found it, so that nothing is known of its use."""


class Types:
    """The source's typedefs and structs."""

    def __init__(self, words: Words) -> None:
        self.aliases: dict[str, str] = {}
        self.structs: dict[str, list[Slot]] = {}
        self.pointers: dict[str, frozenset[str]] = {}
        """The aliases that are pointers, each with its qualifiers."""
        self.irregular: set[str] = set()
        """Unions, arrays, and structs whose members may not lie where C's rules would put them."""
        for at, word in enumerate(words):
            if word == "typedef" or (word == "struct" and words[at - 1] != "typedef"):
                self._read(next(split(words[at:], ";"), []))

    def _read(self, whole: Words) -> None:
        words = without_calls(whole, "__attribute__")
        if "{" not in words[1:4]:
            for slot in declared(words[1:]) if words[:1] == ["typedef"] else ():
                self._alias(slot)
            return
        opening = words.index("{")
        names = {words[opening - 1], words[-1]} - {"struct", "union", "enum", "}"}
        if "enum" in words[:2]:
            self.aliases |= dict.fromkeys(names, "int")
            return
        self.structs |= {name: list(members_of(enclosed(words, opening))) for name in names}
        if {"union", ":", "__attribute__"} & set(whole) or words.count("{") > 1:
            self.irregular |= names

    def _alias(self, slot: Slot) -> None:
        self.aliases[slot.name] = self.resolved(slot.type)
        if "*" in slot.qualifiers or slot.type in self.pointers:
            self.pointers[slot.name] = slot.qualifiers | self.pointers.get(slot.type, frozenset())
        if slot.is_array or slot.type in self.irregular:
            self.irregular.add(slot.name)

    def resolved(self, name: str) -> str:
        return self.aliases.get(name, name)


def members_of(words: Words) -> Iterator[Slot]:
    for part in split(words, ";"):
        yield from declared(without_calls(part, "layout"))


def declared(words: Words) -> Iterator[Slot]:
    """The names of one declaration, such as `const float a, b[4], (*c)[2]`."""
    type_name, qualifiers = "", frozenset[str]()
    for part in map(_ungrouped, split(words, ",")):
        end = next((i for i, word in enumerate(part) if word in ("[", "=")), len(part))
        # The last word is the name, even if another language has it for a qualifier.
        *before, name = outer(part[:end]) or [""]
        if not type_name:
            type_name = _type_in(before)
            qualifiers = frozenset(w.strip("_") for w in before if _QUALIFIER.fullmatch(w)) - {"*"}
        if type_name and name.isidentifier():
            is_array = "[" in part[end : end + 1]
            own = qualifiers | {"*"} if "*" in before else qualifiers
            length = " ".join(part[end + 1 : -1]) if is_array else ""
            yield Slot(name, "value", type_name, own, is_array, length=length)


def _ungrouped(part: Words) -> Words:
    """Without the brackets of `(*name)`."""
    for at in range(len(part) - 1):
        if list(part[at : at + 2]) == ["(", "*"] and "=" not in part[:at]:
            inside = enclosed(part, at)
            return [*part[:at], *inside, *part[at + len(inside) + 2 :]]
    return part


def _type_in(words: Words) -> str:
    """In one word: `unsigned long int` is `ulong`."""
    names = [word for word in words if not _QUALIFIER.fullmatch(word)]
    if names and not {"signed", "unsigned", "short", "long"} & set(names):
        return names[-1]
    base = next((word for word in ("char", "short", "long") if word in names), "int")
    if "unsigned" in names:
        return f"u{base}"
    return base if names else ""
