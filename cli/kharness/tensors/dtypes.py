"""Element types, by their NumPy and OpenCL names."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kharness.core.errors import InputError
from kharness.core.words import counted

Array = NDArray[Any]
Arrays = Mapping[str, Array]
Mask = NDArray[np.bool_]
Where = slice | Array
"""Flat indices of some of a tensor's logical elements."""

C_NAMES = {
    "float16": "half",
    "float32": "float",
    "float64": "double",
    "int8": "char",
    "uint8": "uchar",
    "int16": "short",
    "uint16": "ushort",
    "int32": "int",
    "uint32": "uint",
    "int64": "long",
    "uint64": "ulong",
}
NUMPY_NAMES = {c_name: name for name, c_name in C_NAMES.items()}
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def is_float(dtype: str) -> bool:
    return dtype.startswith("float")


class Precision(NamedTuple):
    """What `np.finfo` says of a float type, and would say of bfloat16."""

    eps: float
    digits: int
    smallest_normal: float
    smallest_subnormal: float

    @property
    def is_half(self) -> bool:
        return self.digits <= 11


@cache
def precision_named(name: str) -> Precision:
    info = np.finfo("float32" if name == "bfloat16" else name)
    cut = 16 if name == "bfloat16" else 0
    least = float(info.smallest_normal), float(info.smallest_subnormal) * 2**cut
    return Precision(float(info.eps) * 2**cut, info.nmant + 1 - cut, *least)


def ulp(size: Array, dtype: str) -> Array:
    """The distance between neighbouring floats of this type, at each size."""
    info = np.finfo(dtype)
    exponent = np.frexp(np.maximum(size, float(info.smallest_normal)))[1]
    return np.asarray(np.ldexp(float(info.eps), exponent - 1))


def bits(values: Array) -> Array:
    """The same memory as unsigned integers, so that NaNs compare by payload."""
    return values.view(_UNSIGNED[values.itemsize])


def convert(value: object, dtype: str) -> Array:
    """Numbers as `dtype`. Floats may round; anything else that would change is an error."""
    try:
        given = np.asarray(value)
    except ValueError:
        raise InputError("the rows have different lengths") from None
    if given.dtype.kind not in "biuf":
        raise InputError(f"{value!r:.60} does not fit {dtype}")
    with np.errstate(all="ignore"):
        stored = given.astype(dtype)
        lost = np.isinf(stored) & np.isfinite(given) if is_float(dtype) else stored != given
    if lost.any():
        raise InputError(f"{given[lost].flat[0].item()!r} does not fit {dtype}")
    return stored


def packed(value: object, dtype: str, count: int, may_shrink: bool = False) -> bytes:
    """`count` numbers as bytes. With `may_shrink`, further ones are dropped."""
    converted = np.ravel(convert(value, dtype))
    if converted.size < count or (converted.size > count and not may_shrink):
        raise InputError(f"needs {counted(count, 'value')}, not {converted.size}")
    return converted[:count].tobytes()
