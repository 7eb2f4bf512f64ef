"""Whether an OpenCL device has subgroups, of which sizes, and at which one a kernel runs."""

import ctypes
from typing import Any

import pyopencl as cl

_EXTENSIONS = {"cl_khr_subgroups", "cl_intel_subgroups"}
_SUB_GROUP_SIZES_INTEL = 0x4108
_GET_DEVICE_INFO = 3  # its place in the dispatch table of cl_khr_icd
_MOST_SIZES = 64
_PROBE = "kernel void probe(global int *x) { x[get_global_id(0)] = 0; }"


def has_subgroups(device: Any) -> bool:
    """By an extension, or as a part of OpenCL 2.1, which is optional again in 3.0."""
    if not _EXTENSIONS.isdisjoint(device.extensions.split()):
        return True
    return _is_asked_in_core(device) and device.max_num_sub_groups > 0


def listed_sizes(device: Any) -> tuple[int, ...]:
    """All the sizes, where the driver lists them. Only Intel's extension does."""
    if "cl_intel_required_subgroup_size" not in device.extensions.split():
        return ()
    # pyopencl refuses a query that it does not know. Every object starts with its driver's table.
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    table = ctypes.cast(device.int_ptr, ctypes.POINTER(ctypes.POINTER(pointer)))[0]
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, pointer, ctypes.c_uint, size, pointer, pointer)
    found, ask = (size * _MOST_SIZES)(), prototype(table[_GET_DEVICE_INFO])
    ask(device.int_ptr, _SUB_GROUP_SIZES_INTEL, ctypes.sizeof(found), found, None)
    return tuple(sorted(filter(None, found)))


def usual_size(device: Any) -> int | None:
    """That of a trivial kernel, which takes a build to find."""
    try:
        context = cl.Context([device])  # on Intel, a program does not keep its context alive
        program = cl.Program(context, _PROBE).build()
        return running_size(cl.Kernel(program, "probe"), device, None)
    except cl.Error:
        return None


def running_size(kernel: Any, device: Any, group_size: tuple[int, ...] | None) -> int | None:
    """Where the driver chooses the group, there is an answer only if its choice cannot matter."""
    if not (has_subgroups(device) and _is_asked_in_core(device)):
        return None
    largest = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
    groups = [group_size] if group_size else [(1,), (largest,)]
    asked = cl.kernel_sub_group_info.MAX_SUB_GROUP_SIZE_FOR_NDRANGE
    try:
        sizes = {int(kernel.get_sub_group_info(device, asked, group)) for group in groups}
    except cl.Error:
        return None
    return sizes.pop() if len(sizes) == 1 else None


def _is_asked_in_core(device: Any) -> bool:
    """A driver older than 2.1 has no clGetKernelSubGroupInfo, and a call to it would crash."""
    major, minor = device.version.split()[1].split(".")[:2]
    return (int(major), int(minor)) >= (2, 1)
