"""Opens back ends by name. Drivers load here, on demand, and only inside a worker.

A back end is a module of this package with the functions `devices()` and `connect(options)`.
"""

import os
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from kharness.core.options import Options
from kharness.devices.protocol import Backend, Device, Unsupported

BACKENDS = ("opencl", "gl", "oclgrind")


def _module(name: str) -> ModuleType:
    os.environ["PYOPENCL_NO_CACHE"] = "1"  # read on import; kharness keeps its own cache
    try:
        return import_module(f"kharness.backends.{name}")
    except ImportError as error:
        raise Unsupported(f"cannot load the {name} back end: {error}") from None


def list_devices(name: str) -> Sequence[Device]:
    """Raises Unsupported, saying what to install, if there are none."""
    devices: Sequence[Device] = _module(name).devices()
    return devices


def open_backend(name: str, options: Options) -> Backend:
    if options.sanitize and name != "opencl":
        raise Unsupported("--sanitize runs OpenCL kernels only")
    backend: Backend = _module("oclgrind" if options.sanitize else name).connect(options)
    return backend
