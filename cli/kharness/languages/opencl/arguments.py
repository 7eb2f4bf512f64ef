"""What a compiled kernel asks for, and the OpenCL types that describe it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from kharness.core.errors import InputError
from kharness.tensors.dtypes import NUMPY_NAMES, convert

Kind = Literal["buffer", "image2d", "image3d", "local", "sampler", "value"]

_VECTOR = re.compile(r"([a-z]+?)(2|3|4|8|16)?")
_QUALIFIERS = re.compile(
    r"\b(__)?(const|restrict|volatile|private|read_only|write_only|read_write)\b"
)


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    declared: str
    """The type, as the source spells it."""
    aliases: tuple[str, ...] = ()
    """Other names that it binds by."""
    dtype: str | None = None
    """A GL value's element type, or the type that a GL image is read as."""
    count: int = 1
    """Elements in a GL value."""
    may_shrink: bool = False
    """A GL array that the driver may have cut to the part that the shader uses."""
    itemsize: int = 4
    """Bytes per element of the array that ends a GL storage block."""

    def __str__(self) -> str:
        return f"{self.declared} {self.name}"


def opencl_parameter(name: str, type_name: str, space: str) -> Parameter:
    """`space` is global, constant, local or empty."""
    kind: Kind = "value"
    if type_name.startswith("image"):
        kind, space = "image3d" if type_name == "image3d_t" else "image2d", ""
    elif type_name == "sampler_t":
        kind = "sampler"
    elif space:
        kind = "local" if space == "local" else "buffer"
    return Parameter(name, kind, f"{space} {type_name}".strip())


def parse_declaration(text: str) -> Parameter:
    """One entry of a catalogue's `signature`, such as `global const float *src`."""
    pattern = r"(?:(?:__)?(global|constant|local)\s+)?(\w[\w\s]*?)(\s*\*\s*|\s+)(\w+)"
    if not (match := re.fullmatch(pattern, _QUALIFIERS.sub("", text).strip())):
        raise InputError(f"cannot read '{text}' in 'signature'; write it like 'global float* src'")
    space, type_name, star, name = match.groups()
    return opencl_parameter(name, type_name + star.strip(), space or "global" * ("*" in star))


def pack_opencl(value: Any, type_name: str, types: Mapping[str, str]) -> bytes:
    """A by-value argument as the bytes of a scalar, a vector or a struct of those."""
    bare = type_name.removeprefix("struct ")
    fields = [field.strip() for field in types.get(bare, types.get(type_name, bare)).split(",")]
    if len(fields) == 1:
        return _pack_field(value, fields[0])
    if not isinstance(value, list | tuple) or len(value) != len(fields):
        raise InputError(f"needs a list of {len(fields)} values, one per field")
    parts = [_pack_field(item, field) for item, field in zip(value, fields, strict=True)]
    packed = b""
    for part in parts:  # each field is aligned to its own size
        packed += bytes(-len(packed) % len(part)) + part
    return packed + bytes(-len(packed) % max(map(len, parts)))


def _pack_field(value: Any, type_name: str) -> bytes:
    match = _VECTOR.fullmatch(re.sub(r"^unsigned$", "uint", type_name).replace("unsigned ", "u"))
    if not match or match[1] not in NUMPY_NAMES:
        raise InputError(
            f"has the unknown type '{type_name}'; say what it is: types: {{{type_name}: int}}"
        )
    count = int(match[2] or 1)
    packed = elements(value, NUMPY_NAMES[match[1]], count)
    return packed + bytes(len(packed) // 3 if count == 3 else 0)


def elements(value: Any, dtype: str, count: int, may_shrink: bool = False) -> bytes:
    converted = np.ravel(convert(value, dtype))
    if converted.size < count or (converted.size > count and not may_shrink):
        raise InputError(f"needs {count} value{'s' * (count > 1)}, not {converted.size}")
    return converted[:count].tobytes()
