"""A by-value argument's bytes, as the C that gives them again."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from kharness.languages.opencl.export import c_text
from kharness.tensors.dtypes import NUMPY_NAMES, Array


class _Field(NamedTuple):
    scalar: str
    values: Array
    """A vector of three has a fourth, which pads it."""

    @property
    def numbers(self) -> str:
        if self.scalar == "half":  # C has no such type
            words = zip(self.values.view(np.uint16), self.values, strict=True)
            return ", ".join(f"{word:#06x} /* {value!s} */" for word, value in words)
        return ", ".join(map(c_text.number, self.values))


def setting(target: str, content: bytes, declared: str, types: Mapping[str, str]) -> list[str]:
    """Lines that pass the value. `target` is the kernel and the argument's index."""
    fields = list(_fields(content, declared, types))
    if len(fields) == 1:
        return [f"SET_VALUE({target}, cl_{fields[0].scalar}, {fields[0].numbers});"]
    lines = ["{", "    static const struct {"]
    for number, (scalar, values) in enumerate(fields):
        length = f"[{values.size}]" if values.size > 1 else ""
        lines.append(f"        _Alignas({values.nbytes}) cl_{scalar} field{number}{length};")
    given = (f"{{{one.numbers}}}" if one.values.size > 1 else one.numbers for one in fields)
    lines.append(f"    }} value = {{{', '.join(given)}}};")
    return [*lines, f"    set_value({target}, &value, sizeof value);", "}"]


def _fields(content: bytes, declared: str, types: Mapping[str, str]) -> Iterator[_Field]:
    """The reverse of `arguments.pack`, which has accepted the type."""
    bare, offset = declared.removeprefix("struct "), 0
    for field in types.get(bare, types.get(declared, bare)).split(","):
        name = re.sub(r"^unsigned$", "uint", field.strip()).replace("unsigned ", "u")
        scalar = name.rstrip("0123456789")
        count = int(name.removeprefix(scalar) or 1)
        dtype, count = np.dtype(NUMPY_NAMES[scalar]), 4 if count == 3 else count
        offset += -offset % (count * dtype.itemsize)
        yield _Field(scalar, np.frombuffer(content, dtype, count, offset))
        offset += count * dtype.itemsize
