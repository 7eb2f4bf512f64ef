"""Several tensors in one allocation: a struct's fields, and those that lie `within` another.

Every bit gets one owner, who fills it: a tensor's elements first, then padding and lanes, then
gaps. Whatever any of them may write is free to change.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from kharness.core.errors import InputError
from kharness.tensors.allocation import Zone
from kharness.tensors.dtypes import Array, Mask, is_float
from kharness.tensors.spec import Tensor
from kharness.tensors.view import View, stored_words
from kharness.tensors.words import Words

SPARE = "spare"


def by_buffer(tensors: Iterable[Tensor]) -> dict[str, list[Tensor]]:
    """The first of each group gives the guard zones their poison: a float, which spreads best."""
    groups: dict[str, list[Tensor]] = defaultdict(list)
    for tensor in tensors:
        groups[tensor.buffer].append(tensor)
    for group in groups.values():
        group.sort(key=lambda tensor: (tensor.within is not None, not is_float(tensor.dtype)))
    return groups


def buffer_size(group: Sequence[Tensor]) -> int:
    """In bytes, which are whole words of the guard zones."""
    word = group[0].itemsize
    return -(-max(tensor.nbytes for tensor in group) // word) * word


class _Marks:
    """A set of an allocation's bits."""

    def __init__(self, nbytes: int) -> None:
        self.bytes = np.zeros(nbytes, np.uint8)

    def add_elements(self, tensor: Tensor) -> None:
        stored_words(tensor, self.bytes).write(tensor.layout, _all_ones(tensor))

    def add(self, tensor: Tensor, mask: Mask) -> None:
        stored_words(tensor, self.bytes).put(mask, _all_ones(tensor))

    def misses(self, tensor: Tensor) -> Mask:
        """Which of the words that a tensor's layout spans have no bit in the set."""
        return np.asarray(stored_words(tensor, self.bytes).load() == 0)


def _all_ones(tensor: Tensor) -> Array:
    return np.array(2**tensor.codec.bits - 1, f"u{tensor.itemsize}")


def share(views: Sequence[View], body: Array) -> None:
    """Cut the views' zones down to what each owns. The first view gets the spare bytes."""
    owned, writable = _Marks(body.size), _Marks(body.size)
    for view in views:
        owned.add_elements(view.tensor)
        if view.tensor.role != "input":  # with a struct's own padding, which an assignment copies
            writable.add_elements(view.tensor.whole)
    zones = [(view, part, zone) for view in views for part, zone in view.zones.items()]
    for view, _, zone in zones:
        assert zone.mask is not None
        zone.mask = zone.mask & owned.misses(view.tensor)
    for view in views:
        if view.tensor.role == "input":
            view.unchanging = view.tensor.layout.read(writable.misses(view.tensor))
    for view, _, zone in zones:
        if zone.accepts or not zone.protected:
            assert zone.mask is not None
            writable.add(view.tensor, zone.mask)
            writable.add(view.tensor.whole, _whole_elements(zone.mask))
    zones.sort(key=lambda entry: (entry[1] == "gaps", not entry[0].tensor.is_read))
    for view, _, zone in zones:
        assert zone.mask is not None
        due, zone.mask = zone.mask, zone.mask & owned.misses(view.tensor)
        owned.add(view.tensor, zone.mask)
        zone.watched = due if zone.accepts else zone.mask & writable.misses(view.tensor)
    if (spare := owned.bytes == 0).any():
        views[0].zones[SPARE] = Zone(Words(body), spare, watched=spare & (writable.bytes == 0))


def _whole_elements(mask: Mask) -> Mask:
    return np.asarray(mask.reshape(len(mask), -1).all(axis=1))


def require_outputs_apart(tensors: Mapping[str, Tensor]) -> None:
    """One place cannot hold two right answers."""
    outputs = [tensor for tensor in tensors.values() if tensor.is_output]
    for tensor in outputs:
        if tensor.layout.overlaps_itself:
            message = f"the 'strides' of the output '{tensor.name}' put two elements in one place"
            raise InputError(message, tensor.place)
    for one, other in combinations(outputs, 2):
        if one.buffer == other.buffer:
            marks = _Marks(max(one.nbytes, other.nbytes))
            marks.add_elements(one)
            if not other.layout.read(marks.misses(other)).all():
                raise InputError(
                    f"the outputs '{one.name}' and '{other.name}' overlap", other.place
                )


def as_in_memory(tensor: Tensor, values: Array, earlier: Iterable[tuple[Tensor, Array]]) -> Array:
    """An input's values once it shares places with itself or with inputs, which keep theirs."""
    others = _inputs_beside(tensor, earlier)
    if not tensor.is_read or not (others or tensor.layout.overlaps_itself):
        return values
    return _read_back(tensor, [(tensor, values), *others])


def in_place_of(tensor: Tensor, data: Iterable[tuple[Tensor, Array]]) -> Array | None:
    """What an output starts with, if inputs cover all of it."""
    if not (others := _inputs_beside(tensor, data)):
        return None
    marks = _Marks(max(one.nbytes for one in (tensor, *(other for other, _ in others))))
    for other, _ in others:
        marks.add_elements(other)
    return None if tensor.layout.read(marks.misses(tensor)).any() else _read_back(tensor, others)


def _inputs_beside(
    tensor: Tensor, data: Iterable[tuple[Tensor, Array]]
) -> list[tuple[Tensor, Array]]:
    return [
        (other, values)
        for other, values in data
        if other.buffer == tensor.buffer and other.owner != tensor.owner and other.is_read
    ]


def _read_back(tensor: Tensor, written: Sequence[tuple[Tensor, Array]]) -> Array:
    body = np.zeros(max([tensor.nbytes, *(one.nbytes for one, _ in written)]), np.uint8)
    for one, values in written:
        stored_words(one, body).write(one.layout, one.codec.encode(values))
    return tensor.codec.decode(tensor.layout.read(stored_words(tensor, body).load())).copy()
