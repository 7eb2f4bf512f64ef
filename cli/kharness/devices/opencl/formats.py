"""OpenCL's image formats, and what a device lacks of them."""

from collections.abc import Collection
from contextlib import ExitStack

import numpy as np

from kharness.devices.opencl.facts import Facts
from kharness.devices.opencl.numbers import CHANNEL_ORDERS, CHANNEL_TYPES
from kharness.devices.protocol import Device, Dispatch, Image, Range, Unsupported

Format = tuple[int, int]
"""A channel order and a channel type."""

_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}
_TYPES = {
    "float32": "FLOAT",
    "float16": "HALF_FLOAT",
    **{f"int{bits}": f"SIGNED_INT{bits}" for bits in (8, 16, 32)},
    **{f"uint{bits}": f"UNSIGNED_INT{bits}" for bits in (8, 16, 32)},
    **{f"unorm{bits}": f"UNORM_INT{bits}" for bits in (8, 16)},
    **{f"snorm{bits}": f"SNORM_INT{bits}" for bits in (8, 16)},
}
# For each kind, the properties of a device that limit its extent.
_LIMITS = {
    "image1d": ("image2d_max_width",),
    "image1d_buffer": ("image_max_buffer_size",),
    "image1d_array": ("image2d_max_width", "image_max_array_size"),
    "image2d": ("image2d_max_width", "image2d_max_height"),
    "image2d_array": ("image2d_max_width", "image2d_max_height", "image_max_array_size"),
    "image3d": ("image3d_max_width", "image3d_max_height", "image3d_max_depth"),
}
_COPY = """
__kernel void copy(__read_only image2d_t src, __write_only image2d_t dst) {
    const sampler_t plain = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
    int2 at = (int2)(get_global_id(0), 0);
    write_imageEND(dst, at, read_imageEND(src, plain, at));
}
"""
_TEXELS = 2


def format_names(image: Image) -> tuple[str, str]:
    """Without their `CL_`."""
    return _ORDERS[image.channels], _TYPES[image.dtype]


def format_of(image: Image) -> Format:
    order, stored = format_names(image)
    return CHANNEL_ORDERS[order], CHANNEL_TYPES[stored]


def stored_dtype(image: Image) -> np.dtype[np.generic]:
    return np.dtype(image.dtype.replace("unorm", "uint").replace("snorm", "int"))


def require_listed(image: Image, facts: Facts, offered: Collection[Format]) -> None:
    """`offered` are the device's formats for that kind of image."""
    if not facts.image_support:
        raise Unsupported("it has no images")
    most = tuple(getattr(facts, limit) for limit in _LIMITS[image.storage])
    if any(length > limit for length, limit in zip(image.extent, most, strict=True)):
        raise Unsupported(f"an {image.storage} spans at most {' x '.join(map(str, most))} texels")
    if format_of(image) not in offered:
        order, stored = format_names(image)
        raise Unsupported(
            f"it has no {image.channels}-channel {image.dtype} format (CL_{order}, CL_{stored}) "
            f"for an {image.storage}"
        )


class FormatProbe:
    """Whether kernels can use a format that the device lists.

    PoCL 3 lists float16 in one channel, but its `read_imagef` gives a constant for that format, and
    its `write_imagef` does nothing.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        self._is_faithful: dict[Format, bool] = {}
        self._copiers: dict[str, int] = {}

    def require_faithful(self, image: Image) -> None:
        """Formats of four channels are those that OpenCL demands, and are taken on trust."""
        key = format_of(image)
        if image.channels != 4 and key not in self._is_faithful:
            self._is_faithful[key] = True  # for the probe's own images
            try:
                is_faithful = self._copies(Image((_TEXELS, 1), image.channels, image.dtype))
            finally:
                del self._is_faithful[key]
            self._is_faithful[key] = is_faithful
        if not self._is_faithful.get(key, True):
            raise Unsupported(
                f"it lists the {image.channels}-channel {image.dtype} format, "
                "but a kernel that only copies such an image gets it wrong"
            )

    def _copies(self, image: Image) -> bool:
        device = self._device
        given = (10 * np.arange(1, _TEXELS * image.channels + 1)).astype(stored_dtype(image))
        copied = np.zeros_like(given)
        with ExitStack() as held:
            images = []
            for content in (given, copied):
                handle = device.allocate(image)
                held.callback(device.release, handle)
                device.write(handle, content.view(np.uint8).data)
                images.append(Range(handle, 0, content.nbytes))
            device.dispatch([Dispatch(self._copier(image), "copy", (*images,), (_TEXELS,), None)])
            device.read(images[1].allocation, copied.view(np.uint8).data)
        # A normalised texel goes through a float, and need not be rounded back to the nearest.
        return bool(np.allclose(copied, given, rtol=0, atol=1))

    def _copier(self, image: Image) -> int:
        dtype = image.dtype
        end = "ui" if dtype.startswith("uint") else "i" if dtype.startswith("int") else "f"
        if end not in self._copiers:
            self._copiers[end] = self._device.compile(_COPY.replace("END", end), ()).program
        return self._copiers[end]
