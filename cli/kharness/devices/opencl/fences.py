"""Host memory between stretches of inaccessible address space.

A CPU device works on this memory directly. An access that jumps over the guard zones then faults
at once, in the variant that made it, instead of damaging the worker's heap.
"""

import ctypes
import mmap
import resource
from typing import Any

import numpy as np

# A 32-bit byte offset that has wrapped below zero lands just under 4 GiB above the buffer.
_WIDEST_FENCE = 1 << 32
# Under `ulimit -v`, the two fences of each of 32 buffers take a sixteenth of what is allowed.
_SHARE_OF_LIMIT = 2 * 32 * 16

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def fenced(nbytes: int) -> memoryview:
    """`nbytes` bytes from the start of a page. They are unmapped when the view is dropped."""
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    fence = _WIDEST_FENCE
    if limit != resource.RLIM_INFINITY:
        fence = min(fence, _whole_pages(limit // _SHARE_OF_LIMIT))
    size = _whole_pages(nbytes)
    try:
        area = mmap.mmap(-1, size + 2 * fence, mmap.MAP_PRIVATE, prot=0)
    except OSError:
        raise MemoryError from None
    start = np.frombuffer(area, np.uint8).ctypes.data + fence
    if _libc.mprotect(start, size, mmap.PROT_READ | mmap.PROT_WRITE):
        raise MemoryError
    usable: Any = (ctypes.c_uint8 * nbytes).from_address(start)
    usable.owner = area
    return memoryview(usable).cast("B")


def _whole_pages(nbytes: int) -> int:
    return -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
