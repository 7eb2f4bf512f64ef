"""What the errors mean that a driver gives for a launch, or around one."""

from math import prod
from typing import NamedTuple

from kharness.devices.opencl.facts import Facts
from kharness.devices.protocol import DeviceLost, Dispatch, LaunchRefused, LocalMemory, Unsupported

_CAUSES = {
    "INVALID_GLOBAL_WORK_SIZE": "the global size is more than the device can address",
    "INVALID_WORK_DIMENSION": "the device has fewer dimensions",
    "INVALID_KERNEL_ARGS": "an argument is not set; does 'signature' list them all?",
    "INVALID_PROGRAM_EXECUTABLE": "the driver has no code for this kernel",
    "INVALID_OPERATION": "the kernel needs a kind of memory or launch that the device lacks",
}
_BEYOND_THE_DEVICE = {
    "MEM_OBJECT_ALLOCATION_FAILURE": "the device's memory cannot hold the tensors",
    "INVALID_IMAGE_SIZE": "an image is larger than the device allows",
    "IMAGE_FORMAT_NOT_SUPPORTED": "the device lacks an image's format",
    "MISALIGNED_SUB_BUFFER_OFFSET": "the device aligns buffers more coarsely than a guard zone",
}


class OverLimit(LaunchRefused):
    """The launch is well formed, but needs more than this device gives one kernel."""


class KernelLimits(NamedTuple):
    largest_group: int
    local_bytes: int


def refusal(code: str, dispatch: Dispatch, kernel: KernelLimits, device: Facts) -> Exception:
    """From an error of clEnqueueNDRangeKernel."""
    if code == "OUT_OF_HOST_MEMORY":
        return MemoryError()
    if code in _BEYOND_THE_DEVICE:
        return Unsupported(f"{_BEYOND_THE_DEVICE[code]} ({code})")
    sizes, group = dispatch.work_items, dispatch.group_size or ()
    refused = f"the driver refuses global size {sizes} with local size {group or None} ({code})"
    most = kernel.largest_group
    if code in ("INVALID_WORK_GROUP_SIZE", "INVALID_WORK_ITEM_SIZE", "OUT_OF_RESOURCES"):
        if any(size % part for size, part in zip(sizes, group, strict=False)):
            return LaunchRefused(f"{refused}: local must divide global")
        if prod(group) > most:
            return OverLimit(f"{refused}: a group of this kernel holds at most {most} work-items")
    if code == "INVALID_WORK_ITEM_SIZE":
        return OverLimit(f"{refused}: a group spans at most {device.max_work_item_sizes}")
    if code == "OUT_OF_RESOURCES":
        if kernel.local_bytes > device.local_mem_size:
            return _too_much_local_memory(kernel.local_bytes, device)
        return OverLimit(
            f"{refused}: the kernel needs more registers, images or constant memory than the "
            f"device has ({device.max_constant_buffer_size:,} bytes of the last)"
        )
    return LaunchRefused(f"{refused}: {_CAUSES[code]}" if code in _CAUSES else refused)


def require_local_memory(dispatch: Dispatch, device: Facts) -> None:
    """Before the launch, as PoCL would abort."""
    local = sum(value.nbytes for value in dispatch.values if isinstance(value, LocalMemory))
    if local > device.local_mem_size:
        raise _too_much_local_memory(local, device)


def require_room(nbytes: int, device: Facts) -> None:
    """NVIDIA would object only at launch."""
    if nbytes > device.global_mem_size:
        raise Unsupported(f"it has {device.global_mem_size:,} bytes")


def argument_refusal(index: int, error: object) -> LaunchRefused:
    return LaunchRefused(f"the driver refuses argument {index + 1}: {error}")


def loss(code: str, error: object) -> Exception:
    """From an error of a copy, or of a kernel that was enqueued."""
    if code == "MEM_OBJECT_ALLOCATION_FAILURE":
        return Unsupported(f"{_BEYOND_THE_DEVICE[code]}: {error}")
    return DeviceLost(f"{error}, which usually means an access far outside a buffer")


def _too_much_local_memory(nbytes: int, device: Facts) -> OverLimit:
    return OverLimit(f"{nbytes:,} bytes of local memory; the device has {device.local_mem_size:,}")
