"""The OpenCL back end: devices and programs.

It uses pyopencl's thin binding layer, as the layer above adds options and a cache to every build.
"""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import pyopencl

from kharness.core.options import Options
from kharness.devices.opencl.session import ClKernel, ClSession, cl
from kharness.devices.protocol import BuildError, Device, Unsupported, choose
from kharness.languages.opencl.arguments import Parameter, opencl_parameter
from kharness.languages.opencl.batch import SUFFIX
from kharness.tensors.spec import Tensor

_INSTALL = (
    "install your GPU's OpenCL driver, or PoCL for the CPU: "
    "'apt install pocl-opencl-icd', or without root \"pip install 'pyopencl[pocl]'\""
)
_SPACES = {
    cl.kernel_arg_address_qualifier.GLOBAL: "global",
    cl.kernel_arg_address_qualifier.CONSTANT: "constant",
    cl.kernel_arg_address_qualifier.LOCAL: "local",
}
_DRIVER_VARIABLES = ("POCL_", "CL_CONFIG_", "AMD_OCL_", "RUSTICL_", "IGC_", "CLOVER_")
_POCL_PREFIX = "_cl_"  # PoCL's macros put it on any name that a built-in has, such as `step`
_HALF_PROBE = """
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
__kernel void probe(__global half4 *x) { x[0] = x[1] * x[2] + (half4)((half)2.0f); }
"""


def found_devices(backend: str = "opencl") -> dict[Device, Any]:
    found: dict[Device, Any] = {}
    problems = []
    try:
        platforms = pyopencl.get_platforms()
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
                found[Device(backend, len(found), handle.name.strip(), driver, is_gpu)] = handle
        except cl.Error as error:
            problems.append(f"{vendor}: {error}")
    if not found:
        raise Unsupported(f"no OpenCL device ({'; '.join(problems) or 'none listed'}); {_INSTALL}")
    return found


def devices() -> list[Device]:
    return list(found_devices())


def connect(options: Options) -> "OpenCL":
    if not options.timings:
        # PoCL otherwise compiles again for each group size, and vectorises across work-items.
        # Both buy speed at launch with far more time in the compiler.
        os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
        os.environ.setdefault("POCL_WORK_GROUP_METHOD", "loops")
    # pyopencl generates a Python wrapper for every kernel object, and none is ever called here.
    invoker: Any = import_module("pyopencl.invoker")
    invoker.generate_enqueue_and_set_args = lambda *given, **named: (None, None)
    found = found_devices()
    device = choose(list(found), options.devices)
    return OpenCL(device, found[device])


@dataclass
class ClBuilt:
    program: Any
    log: str
    binary_compiles_all: bool

    @cached_property
    def _symbols(self) -> dict[str, str]:
        names = self.program.get_info(cl.program_info.KERNEL_NAMES)
        return {name.removeprefix(_POCL_PREFIX): name for name in names.split(";") if name}

    @property
    def entries(self) -> list[str]:
        return list(self._symbols)

    def kernel(self, entry: str) -> ClKernel:
        try:
            handle = cl.Kernel(self.program, self._symbols.get(entry, entry))
        except cl.Error as error:
            raise BuildError(f"cannot create kernel '{entry}': {error}") from None
        try:
            signature = [_parameter(handle, index) for index in range(handle.num_args)]
        except cl.Error:
            return ClKernel(handle, None)
        return ClKernel(handle, signature)

    def binary(self, needed: int) -> bytes | None:
        if self.binary_compiles_all and len(self.entries) > needed:
            return None
        return bytes(self.program.get_info(cl.program_info.BINARIES)[0]) or None


def _parameter(kernel: Any, index: int) -> Parameter:
    info = cl.kernel_arg_info
    name = SUFFIX.sub("", kernel.get_arg_info(index, info.NAME)).removeprefix(_POCL_PREFIX)
    type_name = SUFFIX.sub("", kernel.get_arg_info(index, info.TYPE_NAME))
    space = _SPACES.get(kernel.get_arg_info(index, info.ADDRESS_QUALIFIER), "")
    return opencl_parameter(name, type_name, space)


class OpenCL:
    guarded = True

    def __init__(self, device: Device, handle: Any) -> None:
        self.device, self.handle = device, handle
        try:
            self.context = pyopencl.Context([handle])
            profiling = cl.command_queue_properties.PROFILING_ENABLE
            self.queue = cl.CommandQueue(self.context, handle, profiling)
        except cl.Error as error:
            raise Unsupported(f"cannot open {device.name}: {error}") from None

    @cached_property
    def fingerprint(self) -> str | None:
        settings = sorted(
            item for item in os.environ.items() if item[0].startswith(_DRIVER_VARIABLES)
        )
        versions = (self.handle.version, self.handle.platform.version)
        return repr((self.device.name, self.device.driver, versions, settings))

    def supports(self, feature: str) -> bool:
        if feature == "images":
            return bool(self.handle.image_support)
        extensions = self.handle.extensions.split()
        listed = feature in extensions or f"cl_khr_{feature}" in extensions
        return listed or (feature == "fp16" and self._compiles_half)

    @cached_property
    def _compiles_half(self) -> bool:
        """NVIDIA's driver has half arithmetic without listing the extension."""
        try:
            self.build(_HALF_PROBE, ())
        except BuildError:
            return False
        return True

    def build(self, text: str, options: Sequence[str]) -> ClBuilt:
        return self._built(cl._Program(self.context, text), options)

    def load(self, binary: bytes, options: Sequence[str]) -> ClBuilt:
        try:
            program = cl._Program(self.context, [self.handle], [binary])
        except cl.Error as error:
            raise BuildError(str(error)) from None
        return self._built(program, options)

    def _built(self, program: Any, options: Sequence[str]) -> ClBuilt:
        failure = None
        try:
            program._build(" ".join(["-cl-kernel-arg-info", *options]).encode(), [self.handle])
        except cl.Error as error:
            failure = str(error)
        log = program.get_build_info(self.handle, cl.program_build_info.LOG).strip()
        if failure is not None:
            raise BuildError(log or failure)
        return ClBuilt(program, log, self.device.driver.startswith("PoCL"))

    def session(self, tensors: Sequence[Tensor]) -> ClSession:
        return ClSession(self.queue, tensors, self.guarded)

    def reports(self) -> str:
        return ""
