"""OpenCL images of every kind, through pyopencl."""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np
import pyopencl as cl

from kharness.devices.opencl.fences import fenced
from kharness.devices.opencl.formats import Format, format_of
from kharness.devices.opencl.numbers import IMAGE_TYPES
from kharness.devices.protocol import Image


class DeviceImage:
    """pyopencl copies no image of one dimension, so those are mapped, a layer at a time."""

    def __init__(self, queue: Any, image: Image, on_host: bool = False) -> None:
        """With `on_host`, it lies in fenced host memory, which only a CPU can work on."""
        self._queue, self._extent = queue, image.extent
        self._is_mapped = image.storage.startswith("image1d")
        self._region: Any = {"origin": (0,) * len(image.extent), "region": image.extent}
        context = queue.context
        description, layout = _description(image), cl.ImageFormat(*format_of(image))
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


def _description(image: Image) -> Any:
    kind = image.storage
    description: Any = cl.ImageDescriptor()
    description.image_type = IMAGE_TYPES[kind]
    description.shape = image.extent
    description.array_size = image.extent[-1] if kind.endswith("_array") else 0
    description.pitches = (0, 0)
    description.num_mip_levels = description.num_samples = 0
    description.buffer = None
    return description


def offered_formats(context: Any, kind: str) -> list[Format]:
    image_type: Any = IMAGE_TYPES[kind]
    offered = cl.get_supported_image_formats(context, cl.mem_flags.READ_WRITE, image_type)
    return [(one.channel_order, one.channel_data_type) for one in offered]
