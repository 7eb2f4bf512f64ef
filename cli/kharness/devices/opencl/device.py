"""An OpenCL device, through pyopencl."""

import os
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import pyopencl as cl
from msgspec.structs import replace

from kharness.devices import protocol
from kharness.devices.opencl import subgroups
from kharness.devices.opencl.fences import fenced
from kharness.devices.opencl.format_probe import copies_faithfully
from kharness.devices.opencl.images import DeviceImage
from kharness.devices.opencl.platforms import described, found_devices, shares_host_memory
from kharness.devices.opencl.refusals import refusal, too_much_local_memory
from kharness.devices.protocol import BuildError, DeviceLost, Identity, LaunchRefused, Unsupported

_SPACES = {
    cl.kernel_arg_address_qualifier.GLOBAL: "global",
    cl.kernel_arg_address_qualifier.CONSTANT: "constant",
    cl.kernel_arg_address_qualifier.LOCAL: "local",
}
_ERROR_NAMES = {code: name for name, code in vars(cl.status_code).items() if name.isupper()}
_NULL = struct.pack("P", 0)  # before 2026, pyopencl's set_arg refuses None
_POCL_PREFIX = "_cl_"  # PoCL's macros put it on any name that a built-in has, such as `step`


def devices() -> list[Identity]:
    found = []
    for identity, handle in found_devices("opencl").items():
        is_untold = subgroups.has_subgroups(handle) and not identity.subgroup_sizes
        usual = subgroups.usual_size(handle) if is_untold else None
        found.append(replace(identity, subgroup_sizes=(usual,)) if usual else identity)
    return found


def connect(request: protocol.DeviceRequest) -> "OpenCL":
    if not request.for_timing:
        # PoCL otherwise compiles again for each group size, and vectorises across work-items.
        # Both buy speed at launch with far more time in the compiler.
        os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
        os.environ.setdefault("POCL_WORK_GROUP_METHOD", "loops")
    found = found_devices("opencl")
    identity = protocol.choose(list(found), request.names)
    return OpenCL(identity, found[identity])


@dataclass
class _Program:
    handle: Any
    symbols: dict[str, str]
    """Each entry point's name in the source, and the driver's name for it."""
    kernels: dict[str, Any] = field(default_factory=dict)
    bound: dict[tuple[str, int], protocol.Value] = field(default_factory=dict)
    """By entry point and index, the arguments that are set. Most launches repeat them."""


@dataclass
class _Buffer:
    whole: Any
    host: memoryview | None = None
    parts: dict[protocol.Range, Any] = field(default_factory=dict)


class OpenCL:
    def __init__(self, identity: Identity, handle: Any) -> None:
        os.environ.pop("PYOPENCL_BUILD_OPTIONS", None)  # the user's own host would not obey it
        warnings.simplefilter("ignore", cl.CompilerWarning)  # the log comes back with the build
        self.handle, self.description = handle, described(identity, handle)
        try:
            self.context = cl.Context([handle])
            profiling = cl.command_queue_properties.PROFILING_ENABLE
            self.queue = cl.CommandQueue(self.context, handle, profiling)
            self._shares = not identity.is_gpu and shares_host_memory(self.queue)
        except cl.Error as error:
            raise Unsupported(f"cannot open {identity.name}: {error}") from None
        # A GPU keeps other kinds where no host can watch. A guard before an image1d_buffer would
        # take a sub-buffer, of which PoCL makes no image.
        self.description = replace(
            self.description,
            guards_before=protocol.IMAGE_KINDS if self._shares else (),
            guards_after=protocol.IMAGE_KINDS if self._shares else ("image1d_buffer",),
        )
        self._handles = count(1)
        self._objects: dict[int, Any] = {}
        self._samplers: dict[protocol.Sampler, Any] = {}

    def describe(self) -> protocol.Description:
        return self.description

    def compile(self, text: str, options: Sequence[str]) -> protocol.Built:
        return self._built(cl.Program(self.context, text), options)

    def save(self, program: int) -> bytes:
        return bytes(self._objects[program].handle.get_info(cl.program_info.BINARIES)[0])

    def load(self, binary: bytes, options: Sequence[str]) -> protocol.Built:
        try:
            return self._built(cl.Program(self.context, [self.handle], [binary]), options)
        except cl.Error as error:
            raise BuildError(str(error)) from None

    def _built(self, program: Any, options: Sequence[str]) -> protocol.Built:
        failure = None
        try:
            program.build(["-cl-kernel-arg-info", *options])
        except cl.Error as error:
            if error.code == cl.status_code.OUT_OF_HOST_MEMORY:
                raise MemoryError from None
            failure = str(error).partition("\n")[0]
        log = program.get_build_info(self.handle, cl.program_build_info.LOG).strip()
        if failure is not None:
            raise BuildError(log or failure)
        names = program.get_info(cl.program_info.KERNEL_NAMES).split(";")
        symbols = {name.removeprefix(_POCL_PREFIX): name for name in names if name}
        return protocol.Built(self._keep(_Program(program, symbols)), tuple(symbols), log)

    def reflect(self, program: int, entry: str) -> protocol.Interface:
        kernel = self._kernel(program, entry)
        asked = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
        required = tuple(kernel.get_work_group_info(asked, self.handle))
        try:
            parameters = tuple(_parameter(kernel, index) for index in range(kernel.num_args))
        except cl.Error:
            parameters = None
        local = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, self.handle)
        return protocol.Interface(parameters, required if all(required) else None, local)

    def subgroup_size(
        self, program: int, entry: str, group_size: tuple[int, ...] | None, wanted: int | None
    ) -> int | None:
        """Only the source can choose one."""
        return subgroups.running_size(self._kernel(program, entry), self.handle, group_size)

    def _kernel(self, handle: int, entry: str) -> Any:
        program = self._objects[handle]
        if entry not in program.kernels:
            try:
                program.kernels[entry] = cl.Kernel(program.handle, program.symbols[entry])
            except (cl.Error, KeyError) as error:
                raise BuildError(f"cannot create kernel '{entry}': {error}") from None
        return program.kernels[entry]

    def allocate(self, memory: protocol.Buffer | protocol.Image) -> int:
        flags = cl.mem_flags.READ_WRITE
        try:
            if isinstance(memory, protocol.Image):
                return self._keep(self._image(memory))
            if memory.nbytes > self.handle.global_mem_size:  # NVIDIA would object only at launch
                raise Unsupported(f"it has {self.handle.global_mem_size:,} bytes")
            if not self._shares:
                return self._keep(_Buffer(cl.Buffer(self.context, flags, memory.nbytes)))
            host = fenced(memory.nbytes)
            buffer = cl.Buffer(self.context, flags | cl.mem_flags.USE_HOST_PTR, hostbuf=host)
            return self._keep(_Buffer(buffer, host))
        except cl.Error as error:
            raise Unsupported(str(error)) from None

    def _image(self, image: protocol.Image) -> DeviceImage:
        created = DeviceImage(self.queue, image, self._shares)
        is_trusted = (
            self.description.sanitizes
        )  # its reports on the probe would count as the kernel's
        if not (is_trusted or copies_faithfully(self.queue, image.channels, image.dtype)):
            raise Unsupported(
                f"it lists the {image.channels}-channel {image.dtype} format, "
                "but a kernel that only copies such an image gets it wrong"
            )
        return created

    def shared(self, allocation: int) -> memoryview | None:
        memory = self._objects[allocation]
        return memory.host if isinstance(memory, _Buffer) else None

    def write(self, allocation: int, content: memoryview) -> None:
        memory = self._objects[allocation]
        with _as_lost():
            if isinstance(memory, DeviceImage):
                memory.write(content)
            else:
                cl.enqueue_copy(self.queue, memory.whole, content)

    def read(self, allocation: int, into: memoryview) -> None:
        memory = self._objects[allocation]
        with _as_lost():
            if isinstance(memory, DeviceImage):
                memory.read(into)
            else:
                cl.enqueue_copy(self.queue, into, memory.whole)

    def dispatch(self, dispatches: Sequence[protocol.Dispatch]) -> protocol.Completion:
        with _as_lost():
            try:
                events = [self._enqueue(dispatch) for dispatch in dispatches]
            finally:
                # Also after a refusal, which may be the first sign of an earlier kernel's fault.
                self.queue.finish()
            if any(event.command_execution_status < 0 for event in events):
                raise DeviceLost("the driver reports that a command failed")
            nanoseconds = sum(event.profile.end - event.profile.start for event in events)
        return protocol.Completion(nanoseconds / 1e9)

    def release(self, handle: int) -> None:
        del self._objects[handle]

    def _keep(self, kept: _Program | _Buffer | DeviceImage) -> int:
        handle = next(self._handles)
        self._objects[handle] = kept
        return handle

    def _enqueue(self, dispatch: protocol.Dispatch) -> Any:
        kernel = self._kernel(dispatch.program, dispatch.entry)
        local = sum(v.nbytes for v in dispatch.values if isinstance(v, protocol.LocalMemory))
        if local and local > self.handle.local_mem_size:  # PoCL would abort
            raise too_much_local_memory(local, self.handle)
        bound = self._objects[dispatch.program].bound
        for index, value in enumerate(dispatch.values):
            try:
                if value is None or bound.get((dispatch.entry, index)) != value:
                    kernel.set_arg(index, self._argument(value))
                    bound[dispatch.entry, index] = value
            except cl.Error as error:
                raise LaunchRefused(f"the driver refuses argument {index + 1}: {error}") from None
        try:
            sizes = dispatch.work_items, dispatch.group_size
            return cl.enqueue_nd_range_kernel(self.queue, kernel, *sizes)
        except cl.Error as error:
            code = _ERROR_NAMES.get(error.code, f"error {error.code}")
            raise refusal(code, dispatch, kernel, self.handle) from None

    def _argument(self, value: protocol.Value) -> Any:
        if isinstance(value, protocol.Range):
            memory = self._objects[value.allocation]
            if isinstance(memory, DeviceImage):
                return memory.handle
            if value.size == memory.whole.size:
                return memory.whole
            if value not in memory.parts:
                memory.parts[value] = memory.whole.get_sub_region(value.offset, value.size)
            return memory.parts[value]
        if isinstance(value, protocol.LocalMemory):
            return cl.LocalMemory(value.nbytes)
        if isinstance(value, protocol.Sampler):
            if value not in self._samplers:
                address = getattr(cl.addressing_mode, value.address.upper())
                mode = getattr(cl.filter_mode, (value.filter or "nearest").upper())
                normalized = bool(value.normalized)
                self._samplers[value] = cl.Sampler(self.context, normalized, address, mode)
            return self._samplers[value]
        return _NULL if value is None else value


def _parameter(kernel: Any, index: int) -> protocol.Parameter:
    """Of kind `other-image` for any image, and `value` for a sampler: the type's name tells."""
    info = cl.kernel_arg_info
    name = kernel.get_arg_info(index, info.NAME).removeprefix(_POCL_PREFIX)
    declared = kernel.get_arg_info(index, info.TYPE_NAME)
    space = _SPACES.get(kernel.get_arg_info(index, info.ADDRESS_QUALIFIER), "")
    access = kernel.get_arg_info(index, info.ACCESS_QUALIFIER)
    if space == "global" and "*" not in declared and access != cl.kernel_arg_access_qualifier.NONE:
        return protocol.Parameter(name, "other-image", declared)
    if not space:
        return protocol.Parameter(name, "value", declared)
    return protocol.Parameter(name, "local" if space == "local" else "buffer", declared, space)


@contextmanager
def _as_lost() -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        if error.code == cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE:
            raise Unsupported(f"the device's memory cannot hold the tensors: {error}") from None
        raise DeviceLost(f"{error}, which usually means an access far outside a buffer") from None
