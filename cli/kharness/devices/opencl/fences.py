"""Host memory between stretches of inaccessible address space.

A CPU device works on this memory directly. An access that jumps over the guard zones then faults
at once, in the variant that made it, instead of damaging the worker's heap.
"""

import ctypes
import mmap
from typing import Any

import numpy as np

from kharness.tensors.dtypes import Array

# A 32-bit byte offset that has wrapped below zero lands just under 4 GiB above the buffer.
_FENCE_BYTES = 1 << 32
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def fenced(nbytes: int) -> Array:
    """At least `nbytes` bytes, in whole pages. They are unmapped when the array is dropped."""
    size = -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    area = mmap.mmap(-1, size + 2 * _FENCE_BYTES, mmap.MAP_PRIVATE, prot=0)
    start = np.frombuffer(area, np.uint8).ctypes.data + _FENCE_BYTES
    if _libc.mprotect(start, size, mmap.PROT_READ | mmap.PROT_WRITE):
        raise MemoryError(f"cannot map {size:,} bytes")
    usable: Any = (ctypes.c_uint8 * size).from_address(start)
    usable.owner = area
    return np.frombuffer(usable, np.uint8)
