"""What a shader takes from the host, read from its expanded source."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kharness.devices.protocol import ImageKind
from kharness.languages.declarations import Slot, Types, members_of
from kharness.languages.lexer import Words, enclosed, split

_TEXTURE = re.compile(r"[iu]?(?:image|sampler)(2D|3D|2DArray)")
_KINDS: dict[str, ImageKind] = {"2D": "image2d", "3D": "image3d", "2DArray": "image2d_array"}
_COMPOUND = re.compile(r"([iud]?)(?:(?:vec|mat)[234x]+|(?:image|sampler)[23]D(?:Array)?)")
_ELEMENTS = {"": "float32", "i": "int32", "u": "uint32", "d": "float64"}
_FORMAT = re.compile(r"(rgba|rg|r)(8|16|32)(f|i|ui|_snorm|)|r11f_g11f_b10f|rgb10_a2(?:ui)?")
_FORMAT_KINDS = {"f": "float", "i": "int", "ui": "uint", "": "unorm", "_snorm": "snorm"}


def shader_slots(words: Words, types: Types) -> Iterator[Slot]:
    for slot in _slots(words, types):
        if compound := _COMPOUND.fullmatch(types.resolved(slot.type)):
            slot = replace(slot, dtype=_ELEMENTS[compound[1]])
        stated = _FORMAT.fullmatch(declared_format(slot) or "")
        if stated and stated[3] in _FORMAT_KINDS:
            slot = replace(
                slot, channels=len(stated[1]), dtype=_FORMAT_KINDS[stated[3]] + stated[2]
            )
        yield slot


def declared_format(slot: Slot) -> str | None:
    """An image's format qualifier. No driver reports it, or minds if the texture differs."""
    words = (word.lower() for word in sorted(slot.qualifiers) if word != slot.name)
    return next(filter(_FORMAT.fullmatch, words), None) if "image" in slot.type else None


def format_of(channels: int, dtype: str) -> str:
    kind, bits = dtype.rstrip("0123456789"), re.sub(r"\D", "", dtype)
    return "rgba"[:channels] + bits + {name: end for end, name in _FORMAT_KINDS.items()}[kind]


def _slots(words: Words, types: Types) -> Iterator[Slot]:
    for item in split(words, ";"):
        if not {"uniform", "buffer"} & set(item):
            continue
        item = _after_functions(item)
        head = item[: item.index("{")] if "{" in item else item
        qualifiers, block = frozenset(head), head[-1] if "{" in item else None
        if "buffer" in head and block:
            members = list(members_of(enclosed(item, len(head))))
            for first in members[:1]:
                name = first.name if len(members) == 1 else block
                qualifiers |= first.qualifiers
                yield Slot(name, "buffer", members[-1].type, qualifiers, is_raw=True, block=block)
        elif "uniform" in head:
            for slot in members_of(enclosed(item, len(head)) if block else item):
                yield from _uniform(replace(slot, qualifiers=qualifiers, block=block), types)


def _after_functions(item: Words) -> Words:
    """No semicolon ends a function, so one may stand before the declaration."""
    while "{" in item and item[(opening := item.index("{")) - 1] == ")":
        item = item[opening + len(enclosed(item, opening)) + 2 :]
    return item


def _uniform(slot: Slot, types: Types) -> Iterator[Slot]:
    if texture := _TEXTURE.fullmatch(slot.type):
        if "sampler" in slot.type:
            slot = replace(slot, qualifiers=slot.qualifiers | {"readonly"})
        yield replace(slot, kind=_KINDS[texture[1]])
    elif slot.type in types.structs and not slot.is_array:
        for member in types.structs[slot.type]:
            yield from _uniform(replace(member, name=f"{slot.name}.{member.name}"), types)
    else:
        yield slot
