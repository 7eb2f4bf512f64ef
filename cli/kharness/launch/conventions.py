"""Argument conventions: families of arguments whose values follow from their names."""

import re
from collections.abc import Callable
from typing import Any

from kharness.catalogue.values import AXIS_LETTERS, View
from kharness.errors import InputError

_ARM_FIELD = re.compile(
    r"(?:\w+\.)??(?P<tensor>\w+?)(?:_attrs\.|_)(?:(?P<measure>stride|step)_(?P<axis>[xyzw])"
    r"|(?P<other>ptr|offset_first_element_in_bytes|buffer_data_type_size))"
)
_WORD_SHIFT = 2  # from a byte address to an index into 32-bit words


def arm(name: str, find: Callable[[str], Any]) -> Any:
    """The value of a field of an Arm Compute Library tensor descriptor, or None."""
    match = _ARM_FIELD.fullmatch(name)
    if not match or not isinstance(view := find(match["tensor"]), View):
        return None
    if match["measure"]:
        axis = AXIS_LETTERS.index(match["axis"])
        step = view.steps[axis] if match["measure"] == "step" else 1
        return _stride(view, axis) * view.itemsize * step
    return {
        "ptr": View(view.tensor),
        "offset_first_element_in_bytes": view.offset * view.itemsize,
        "buffer_data_type_size": _WORD_SHIFT,
    }[match["other"]]


def _stride(view: View, axis: int) -> int:
    layout = view.tensor.layout
    order = [logical for logical in layout.order if logical >= len(view.index)]
    if axis >= len(order):
        return layout.size
    if (stride := layout.stride[order[axis]]) is None:
        raise InputError(f"has no value: the layout of '{view}' stores that axis in separate lanes")
    return stride


CONVENTIONS = {"arm": arm}
