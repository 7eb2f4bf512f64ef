"""Asks a driver on this machine about the sizes of its subgroups."""

import ctypes
from typing import Any

import pyopencl as cl

from kharness.devices.opencl.facts import SUB_GROUP_SIZES_INTEL
from kharness.devices.opencl.programs import sure_subgroup_size

_GET_DEVICE_INFO = 3  # its place in the dispatch table of cl_khr_icd
_MOST_SIZES = 64
_PROBE = "kernel void probe(global int *x) { x[get_global_id(0)] = 0; }"


def listed_sizes(device: Any) -> tuple[int, ...]:
    if "cl_intel_required_subgroup_size" not in device.extensions.split():
        return ()
    # pyopencl refuses a query that it does not know. Every object starts with its driver's table.
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    table = ctypes.cast(device.int_ptr, ctypes.POINTER(ctypes.POINTER(pointer)))[0]
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, pointer, ctypes.c_uint, size, pointer, pointer)
    found, ask = (size * _MOST_SIZES)(), prototype(table[_GET_DEVICE_INFO])
    ask(device.int_ptr, SUB_GROUP_SIZES_INTEL, ctypes.sizeof(found), found, None)
    return tuple(found)


def usual_size(device: Any) -> int | None:
    """That of a trivial kernel, which takes a build to find."""
    try:
        context = cl.Context([device])  # on Intel, a program does not keep its context alive
        program = cl.Program(context, _PROBE).build()
        return running_size(cl.Kernel(program, "probe"), device, None)
    except cl.Error:
        return None


def running_size(kernel: Any, device: Any, group_size: tuple[int, ...] | None) -> int | None:
    """Only for a device whose facts say that it tells."""
    largest = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
    asked = cl.kernel_sub_group_info.MAX_SUB_GROUP_SIZE_FOR_NDRANGE
    try:
        return sure_subgroup_size(
            lambda group: int(kernel.get_sub_group_info(device, asked, group)), group_size, largest
        )
    except cl.Error:
        return None
