"""Loads the Vulkan library.

The binding keeps what a struct points to only for as long as that very struct object lives. One
that is copied into another, or into a list, must therefore stay in a variable until the call.
"""

from importlib import import_module
from typing import Any

from kharness.devices.protocol import Unsupported

INSTALL = (
    "install your GPU's driver, or Mesa for the CPU: "
    "'apt install libvulkan1 mesa-vulkan-drivers glslc'"
)

try:
    vk: Any = import_module("vulkan")
except OSError:
    raise Unsupported(f"no Vulkan library; {INSTALL}") from None
