"""Opens devices by the name of their API. Drivers load here, on demand, and only in a worker.

Each API is a module with the functions `devices()` and `connect(request)`. One that works on
another machine has a second module, with `devices(request)` and `connect(request, on_wait)`.
"""

from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import cast

from kharness.devices.protocol import Device, DeviceRequest, Identity, OnWait, Unsupported

APIS = {
    "opencl": "opencl.device",
    "gl": "gl.device",
    "vulkan": "vulkan.device",
    "oclgrind": "opencl.oclgrind",
    "vk-layer": "vulkan.validation",
}
REMOTE_APIS = {"opencl": "opencl.remote"}
SANITIZERS = {"opencl": "oclgrind", "vulkan": "vk-layer"}
_FIX_SUBGROUPS_ON_OPENING = {"vulkan"}  # lavapipe does


def subgroup_size_to_open(backend: str, wanted: int | None) -> int | None:
    """For a `DeviceRequest`. None where one open device serves every size."""
    return wanted if backend in _FIX_SUBGROUPS_ON_OPENING else None


def sanitizer_sees_memory(backend: str) -> bool:
    """If not, sanitizing checks only barriers."""
    return backend in SANITIZERS


def sanitizer_simulates(backend: str) -> bool:
    """If not, kernels are sanitized on their own device, at about its speed."""
    return SANITIZERS.get(backend) == "oclgrind"


def _module(api: str) -> ModuleType:
    try:
        return import_module(f"kharness.devices.{APIS[api]}")
    except ImportError as error:
        raise Unsupported(f"cannot load the {api} back end: {error}") from None


def preload() -> None:
    """Import the binding that takes longest. No driver loads until it is asked for its devices."""
    with suppress(Unsupported):
        _module("opencl")


def _remote_module(api: str) -> ModuleType:
    if api not in REMOTE_APIS:
        raise Unsupported(f"--remote runs only {', '.join(REMOTE_APIS)} cases, and this is {api}")
    return import_module(f"kharness.devices.{REMOTE_APIS[api]}")


def list_devices(request: DeviceRequest) -> Sequence[Identity]:
    """Raises Unsupported, saying what to install, if there are none; or LinkLost."""
    if request.remote:
        return list(_remote_module(request.backend).devices(request))
    return list(_module(request.backend).devices())


def open_device(request: DeviceRequest, on_wait: OnWait = lambda seconds: None) -> Device:
    if request.remote:
        return cast(Device, _remote_module(request.backend).connect(request, on_wait))
    api = SANITIZERS.get(request.backend, request.backend) if request.sanitize else request.backend
    return cast(Device, _module(api).connect(request))
