"""Reads a user's file within bounds, and writes so that a reader never sees part of a file."""

import errno
import os
import re
import stat
from pathlib import Path

import platformdirs

from kharness.core.errors import InputError, Place, shown
from kharness.core.limits import Limit


def cache_folder() -> Path:
    return Path(os.environ.get("KHARNESS_CACHE_DIR") or platformdirs.user_cache_dir("kharness"))


def real_path(path: Path) -> Path:
    """As `Path.resolve`, but a loop of links is left for the reader of the file to report."""
    try:
        return Path(os.path.realpath(path))
    except ValueError:
        raise InputError(f"no file can be named {path.name!r:.80}") from None


def is_file(path: Path) -> bool:
    """Where `Path.is_file` would raise, as for too long a name, the answer is no."""
    return os.path.isfile(path)  # noqa: PTH113


def read_bounded(path: Path, may_be_pipe: bool = False, times: int = 1) -> bytes:
    """Raises OSError, also for a device, and InputError past `times` the limit on a file."""
    mode = path.stat().st_mode
    is_pipe = may_be_pipe and stat.S_ISFIFO(mode)
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode) or is_pipe or str(path) == os.devnull):
        raise OSError(errno.EINVAL, "it is a device, a pipe or a socket, not a file")
    most, content = times * Limit.MAX_FILE_BYTES.current(), bytearray()
    # Opening a pipe that nothing writes to would otherwise wait for ever.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        os.set_blocking(file.fileno(), is_pipe)
        while len(content) <= most and (piece := file.read(1 << 18)):
            content += piece
    if len(content) > most:
        Limit.MAX_FILE_BYTES.enforce(len(content), "too many bytes", Place(shown(path)), times)
    return bytes(content)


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
