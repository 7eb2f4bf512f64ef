"""The OpenCL devices of this machine, and what each is like."""

import os
import shutil
import tempfile
from contextlib import suppress
from typing import Any

import platformdirs
import pyopencl as cl
from msgspec import convert

from kharness.devices.opencl.facts import QUERIES, Facts
from kharness.devices.opencl.fences import fenced
from kharness.devices.opencl.subgroups import listed_sizes
from kharness.devices.protocol import Identity, Unsupported

_INSTALL = (
    "install your GPU's OpenCL driver, or PoCL for the CPU: "
    "'apt install pocl-opencl-icd', or without root \"pip install 'pyopencl[pocl]'\""
)


def found_devices(api: str) -> dict[Identity, Any]:
    found: dict[Identity, Any] = {}
    problems = []
    try:
        platforms = cl.get_platforms()
    except cl.Error as error:
        raise Unsupported(f"no OpenCL platform ({error}); {_INSTALL}") from None
    for platform in platforms:
        if "PoCL 3.0" in platform.version and not shutil.which("gcc"):  # it would abort at launch
            problems.append("PoCL 3.0 links with gcc's tools: 'apt install gcc libc6-dev'")
            continue
        try:
            for handle in platform.get_devices():
                found[facts_of(handle).identity(api, len(found))] = handle
        except cl.Error as error:
            problems.append(f"{platform.name}: {error}")
    if not found:
        raise Unsupported(f"no OpenCL device ({'; '.join(problems) or 'none listed'}); {_INSTALL}")
    return found


def facts_of(handle: Any) -> Facts:
    found = {
        "platform_name": handle.platform.name,
        "platform_version": handle.platform.version,
        "sub_group_sizes": listed_sizes(handle),
    }
    for name, number in QUERIES.items():
        with suppress(cl.Error):
            found[name] = handle.get_info(number)
    return convert(found, Facts)


def scratch_folder(facts: Facts) -> str:
    """Where the driver writes while it compiles."""
    if facts.vendor == "PoCL":
        return os.environ.get("POCL_CACHE_DIR") or str(platformdirs.user_cache_path("pocl"))
    return tempfile.gettempdir()


def shares_host_memory(queue: Any) -> bool:
    """Whether kernels work on a USE_HOST_PTR buffer's host memory itself.

    The specification lets a driver keep a copy, as PoCL's remote one does for a CPU. The second
    round shows a copy that was made late, at the buffer's first use.
    """
    source, target = fenced(4096), fenced(4096)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
    buffers = [cl.Buffer(queue.context, flags, hostbuf=host) for host in (target, source)]
    for mark in (1, 2):
        source[0] = mark
        cl.enqueue_copy(queue, buffers[0], buffers[1])
        queue.finish()
        if target[0] != mark:
            return False
    return True
