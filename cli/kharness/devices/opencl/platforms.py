"""The OpenCL devices of this machine, and what each is like."""

import os
import shutil
import tempfile
from typing import Any

import platformdirs
import pyopencl as cl

from kharness.devices.opencl.fences import fenced
from kharness.devices.opencl.subgroups import has_subgroups, listed_sizes
from kharness.devices.protocol import Description, Identity, Unsupported

_INSTALL = (
    "install your GPU's OpenCL driver, or PoCL for the CPU: "
    "'apt install pocl-opencl-icd', or without root \"pip install 'pyopencl[pocl]'\""
)
_DRIVER_VARIABLES = ("POCL_", "CL_CONFIG_", "AMD_OCL_", "RUSTICL_", "IGC_", "CLOVER_", "OCLGRIND_")


def found_devices(api: str) -> dict[Identity, Any]:
    found: dict[Identity, Any] = {}
    problems = []
    try:
        platforms = cl.get_platforms()
    except cl.Error as error:
        raise Unsupported(f"no OpenCL platform ({error}); {_INSTALL}") from None
    for platform in platforms:
        vendor = platform.name.replace("Portable Computing Language", "PoCL")
        if "PoCL 3.0" in platform.version and not shutil.which("gcc"):  # it would abort at launch
            problems.append("PoCL 3.0 links with gcc's tools: 'apt install gcc libc6-dev'")
            continue
        try:
            for handle in platform.get_devices():
                driver = f"{vendor} {handle.driver_version.removeprefix(vendor).strip()}"
                is_gpu = bool(handle.type & cl.device_type.GPU) and "Oclgrind" not in vendor
                name, sizes = handle.name.strip(), listed_sizes(handle)
                found[Identity(api, len(found), name, driver, is_gpu, sizes)] = handle
        except cl.Error as error:
            problems.append(f"{vendor}: {error}")
    if not found:
        raise Unsupported(f"no OpenCL device ({'; '.join(problems) or 'none listed'}); {_INSTALL}")
    return found


def described(identity: Identity, handle: Any) -> Description:
    features = set(handle.extensions.split())
    features |= {extension.removeprefix("cl_khr_") for extension in features}
    if handle.image_support:
        features.add("images")
    if has_subgroups(handle):
        features.add("subgroups")
    settings = sorted(item for item in os.environ.items() if item[0].startswith(_DRIVER_VARIABLES))
    versions = (handle.version, handle.platform.version)
    is_pocl = identity.driver.startswith("PoCL")
    folder = tempfile.gettempdir()
    if is_pocl:
        folder = os.environ.get("POCL_CACHE_DIR") or str(platformdirs.user_cache_path("pocl"))
    return Description(
        identity,
        frozenset(features),
        fingerprint=repr((identity.name, identity.driver, versions, settings)),
        saving_compiles_all=is_pocl,
        constant_bytes=handle.max_constant_buffer_size,
        scratch_folders=(folder,),
    )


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
