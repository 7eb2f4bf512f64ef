"""OpenCL's parameter types, and values as their bytes."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from kharness.core.errors import InputError
from kharness.devices.protocol import IMAGE_KINDS, Parameter, ParameterKind
from kharness.tensors.dtypes import NUMPY_NAMES, packed

_VECTOR = re.compile(r"([a-z]+?)(2|3|4|8|16)?")
_QUALIFIERS = re.compile(
    r"\b(__)?(const|restrict|volatile|private|read_only|write_only|read_write)\b"
)
_OPAQUE: dict[str, ParameterKind] = {
    **{f"{kind}_t": kind for kind in IMAGE_KINDS},
    "sampler_t": "sampler",
}
_OTHER_IMAGE = re.compile(r"image[12]d(_buffer|_array|_msaa|_depth)*_t")


def opaque_kind(type_name: str) -> ParameterKind | None:
    """For the language's own image and sampler types."""
    bare = _QUALIFIERS.sub("", type_name).strip()
    return _OPAQUE.get(bare) or ("other-image" if _OTHER_IMAGE.fullmatch(bare) else None)


def is_built_in_number(type_name: str) -> bool:
    """A scalar or a vector, by the name that a driver gives it."""
    match = _VECTOR.fullmatch(type_name)
    return bool(match and match[1] in NUMPY_NAMES)


def parse_declaration(text: str) -> Parameter:
    """One entry of a catalogue's `signature`, such as `global const float *src`."""
    pattern = r"(?:(?:__)?(global|constant|local)\s+)?(\w[\w\s]*?)(\s*\*\s*|\s+)(\w+)"
    if not (match := re.fullmatch(pattern, _QUALIFIERS.sub("", text).strip())):
        raise InputError(f"cannot read '{text}' in 'signature'; write it like 'global float* src'")
    space, type_name, star, name = match.groups()
    if not space and "*" not in star:
        return Parameter(name, "value", type_name)
    kind: ParameterKind = "local" if space == "local" else "buffer"
    return Parameter(name, kind, type_name + star.strip(), space or "global")


class Field(NamedTuple):
    """A scalar or a vector."""

    scalar: str
    length: int

    @property
    def room(self) -> int:
        """In scalars. A vector of three has a fourth, which pads it."""
        return 4 if self.length == 3 else self.length


def fields_of(type_name: str, types: Mapping[str, str]) -> list[Field]:
    """Of a by-value argument's type. Only a struct has several."""
    bare = type_name.removeprefix("struct ")
    return [_field(name.strip()) for name in types.get(bare, types.get(type_name, bare)).split(",")]


def pack(value: Any, type_name: str, types: Mapping[str, str]) -> bytes:
    """A by-value argument as the bytes of a scalar, a vector or a struct of those."""
    fields = fields_of(type_name, types)
    if len(fields) == 1:
        return _pack_field(value, fields[0])
    if not isinstance(value, list | tuple) or len(value) != len(fields):
        raise InputError(f"needs a list of {len(fields)} values, one per field")
    parts = [_pack_field(item, field) for item, field in zip(value, fields, strict=True)]
    content = b""
    for part in parts:  # each field is aligned to its own size
        content += bytes(-len(content) % len(part)) + part
    return content + bytes(-len(content) % max(map(len, parts)))


def zeros(type_name: str) -> bytes:
    """Of a built-in number's type."""
    field = _field(type_name)
    return _pack_field([0] * field.length, field)


def _field(type_name: str) -> Field:
    match = _VECTOR.fullmatch(re.sub(r"^unsigned$", "uint", type_name).replace("unsigned ", "u"))
    if not match or match[1] not in NUMPY_NAMES:
        raise InputError(
            f"has the unknown type '{type_name}'; say what it is: types: {{{type_name}: int}}"
        )
    return Field(match[1], int(match[2] or 1))


def _pack_field(value: Any, field: Field) -> bytes:
    content = packed(value, NUMPY_NAMES[field.scalar], field.length)
    return content.ljust(len(content) // field.length * field.room, b"\0")
