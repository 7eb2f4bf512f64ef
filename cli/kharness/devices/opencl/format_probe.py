"""Whether kernels can use an image format that the device lists.

PoCL 3 lists float16 in one channel, but its `read_imagef` gives a constant for that format, and
its `write_imagef` does nothing.
"""

from functools import cache
from typing import Any

import numpy as np
import pyopencl as cl

from kharness.devices.opencl.images import DeviceImage
from kharness.devices.protocol import Image

_COPY = """
__kernel void copy(__read_only image2d_t src, __write_only image2d_t dst) {
    const sampler_t plain = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
    int2 at = (int2)(get_global_id(0), 0);
    write_imageEND(dst, at, read_imageEND(src, plain, at));
}
"""
_TEXELS = 2


@cache
def copies_faithfully(queue: Any, channels: int, dtype: str) -> bool:
    """Formats of four channels are those that OpenCL demands, and are taken on trust."""
    if channels == 4:
        return True
    stored = dtype.replace("unorm", "uint").replace("snorm", "int")
    given = (10 * np.arange(1, _TEXELS * channels + 1)).astype(stored)
    copied = np.zeros_like(given)
    source, target = (DeviceImage(queue, Image((_TEXELS, 1), channels, dtype)) for _ in range(2))
    source.write(given.view(np.uint8).data)
    target.write(copied.view(np.uint8).data)
    end = "ui" if dtype.startswith("uint") else "i" if dtype.startswith("int") else "f"
    _copier(queue, end)(queue, (_TEXELS,), None, source.handle, target.handle).wait()
    target.read(copied.view(np.uint8).data)
    # A normalised texel goes through a float, and need not be rounded back to the nearest.
    return bool(np.allclose(copied, given, rtol=0, atol=1))


@cache
def _copier(queue: Any, end: str) -> Any:
    return cl.Kernel(cl.Program(queue.context, _COPY.replace("END", end)).build(), "copy")
