"""Host memory between stretches of inaccessible address space.

A CPU device works on this memory directly. An access that jumps over the guard zones then faults
at once, in the variant that made it, instead of damaging the worker's heap.
"""

import ctypes
import mmap
import resource
import weakref
from collections import deque
from typing import Any

import numpy as np

# A 32-bit byte offset that has wrapped below zero lands just under 4 GiB above the buffer.
_WIDEST_FENCE = 1 << 32
# Under `ulimit -v`, the two fences of each of 32 buffers take a sixteenth of what is allowed.
_SHARE_OF_LIMIT = 2 * 32 * 16

_LARGEST_REUSED = 1 << 20

_dropped: deque[tuple[int, mmap.mmap]] = deque(maxlen=8)
"""Areas by their usable bytes. Mapping a small one anew costs more than a launch on it."""

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def fenced(nbytes: int) -> memoryview:
    """`nbytes` zero bytes from the start of a page. They last as long as the view does."""
    size = _whole_pages(nbytes)
    area = _reused(size) or _mapped(size)
    usable: Any = (ctypes.c_uint8 * nbytes).from_address(_start(area, size))
    usable.owner = area
    if size <= _LARGEST_REUSED:
        weakref.finalize(usable, _dropped.append, (size, area))
    return memoryview(usable).cast("B")


def _reused(size: int) -> mmap.mmap | None:
    for _ in range(len(_dropped)):
        own_size, area = _dropped.popleft()
        if own_size == size:
            ctypes.memset(_start(area, size), 0, size)
            return area
        _dropped.append((own_size, area))
    return None


def _mapped(size: int) -> mmap.mmap:
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    fence = _WIDEST_FENCE
    if limit != resource.RLIM_INFINITY:
        fence = min(fence, _whole_pages(limit // _SHARE_OF_LIMIT))
    try:
        area = mmap.mmap(-1, size + 2 * fence, mmap.MAP_PRIVATE, prot=0)
    except OSError:
        raise MemoryError from None
    if _libc.mprotect(_start(area, size), size, mmap.PROT_READ | mmap.PROT_WRITE):
        raise MemoryError
    return area


def _start(area: mmap.mmap, size: int) -> int:
    address: int = np.frombuffer(area, np.uint8).ctypes.data
    return address + (len(area) - size) // 2


def _whole_pages(nbytes: int) -> int:
    return -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
