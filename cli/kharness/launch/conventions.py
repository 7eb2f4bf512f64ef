"""Argument conventions: families of arguments whose values follow from their names."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from kharness.catalogue.values import AXIS_LETTERS, TensorSlice
from kharness.core.errors import InputError
from kharness.devices.protocol import Parameter

ARM_FIELD = re.compile(
    r"(?:\w+\.)??(?P<tensor>\w+?)(?:_attrs\.|_)(?:(?P<measure>stride|step)_(?P<axis>[xyzw])"
    r"|(?P<other>ptr|offset_first_element_in_bytes|buffer_data_type_size))"
)


def arm(name: str, find: Callable[[str], Any], signature: Sequence[Parameter]) -> Any:
    """The value of a field of an Arm Compute Library tensor descriptor, or None."""
    match = ARM_FIELD.fullmatch(name)
    if not match or not isinstance(view := find(match["tensor"]), TensorSlice):
        return None
    if match["measure"]:
        axis = AXIS_LETTERS.index(match["axis"])
        step = view.steps[axis] if match["measure"] == "step" else 1
        return _stride(view, axis) * view.itemsize * step
    pointer = f"{match['tensor']}_ptr"
    strides = (
        one.members[-1].stride for one in signature if one.members and pointer in one.aliases
    )
    itemsize = next(strides, 0) or 4
    return {
        "ptr": TensorSlice(view.tensor),
        "offset_first_element_in_bytes": view.offset * view.itemsize,
        "buffer_data_type_size": itemsize.bit_length() - 1,  # from a byte address to an index
    }[match["other"]]


def _stride(view: TensorSlice, axis: int) -> int:
    layout = view.tensor.layout
    order = [logical for logical in layout.order if logical >= len(view.index)]
    if axis >= len(order):
        return layout.size
    if (stride := layout.stride[order[axis]]) is None:
        raise InputError(f"has no value: the layout of '{view}' stores that axis in separate lanes")
    return stride


CONVENTIONS = {"arm": arm}
