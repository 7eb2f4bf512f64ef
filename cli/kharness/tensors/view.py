"""A tensor's place in an allocation: its layout and its codec, applied to real bytes."""

from math import prod

import numpy as np

from kharness.tensors.allocation import Zone
from kharness.tensors.dtypes import Array, Mask
from kharness.tensors.poison import Content
from kharness.tensors.spec import Tensor
from kharness.tensors.words import Words, words_in, words_in_records


def stored_words(tensor: Tensor, body: Array) -> Words:
    """All that a tensor's layout spans of an allocation's bytes, with its inner axes."""
    bits, count = tensor.codec.bits, tensor.layout.size
    if not (tensor.inner or tensor.field):
        return words_in(body[: tensor.nbytes], bits)
    offset = tensor.field.offset if tensor.field else 0
    return words_in_records(body, bits, (count, *tensor.inner), offset, tensor.bits // 8)


class View:
    def __init__(self, tensor: Tensor, body: Array) -> None:
        self.tensor, self.codec, self._stored = tensor, tensor.codec, stored_words(tensor, body)
        self._in_place = self._stored.in_place(tensor.layout)
        self.zones: dict[str, Zone] = {}
        self.unchanging: Mask | None = None
        """Of an input that an output overlaps: the logical elements that must stay as they are."""
        layout, is_protected = tensor.layout, not tensor.pad_writable
        if (padding := layout.padding_mask()) is not None:
            self.zones["padding"] = self._zone(padding, tensor.pad_value, is_protected)
        lanes = layout.unused_mask()
        if layout.size * tensor.bits % 8:  # what is left of the last byte is an unused lane too
            lanes = np.append(np.zeros(layout.size, bool) if lanes is None else lanes, True)
        if lanes is not None:
            self.zones["lanes"] = self._zone(lanes, tensor.lane_value, tensor.role == "input")
            if tensor.lanes_are_expected:
                start = "poison" if tensor.data is None else tensor.lane_value
                self.zones["lanes"] = self._zone(lanes, start, True)
                self.zones["lanes"].accepts = self._is_lane_value
        if (gaps := layout.gap_mask()) is not None:
            # What stands beside a row may be as free to read or write as its padding is.
            self.zones["gaps"] = self._zone(gaps, tensor.pad_value, is_protected)

    def _zone(self, elements: Mask, content: Content, protected: bool) -> Zone:
        if len(elements) * self.tensor.bits % 8:
            elements = np.append(elements, False)
        if inner := self.tensor.inner:
            elements = np.repeat(elements, prod(inner)).reshape(-1, *inner)
        return Zone(self._stored, elements, 0, content, protected)

    def _is_lane_value(self, words: Array) -> Mask:
        values, wanted = self.codec.decode(words), self.tensor.lane_value
        if isinstance(wanted, str):
            return np.asarray(np.isfinite(values))
        stored = self.codec.rounded(np.array(wanted))
        return np.asarray((values == stored) | (np.isnan(values) & np.isnan(stored)))

    def write(self, words: Array) -> None:
        if self._in_place is None:
            self._stored.write(self.tensor.layout, words)
        else:
            self._in_place[...] = words

    def read(self) -> Array:
        """The logical elements' words: live memory, where the layout allows."""
        if self._in_place is None:
            return self.tensor.layout.read(self._stored.load())
        return self._in_place
