"""Builds and runs an exported program, to see that it agrees with kharness before it is sent."""

import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kharness.core.results import Result, Status

_COMPILER_SECONDS = 120


class Rehearsal(NamedTuple):
    agrees: bool | None
    """None if it could not be tried."""
    text: str


def rehearse(folder: Path, files: Mapping[str, bytes], result: Result) -> Rehearsal:
    """`folder` holds `files`, and gains none. The program keeps its own time limits."""
    if not (compiler := shutil.which("cc")):
        return Rehearsal(None, "there is no 'cc'")
    sources = [name for name in files if name.endswith(".c")]
    try:
        with TemporaryDirectory(prefix="kharness-") as scratch:
            program = str(Path(scratch, "repro"))
            built = _run(
                [compiler, *sources, "-o", program, "-ldl", "-lm"], folder, _COMPILER_SECONDS
            )
            if built.returncode:
                return Rehearsal(None, f"it does not compile:\n{built.stderr.strip()}")
            done = _run([program, result.device or ""], folder, None)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Rehearsal(None, str(error))
    last = "".join(done.stdout.splitlines()[-1:])
    if done.returncode == 2:
        return Rehearsal(None, last)
    return Rehearsal(done.returncode == (1 if result.status is Status.FAIL else 0), last)


def _run(
    command: list[str], folder: Path, seconds: float | None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=folder, capture_output=True, errors="replace", timeout=seconds, check=False
    )
