"""Tells sizes, strides and offsets from the other whole numbers that a kernel takes."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from kharness.languages.declarations import Slot
from kharness.languages.lexer import Words
from kharness.tools.init.flow import Use

_SIZE = re.compile(
    r"[nmkwh]|(\w+_)?(count|len|length|size)|\w*(width|height|rows|cols|channels)\d*", re.IGNORECASE
)
_NO_SIZE = re.compile(
    r"stride|step|pitch|off|pad|dilat|kernel|(elem|type|local|group|block)_?size", re.IGNORECASE
)
_PLACING = re.compile(r"(\w*?)_?(stride|step|pitch|(?<![a-z])ld|offset|off|ofs)_?(\w*?)")
_SOME_STRIDE = re.compile(r"stride|step|pitch|(?<![a-z])(ld[a-z]?|inc[a-z]?|nb)(?![a-z])")
_NO_OWNER = re.compile(r"pointer|ptr|buffer|buf|data|first_element|bytes|_")
_WORK_ITEM = re.compile(r"get_(global|group|local)_id|gl_\w+ID")


class Placing(NamedTuple):
    """An argument that says where a tensor's elements lie."""

    kind: Literal["stride", "offset"]
    pointer: Slot
    unit: Literal["bytes", "elements"] | None
    """None if the code leaves it open."""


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


def placing_of(
    name: str, buffers: Sequence[tuple[Slot, Use]], code: Words, is_vector: Sequence[str]
) -> Placing | None:
    """By a name such as `src_step`, or for an offset by being added to one pointer alone."""
    if not (match := _PLACING.fullmatch(name.lower())):
        return None
    kind: Literal["stride", "offset"] = "offset" if match[2].startswith("of") else "stride"
    text, word = " ".join(code), re.escape(name)
    owners = [pair for pair in buffers if _names(match[1] + match[3], pair[0].name)]
    if kind == "offset" and len(owners) != 1:
        added = re.findall(rf"(\w+) \)? ?\+=? {word} [);]", text)
        owners = [pair for pair in buffers if pair[0].name in added]
    if len(owners) != 1:
        return None
    pointer, use = owners[0]
    if pointer.block:  # a shader has no pointers whose type would tell
        return Placing(kind, pointer, None)
    if re.search(rf"\b{word} (/|>>)", text) or (use.is_lost and not pointer.is_raw):
        return Placing(kind, pointer, None)
    as_bytes = rf"char (const )?\* \) (\( )?{re.escape(pointer.name)} \)? ?\+ {word}\b"
    if re.search(as_bytes, text) or (pointer.is_raw and _is_added_first(pointer, text)):
        return Placing(kind, pointer, "bytes")
    is_plain = (
        use.casts <= {pointer.type} and pointer.name not in is_vector and "sizeof" not in code
    )
    return Placing(kind, pointer, "elements" if is_plain else None)


def _is_added_first(pointer: Slot, text: str) -> bool:
    """Whether no cast stands right before the pointer, which would change what is counted."""
    return not re.search(rf"(?<!char) \* \) {re.escape(pointer.name)}\b", text)


def _names(owner: str, pointer: str) -> bool:
    """As `src1` names `srcptr1`, and `x` names `xgm`."""
    owner, pointer = _NO_OWNER.sub("", owner), _NO_OWNER.sub("", pointer.lower())
    rest = pointer.removeprefix(owner)
    return (
        bool(owner) and pointer.startswith(owner) and len(rest) <= 2 and not re.search(r"\d", rest)
    )
