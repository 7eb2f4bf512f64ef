"""Files that kharness writes: a reader sees the old content or the new, never part of either."""

import errno
import os
import re
import stat
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("KHARNESS_CACHE_DIR") or platformdirs.user_cache_dir("kharness"))


def is_stream(path: Path) -> bool:
    """Whether it must be written to, not replaced: a pipe, or /dev/stdout wherever that leads."""
    if re.fullmatch(r"/dev/(stdout|stderr|fd/\d+)", str(path)):
        return True
    try:
        return not stat.S_ISREG(path.stat().st_mode)
    except OSError:
        return False


def write_atomically(path: Path, content: bytes) -> None:
    if is_stream(path):
        with path.open("ab") as stream:
            stream.write(content)
        return
    try:
        path = path.resolve()
    except RuntimeError:  # how Python before 3.13 reports a loop of links
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path)) from None
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
