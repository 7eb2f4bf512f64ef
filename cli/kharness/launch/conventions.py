"""Argument conventions: families of arguments whose values follow from their names."""

import re
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

from kharness.catalogue.values import TensorSlice
from kharness.devices.protocol import Parameter

UNBOUND = object()
"""What a convention gives for a name that is none of its own. None is a null pointer."""

ARM_FIELD = re.compile(
    r"(?:\w+\.)??(?P<tensor>\w+?)(?:_attrs\.|_)(?:(?P<measure>stride|step)_(?P<axis>[xyzwv])"
    r"|(?P<size>[cwhn])|(?P<other>ptr|img|offset_first_element_in_bytes|buffer_data_type_size))"
)
_AXES = "xyzwv"


class _Dimension(NamedTuple):
    length: int
    stride: int | float
    """In bytes."""


def arm(name: str, find: Callable[[str], Any], signature: Sequence[Parameter]) -> Any:
    """The value of a field of an Arm Compute Library tensor descriptor."""
    match = ARM_FIELD.fullmatch(name)
    if not match or not isinstance(view := find(match["tensor"]), TensorSlice):
        return UNBOUND
    if match["measure"]:
        axis = _AXES.index(match["axis"])
        step = view.steps[axis] if match["measure"] == "step" else 1
        return _dimension(view, axis).stride * step
    if match["size"]:
        letters = _size_letters(match["tensor"], signature)
        return _dimension(view, letters.index(match["size"])).length if letters else UNBOUND
    whole = TensorSlice(view.tensor)
    has_image = any(one.name == f"{match['tensor']}_img" for one in signature)
    pointer = f"{match['tensor']}_ptr"
    strides = (
        one.members[-1].stride for one in signature if one.members and pointer in one.aliases
    )
    itemsize = next(strides, 0) or 4
    return {
        "img": whole,
        "ptr": None if has_image and view.tensor.storage != "buffer" else whole,
        "offset_first_element_in_bytes": view.byte_offset,
        "buffer_data_type_size": itemsize.bit_length() - 1,  # from a byte address to an index
    }[match["other"]]


def _size_letters(tensor: str, signature: Sequence[Parameter]) -> str:
    """Innermost first. Without a whole set, a name such as `src_h` is the kernel's own affair."""
    names = {one.name for one in signature}
    sets = (one for one in ("cwhn", "whn") if all(f"{tensor}_{letter}" in names for letter in one))
    return next(sets, "")


def _dimension(view: TensorSlice, axis: int) -> _Dimension:
    """Counted from the innermost. An axis whose lanes are stored apart counts in blocks."""
    layout = view.tensor.layout
    # Stated strides may be zero or in any order, and leave the axes as they are.
    stored = reversed(range(len(layout.shape))) if layout.stated_strides else layout.order
    order = [logical for logical in stored if logical >= len(view.index)]
    if axis >= len(order):
        return _Dimension(1, view.nbytes)
    logical = order[axis]
    if layout.stride[logical] is not None:
        return _Dimension(layout.shape[logical], view.byte_stride[logical - len(view.index)] or 0)
    blocks = -(-layout.shape[logical] // layout.lanes[logical])
    return _Dimension(blocks, prod(layout.inside(logical)) * view.itemsize)


CONVENTIONS = {"arm": arm}
