"""A tensor's place in an allocation: its layout and its codec, applied to real bytes."""

import numpy as np

from kharness.tensors.allocation import Allocation, Zone
from kharness.tensors.dtypes import Array, Mask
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
            if tensor.lanes_are_expected:
                start = "poison" if tensor.data is None else tensor.lane_value
                self.zones["lanes"] = Zone(
                    self._stored, lanes, 0, start, accepts=self._is_lane_value
                )
        if (gaps := tensor.layout.gap_mask()) is not None:
            # What stands beside a row may be as free to read or write as its padding is.
            self.zones["gaps"] = Zone(
                self._stored, gaps, 0, tensor.pad_value, not tensor.pad_writable
            )

    def _is_lane_value(self, words: Array) -> Mask:
        values, wanted = self.codec.decode(words), self.tensor.lane_value
        if isinstance(wanted, str):
            return np.asarray(np.isfinite(values))
        stored = np.array(wanted, values.dtype)
        return np.asarray((values == stored) | (np.isnan(values) & np.isnan(stored)))

    def write(self, words: Array) -> None:
        self.tensor.layout.write(self._stored, words)

    def read(self) -> Array:
        """The logical elements' words: live memory, where the layout allows."""
        return self.tensor.layout.read(self._stored)
