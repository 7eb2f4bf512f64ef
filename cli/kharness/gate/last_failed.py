"""Remembers, per working directory, the variants that failed and the seed that each failed on.

Failing to read or write the record is never an error: without it, everything runs.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from kharness.core.files import cache_folder, write_atomically
from kharness.core.results import Run, Status


def last_failures() -> dict[str, int]:
    """Variant id to seed."""
    try:
        return {id: int(seed) for id, seed in json.loads(_record().read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def remember(run: Run) -> None:
    """A failure stays on record until its variant has run and not failed."""
    before = last_failures()
    failures = dict(before)
    for result in run.results:
        if result.status.is_red:
            failures[result.id] = result.seed
        elif result.status is not Status.SKIP:
            failures.pop(result.id, None)
    with suppress(OSError):
        if not failures:
            _record().unlink(missing_ok=True)
        elif failures != before:
            write_atomically(_record(), json.dumps(failures).encode())


def _record() -> Path:
    name = hashlib.sha256(os.fsencode(Path.cwd())).hexdigest()
    return cache_folder() / "last-failed-1" / f"{name}.json"
