"""Builds and runs an exported program, to see that it agrees with kharness before it is sent."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kharness.core.results import Status
from kharness.languages.recording import LIBRARIES, SANITIZER
from kharness.tools.export.exporter import Export

_COMPILER_SECONDS = 120
_CANNOT_RUN, _UNDECIDED = 2, 3


class Rehearsal(NamedTuple):
    agrees: bool | None
    """None if it could not be tried."""
    text: str
    is_undecided: bool = False


def rehearse(folder: Path, made: Export) -> Rehearsal:
    """`folder` holds the files, and gains none. The program keeps its own time limits."""
    if not (compiler := shutil.which("cc")):
        return Rehearsal(None, "there is no 'cc'")
    if made.needs_sanitizer and not shutil.which(SANITIZER):
        return Rehearsal(None, f"there is no '{SANITIZER}'")
    sources = [name for name in made.files if name.endswith(".c")]
    try:
        with TemporaryDirectory(prefix="kharness-") as scratch:
            program = str(Path(scratch, "repro"))
            built = _run([compiler, *sources, "-o", program, *LIBRARIES], folder, _COMPILER_SECONDS)
            if built.returncode:
                return Rehearsal(None, f"it does not compile:\n{built.stderr.strip()}")
            if made.needs_sanitizer:
                done = _run([SANITIZER, program], folder, None)
            else:
                done = _run([program, made.result.device or ""], folder, None)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Rehearsal(None, str(error))
    last = "".join(done.stdout.splitlines()[-1:])
    if done.returncode == _CANNOT_RUN:
        return Rehearsal(None, last)
    if done.returncode == _UNDECIDED:
        gaps = [line for line in done.stdout.splitlines() if line.startswith("not judged:")]
        return Rehearsal(False, "\n  ".join(dict.fromkeys([last, *gaps])), is_undecided=True)
    return Rehearsal(done.returncode == (1 if made.result.status is Status.FAIL else 0), last)


def _run(
    command: list[str], folder: Path, seconds: float | None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=folder, capture_output=True, errors="replace", timeout=seconds, check=False
    )
