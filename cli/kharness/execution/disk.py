"""Tells a full disk from a kernel's failure: a compiler that cannot write just fails, or dies."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from kharness.core.errors import DISK_FULL
from kharness.core.results import Finding, Kind, Result, Status
from kharness.devices.protocol import SCRATCH_BYTES


def blamed_on_disk(result: Result, folders: Iterable[str]) -> Result:
    """The result; or an error, if the driver may have failed for want of room in `folders`."""
    if result.status is not Status.FAIL or result.kinds.isdisjoint({Kind.BUILD_ERROR, Kind.CRASH}):
        return result
    for folder in folders:
        if cause := _lack_of_room(Path(folder)):
            message = f"the driver cannot write to {folder}: {cause}"
            notes = tuple(f"{finding.kind}: {finding.message}" for finding in result.findings)
            finding = Finding(Kind.ERROR, message, notes=notes)
            return replace(result, status=Status.ERROR, findings=(finding,))
    return result


def _lack_of_room(folder: Path) -> str | None:
    try:
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        with tempfile.TemporaryFile(dir=existing) as file:
            os.posix_fallocate(file.fileno(), 0, SCRATCH_BYTES)
    except OSError as error:
        return error.strerror if error.errno in DISK_FULL else None
    return None
