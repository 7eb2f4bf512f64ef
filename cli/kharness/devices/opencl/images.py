"""OpenCL images of every kind and format, and what a device lacks of them."""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np
import pyopencl as cl

from kharness.devices.opencl.fences import fenced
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

    def __init__(self, queue: Any, image: Image, on_host: bool = False) -> None:
        """With `on_host`, it lies in fenced host memory, which only a CPU can work on."""
        self._queue, self._extent = queue, image.extent
        self._is_mapped = image.storage.startswith("image1d")
        self._region: Any = {"origin": (0,) * len(image.extent), "region": image.extent}
        context = queue.context
        description = _description(context, image)
        layout = _format(context, image, description.image_type)
        (front, rear), nbytes = image.guards, prod(image.extent) * layout.itemsize
        self._texels, size = slice(front, front + nbytes), front + nbytes + rear
        self._guards = [
            part
            for part in (slice(0, front), slice(front + nbytes, size))
            if part.start < part.stop
        ]
        self._host = fenced(size) if on_host else None
        texels = self._host and self._host[self._texels]
        flags: Any = cl.mem_flags.READ_WRITE | (cl.mem_flags.USE_HOST_PTR if on_host else 0)
        if image.storage == "image1d_buffer":
            # It must live as long as the image does. Off the host, it holds the rear guard too.
            self._backing = cl.Buffer(context, flags, nbytes if on_host else size, texels)
            description.buffer = self._backing
            self.handle = cl.Image(context, cl.mem_flags.READ_WRITE, layout, desc=description)
        else:
            self.handle = cl.Image(context, flags, layout, desc=description, hostbuf=texels)

    def write(self, content: memoryview) -> None:
        content = content.cast("B")
        for guard in self._guards:
            if self._host:
                self._host[guard] = content[guard]
            else:
                cl.enqueue_copy(self._queue, self._backing, content[guard], dst_offset=guard.start)
        if self._is_mapped:
            for mapped, row in self._rows(content[self._texels], cl.map_flags.WRITE):
                mapped[:] = row
        else:
            cl.enqueue_copy(self._queue, self.handle, content[self._texels], **self._region)

    def read(self, into: memoryview) -> None:
        into = into.cast("B")
        if self._is_mapped:
            for mapped, row in self._rows(into[self._texels], cl.map_flags.READ):
                row[:] = mapped
        else:
            cl.enqueue_copy(self._queue, into[self._texels], self.handle, **self._region)
        for guard in self._guards:
            if self._host:
                into[guard] = self._host[guard]
            else:
                cl.enqueue_copy(self._queue, into[guard], self._backing, src_offset=guard.start)

    def _rows(self, host: memoryview, access: Any) -> Iterator[tuple[Any, Any]]:
        width, layers = (*self._extent, 1)[:2]
        for layer, row in enumerate(np.frombuffer(host, np.uint8).reshape(layers, -1)):
            part = (0, layer), (width, 1), row.shape, row.dtype
            mapped: Any = cl.enqueue_map_image(self._queue, self.handle, access, *part)[0]
            yield mapped, row
            mapped.base.release(self._queue).wait()


def _description(context: Any, image: Image) -> Any:
    kind = image.storage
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
    description.buffer = None
    return description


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
