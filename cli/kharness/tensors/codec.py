"""Between a tensor's stored words and the values that its reference sees.

Values are always arrays of an ordinary real type, `dtype`, which holds every stored number
exactly. So the code that makes data and judges it needs to know little of the other types.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from kharness.core.errors import InputError, suggestion
from kharness.tensors.dtypes import C_NAMES, NUMPY_NAMES, Array, bits, convert, is_float, ulp
from kharness.tensors.layout import Shape
from kharness.tensors.poison import Content, Fill, poison


@dataclass(frozen=True)
class Codec:
    """One number to a word. Words are unsigned integers, so that NaNs compare by payload."""

    name: str
    dtype: str
    bits: int
    """Of a word."""
    c_name: str
    inner: Shape = ()
    """The axes that its values have beyond those that a reference sees."""
    bounds: tuple[float, float] | None = None
    """The least and the greatest value, where `dtype` holds more."""
    is_normalised: bool = False

    def encode(self, values: Array) -> Array:
        return bits(values)

    def decode(self, words: Array) -> Array:
        return words.view(self.dtype)

    def rounded(self, values: Array) -> Array:
        """The nearest values that can be stored."""
        return values.astype(self.dtype, copy=False)

    def checked(self, value: object) -> Array:
        """Numbers as values. Floats may round; anything else that would change is an error."""
        values = convert(value, self.dtype)
        if self.bounds:
            low, high = self.bounds
            if (outside := ~((values >= low) & (values <= high))).any():
                first = values[outside].flat[0]
                raise InputError(f"{first:g} does not fit {self.name}, from {low:g} to {high:g}")
        return self.rounded(values)

    @property
    def range(self) -> tuple[float, float]:
        info = np.finfo(self.dtype) if is_float(self.dtype) else np.iinfo(self.dtype)
        as_number = float if is_float(self.dtype) else int
        return self.bounds or (as_number(info.min), as_number(info.max))

    def spacing(self, size: Array) -> Array:
        """The distance between neighbouring values, at each size."""
        return ulp(size, self.dtype) if is_float(self.dtype) else np.ones(size.shape)

    def sizes(self, flat: Array) -> Array:
        """For each value, the number whose size its relative error is measured by."""
        return flat

    def for_reference(self, values: Array) -> Array:
        """A copy, so that a reference which works in place cannot disturb the next."""
        return values.astype(np.float64 if values.dtype.kind == "f" else values.dtype)

    def from_reference(self, values: Array) -> Array:
        """With the `inner` axes, and not yet rounded."""
        return values

    def filler(self, content: Content, fill: Fill, number: int) -> Array:
        """The word for memory that holds no data, in a variant's tensor `number`."""
        if isinstance(content, str):
            return _poison_word(self, fill, number, content == "finite")
        return self.encode(np.array(content, self.dtype))

    def poison_word(self, fill: Fill, number: int, finite: bool) -> Array:
        return bits(poison(self.dtype, fill, number, finite))


@cache
def _poison_word(codec: Codec, fill: Fill, number: int, finite: bool) -> Array:
    return codec.poison_word(fill, number, finite)


class _Complex(Codec):
    """The real and the imaginary part are a last axis of two values."""

    def sizes(self, flat: Array) -> Array:
        return np.repeat(np.hypot(flat[::2], flat[1::2]), 2)

    def for_reference(self, values: Array) -> Array:
        return np.array(values, np.float64, order="C").view(np.complex128)[..., 0]

    def from_reference(self, values: Array) -> Array:
        return np.stack([values.real, values.imag], axis=-1)


class _Bfloat16(Codec):
    """The upper half of a float32."""

    def encode(self, values: Array) -> Array:
        wide = bits(values).astype(np.uint64)
        nearest_even = (wide + 0x7FFF + (wide >> 16 & 1)) >> 16
        # A NaN whose payload is all in the lower half must not become an infinity.
        nan = wide >> 16 | np.where(wide >> 16 & 0x7F, 0, 0x40).astype(np.uint64)
        return np.where(np.isnan(values), nan, nearest_even).astype(np.uint16)

    def decode(self, words: Array) -> Array:
        return np.asarray(words.astype(np.uint32) << 16).view(np.float32)

    def rounded(self, values: Array) -> Array:
        return self.decode(self.encode(values.astype(np.float32)))

    def spacing(self, size: Array) -> Array:
        return ulp(size, "float32") * 2**16

    def poison_word(self, fill: Fill, number: int, finite: bool) -> Array:
        if fill is Fill.NAN and not finite:
            return np.array(0x7FC1 + number % 32, np.uint16)
        return self.encode(poison(self.dtype, fill, number, finite))


class _FourBits(Codec):
    def encode(self, values: Array) -> Array:
        return np.asarray(bits(values) & 15)

    def decode(self, words: Array) -> Array:
        if self.dtype == "uint8":
            return words
        return np.asarray((words.astype(np.int8) ^ 8) - 8)

    def poison_word(self, fill: Fill, number: int, finite: bool) -> Array:
        """Each bit is set in some fills and clear in others, and no two fills are alike."""
        low, high = self.range
        values = {Fill.NAN: 10, Fill.HIGH: high, Fill.LOW: low, Fill.SMALL: 1}
        return np.array(int(values[fill]) & 15, np.uint8)


class _Normalised(Codec):
    """An image's integers, which a kernel reads and writes as fractions of the largest."""

    @property
    def _integer(self) -> str:
        return f"{'u' if self.range[0] == 0 else ''}int{self.bits}"

    @property
    def _top(self) -> int:
        return int(np.iinfo(self._integer).max)

    def encode(self, values: Array) -> Array:
        steps = np.rint(self.from_reference(values).astype(np.float64) * self._top)
        return bits(np.asarray(steps, self._integer))

    def decode(self, words: Array) -> Array:
        return np.asarray(np.maximum(words.view(self._integer) / self._top, -1), np.float32)

    def rounded(self, values: Array) -> Array:
        return self.decode(self.encode(values))

    def spacing(self, size: Array) -> Array:
        return np.full(size.shape, 1 / self._top)

    def for_reference(self, values: Array) -> Array:
        """The exact fractions, so that scaling them up again gives whole numbers."""
        wide = values.astype(np.float64)
        return np.rint(wide * self._top) / self._top if values.dtype == np.float32 else wide

    def from_reference(self, values: Array) -> Array:
        """As a store saturates them."""
        return np.asarray(np.clip(np.nan_to_num(values.astype(np.float64)), *self.range))

    def poison_word(self, fill: Fill, number: int, finite: bool) -> Array:
        return bits(poison(self._integer, fill, number))


_CODECS = {
    codec.name: codec
    for codec in (
        *(Codec(name, name, np.dtype(name).itemsize * 8, c) for name, c in C_NAMES.items()),
        _Complex("complex64", "float32", 32, "float2", inner=(2,)),
        _Complex("complex128", "float64", 64, "double2", inner=(2,)),
        _Bfloat16("bfloat16", "float32", 16, "ushort"),
        _FourBits("int4", "int8", 4, "uchar", bounds=(-8, 7)),
        _FourBits("uint4", "uint8", 4, "uchar", bounds=(0, 15)),
        *(
            _Normalised(f"{name}{n}", "float32", n, "float", bounds=(low, 1), is_normalised=True)
            for name, low in (("unorm", 0), ("snorm", -1))
            for n in (8, 16)
        ),
    )
}


def codec_for(name: str) -> Codec:
    """By a type's name in a catalogue. `float` is OpenCL's 32-bit float, not Python's."""
    if (codec := _CODECS.get(NUMPY_NAMES.get(name, name))) is None:
        raise InputError(f"unknown dtype '{name}'{suggestion(str(name), _CODECS)}")
    return codec


def in_bytes(bit_count: int) -> int | float:
    return bit_count / 8 if bit_count % 8 else bit_count // 8


def size_of(name: str) -> int | float:
    codec = codec_for(name)
    return in_bytes(codec.bits * math.prod(codec.inner))
