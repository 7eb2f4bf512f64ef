"""A Vulkan device. A program is a SPIR-V module; the driver compiles it when it first runs."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import count
from math import prod
from typing import Any

import platformdirs

from kharness.core.files import cache_folder
from kharness.devices import protocol
from kharness.devices.vulkan import glslc
from kharness.devices.vulkan.adapters import LAVAPIPE_SUBGROUPS, Adapter, adapters, new_instance
from kharness.devices.vulkan.launch import Launch
from kharness.devices.vulkan.memory import Memory, Staging, allocate
from kharness.devices.vulkan.queue import Queue
from kharness.devices.vulkan.shader import Shader
from kharness.devices.vulkan.spirv import capabilities
from kharness.devices.vulkan.spirv.module import Module
from kharness.devices.vulkan.spirv.reflection import Reflection

_LANE_BITS = 32


def devices() -> list[protocol.Identity]:
    return list(adapters(new_instance()))


def connect(request: protocol.DeviceRequest) -> "Vulkan":
    return Vulkan(chosen_adapter(request))


def chosen_adapter(request: protocol.DeviceRequest, **instance: Any) -> Adapter:
    if request.subgroup_size in LAVAPIPE_SUBGROUPS:
        _set_lavapipe_subgroups(request.subgroup_size)
    found = adapters(new_instance(**instance))
    return found[protocol.choose(list(found), request.names)]


def _set_lavapipe_subgroups(size: int) -> None:
    """Its subgroup is one vector of the CPU.

    Mesa's cache on disk gives code that was made for any width, so each gets a cache of its own.
    """
    folder = cache_folder() / f"mesa-subgroups-{size}"
    with suppress(OSError):  # Mesa then does without
        folder.mkdir(parents=True, exist_ok=True)
    os.environ["LP_NATIVE_VECTOR_WIDTH"] = str(_LANE_BITS * size)
    os.environ["MESA_SHADER_CACHE_DIR"] = str(folder)


class Vulkan:
    def __init__(self, adapter: Adapter, is_robust: bool = True) -> None:
        self.adapter, self.queue = adapter, Queue(adapter, is_robust)
        self._staging = Staging(self.queue)
        self._handles = count(1)
        self._memories: dict[int, Memory] = {}
        self._programs: dict[int, tuple[bytes, Module]] = {}
        self._shaders: dict[tuple[int, str], Shader] = {}
        self._launches: dict[tuple[int, str], Launch] = {}
        identity = adapter.identity
        self.description = protocol.Description(
            identity,
            adapter.features,
            fingerprint=f"vulkan {identity.name} {identity.driver} {glslc.fingerprint()}",
            cuts_loops=adapter.is_lavapipe,
            # Mesa maps its cache's index into memory, and dies if the disk cannot back it.
            scratch_folders=(
                os.environ.get("MESA_SHADER_CACHE_DIR") or platformdirs.user_cache_dir(),
            ),
        )

    def describe(self) -> protocol.Description:
        return self.description

    def compile(self, text: str, options: Sequence[str]) -> protocol.Built:
        binary, log = glslc.compiled(text, options)
        built = self.load(binary, options)
        return protocol.Built(built.program, built.entries, log)

    def save(self, program: int) -> bytes:
        return self._programs[program][0]

    def load(self, binary: bytes, options: Sequence[str]) -> protocol.Built:
        module, handle = Module(binary), next(self._handles)
        self._programs[handle] = binary, module
        return protocol.Built(handle, tuple(module.entries))

    def reflect(self, program: int, entry: str) -> protocol.Interface:
        return self.shader(program, entry).reflection.interface()

    def subgroup_size(
        self, program: int, entry: str, group_size: tuple[int, ...] | None, wanted: int | None
    ) -> int | None:
        is_offered = wanted and self.adapter.offers_subgroups_of(wanted, prod(group_size or ()))
        return wanted if is_offered else self.adapter.subgroup_size

    def allocate(self, memory: protocol.Buffer | protocol.Image) -> int:
        handle = next(self._handles)
        self._memories[handle] = allocate(self.queue, memory)
        return handle

    def shared(self, allocation: int) -> None:
        return None

    def write(self, allocation: int, content: memoryview) -> None:
        self._staging.write(self._memories[allocation], content)

    def read(self, allocation: int, into: memoryview) -> None:
        self._staging.read(self._memories[allocation], into)

    def dispatch(self, dispatches: Sequence[protocol.Dispatch]) -> protocol.Completion:
        return protocol.Completion(sum((self._launch(one).run() for one in dispatches), 0.0))

    def release(self, handle: int) -> None:
        if handle in self._memories:
            self._memories.pop(handle).close()
            return
        for entry in self._programs.pop(handle)[1].entries:
            for kept in (self._launches, self._shaders):
                if (handle, entry) in kept:
                    kept.pop((handle, entry)).close()

    def shader(self, program: int, entry: str) -> Shader:
        if (program, entry) not in self._shaders:
            binary, module = self._programs[program]
            capabilities.require(module, self.description.features)
            shader = Shader(self.queue, binary, Reflection(module, entry))
            self._shaders[program, entry] = shader
        return self._shaders[program, entry]

    def _launch(self, dispatch: protocol.Dispatch) -> Launch:
        """A variant runs the same one hundreds of times, so each shader's last is kept."""
        key = dispatch.program, dispatch.entry
        if key in self._launches and self._launches[key].dispatch != dispatch:
            self._launches.pop(key).close()
        if key not in self._launches:
            launch = Launch(self.shader(*key), dispatch, self._memories)
            with ExitStack() as unless_prepared:
                unless_prepared.callback(launch.close)
                launch.prepare()
                unless_prepared.pop_all()
            self._launches[key] = launch
        return self._launches[key]
