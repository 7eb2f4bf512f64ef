"""What an entry point takes from the host, read from its expanded source."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kharness.languages.opencl.arguments import Kind, opencl_parameter
from kharness.languages.preprocessor import Words, enclosed, split, without_calls

_QUALIFIER = re.compile(
    r"(__)?(global|local|constant|private|const|restrict(__)?|volatile|(read|write)_?only|read_write"
    r"|uniform|buffer|coherent|highp|mediump|lowp|struct|signed)|\*"
)
_TEXTURE = re.compile(r"[iu]?(?:image|sampler)([23])D")


@dataclass(frozen=True)
class Slot:
    """A kernel argument, a uniform or a storage block."""

    name: str
    kind: Kind
    type: str
    """The type of the value, or of what it points to."""
    qualifiers: frozenset[str] = frozenset()
    """Without leading underscores; a shader's include the words of `layout(...)`."""
    is_array: bool = False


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
            members = list(_members(enclosed(words, opening)))
            self.structs |= dict.fromkeys([words[opening - 1], words[-1]], members)
        elif words[:1] == ["typedef"]:
            self.aliases |= {slot.name: self.resolved(slot.type) for slot in _declared(words[1:])}

    def resolved(self, name: str) -> str:
        return self.aliases.get(name, name)


def opencl_slots(words: Words, kernel: str) -> Iterator[Slot]:
    """`words` are the kernel's definition."""
    words = without_calls(words, "__attribute__")
    for part in split(enclosed(words, words.index(kernel) + 1), ","):
        for slot in _declared(part):
            is_pointer = "*" in part or slot.is_array
            space = ("local" if "local" in slot.qualifiers else "global") * is_pointer
            if "*" in part and "const" not in part[: part.index("*")]:  # `* const` binds no data
                slot = replace(slot, qualifiers=slot.qualifiers - {"const"})
            yield replace(slot, kind=opencl_parameter(slot.name, slot.type, space).kind)


def shader_slots(words: Words, types: Types) -> Iterator[Slot]:
    for item in split(words, ";"):
        if not {"uniform", "buffer"} & set(item):
            continue
        item = _after_functions(item)
        head = item[: item.index("{")] if "{" in item else item
        qualifiers = frozenset(head)
        if "buffer" in head and "{" in item:
            members = list(_members(enclosed(item, len(head))))
            for first in members[:1]:
                name = first.name if len(members) == 1 else head[-1]
                yield Slot(name, "buffer", members[-1].type, qualifiers | first.qualifiers)
        elif "uniform" in head:
            body = enclosed(item, len(head)) if "{" in item else item
            for slot in _members(body):
                yield from _uniform(replace(slot, qualifiers=qualifiers), types)


def _after_functions(item: Words) -> Words:
    """No semicolon ends a function, so one may stand before the declaration."""
    while "{" in item and item[(opening := item.index("{")) - 1] == ")":
        item = item[opening + len(enclosed(item, opening)) + 2 :]
    return item


def _uniform(slot: Slot, types: Types) -> Iterator[Slot]:
    if texture := _TEXTURE.fullmatch(slot.type):
        yield replace(slot, kind="image2d" if texture[1] == "2" else "image3d")
    elif slot.type in types.structs and not slot.is_array:
        for member in types.structs[slot.type]:
            yield from _uniform(replace(member, name=f"{slot.name}.{member.name}"), types)
    else:
        yield slot


def _members(words: Words) -> Iterator[Slot]:
    for part in split(words, ";"):
        yield from _declared(without_calls(part, "layout"))


def _declared(words: Words) -> Iterator[Slot]:
    """The names of one declaration, such as `const float a, b[4]`."""
    qualifiers = frozenset(word.strip("_") for word in words if _QUALIFIER.fullmatch(word))
    type_name = ""
    for part in split(words, ","):
        end = next((i for i, word in enumerate(part) if word in ("[", "=")), len(part))
        *before, name = [word for word in part[:end] if not _QUALIFIER.fullmatch(word)] or [""]
        if before:
            base = "int" if before[-1] == "unsigned" else before[-1]
            type_name = "u" * ("unsigned" in before) + base
        if type_name and name.isidentifier():
            yield Slot(name, "value", type_name, qualifiers, "[" in part[end : end + 1])
