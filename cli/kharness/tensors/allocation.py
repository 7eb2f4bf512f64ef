"""Bytes for one or more views, with a guard zone on each side."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kharness.tensors.dtypes import Array, Mask
from kharness.tensors.poison import Content
from kharness.tensors.words import Words, words_in

# A row of 4,096 floats, so that being one row out still lands in it. Devices align to its divisors.
GUARD_BYTES = 16384
_PAGE = 4096


def guarded_size(nbytes: int) -> int:
    """Whole pages, so that no unwatched byte lies between the rear guard and a page's end."""
    return 2 * GUARD_BYTES + -(-nbytes // _PAGE) * _PAGE


@dataclass
class Zone:
    """Words that hold no data: a guard zone, padding, unused lanes or gaps."""

    words: Words
    mask: Mask | None = None
    """Which of the words belong to it, if not all."""
    origin: int = 0
    """The position of the first word, counted from the start of the data."""
    content: Content = "poison"
    protected: bool = True
    accepts: Callable[[Array], Mask] | None = None
    """Tells which words are right after a launch, if that is not those it was filled with."""
    watched: Mask | None = None
    """The words that are checked, if another view's claims make that other than `mask`."""

    def fill(self, word: Array) -> None:
        self._word = word
        self.words.put(... if self.mask is None else self.mask, word)

    def overwritten(self) -> tuple[Array, Array] | None:
        """The positions that have changed since `fill`, and their words."""
        if not self.protected:
            return None
        words, mask = self.words.load(), self.mask if self.watched is None else self.watched
        if not np.count_nonzero(self._wrong(words if mask is None else words[mask])):
            return None
        changed = self._wrong(words)
        if mask is not None:
            changed &= mask
        return np.nonzero(changed)[0] + self.origin, words[changed]

    def _wrong(self, words: Array) -> Mask:
        return np.asarray(words != self._word if self.accepts is None else ~self.accepts(words))


class Allocation:
    def __init__(self, memory: Array, start: int, nbytes: int, bits: int) -> None:
        """All of `memory` but `nbytes` from `start` is guard zones, whose words have `bits`."""
        self.start, self.body = start, memory[start : start + nbytes]
        self.zones: dict[str, Zone] = {}
        if (before := memory[:start]).size:
            self.zones["before"] = Zone(words_in(before, bits), origin=-start * 8 // bits)
        if (after := memory[start + nbytes :]).size:
            self.zones["after"] = Zone(words_in(after, bits), origin=nbytes * 8 // bits)
