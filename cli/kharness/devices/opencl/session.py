"""The OpenCL back end: one variant's memory and launches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pyopencl

from kharness.catalogue.values import LocalMemory, Sampler
from kharness.devices.opencl.fences import fenced
from kharness.devices.protocol import (
    GUARD_BYTES,
    Block,
    DeviceFault,
    Dispatch,
    LaunchRefused,
    Unsupported,
)
from kharness.languages.opencl.arguments import Parameter
from kharness.launch.binding import Value
from kharness.tensors.spec import Tensor

cl: Any = import_module("pyopencl._cl")

_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}


@dataclass
class ClKernel:
    handle: Any
    signature: Sequence[Parameter] | None
    blind_spots: Sequence[str] = ()


class ClSession:
    def __init__(self, queue: Any, tensors: Sequence[Tensor], guarded: bool) -> None:
        self.queue = queue
        self._on_cpu = bool(queue.device.type & cl.device_type.CPU)
        self.blocks: dict[str, Block] = {}
        self._whole: dict[str, Any] = {}
        self._bound: dict[str, Any] = {}
        self._samplers: dict[Sampler, Any] = {}
        # PoCL's CPU device works on a buffer's host memory itself, so there is nothing to copy.
        shared = guarded and "PoCL" in queue.device.platform.version and self._on_cpu
        self._copied = [tensor for tensor in tensors if not shared or tensor.storage != "buffer"]
        for tensor in tensors:
            try:
                self._buffer(tensor, guarded) if tensor.storage == "buffer" else self._image(tensor)
            except cl.Error as error:
                what = f"{tensor.storage}, {tensor.nbytes:,} bytes of {tensor.dtype}"
                raise Unsupported(
                    f"the device cannot hold '{tensor.name}' ({what}): {error}"
                ) from None

    def _buffer(self, tensor: Tensor, guarded: bool) -> None:
        context, flags = self.queue.context, cl.mem_flags.READ_WRITE
        guard = GUARD_BYTES if guarded else 0
        if guarded and self._on_cpu:
            host = fenced(tensor.nbytes + 2 * guard)
            whole = cl.Buffer(context, flags | cl.mem_flags.USE_HOST_PTR, hostbuf=host)
        else:
            host = np.empty(tensor.nbytes + 2 * guard, np.uint8)
            whole = cl.Buffer(context, flags, host.size)
        self.blocks[tensor.name], self._whole[tensor.name] = Block(host, guard), whole
        # The sub-buffer takes in the rear guard: a driver need only keep what lies inside it.
        self._bound[tensor.name] = (
            whole.get_sub_region(guard, host.size - guard) if guard else whole
        )

    def _image(self, tensor: Tensor) -> None:
        kind = {"float32": "FLOAT", "float16": "HALF_FLOAT"}.get(tensor.dtype)
        kind = kind or f"{'UN' * (tensor.dtype[0] == 'u')}SIGNED_INT{8 * tensor.itemsize}"
        order = getattr(cl.channel_order, _ORDERS[tensor.channels])
        layout = cl.ImageFormat(order, getattr(cl.channel_type, kind))
        flags = cl.mem_flags.READ_WRITE
        image = pyopencl.create_image(self.queue.context, flags, layout, tensor.extent)
        self.blocks[tensor.name] = Block(np.empty(tensor.nbytes, np.uint8), 0)
        self._whole[tensor.name] = self._bound[tensor.name] = image

    def run(self, dispatches: Sequence[Dispatch]) -> None:
        # A transfer's event waits when it is dropped, so all are kept until the queue is done.
        with _faults():
            events = self._copy(cl._enqueue_write_buffer, cl._enqueue_write_image)
            events += map(self._enqueue, dispatches)
            events += self._copy(cl._enqueue_read_buffer, cl._enqueue_read_image)
            self.queue.finish()
            if any(event.command_execution_status < 0 for event in events):
                raise DeviceFault("the driver reports that a command failed")

    def time(self, dispatches: Sequence[Dispatch]) -> float:
        with _faults():
            events = [self._enqueue(dispatch) for dispatch in dispatches]
            self.queue.finish()
            return float(sum(event.profile.end - event.profile.start for event in events)) / 1e9

    def close(self) -> None:
        for holder in (self._bound, self._whole, self.blocks):
            holder.clear()

    def _copy(self, buffer_copy: Any, image_copy: Any) -> list[Any]:
        events = []
        for tensor in self._copied:
            memory, host = self._whole[tensor.name], self.blocks[tensor.name].host
            if tensor.storage == "buffer":
                events.append(buffer_copy(self.queue, memory, host, is_blocking=False))
            else:
                events.append(
                    image_copy(self.queue, memory, (0,), tensor.extent, host, is_blocking=False)
                )
        return events

    def _enqueue(self, dispatch: Dispatch) -> Any:
        kernel, arguments, launch = dispatch
        assert isinstance(kernel, ClKernel)
        size = launch.global_size or tuple(
            groups * items
            for groups, items in zip(launch.groups or (), launch.local or (), strict=True)
        )
        try:
            for index, argument in enumerate(arguments):
                kernel.handle.set_arg(index, self._value(argument.value))
        except cl.Error as error:
            raise LaunchRefused(f"the driver refuses argument '{argument}': {error}") from None
        try:
            return cl.enqueue_nd_range_kernel(self.queue, kernel.handle, size, launch.local)
        except cl.Error as error:
            limit = self.queue.device.max_work_group_size
            raise LaunchRefused(
                f"the driver refuses global size {size} with local size {launch.local}: {error}; "
                f"local must divide global and hold at most {limit} work-items"
            ) from None

    def _value(self, value: Value) -> Any:
        if isinstance(value, Tensor):
            return self._bound[value.name]
        if isinstance(value, LocalMemory):
            if value.nbytes > (limit := self.queue.device.local_mem_size):
                raise LaunchRefused(
                    f"{value.nbytes:,} bytes of local memory; the device has {limit:,}"
                )
            return cl.LocalMemory(value.nbytes)
        if isinstance(value, Sampler):
            if value not in self._samplers:
                address = getattr(cl.addressing_mode, value.address.upper())
                mode = getattr(cl.filter_mode, value.filter.upper())
                self._samplers[value] = cl.Sampler(
                    self.queue.context, value.normalized, address, mode
                )
            return self._samplers[value]
        return value


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise DeviceFault(f"{error}, which usually means an access far outside a buffer") from None
