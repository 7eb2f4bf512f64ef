"""Bytes for one or more views, with a guard zone on each side."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kharness.tensors.codec import Codec
from kharness.tensors.dtypes import Array, Mask
from kharness.tensors.poison import Content

# A row of 4,096 floats, so that being one row out still lands in it. Devices align to its divisors.
GUARD_BYTES = 16384
_PAGE = 4096


def guarded_size(nbytes: int) -> int:
    """Whole pages, so that no unwatched byte lies between the rear guard and a page's end."""
    return 2 * GUARD_BYTES + -(-nbytes // _PAGE) * _PAGE


@dataclass
class Zone:
    """Words that hold no data: a guard zone, padding, unused lanes or gaps."""

    words: Array
    mask: Mask | None = None
    """Which of the words belong to it, if not all."""
    origin: int = 0
    """The position of the first word, counted from the start of the data."""
    content: Content = "poison"
    protected: bool = True
    accepts: Callable[[Array], Mask] | None = None
    """Tells which words are right after a launch, if that is not those it was filled with."""

    def fill(self, word: Array) -> None:
        self._word = word
        self.words[... if self.mask is None else self.mask] = word

    def overwritten(self) -> tuple[Array, Array] | None:
        """The positions that have changed since `fill`, and their words."""
        own = self.words if self.mask is None else self.words[self.mask]
        if not self.protected or not np.count_nonzero(self._wrong(own)):
            return None
        changed = self._wrong(self.words)
        found = np.flatnonzero(changed if self.mask is None else changed & self.mask)
        return found + self.origin, self.words[found]

    def _wrong(self, words: Array) -> Mask:
        return np.asarray(words != self._word if self.accepts is None else ~self.accepts(words))


class Allocation:
    def __init__(self, memory: Array, nbytes: int, codec: Codec) -> None:
        """`memory` is `nbytes` long, or `guarded_size(nbytes)`. `codec` gives the guards' words."""
        self.memory = memory
        self.start = GUARD_BYTES if memory.size > nbytes else 0
        self.body = memory[self.start : self.start + nbytes]
        self.zones: dict[str, Zone] = {}
        if self.start:
            before, after = codec.words(memory[: self.start]), memory[self.start + nbytes :]
            self.zones["before"] = Zone(before, origin=-before.size)
            self.zones["after"] = Zone(codec.words(after), origin=nbytes // codec.itemsize)
