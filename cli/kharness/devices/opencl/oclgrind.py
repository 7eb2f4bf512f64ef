"""OpenCL on the Oclgrind simulator, which logs bad accesses, races and uninitialised values."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from kharness.core.options import Options
from kharness.devices.opencl.device import ClBuilt, OpenCL, found_devices
from kharness.devices.protocol import Device, Unsupported

_MISSING = "Oclgrind is not installed; 'apt install oclgrind', or set KHARNESS_OCLGRIND to its ICD"
_LIBRARY = "liboclgrind-rt-icd.so"


def _find() -> dict[Device, Any]:
    """Make Oclgrind this process's only OpenCL platform."""
    program = shutil.which("oclgrind")
    lib = Path(program).resolve().parents[1] / "lib" if program else Path("/usr/lib")
    chosen = os.environ.get("KHARNESS_OCLGRIND")
    candidates = [Path(chosen)] if chosen else [lib / "oclgrind" / _LIBRARY, lib / _LIBRARY]
    if not (library := next(filter(Path.is_file, candidates), None)):
        raise Unsupported(_MISSING)
    os.environ["OCL_ICD_VENDORS"] = str(library)
    found = {d: handle for d, handle in found_devices("oclgrind").items() if "Oclgrind" in d.name}
    if not found:
        raise Unsupported(f"the OpenCL loader did not load {library}")
    return found


def devices() -> list[Device]:
    return list(_find())


def connect(options: Options) -> "Oclgrind":
    log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 (lives with the worker)
    os.environ.update(
        OCLGRIND_DATA_RACES="1",
        OCLGRIND_UNINITIALIZED="1",
        OCLGRIND_LOG=f"/dev/fd/{log.fileno()}",
    )
    device, handle = next(iter(_find().items()))
    return Oclgrind(device, handle, log)


class Oclgrind(OpenCL):
    guarded = False  # Oclgrind misses an overrun from a sub-buffer into its parent
    fingerprint = None  # reports must carry the lines of a single build

    def __init__(self, device: Device, handle: Any, log: IO[str]) -> None:
        super().__init__(device, handle)
        self.log = log

    def supports(self, feature: str) -> bool:
        # Half arithmetic compiles, and is then fatal.
        return feature != "fp16" and super().supports(feature)

    def build(self, text: str, options: Sequence[str]) -> ClBuilt:
        # Optimised code holds instructions that Oclgrind lacks, and it gets vector && wrong.
        return super().build(text, [*options, "-cl-opt-disable"])

    def reports(self) -> str:
        return self.log.read()
