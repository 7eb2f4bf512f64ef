"""A tensor's place in an allocation: its layout and its codec, applied to real bytes."""

from kharness.tensors.allocation import Allocation, Zone
from kharness.tensors.dtypes import Array
from kharness.tensors.spec import Tensor


class View:
    def __init__(self, tensor: Tensor, allocation: Allocation, offset: int = 0) -> None:
        """`offset` is in bytes, from the allocation's body."""
        self.tensor, self.codec = tensor, tensor.codec
        self._stored = self.codec.words(allocation.body[offset : offset + tensor.nbytes])
        self.zones: dict[str, Zone] = {}
        if (padding := tensor.layout.padding_mask()) is not None:
            protected = not tensor.pad_writable
            self.zones["padding"] = Zone(self._stored, padding, 0, tensor.pad_value, protected)
        if (lanes := tensor.layout.unused_mask()) is not None:
            protected = tensor.role == "input"
            self.zones["lanes"] = Zone(self._stored, lanes, 0, tensor.lane_value, protected)

    def write(self, words: Array) -> None:
        self.tensor.layout.write(self._stored, words)

    def read(self) -> Array:
        """The logical elements' words: live memory, where the layout allows."""
        return self.tensor.layout.read(self._stored)
