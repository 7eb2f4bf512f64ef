"""OpenCL images of every kind and format, and what a device lacks of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyopencl as cl

from kharness.devices.protocol import Image, Unsupported

_CHANNEL_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}
_CHANNEL_TYPES = {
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


class DeviceImage:
    """pyopencl copies no image of one dimension, so those are mapped, a layer at a time."""

    def __init__(self, queue: Any, image: Image) -> None:
        self._queue, self._extent = queue, image.extent
        self._is_mapped = image.storage.startswith("image1d")
        self._region: Any = {"origin": (0,) * len(image.extent), "region": image.extent}
        self.handle, self._backing = _create(queue.context, image)

    def write(self, content: memoryview) -> None:
        if self._is_mapped:
            for mapped, row in self._rows(content, cl.map_flags.WRITE):
                mapped[:] = row
        else:
            cl.enqueue_copy(self._queue, self.handle, content, **self._region)

    def read(self, into: memoryview) -> None:
        if self._is_mapped:
            for mapped, row in self._rows(into, cl.map_flags.READ):
                row[:] = mapped
        else:
            cl.enqueue_copy(self._queue, into, self.handle, **self._region)

    def _rows(self, host: memoryview, access: Any) -> Iterator[tuple[Any, Any]]:
        width, layers = (*self._extent, 1)[:2]
        for layer, row in enumerate(np.frombuffer(host, np.uint8).reshape(layers, -1)):
            part = (0, layer), (width, 1), row.shape, row.dtype
            mapped: Any = cl.enqueue_map_image(self._queue, self.handle, access, *part)[0]
            yield mapped, row
            mapped.base.release(self._queue).wait()


def _create(context: Any, image: Image) -> tuple[Any, Any]:
    """The image, and the buffer under an `image1d_buffer`, which must live as long as it does."""
    kind, flags = image.storage, cl.mem_flags.READ_WRITE
    (device,) = context.devices
    if not device.image_support:
        raise Unsupported("it has no images")
    most = tuple(getattr(device, limit) for limit in _LIMITS[kind])
    if any(length > limit for length, limit in zip(image.extent, most, strict=True)):
        raise Unsupported(f"an {kind} spans at most {' x '.join(map(str, most))} texels")
    description: Any = cl.ImageDescriptor()
    description.image_type = getattr(cl.mem_object_type, kind.upper())
    description.shape = image.extent
    description.array_size = image.extent[-1] if kind.endswith("_array") else 0
    description.pitches = (0, 0)
    description.num_mip_levels = description.num_samples = 0
    layout = _format(context, image, description.image_type)
    buffer = None
    if kind == "image1d_buffer":
        buffer = cl.Buffer(context, flags, image.extent[0] * layout.itemsize)
    description.buffer = buffer
    return cl.Image(context, flags, layout, desc=description), buffer


def _format(context: Any, image: Image, image_type: Any) -> Any:
    order, stored = _CHANNEL_ORDERS[image.channels], _CHANNEL_TYPES[image.dtype]
    wanted = getattr(cl.channel_order, order), getattr(cl.channel_type, stored)
    offered = cl.get_supported_image_formats(context, cl.mem_flags.READ_WRITE, image_type)
    if wanted not in [(one.channel_order, one.channel_data_type) for one in offered]:
        raise Unsupported(
            f"it has no {image.channels}-channel {image.dtype} format (CL_{order}, CL_{stored}) "
            f"for an {image.storage}"
        )
    return cl.ImageFormat(*wanted)
