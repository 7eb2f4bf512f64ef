"""The OpenGL calls that moderngl lacks: program introspection and typed uniforms."""

import ctypes
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from kharness.devices.protocol import ImageKind

LIBEGL, LIBGL = "libEGL.so.1", "libGL.so.1"

UNIFORM, UNIFORM_BLOCK, BUFFER_VARIABLE, STORAGE_BLOCK = 0x92E1, 0x92E2, 0x92E5, 0x92E6
_ACTIVE_RESOURCES, _COMPUTE_WORK_GROUP_SIZE, _SUBGROUP_SIZE = 0x92F5, 0x8267, 0x9532
_PROPERTIES = {
    "type": 0x92FA,
    "length": 0x92FB,
    "offset": 0x92FC,
    "block": 0x92FD,
    "array_stride": 0x92FE,
    "matrix_stride": 0x92FF,
    "row_major": 0x9300,
    "binding": 0x9302,
    "nbytes": 0x9303,
    "top_length": 0x930C,
    "top_stride": 0x930D,
    "location": 0x930E,
}


class ValueType(NamedTuple):
    name: str
    dtype: str
    rows: int
    columns: int = 1


def _family(scalar: str, prefix: str, dtype: str, codes: tuple[int, ...]) -> dict[int, ValueType]:
    names = (scalar, *(f"{prefix}vec{n}" for n in (2, 3, 4)))
    return {code: ValueType(names[i], dtype, i + 1) for i, code in enumerate(codes)}


_MATRICES = ((2, 2), (3, 3), (4, 4), (2, 3), (2, 4), (3, 2), (3, 4), (4, 2), (4, 3))
VALUE_TYPES = {
    **_family("float", "", "float32", (0x1406, 0x8B50, 0x8B51, 0x8B52)),
    **_family("int", "i", "int32", (0x1404, 0x8B53, 0x8B54, 0x8B55)),
    **_family("uint", "u", "uint32", (0x1405, 0x8DC6, 0x8DC7, 0x8DC8)),
    **_family("bool", "b", "int32", (0x8B56, 0x8B57, 0x8B58, 0x8B59)),
    **_family("double", "d", "float64", (0x140A, 0x8FFC, 0x8FFD, 0x8FFE)),
    **{
        code: ValueType(f"mat{columns}x{rows}", "float32", rows, columns)
        for code, (columns, rows) in zip(
            (*range(0x8B5A, 0x8B5D), *range(0x8B65, 0x8B6B)), _MATRICES, strict=True
        )
    },
}
_TEXTURE_SHAPES: dict[str, ImageKind] = {
    "2D": "image2d",
    "3D": "image3d",
    "2DArray": "image2d_array",
}
TEXTURE_TYPES = {
    code: (name + shape, kind, dtype)
    for name, dtype, codes in (
        ("sampler", "float32", (0x8B5E, 0x8B5F, 0x8DC1)),
        ("isampler", "int32", (0x8DCA, 0x8DCB, 0x8DCF)),
        ("usampler", "uint32", (0x8DD2, 0x8DD3, 0x8DD7)),
        ("image", "float32", (0x904D, 0x904E, 0x9053)),
        ("iimage", "int32", (0x9058, 0x9059, 0x905E)),
        ("uimage", "uint32", (0x9063, 0x9064, 0x9069)),
    )
    for code, (shape, kind) in zip(codes, _TEXTURE_SHAPES.items(), strict=True)
}


@cache
def function(name: str) -> Any:
    """A GL or EGL entry point. Calls release the GIL, so a hung worker can still be told to go."""
    lookup = ctypes.CDLL(LIBEGL).eglGetProcAddress
    lookup.restype = ctypes.c_void_p
    return ctypes.CFUNCTYPE(ctypes.c_int)(lookup(name.encode()) or 0)


def device_count() -> int:
    count, query = ctypes.c_int(), function("eglQueryDevicesEXT")
    return count.value if query and query(0, None, ctypes.byref(count)) else 0


def resources(program: int, interface: int, *keys: str) -> Iterator[tuple[str, dict[str, int]]]:
    """Each active resource of an interface, in index order, with the properties asked for."""
    count = ctypes.c_int()
    function("glGetProgramInterfaceiv")(program, interface, _ACTIVE_RESOURCES, ctypes.byref(count))
    integers = ctypes.c_int * len(keys)
    asked, found = integers(*(_PROPERTIES[key] for key in keys)), integers()
    name = ctypes.create_string_buffer(1024)
    for index in range(count.value):
        resource = (program, interface, index)
        function("glGetProgramResourceName")(*resource, len(name), None, name)
        function("glGetProgramResourceiv")(*resource, len(keys), asked, len(keys), None, found)
        yield name.value.decode(), dict(zip(keys, found, strict=True))


def local_size(program: int) -> tuple[int, ...]:
    size = (ctypes.c_int * 3)()
    function("glGetProgramiv")(program, _COMPUTE_WORK_GROUP_SIZE, size)
    return tuple(size)


def subgroup_size() -> int:
    """Of the current context, which must have GL_KHR_shader_subgroup."""
    size = ctypes.c_int()
    function("glGetIntegerv")(_SUBGROUP_SIZE, ctypes.byref(size))
    return size.value


def texture_unit(program: int, location: int) -> int:
    unit = ctypes.c_int()
    function("glGetUniformiv")(program, location, ctypes.byref(unit))
    return unit.value


def set_uniform(program: int, location: int, kind: ValueType, length: int, data: bytes) -> None:
    if kind.columns > 1:
        shape = str(kind.rows) if kind.rows == kind.columns else f"{kind.columns}x{kind.rows}"
        function(f"glProgramUniformMatrix{shape}fv")(program, location, length, 0, data)
    else:
        letter = {"float32": "f", "int32": "i", "uint32": "ui", "float64": "d"}[kind.dtype]
        function(f"glProgramUniform{kind.rows}{letter}v")(program, location, length, data)
