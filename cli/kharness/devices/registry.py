"""Opens devices by the name of their API. Drivers load here, on demand, and only in a worker.

Each API is a module with the functions `devices()` and `connect(request)`.
"""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from kharness.devices.protocol import Device, DeviceRequest, Identity, Unsupported

APIS = {
    "opencl": "opencl.device",
    "gl": "gl.device",
    "vulkan": "vulkan.device",
    "oclgrind": "opencl.oclgrind",
    "vk-layer": "vulkan.validation",
}
SANITIZERS = {"opencl": "oclgrind", "vulkan": "vk-layer"}
_FIX_SUBGROUPS_ON_OPENING = {"vulkan"}  # lavapipe does


def subgroup_size_to_open(backend: str, wanted: int | None) -> int | None:
    """For a `DeviceRequest`. None where one open device serves every size."""
    return wanted if backend in _FIX_SUBGROUPS_ON_OPENING else None


def sanitizer_simulates(backend: str) -> bool:
    """If not, kernels are sanitized on their own device, at about its speed."""
    return SANITIZERS.get(backend) == "oclgrind"


def _module(api: str) -> ModuleType:
    try:
        return import_module(f"kharness.devices.{APIS[api]}")
    except ImportError as error:
        raise Unsupported(f"cannot load the {api} back end: {error}") from None


def list_devices(api: str) -> Sequence[Identity]:
    """Raises Unsupported, saying what to install, if there are none."""
    devices: Sequence[Identity] = _module(api).devices()
    return devices


def open_device(request: DeviceRequest) -> Device:
    api = SANITIZERS.get(request.backend, request.backend) if request.sanitize else request.backend
    device: Device = _module(api).connect(request)
    return device
