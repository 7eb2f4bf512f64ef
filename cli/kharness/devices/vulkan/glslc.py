"""Compiles GLSL to SPIR-V with `glslc`."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from kharness.devices.protocol import BuildError, Unsupported

# -g keeps names through -O, and gives the validation layer lines. The user's options come later.
_OPTIONS = ("-fshader-stage=compute", "--target-env=vulkan1.2", "-g")


def compiled(text: str, options: Sequence[str]) -> tuple[bytes, str]:
    """The module, and the log. Raises BuildError or Unsupported."""
    if not (program := shutil.which("glslc")):
        raise Unsupported("there is no glslc to compile Vulkan shaders with; 'apt install glslc'")
    done = subprocess.run(
        [program, *_OPTIONS, *options, "-o", "-", "-"],
        input=text.encode(errors="replace"),
        capture_output=True,
        check=False,
    )
    log = done.stderr.decode(errors="replace").strip()
    if done.returncode:
        raise BuildError(log or f"error: glslc ended with status {done.returncode}")
    return done.stdout, log


def fingerprint() -> str:
    """Changes when the compiler does."""
    if not (program := shutil.which("glslc")):
        return ""
    found = Path(program).stat()
    return f"{program} {found.st_size} {found.st_mtime_ns}"
