"""Bytes as the unsigned integers that a codec reads: one word to a number."""

from types import EllipsisType

import numpy as np

from kharness.tensors.dtypes import Array, Mask
from kharness.tensors.layout import Layout, Shape


class Words:
    """Words of whole bytes, which NumPy can work on where they are."""

    def __init__(self, live: Array) -> None:
        self._live = live

    def load(self) -> Array:
        """After changing the result, `store` it."""
        return self._live

    def store(self, words: Array) -> None:
        pass

    def put(self, where: Mask | EllipsisType, word: Array) -> None:
        words = self.load()
        words[where] = word
        self.store(words)

    def write(self, layout: Layout, elements: Array) -> None:
        words = self.load()
        layout.write(words, elements)
        self.store(words)

    def in_place(self, layout: Layout) -> Array | None:
        """The logical elements as live memory, if an array can be that."""
        return None if None in layout.stride else layout.read(self._live)


class Nibbles(Words):
    """Words of 4 bits. The first of a byte is in its low half."""

    def __init__(self, live: Array, shape: Shape) -> None:
        """The last axis of `live` has two words to a byte."""
        super().__init__(live)
        self._shape = shape

    def load(self) -> Array:
        return np.stack([self._live & 15, self._live >> 4], axis=-1).reshape(self._shape)

    def store(self, words: Array) -> None:
        flat = np.ravel(words) & 15
        self._live[...] = (flat[::2] | flat[1::2] << 4).reshape(self._live.shape)

    def in_place(self, layout: Layout) -> None:
        return None


def words_in(memory: Array, bits: int) -> Words:
    return Nibbles(memory, (2 * memory.size,)) if bits == 4 else Words(memory.view(f"u{bits // 8}"))


def words_in_records(memory: Array, bits: int, shape: Shape, offset: int, size: int) -> Words:
    """`shape[0]` records of `size` bytes, each with `shape[1:]` words that start at `offset`."""
    records = memory[: shape[0] * size].reshape(shape[0], size)
    own = records[:, offset : offset + int(np.prod(shape[1:])) * bits // 8]
    if bits == 4:
        return Nibbles(own, shape)
    return Words(own.view(f"u{bits // 8}").reshape(shape))
