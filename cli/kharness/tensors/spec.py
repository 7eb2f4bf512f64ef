"""One variant's tensor, with every expression but real Python already evaluated."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from kharness.core.errors import Place
from kharness.tensors.codec import Codec
from kharness.tensors.layout import Layout, Shape
from kharness.tensors.poison import Content

Role = Literal["input", "output", "inout", "scratch"]
IMAGE_RANKS = {"image2d": 2, "image3d": 3}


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


Data = Generated | Python | Path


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
    name: str
    dtype: str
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

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def codec(self) -> Codec:
        return Codec(self.dtype)

    @property
    def itemsize(self) -> int:
        return self.codec.itemsize

    @property
    def nbytes(self) -> int:
        return self.layout.size * self.itemsize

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
