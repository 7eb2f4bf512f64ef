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
from kharness.devices.opencl import programs, refusals, subgroups
from kharness.devices.opencl.facts import DRIVER_VARIABLES, default_settings
from kharness.devices.opencl.fences import fenced
from kharness.devices.opencl.formats import FormatProbe, require_listed
from kharness.devices.opencl.images import DeviceImage, offered_formats
from kharness.devices.opencl.numbers import error_name
from kharness.devices.opencl.platforms import (
    facts_of,
    found_devices,
    scratch_folder,
    shares_host_memory,
)
from kharness.devices.protocol import BuildError, DeviceLost, Identity, Unsupported

_NULL = struct.pack("P", 0)  # before 2026, pyopencl's set_arg refuses None


def devices() -> list[Identity]:
    found = []
    for identity, handle in found_devices("opencl").items():
        is_untold = facts_of(handle).tells_subgroup_size and not identity.subgroup_sizes
        usual = subgroups.usual_size(handle) if is_untold else None
        found.append(replace(identity, subgroup_sizes=(usual,)) if usual else identity)
    return found


def connect(request: protocol.DeviceRequest) -> "OpenCL":
    for name, value in default_settings(request).items():
        os.environ.setdefault(name, value)
    found = found_devices("opencl")
    identity = protocol.choose(list(found), request.names)
    return OpenCL(identity, found[identity], request.for_timing)


@dataclass
class _Program:
    handle: Any
    symbols: dict[str, str]
    kernels: dict[str, Any] = field(default_factory=dict)
    bound: dict[tuple[str, int], protocol.Value] = field(default_factory=dict)
    """By entry point and index, the arguments that are set. Most launches repeat them."""


@dataclass
class _Buffer:
    whole: Any
    host: memoryview | None = None
    parts: dict[protocol.Range, Any] = field(default_factory=dict)


class OpenCL:
    def __init__(self, identity: Identity, handle: Any, for_timing: bool = False) -> None:
        os.environ.pop("PYOPENCL_BUILD_OPTIONS", None)  # the user's own host would not obey it
        warnings.simplefilter("ignore", cl.CompilerWarning)  # the log comes back with the build
        self.handle, self.facts = handle, facts_of(handle)
        self._for_timing = for_timing
        try:
            self.context = cl.Context([handle])
            profiling: Any = cl.command_queue_properties.PROFILING_ENABLE if for_timing else 0
            self.queue = cl.CommandQueue(self.context, handle, profiling)
            self._shares = not identity.is_gpu and shares_host_memory(self.queue)
        except cl.Error as error:
            raise Unsupported(f"cannot open {identity.name}: {error}") from None
        settings = (item for item in os.environ.items() if item[0].startswith(DRIVER_VARIABLES))
        self.description = replace(
            self.facts.described(identity, settings, self._shares),
            scratch_folders=(scratch_folder(self.facts),),
        )
        self._formats = FormatProbe(self)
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
            program.build([programs.WITH_ARGUMENTS, *options])
        except cl.Error as error:
            if error.code == cl.status_code.OUT_OF_HOST_MEMORY:
                raise MemoryError from None
            failure = str(error).partition("\n")[0]
        log = program.get_build_info(self.handle, cl.program_build_info.LOG).strip()
        if failure is not None:
            raise BuildError(log or failure)
        symbols = programs.symbols(program.get_info(cl.program_info.KERNEL_NAMES))
        return protocol.Built(self._keep(_Program(program, symbols)), tuple(symbols), log)

    def reflect(self, program: int, entry: str) -> protocol.Interface:
        kernel = self._kernel(program, entry)
        asked = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
        required = kernel.get_work_group_info(asked, self.handle)
        try:
            arguments = [_argument_info(kernel, index) for index in range(kernel.num_args)]
        except cl.Error:
            arguments = None
        return programs.interface(arguments, required, self._limits(kernel).local_bytes)

    def _limits(self, kernel: Any) -> refusals.KernelLimits:
        info = cl.kernel_work_group_info
        asked = (info.WORK_GROUP_SIZE, info.LOCAL_MEM_SIZE)
        return refusals.KernelLimits(
            *(kernel.get_work_group_info(one, self.handle) for one in asked)
        )

    def subgroup_size(
        self, program: int, entry: str, group_size: tuple[int, ...] | None, wanted: int | None
    ) -> int | None:
        """Only the source can choose one."""
        if not self.facts.tells_subgroup_size:
            return None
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
            refusals.require_room(memory.nbytes, self.facts)
            if not self._shares:
                return self._keep(_Buffer(cl.Buffer(self.context, flags, memory.nbytes)))
            host = fenced(memory.nbytes)
            buffer = cl.Buffer(self.context, flags | cl.mem_flags.USE_HOST_PTR, hostbuf=host)
            return self._keep(_Buffer(buffer, host))
        except cl.Error as error:
            raise Unsupported(str(error)) from None

    def _image(self, image: protocol.Image) -> DeviceImage:
        offered = offered_formats(self.context, image.storage) if self.facts.image_support else ()
        require_listed(image, self.facts, offered)
        if not self.description.sanitizes:  # its reports on the probe would count as the kernel's
            self._formats.require_faithful(image)
        return DeviceImage(self.queue, image, self._shares)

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
            timed = events if self._for_timing else ()
            nanoseconds = sum(event.profile.end - event.profile.start for event in timed)
        return protocol.Completion(nanoseconds / 1e9)

    def release(self, handle: int) -> None:
        del self._objects[handle]

    def _keep(self, kept: _Program | _Buffer | DeviceImage) -> int:
        handle = next(self._handles)
        self._objects[handle] = kept
        return handle

    def _enqueue(self, dispatch: protocol.Dispatch) -> Any:
        kernel = self._kernel(dispatch.program, dispatch.entry)
        refusals.require_local_memory(dispatch, self.facts)
        bound = self._objects[dispatch.program].bound
        for index, value in enumerate(dispatch.values):
            try:
                if value is None or bound.get((dispatch.entry, index)) != value:
                    kernel.set_arg(index, self._argument(value))
                    bound[dispatch.entry, index] = value
            except cl.Error as error:
                raise refusals.argument_refusal(index, error) from None
        try:
            sizes = dispatch.work_items, dispatch.group_size
            return cl.enqueue_nd_range_kernel(self.queue, kernel, *sizes)
        except cl.Error as error:
            code = error_name(error.code)
            raise refusals.refusal(code, dispatch, self._limits(kernel), self.facts) from None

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


def _argument_info(kernel: Any, index: int) -> programs.ArgumentInfo:
    info = cl.kernel_arg_info
    asked = (info.NAME, info.TYPE_NAME, info.ADDRESS_QUALIFIER, info.ACCESS_QUALIFIER)
    return programs.ArgumentInfo(*(kernel.get_arg_info(index, one) for one in asked))


@contextmanager
def _as_lost() -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise refusals.loss(error_name(error.code), error) from None
