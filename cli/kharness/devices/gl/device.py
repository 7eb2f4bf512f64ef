"""An OpenGL device: a headless context through EGL, and compute shaders."""

import os
import re
import time
from collections.abc import Sequence
from itertools import count
from typing import Any

import moderngl
import platformdirs

from kharness.devices import protocol
from kharness.devices.gl import api, textures
from kharness.devices.gl.shader import Shader
from kharness.devices.protocol import BuildError, DeviceLost, Identity, LaunchRefused, Unsupported

_INSTALL = (
    "install your GPU's driver, or Mesa for the CPU: 'apt install libegl1 libgl1 libgl1-mesa-dri'"
)
_SOFTWARE = re.compile(r"llvmpipe|softpipe|swrast|swiftshader", re.IGNORECASE)
_MODERNGL_BANNER = re.compile(r"\A.*\n\n(?:ComputeShader|compute_shader)\n=+\n")
_FEATURES = {
    "fp16": {
        "GL_EXT_shader_explicit_arithmetic_types_float16",
        "GL_AMD_gpu_shader_half_float",
        "GL_NV_gpu_shader5",
    },
    "fp64": {"GL_ARB_gpu_shader_fp64"},
    "images": {"GL_ARB_shader_image_load_store"},
    "subgroups": {"GL_KHR_shader_subgroup"},
}


def _context(index: int) -> Any:
    settings: dict[str, Any] = {"backend": "egl", "libegl": api.LIBEGL, "libgl": api.LIBGL}
    settings["device_index"] = index
    return moderngl.create_context(430, standalone=True, **settings)


def devices() -> list[Identity]:
    os.environ.pop("GLCONTEXT_DEVICE_INDEX", None)  # it would override every index below
    found, problems = [], []
    try:
        count = api.device_count()
    except OSError as error:
        raise Unsupported(f"no EGL ({error}); {_INSTALL}") from None
    for index in range(count):
        try:
            context = _context(index)
        except Exception as error:  # glcontext raises bare Exceptions
            problems.append(f"gl:{index}: {error}")
            continue
        name, driver = context.info["GL_RENDERER"], context.info["GL_VERSION"]
        sizes = (api.subgroup_size(),) if _FEATURES["subgroups"] & context.extensions else ()
        found.append(Identity("gl", index, name, driver, not _SOFTWARE.search(name), sizes))
        context.release()
    if not found:
        raise Unsupported(
            f"no OpenGL 4.3 device ({'; '.join(problems) or 'none listed'}); {_INSTALL}"
        )
    return found


def connect(request: protocol.DeviceRequest) -> "Gl":
    identity = protocol.choose(devices(), request.names)
    return Gl(identity, _context(identity.index))


class Gl:
    def __init__(self, identity: Identity, context: Any) -> None:
        self.identity, self.context = identity, context
        context.gc_mode = "auto"  # an object is freed with its last reference
        self._handles = count(1)
        self._objects: dict[int, Any] = {}
        self._shaders: dict[int, Shader] = {}

    def describe(self) -> protocol.Description:
        extensions = self.context.extensions
        portable = {name for name, providers in _FEATURES.items() if providers & extensions}
        features = frozenset(extensions | portable)
        cuts_loops = "llvmpipe" in self.identity.name
        # Mesa maps its cache's index into memory, and dies if the disk cannot back it.
        cache = os.environ.get("MESA_SHADER_CACHE_DIR") or platformdirs.user_cache_dir()
        return protocol.Description(
            self.identity,
            features,
            cuts_loops=cuts_loops,
            no_race_detector="in OpenGL",
            scratch_folders=(cache,),
        )

    def compile(self, text: str, options: Sequence[str]) -> protocol.Built:
        try:
            handle = self.context.compute_shader(text)
        except moderngl.Error as error:
            raise BuildError(_MODERNGL_BANNER.sub("", str(error)).strip("\0\n ")) from None
        if (failure := self.context.error) != "GL_NO_ERROR":
            raise BuildError(f"{failure} while linking")
        return protocol.Built(self._keep(handle), ("main",))

    def save(self, program: int) -> bytes:
        return b""

    def load(self, binary: bytes, options: Sequence[str]) -> protocol.Built:
        raise BuildError("a GL device keeps no binaries")

    def reflect(self, program: int, entry: str) -> protocol.Interface:
        shader = self._shader(program)
        return protocol.Interface(tuple(shader.targets), shader.group_size)

    def subgroup_size(
        self, program: int, entry: str, group_size: tuple[int, ...] | None, wanted: int | None
    ) -> int | None:
        """GL has one size for every shader."""
        return next(iter(self.identity.subgroup_sizes), None)

    def allocate(self, memory: protocol.Buffer | protocol.Image) -> int:
        if isinstance(memory, protocol.Image):
            made = textures.create(self.context, memory)
        elif memory.nbytes > self.context.info["GL_MAX_SHADER_STORAGE_BLOCK_SIZE"] > 0:
            raise Unsupported("it exceeds the largest storage block")
        else:
            made = self.context.buffer(reserve=memory.nbytes)
        self._check(Unsupported, "allocating")
        return self._keep(made)

    def shared(self, allocation: int) -> None:
        return None

    def write(self, allocation: int, content: memoryview) -> None:
        self._objects[allocation].write(content)

    def read(self, allocation: int, into: memoryview) -> None:
        self._objects[allocation].read_into(into)
        self._check(DeviceLost, "reading the results")

    def dispatch(self, dispatches: Sequence[protocol.Dispatch]) -> protocol.Completion:
        return protocol.Completion(sum(map(self._timed, dispatches), 0.0))

    def release(self, handle: int) -> None:
        self._shaders.pop(handle, None)
        self._objects.pop(handle).release()

    def _keep(self, kept: Any) -> int:
        handle = next(self._handles)
        self._objects[handle] = kept
        return handle

    def _shader(self, program: int) -> Shader:
        if program not in self._shaders:
            self._shaders[program] = Shader(self._objects[program])
        return self._shaders[program]

    def _timed(self, dispatch: protocol.Dispatch) -> float:
        """By the wall clock: llvmpipe's timer queries always give 1 ns."""
        shader = self._shader(dispatch.program)
        blocks = list(map(self.context.buffer, shader.bind(dispatch.values, self._objects)))
        for binding, block in enumerate(blocks):
            block.bind_to_uniform_block(binding)
        self._check(LaunchRefused, "binding the arguments")
        sizes = zip((*dispatch.work_items, 1, 1), shader.group_size, strict=False)
        groups = tuple(-(-items // size) for items, size in sizes)
        api.function("glUseProgram")(shader.program)
        api.function("glFinish")()
        start = time.perf_counter()
        api.function("glDispatchCompute")(*groups)
        self.context.memory_barrier()
        api.function("glFinish")()
        seconds = time.perf_counter() - start
        match error := self.context.error:
            case "GL_NO_ERROR":
                return seconds
            case "GL_INVALID_VALUE":
                cause = "every device allows 65,535 on each axis"
                raise LaunchRefused(f"{error} while dispatching {groups} groups; {cause}")
            case "GL_INVALID_OPERATION":
                raise LaunchRefused(f"{error}: the driver refuses what is bound to the shader")
        raise DeviceLost(f"{error} during the dispatch")

    def _check(self, failure: type[Exception], action: str) -> None:
        if (error := self.context.error) != "GL_NO_ERROR":
            raise failure(f"{error} while {action}")
