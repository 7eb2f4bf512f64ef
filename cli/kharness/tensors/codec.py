"""Between a tensor's stored words and the values that its reference sees."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from kharness.tensors.dtypes import Array, bits
from kharness.tensors.poison import Content, Fill, poison


@dataclass(frozen=True)
class Codec:
    """One number to a word. Words are unsigned integers, so that NaNs compare by payload."""

    dtype: str

    @property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize

    def words(self, memory: Array) -> Array:
        """The same bytes, as words."""
        return bits(memory.view(self.dtype))

    def encode(self, values: Array) -> Array:
        return bits(values)

    def decode(self, words: Array) -> Array:
        return words.view(self.dtype)

    def for_reference(self, values: Array) -> Array:
        """A copy, so that a reference which works in place cannot disturb the next."""
        return values.astype(np.float64 if values.dtype.kind == "f" else values.dtype)

    def filler(self, content: Content, fill: Fill, number: int) -> Array:
        """The word for memory that holds no data, in a variant's tensor `number`."""
        if isinstance(content, str):
            return _poison_word(self.dtype, fill, number, content == "finite")
        return self.encode(np.array(content, self.dtype))


@cache
def _poison_word(dtype: str, fill: Fill, number: int, finite: bool) -> Array:
    return bits(poison(dtype, fill, number, finite))
