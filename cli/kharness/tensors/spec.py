"""One variant's tensor, with every expression but real Python already evaluated."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Literal, NamedTuple

from kharness.core.errors import Place
from kharness.tensors.codec import Codec, codec_for
from kharness.tensors.layout import Layout, Shape
from kharness.tensors.poison import Content

Role = Literal["input", "output", "inout", "scratch"]
IMAGE_RANKS = {
    "image1d": 1,
    "image1d_buffer": 1,
    "image1d_array": 2,
    "image2d": 2,
    "image2d_array": 3,
    "image3d": 3,
}
STRUCT = "struct"
MOST_AXES = 32  # NumPy broadcasts no more


class Python(NamedTuple):
    """A Python expression from a catalogue."""

    text: str
    place: Place


@dataclass(frozen=True)
class Generated:
    """Seeded patterns. A bound left as None takes the pattern's default."""

    low: float | None = None
    high: float | None = None
    special: tuple[str, ...] = ()


class DataFile(NamedTuple):
    """A `.npy` or `.npz` file, or a dump of raw bytes."""

    path: Path
    place: Place
    member: str | None = None


Data = Generated | Python | DataFile


class Field(NamedTuple):
    """Where a field lies in each element of a struct tensor. Sizes are in bytes."""

    struct: str
    name: str
    offset: int
    struct_size: int


@dataclass(frozen=True)
class Tolerance:
    """The limit is the sum of the terms that are given, or the default when none is."""

    exact: bool = False
    ulp: float | None = None
    rtol: float | None = None
    atol: float | None = None
    bound: Python | None = None
    precision: str | None = None
    factor: float = 1.0
    """Of the default limit."""

    @property
    def stated(self) -> bool:
        return any(term is not None for term in (self.ulp, self.rtol, self.atol, self.bound))


@dataclass(frozen=True)
class Tensor:
    """Each field of a struct is a tensor of its own, named `struct.field`, on the same layout."""

    name: str
    dtype: str
    """Of its values in NumPy. `element` says how they are stored."""
    role: Role
    layout: Layout
    place: Place
    axes: tuple[str, ...] = ()
    storage: str = "buffer"
    filter: str = "nearest"
    pad_value: Content = "poison"
    lane_value: Content = "poison"
    pad_writable: bool = False
    data: Data | None = None
    """What the tensor holds before the launch. None, in an output or scratch, is poison."""
    tolerance: Tolerance = Tolerance()
    lanes_are_expected: bool = False
    """Whether the unused lanes must hold `lane_value` after the launch."""
    sizes: tuple[str, ...] = ()
    """Each axis's length as the catalogue writes it, such as `W`; empty for a computed list."""
    encoding: str = ""
    """The type that the catalogue names, if that is not `dtype`."""
    inner: Shape = ()
    """The axes within one element of the layout: a field's own, and a complex number's parts."""
    field: Field | None = None
    fields: tuple["Tensor", ...] = ()
    """Of a struct, on its way from the catalogue to a variant."""
    within: str | None = None
    """The tensor in whose buffer it lies."""
    is_view: bool = False
    """Whether the catalogue places it, by `strides`, `offset` or `within`."""

    @cached_property
    def shape(self) -> Shape:
        return self.layout.shape + self.inner

    @cached_property
    def reference_shape(self) -> Shape:
        return self.shape[: len(self.shape) - len(self.codec.inner)]

    @property
    def element(self) -> str:
        return self.encoding or self.dtype

    @cached_property
    def codec(self) -> Codec:
        return codec_for(self.dtype if self.encoding == STRUCT else self.element)

    @property
    def itemsize(self) -> int:
        """The bytes that one value takes, or shares."""
        return -(-self.codec.bits // 8)

    @property
    def bits(self) -> int:
        """Of one element of the layout."""
        return self.field.struct_size * 8 if self.field else self.codec.bits * prod(self.inner)

    @property
    def nbytes(self) -> int:
        return -(-self.layout.size * self.bits // 8)

    @cached_property
    def owner(self) -> str:
        """The name under which the catalogue declares it."""
        return self.field.struct if self.field else self.name

    @property
    def buffer(self) -> str:
        """The name of its allocation."""
        return self.within or self.owner

    @property
    def whole(self) -> "Tensor":
        """Itself, or for a field the struct, whose values are its bytes."""
        if self.field is None:
            return self
        inner, axes = (self.field.struct_size,), self.axes[: len(self.layout.shape)]
        return replace(
            self,
            name=self.owner,
            dtype="uint8",
            encoding=STRUCT,
            inner=inner,
            axes=axes,
            field=None,
        )

    @property
    def extent(self) -> Shape:
        """Storage dimensions, innermost first; for an image, width, height and depth."""
        return self.layout.storage_shape[: IMAGE_RANKS.get(self.storage)][::-1]

    @property
    def channels(self) -> int:
        """Lanes in one pixel of an image."""
        return (*self.layout.storage_shape, 1)[IMAGE_RANKS[self.storage]]

    @property
    def may_truncate(self) -> bool:
        """Drivers may round a store to a float16 image toward zero."""
        return self.dtype == "float16" and self.storage != "buffer"

    @property
    def is_read(self) -> bool:
        return self.role in ("input", "inout")

    @property
    def is_output(self) -> bool:
        return self.role in ("output", "inout")

    def label(self, index: Shape) -> str:
        """An index by logical axis: `(h=0, w=6)`, or `(0, 6)` when the axes have no names."""
        parts = [f"{a}={i}" for a, i in zip(self.axes, index, strict=False)] or map(str, index)
        return f"({', '.join(parts)})"
