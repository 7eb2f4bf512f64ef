"""The members of a block, and where their numbers lie in it."""

from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from kharness.core.budget import spend
from kharness.devices.protocol import Member, Unsupported
from kharness.devices.vulkan.spirv.constants import Constants
from kharness.devices.vulkan.spirv.module import Module
from kharness.devices.vulkan.spirv.numbers import Decoration, Op

_SCALARS = {"float32": "float", "float64": "double", "int32": "int", "uint32": "uint"}
_PREFIXES = {"float32": "", "float64": "d", "int32": "i", "uint32": "u"}


class Field(NamedTuple):
    """A scalar, vector or matrix, or an array of such, in a uniform or push-constant block."""

    path: str
    """After the name of the block's member: empty, or such as `[1].scale`."""
    dtype: str
    declared: str
    offset: int
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    indices: tuple[int, ...] = ()
    """Of the members and the array elements in `path`."""

    @property
    def end(self) -> int:
        last = sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))
        return self.offset + last + np.dtype(self.dtype).itemsize

    @property
    def numbers(self) -> int:
        return prod(self.shape)

    def put(self, value: bytes, block: bytearray) -> None:
        place: Any = np.ndarray(self.shape, self.dtype, block, self.offset, self.strides)
        place[...] = np.frombuffer(value, self.dtype).reshape(self.shape)


def scalar(module: Module, type_id: int) -> tuple[str, str]:
    """Its NumPy name and its GLSL name. Raises Unsupported."""
    op, words = module.types[type_id]
    if op == Op.TypeBool:
        return "uint32", "bool"
    if op == Op.TypeInt:
        dtype = f"int{words[1]}" if words[2] else f"uint{words[1]}"
    elif op == Op.TypeFloat and len(words) == 2:
        dtype = f"float{words[1]}"
    else:
        raise Unsupported("the shader takes a buffer's address, or a type that kharness lacks")
    return dtype, _SCALARS.get(dtype, f"{dtype}_t")


def member_fields(module: Module, struct: int, index: int, start: int = 0) -> Iterator[Field]:
    layout = module.decorations[struct, index]
    member = module.types[struct].words[1 + index]
    return _fields(module, member, start + layout[Decoration.Offset], layout)


def _fields(module: Module, type_id: int, offset: int, layout: dict[int, int]) -> Iterator[Field]:
    op, words = module.types[type_id]
    spend(10)
    if op == Op.TypeStruct:
        for index in range(len(words) - 1):
            name = module.names.get((type_id, index)) or index
            for field in member_fields(module, type_id, index, offset):
                yield field._replace(path=f".{name}{field.path}", indices=(index, *field.indices))
    elif op == Op.TypeArray:
        length = Constants(module).integer(words[2])
        stride = module.decorations[type_id][Decoration.ArrayStride]
        for field in _fields(module, words[1], offset, layout):
            if field.path:
                spend(20 * max(length, 0))
                for at in range(length):
                    yield field._replace(
                        path=f"[{at}]{field.path}",
                        offset=field.offset + at * stride,
                        indices=(at, *field.indices),
                    )
            else:
                shape, strides = (length, *field.shape), (stride, *field.strides)
                declared = f"{field.declared}[{length}]"
                yield field._replace(declared=declared, shape=shape, strides=strides)
    elif op == Op.TypeMatrix:
        (column,) = _fields(module, words[1], offset, layout)
        strides = (layout[Decoration.MatrixStride], *column.strides)
        yield column._replace(
            declared=column.declared.replace("vec", f"mat{words[2]}x"),
            shape=(words[2], *column.shape),
            strides=strides[::-1] if Decoration.RowMajor in layout else strides,
        )
    elif op == Op.TypeVector:
        dtype = scalar(module, words[1])[0]
        itemsize = np.dtype(dtype).itemsize
        declared = f"{_PREFIXES.get(dtype, f'{dtype[0]}{8 * itemsize}')}vec{words[2]}"
        yield Field("", dtype, declared, offset, (words[2],), (itemsize,))
    else:
        yield Field("", *scalar(module, type_id), offset)


def storage_members(module: Module, struct: int) -> Iterator[Member]:
    for index, member in enumerate(module.types[struct].words[1:]):
        spend(2)
        is_unsized = module.types[member].op == Op.TypeRuntimeArray
        yield Member(
            module.names.get((struct, index), ""),
            module.decorations[struct, index][Decoration.Offset],
            module.decorations[member][Decoration.ArrayStride] if is_unsized else 0,
        )
