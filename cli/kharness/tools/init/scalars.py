"""Tells sizes, strides and offsets from the other whole numbers that a kernel takes."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from kharness.languages.declarations import BYTE_TYPES, Slot
from kharness.languages.lexer import Words
from kharness.tools.init.addresses import Carriers
from kharness.tools.init.analysis import Reading

_SIZE = re.compile(
    r"[nmkwh]|(\w+_)?(count|len|length|size)|\w*(width|height|rows|cols|channels)\d*", re.IGNORECASE
)
_NO_SIZE = re.compile(
    r"stride|step|pitch|off|pad|dilat|kernel|(elem|type|local|group|block)_?size", re.IGNORECASE
)
_PLACING = re.compile(r"(\w*?)_?(stride|step|pitch|(?<![a-z])ld|offset|off|ofs)_?(\w*?)")
_SOME_STRIDE = re.compile(r"stride|step|pitch|(?<![a-z])(ld[a-z]?|inc[a-z]?|nb)(?![a-z])")
_NO_OWNER = re.compile(r"pointer|ptr|buffer|buf|data|first_element|bytes|_")
_AXES = ("x", "y", "z", "w", "h")
_WORK_ITEM = re.compile(r"get_(global|group|local)_id|gl_\w+ID")

Measure = Literal["bytes", "elements"]


class Placing(NamedTuple):
    """An argument that says where a tensor's elements lie."""

    kind: Literal["stride", "offset"]
    pointer: Slot
    unit: Measure | None
    """None if the code leaves it open."""
    others: frozenset[str]
    """The other pointers that it moves."""


def is_size(name: str, code: Words) -> bool:
    """By its name, or because it bounds a loop or a work-item's index."""
    if _NO_SIZE.search(name):
        return False
    text = " ".join(code)
    if re.search(rf"; \w+ < {re.escape(name)}\b", text):
        return True
    bounded = re.findall(rf"(\w+)(?: \( \d \))? (?:<|>=) {re.escape(name)} (?:[);?]|&&|\|\|)", text)
    for index in bounded:
        assigned = re.findall(rf"\b{index} = [^;]*", text)
        if _WORK_ITEM.search(" ".join([index, *assigned])):
            return True
    return bool(_SIZE.fullmatch(name))


def may_be_stride(name: str) -> bool:
    return bool(_SOME_STRIDE.search(name.lower()))


def placings_of(numbers: Sequence[str], reading: Reading) -> dict[str, Placing]:
    """A tensor with several strides has none here: their names do not give their axes.

    Nor is a number placed if it also serves a tensor that has none of its own.
    """
    found = {name: one for name in numbers if (one := _placing(name, reading))}
    placed = [(one.kind, one.pointer.name) for one in found.values()]
    counts = Counter(placed)
    strays = [name for name in numbers if name not in found and may_be_stride(name)]
    counts.update(("stride", moved) for name in strays for moved in _moved(name, "stride", reading))
    return {
        name: one
        for name, one in found.items()
        if counts[one.kind, one.pointer.name] == 1
        if all((one.kind, other) in placed for other in one.others)
    }


def _placing(name: str, reading: Reading) -> Placing | None:
    """The name says whose it is, and the code has to agree: `src_offset` may be a zero point."""
    if not (match := _PLACING.fullmatch(name.lower())):
        return None
    kind: Literal["stride", "offset"] = "offset" if match[2].startswith("of") else "stride"
    buffers = [slot for slot in reading.slots if slot.kind == "buffer"]
    owner = match[1] if match[3] in _AXES else match[1] + match[3]
    owners = [slot for slot in buffers if _names(owner, slot.name)]
    if kind == "offset" and len(owners) != 1:
        added = re.findall(rf"(\w+) \)? ?\+=? {re.escape(name)} [);]", " ".join(reading.code))
        owners = [slot for slot in buffers if slot.name in added]
    if len(owners) != 1:
        return None
    pointer = owners[0]
    moved = _moved(name, kind, reading)
    own = moved.pop(pointer.name, set())
    if not own and reading.code.count(name) > 1:
        return None
    is_clear = len(own) == 1 and not pointer.block  # a shader has no pointers whose type would tell
    return Placing(kind, pointer, own.pop() if is_clear else None, frozenset(moved))


def _moved(name: str, kind: str, reading: Reading) -> dict[str, set[Measure | None]]:
    """The pointers that a number moves, each with what it counts there."""
    carriers = Carriers(name, kind == "stride", reading.reached, reading.functions)
    buffers = (slot for slot in reading.slots if slot.kind == "buffer")
    return {slot.name: units for slot in buffers if (units := _units(slot, carriers, reading))}


def _units(pointer: Slot, carriers: Carriers, reading: Reading) -> set[Measure | None]:
    use, found = reading.uses[pointer.name], set[Measure | None]()
    for written, move in use.moves:
        counted = reading.types.resolved(written)
        for is_plain in carriers.uses_in(move):
            if is_plain and counted in BYTE_TYPES:
                found.add("bytes")
            elif is_plain and counted and counted == reading.elements[pointer.name].name:
                found.add("elements")
            else:
                found.add(None)
    return found


def _names(owner: str, pointer: str) -> bool:
    """As `src1` names `srcptr1`, and `x` names `xgm`."""
    owner, pointer = _NO_OWNER.sub("", owner), _NO_OWNER.sub("", pointer.lower())
    rest = pointer.removeprefix(owner)
    return (
        bool(owner) and pointer.startswith(owner) and len(rest) <= 2 and not re.search(r"\d", rest)
    )
