"""What expressions give besides numbers, text and lists."""

from dataclasses import dataclass, replace
from math import prod
from typing import Literal

from kharness.core.errors import InputError
from kharness.devices.protocol import Sampler
from kharness.tensors.codec import in_bytes
from kharness.tensors.layout import Shape
from kharness.tensors.spec import Tensor

_MISREPORTED = 1 << 20  # no division by a vector's width hides it


def sampler(
    address: str = "clamp_to_edge", filter: str | None = None, normalized: bool | None = None
) -> Sampler:
    modes = ("none", "clamp", "clamp_to_edge", "repeat", "mirrored_repeat")
    if address not in modes or filter not in (None, "nearest", "linear"):
        raise InputError(f"a sampler's address is one of {modes}, its filter nearest or linear")
    return Sampler(address, filter, None if normalized is None else bool(normalized))


@dataclass(frozen=True, repr=False)
class TensorSlice:
    """A tensor as expressions see it, perhaps with its outer axes indexed away."""

    tensor: Tensor
    index: Shape = ()
    steps: Shape = (1, 1, 1, 1, 1)
    """Elements that one work-item advances on x, y, z, w and v."""
    misreports: int | Literal["offset"] | None = None
    """The stride or offset that it gives wrongly, to find out what depends on it."""

    ATTRIBUTES = (
        *("shape", "stride", "offset", "byte_stride", "byte_offset"),
        *("size", "dtype", "itemsize", "nbytes", "extent"),
    )

    @property
    def shape(self) -> Shape:
        return self.tensor.layout.shape[len(self.index) :]

    @property
    def stride(self) -> tuple[int | None, ...]:
        strides = list(self.tensor.layout.stride)
        if isinstance(self.misreports, int):
            strides[self.misreports] = (strides[self.misreports] or 0) + _MISREPORTED
        return tuple(strides[len(self.index) :])

    @property
    def offset(self) -> int:
        layout = self.tensor.layout
        start = layout.offset + (_MISREPORTED if self.misreports == "offset" else 0)
        return start + sum(
            i * (stride or 0) for i, stride in zip(self.index, layout.stride, strict=False)
        )

    @property
    def byte_stride(self) -> tuple[int | float | None, ...]:
        return tuple(None if n is None else in_bytes(n * self.tensor.bits) for n in self.stride)

    @property
    def byte_offset(self) -> int | float:
        return in_bytes(self.offset * self.tensor.bits)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def dtype(self) -> str:
        return self.tensor.element

    @property
    def itemsize(self) -> int | float:
        return in_bytes(self.tensor.bits)

    @property
    def nbytes(self) -> int:
        return self.tensor.nbytes

    @property
    def extent(self) -> Shape:
        return self.tensor.extent

    def step(self, x: int = 1, y: int = 1, z: int = 1, w: int = 1, v: int = 1) -> "TensorSlice":
        return replace(self, steps=(x, y, z, w, v))

    def __getitem__(self, index: int) -> "TensorSlice":
        if not self.shape or self.stride[0] is None:
            raise InputError(f"{self} has no outer axis with a stride to index")
        if not isinstance(index, int) or not 0 <= index < self.shape[0]:
            raise InputError(f"index {index} is outside {self}, whose shape is {self.shape}")
        return replace(self, index=(*self.index, index))

    def __repr__(self) -> str:
        return self.tensor.name + "".join(f"[{i}]" for i in self.index)
