"""A by-value argument's bytes, as the C that gives them again."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kharness.devices.protocol import Value
from kharness.languages.opencl.arguments import fields_of
from kharness.languages.opencl.export import c_text
from kharness.tensors.dtypes import NUMPY_NAMES, Array

_MOST_COUNTED = 2**61  # so that no step of the sum overflows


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


def counting(
    target: str, values: Sequence[Value], declared: str, types: Mapping[str, str]
) -> str | None:
    """A line that passes the `i`th value, if they are integers an equal step apart."""
    numbers = []
    for value in values:
        fields = list(_fields(value, declared, types)) if isinstance(value, bytes) else []
        if len(fields) != 1 or fields[0].values.size > 1 or fields[0].values.dtype.kind == "f":
            return None
        numbers.append(int(fields[0].values[0]))
    first, step = numbers[0], numbers[1] - numbers[0]
    is_even = all(number == first + step * i for i, number in enumerate(numbers))
    if not is_even or max(map(abs, numbers)) > _MOST_COUNTED:
        return None
    kind = f"cl_{fields[0].scalar}"
    return f"SET_VALUE({target}, {kind}, ({kind})({first} + {step} * i));"


def _fields(content: bytes, declared: str, types: Mapping[str, str]) -> Iterator[_Field]:
    """The reverse of `arguments.pack`."""
    offset = 0
    for field in fields_of(declared, types):
        dtype = np.dtype(NUMPY_NAMES[field.scalar])
        offset += -offset % (field.room * dtype.itemsize)
        yield _Field(field.scalar, np.frombuffer(content, dtype, field.room, offset))
        offset += field.room * dtype.itemsize
