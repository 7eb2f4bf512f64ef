"""Images as moderngl's textures."""

from typing import Any, NamedTuple

import moderngl
import numpy as np

from kharness.devices.gl import api
from kharness.devices.protocol import Image, Unsupported

_TARGETS = {"image2d": 0x0DE1, "image2d_array": 0x8C1A, "image3d": 0x806F}
_NORMALISED = {"unorm8": "nu1", "unorm16": "nu2", "snorm8": "ni1", "snorm16": "ni2"}
_ONE_CHANNEL_SNORM = {"snorm8": 0x8F94, "snorm16": 0x8F98}  # those of more channels follow


class Texture(NamedTuple):
    handle: Any
    format: int
    """For binding it as an image. 0 is the one that moderngl gave it."""

    def write(self, content: memoryview) -> None:
        self.handle.write(content)

    def read_into(self, into: memoryview) -> None:
        self.handle.read_into(into)

    def release(self) -> None:
        self.handle.release()


def create(context: Any, image: Image) -> Texture:
    makers = {
        "image2d": context.texture,
        "image2d_array": context.texture_array,
        "image3d": context.texture3d,
    }
    if image.storage not in makers:
        raise Unsupported(f"the GL back end has only {', '.join(makers)}")
    handle = makers[image.storage](image.extent, image.channels, dtype=_type_code(image.dtype))
    handle.filter = (moderngl.LINEAR if image.filter == "linear" else moderngl.NEAREST,) * 2
    handle.repeat_x = handle.repeat_y = False
    if image.storage == "image3d":
        handle.repeat_z = False
    if image.dtype not in _ONE_CHANNEL_SNORM:
        return Texture(handle, 0)
    # moderngl gives its signed normalised types unsigned storage, which loses all below zero.
    signed = _ONE_CHANNEL_SNORM[image.dtype] + image.channels - 1
    handle.use(0)
    set_storage = api.function(f"glTexStorage{len(image.extent)}D")
    set_storage(_TARGETS[image.storage], 1, signed, *image.extent)
    return Texture(handle, signed)


def _type_code(dtype: str) -> str:
    return _NORMALISED.get(dtype) or f"{np.dtype(dtype).kind}{np.dtype(dtype).itemsize}"
