"""What an argument holds, as far as its declaration and its use settle that."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from kharness.catalogue.expressions import evaluate
from kharness.core.errors import InputError
from kharness.languages.declarations import Slot, Types
from kharness.tensors.dtypes import NUMPY_NAMES
from kharness.tools.init.flow import Use

_DIGITS = "0123456789"
_VECTOR = re.compile(r"(?:[iud]?vec|u?(?:char|short|int|long)|half|float|double)(\d+)")
_SIZED = re.compile(r"(u?int(?:8|16|32|64)|float(?:16|32|64))_t")  # GLSL's explicit types
_TEXELS = {"imagef": "float32", "imagei": "int32", "imageui": "uint32", "imageh": "float16"}


class Element(NamedTuple):
    """At most one of `dtype`, `macro` and `fields` is set. With none, it is not known."""

    dtype: str = ""
    macro: str = ""
    """The host's macro for the type."""
    fields: Mapping[str, str] | None = None
    lanes: int = 1
    note: str = ""
    spacing: str = ""
    """What to know when counting its scalars."""
    name: str = ""
    """The source's name for one scalar or struct of it."""
    needs_alignment: bool = False
    """Whether the code takes it through a pointer to vectors, or to another type."""

    @property
    def content(self) -> object:
        return self.dtype or self.macro or self.fields


class Elements:
    def __init__(self, types: Types, type_macros: Collection[str]) -> None:
        self.types, self.type_macros = types, type_macros

    def of(self, slot: Slot, use: Use | None) -> Element:
        if slot.dtype:
            return Element(slot.dtype, spacing=self._spacing(slot))
        if use is None or slot.kind == "local":
            return self.named(slot.type)
        if slot.kind != "buffer":
            return _texel(use)
        element = self._as_used(slot, use) if slot.is_raw else self._declared(slot, use)
        used = [self.named(name) for name in use.types]
        is_wide = any(one.lanes > 1 or one.content != element.content for one in used)
        return element._replace(needs_alignment=is_wide, spacing=self._spacing(slot))

    def _as_used(self, slot: Slot, use: Use) -> Element:
        """A pointer to bytes may stand for any memory. It holds what it is read or written as."""
        names = use.types or ([slot.type] if slot.block and not use.is_lost else [])
        found = [self.named(name) for name in names]
        if found and all(one.content == found[0].content for one in found):
            return found[0]
        return Element(note=f"used as {' and '.join(names)}" if names else "")

    def _spacing(self, slot: Slot) -> str:
        name = self.types.resolved(slot.type)
        if "std140" in slot.qualifiers:
            return "under std140 an array's items are padded to 16 bytes"
        if vector := _VECTOR.fullmatch(name):
            return f"{4 if vector[1] == '3' else vector[1]} to each {slot.type}"
        return ""

    def _declared(self, slot: Slot, use: Use) -> Element:
        """Unless the code only ever takes it for something else."""
        element = self.named(slot.type)
        if use.types and all(self.named(name).content != element.content for name in use.types):
            return Element(note=f"declared as {slot.type}, used as {' and '.join(use.types)}")
        return element

    def named(self, written: str) -> Element:
        name = self.types.resolved(written)
        scalar = name if name in self.type_macros else name.rstrip(_DIGITS)
        lanes = int(name[len(scalar) :] or 1)
        if scalar in self.type_macros:
            return Element(macro=scalar, lanes=lanes, name=scalar)
        if scalar in NUMPY_NAMES:
            return Element(NUMPY_NAMES[scalar], lanes=lanes, name=scalar)
        if sized := _SIZED.fullmatch(name):
            return Element(sized[1], name=name)
        if fields := self._fields(name):
            return Element(fields=fields, name=name)
        return Element(note=f"declared as {written}" if written else "")

    def _fields(self, name: str) -> dict[str, str] | None:
        """Of a struct whose members are scalars, or arrays of them."""
        if name in self.types.irregular:
            return None
        fields = {}
        for member in self.types.structs.get(name, ()):
            type_name = self.types.resolved(member.type)
            sized = _SIZED.fullmatch(type_name)
            dtype = sized[1] if sized else NUMPY_NAMES.get(type_name)
            length = _length(member)
            if not dtype or length is None or "*" in member.qualifiers:
                return None
            fields[member.name] = f"{dtype}[{length}]" if member.is_array else dtype
        return fields or None


def _length(member: Slot) -> int | None:
    try:
        value = evaluate(member.length.replace("/", "//"), {}) if member.is_array else 1
    except InputError:
        return None
    return value if isinstance(value, int) else None


def _texel(use: Use) -> Element:
    found = {dtype for call in use.calls for end, dtype in _TEXELS.items() if call.endswith(end)}
    if len(found) != 1:
        return Element()
    dtype = found.pop()
    return Element(dtype, note="or any format that is read so" if dtype != "float16" else "")
