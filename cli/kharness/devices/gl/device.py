"""The GL back end: headless contexts through EGL, and compute shaders."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import moderngl

from kharness.core.options import Options
from kharness.devices.gl import api as gl_api
from kharness.devices.gl.session import GlSession
from kharness.devices.gl.shader import Shader
from kharness.devices.protocol import BuildError, Device, Unsupported, choose
from kharness.languages.glsl import guards as gl_probes
from kharness.languages.lexer import blank_comments
from kharness.tensors.spec import Tensor

_INSTALL = (
    "install your GPU's driver, or Mesa for the CPU: 'apt install libegl1 libgl1 libgl1-mesa-dri'"
)
_SOFTWARE = re.compile(r"llvmpipe|softpipe|swrast|swiftshader", re.IGNORECASE)
_MODERNGL_BANNER = re.compile(r"\A.*\n\n(?:ComputeShader|compute_shader)\n=+\n")
_PREAMBLE = re.compile(r"^[ \t]*#[ \t]*(?:version|extension)\b.*\n", re.MULTILINE)
_FEATURES = {
    "fp16": {
        "GL_EXT_shader_explicit_arithmetic_types_float16",
        "GL_AMD_gpu_shader_half_float",
        "GL_NV_gpu_shader5",
    },
    "fp64": {"GL_ARB_gpu_shader_fp64"},
    "images": {"GL_ARB_shader_image_load_store"},
}


def _context(index: int) -> Any:
    settings: dict[str, Any] = {"backend": "egl", "libegl": gl_api.LIBEGL, "libgl": gl_api.LIBGL}
    settings["device_index"] = index
    return moderngl.create_context(430, standalone=True, **settings)


def devices() -> list[Device]:
    os.environ.pop("GLCONTEXT_DEVICE_INDEX", None)  # it would override every index below
    found, problems = [], []
    try:
        count = gl_api.device_count()
    except OSError as error:
        raise Unsupported(f"no EGL ({error}); {_INSTALL}") from None
    for index in range(count):
        try:
            context = _context(index)
        except Exception as error:  # glcontext raises bare Exceptions
            problems.append(f"gl:{index}: {error}")
            continue
        name, driver = context.info["GL_RENDERER"], context.info["GL_VERSION"]
        found.append(Device("gl", index, name, driver, not _SOFTWARE.search(name)))
        context.release()
    if not found:
        raise Unsupported(
            f"no OpenGL 4.3 device ({'; '.join(problems) or 'none listed'}); {_INSTALL}"
        )
    return found


def connect(options: Options) -> "Gl":
    device = choose(devices(), options.devices)
    return Gl(device, _context(device.index))


class Gl:
    fingerprint = None

    def __init__(self, device: Device, context: Any) -> None:
        self.device, self.context = device, context
        context.gc_mode = "auto"

    def supports(self, feature: str) -> bool:
        return bool(_FEATURES.get(feature, {feature}) & self.context.extensions)

    def build(self, text: str, options: Sequence[str]) -> Shader:
        """With every probe that the shader compiles with; errors are those of the plain text."""
        if "-cl-opt-disable" in options:
            text = _unoptimised(text)
        for probed in dict.fromkeys([gl_probes.with_front_guards(text), text]):
            if "llvmpipe" in self.device.name:
                probed = gl_probes.with_loop_check(probed)
            with suppress(BuildError):
                return self._with_rear_guards(probed)
        return self._with_rear_guards(text)

    def _with_rear_guards(self, text: str) -> Shader:
        shader = self._compile(text)
        corrected = gl_probes.with_true_lengths(text, shader.strides)
        shader.rear_guards = corrected is not None
        return shader if corrected in (None, text) else self._compile(corrected or text)

    def _compile(self, text: str) -> Shader:
        try:
            handle = self.context.compute_shader(text)
        except moderngl.Error as error:
            raise BuildError(_MODERNGL_BANNER.sub("", str(error)).strip("\0\n ")) from None
        shader = Shader(handle)
        if (failure := self.context.error) != "GL_NO_ERROR":
            raise BuildError(f"{failure} while linking")
        return shader

    def load(self, binary: bytes, options: Sequence[str]) -> Shader:
        raise BuildError("the GL back end keeps no binaries")

    def session(self, tensors: Sequence[Tensor]) -> GlSession:
        return GlSession(self.context, tensors)

    def reports(self) -> str:
        return ""


def _unoptimised(text: str) -> str:
    """Mesa refuses an #extension that follows this pragma."""
    at = max((line.end() for line in _PREAMBLE.finditer(blank_comments(text))), default=0)
    return f"{text[:at]}#pragma optimize(off)\n{text[at:]}"
