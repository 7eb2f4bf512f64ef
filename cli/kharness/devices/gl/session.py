"""The GL back end: one variant's memory and dispatches."""

import time
from collections.abc import Sequence
from typing import Any

import moderngl
import numpy as np

from kharness.catalogue.variant import Launch
from kharness.devices.gl import api as gl_api
from kharness.devices.gl.shader import Shader, StorageSlot, TextureSlot, UniformSlot
from kharness.devices.protocol import (
    GUARD_BYTES,
    Block,
    DeviceFault,
    Dispatch,
    LaunchRefused,
    Unsupported,
)
from kharness.languages.glsl.guards import LOOP_ROUNDS
from kharness.tensors.spec import Tensor

_LOOP_CAP = (
    "llvmpipe's loop cap cut the shader short (65,535 iterations per invocation, over all its "
    "loops), so its output means nothing; unless a loop is endless, use a GPU or a newer Mesa"
)


class GlSession:
    def __init__(self, context: Any, tensors: Sequence[Tensor]) -> None:
        self.context = context
        self.blocks: dict[str, Block] = {}
        self._memory: dict[str, Any] = {}
        self._scratch: list[Any] = []
        self._loops = context.buffer(np.array([LOOP_ROUNDS, 0], np.int32))
        for tensor in tensors:
            guard = GUARD_BYTES if tensor.storage == "buffer" else 0
            host = np.empty(tensor.nbytes + 2 * guard, np.uint8)
            self.blocks[tensor.name] = Block(host, guard)
            self._memory[tensor.name] = (
                context.buffer(reserve=host.size) if guard else self._texture(tensor)
            )
            too_big = guard and host.size > context.info["GL_MAX_SHADER_STORAGE_BLOCK_SIZE"] > 0
            if (error := context.error) != "GL_NO_ERROR" or too_big:
                self.close()
                cause = "it exceeds the largest storage block" if too_big else error
                raise Unsupported(
                    f"the device cannot hold '{tensor.name}' {tensor.extent}: {cause}"
                )

    def _texture(self, tensor: Tensor) -> Any:
        make = self.context.texture if tensor.storage == "image2d" else self.context.texture3d
        texture = make(tensor.extent, tensor.channels, dtype=f"{tensor.dtype[0]}{tensor.itemsize}")
        texture.filter = (moderngl.LINEAR if tensor.filter == "linear" else moderngl.NEAREST,) * 2
        texture.repeat_x = texture.repeat_y = False
        if tensor.storage == "image3d":
            texture.repeat_z = False
        return texture

    def run(self, dispatches: Sequence[Dispatch]) -> None:
        for name, memory in self._memory.items():
            memory.write(self.blocks[name].host)
        self.time(dispatches)
        for name, memory in self._memory.items():
            memory.read_into(self.blocks[name].host)
        if (error := self.context.error) != "GL_NO_ERROR":
            raise DeviceFault(f"{error} after the dispatch")
        if np.frombuffer(self._loops.read(), np.int32)[1]:
            raise Unsupported(_LOOP_CAP)

    def time(self, dispatches: Sequence[Dispatch]) -> float:
        """By the wall clock: llvmpipe's timer queries always give 1 ns."""
        seconds = 0.0
        for dispatch in dispatches:
            shader = dispatch.kernel
            assert isinstance(shader, Shader)
            self._bind(shader, dispatch)
            groups = _groups(dispatch.launch, shader.local)
            gl_api.function("glUseProgram")(shader.program)
            gl_api.function("glFinish")()
            start = time.perf_counter()
            gl_api.function("glDispatchCompute")(*groups)
            self.context.memory_barrier()
            gl_api.function("glFinish")()
            seconds += time.perf_counter() - start
            self._check(f"dispatching {groups} groups; every device allows 65,535 on each axis")
            while self._scratch:
                self._scratch.pop().release()
        return seconds

    def close(self) -> None:
        for memory in (*self._memory.values(), *self._scratch, self._loops):
            memory.release()

    def _check(self, action: str) -> None:
        if (error := self.context.error) != "GL_NO_ERROR":
            raise LaunchRefused(f"{error} while {action}")

    def _bind(self, shader: Shader, dispatch: Dispatch) -> None:
        uniform_blocks = [bytearray(size) for size in shader.block_sizes]
        for parameter, value, _ in dispatch.arguments:
            slot = shader.slots[parameter]
            if isinstance(slot, UniformSlot):
                assert isinstance(value, bytes)
                _set_value(shader, slot, value, uniform_blocks)
            elif isinstance(value, Tensor):
                self._bind_tensor(value, slot, shader.rear_guards)
            else:
                raise LaunchRefused(f"the shader uses '{parameter}', so it cannot be null")
            self._check(f"binding '{parameter}'")
        for binding, content in enumerate(uniform_blocks):
            self._scratch.append(self.context.buffer(content))
            self._scratch[-1].bind_to_uniform_block(binding)
        if shader.loop_binding is not None:
            self._loops.bind_to_storage_buffer(shader.loop_binding)

    def _bind_tensor(self, tensor: Tensor, slot: StorageSlot | TextureSlot, rear: bool) -> None:
        memory = self._memory[tensor.name]
        if isinstance(slot, StorageSlot):
            start = 0 if slot.has_front_guard else GUARD_BYTES
            end = GUARD_BYTES + tensor.nbytes + slot.rear_guard * rear
            memory.bind_to_storage_buffer(slot.binding, offset=start, size=end - start)
        elif slot.is_image:
            memory.bind_to_image(slot.unit, read=True, write=True)
        else:
            memory.use(slot.unit)


def _set_value(shader: Shader, slot: UniformSlot, value: bytes, blocks: list[bytearray]) -> None:
    kind, found = slot
    if found["block"] < 0:
        gl_api.set_uniform(shader.program, found["location"], kind, found["length"], value)
        return
    shape = (found["length"], kind.columns, kind.rows)
    inner = (found["matrix_stride"], np.dtype(kind.dtype).itemsize)
    strides = (found["array_stride"], *(inner[::-1] if found["row_major"] else inner))
    member: Any = np.ndarray(shape, kind.dtype, blocks[found["block"]], found["offset"], strides)
    member[...] = np.frombuffer(value, kind.dtype).reshape(shape)


def _groups(launch: Launch, local: tuple[int, ...]) -> tuple[int, ...]:
    if launch.local and (*launch.local, 1, 1)[:3] != local:
        raise LaunchRefused(f"'local' is {launch.local}, but the shader declares {local}")
    if launch.groups:
        return (*launch.groups, 1, 1)[:3]
    items = (*(launch.global_size or ()), 1, 1)
    return tuple(-(-count // size) for count, size in zip(items, local, strict=False))
