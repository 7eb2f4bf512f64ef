"""Compiled programs on disk.

A `.bin` file holds one binary, perhaps of a whole batch, with the kernel of every program
key in it. Its name is its checksum. A `.ref` file per key only says which `.bin` to look in, so
damage to either can cause a rebuild but never a wrong binary.
"""

import hashlib
import os
from contextlib import suppress

import msgspec

from kharness.core.files import cache_folder, write_atomically
from kharness.core.limits import Limit
from kharness.languages.language import Kernel

_BLOCK = 4096  # the least that a file takes on disk
_KEPT_SHARE = 0.9  # of the limit; the rest is for what is stored before the next check


class SavedProgram(msgspec.Struct):
    binary: bytes
    kernels: dict[str, Kernel]
    """By program key. They keep their interfaces, which a driver need not report for a binary."""


class BinaryCache:
    """Failing to read or write the cache is never an error."""

    def __init__(self) -> None:
        self.folder = cache_folder() / "programs-2"
        self._unpruned: int | None = None

    def find(self, key: str) -> SavedProgram | None:
        try:
            checksum = (self.folder / f"{key}.ref").read_text("ascii")
            file = self.folder / f"{checksum}.bin"
            content = file.read_bytes()
        except (OSError, ValueError):
            return None
        if hashlib.sha256(content).hexdigest() != checksum:
            return None
        try:
            saved = msgspec.msgpack.decode(content, type=SavedProgram)
        except msgspec.DecodeError:
            return None
        if key not in saved.kernels:
            return None
        # The caller takes every kernel of the binary, and will not ask for the other keys.
        for used in (file, *(self.folder / f"{other}.ref" for other in saved.kernels)):
            with suppress(OSError):
                os.utime(used)
        return saved

    def store(self, saved: SavedProgram) -> None:
        content = msgspec.msgpack.encode(saved)
        size = max(len(content), _BLOCK) + _BLOCK * len(saved.kernels)
        if size > Limit.MAX_CACHE_BYTES.current() * _KEPT_SHARE:
            return  # it would push out everything else, and then itself
        checksum = hashlib.sha256(content).hexdigest()
        with suppress(OSError):
            write_atomically(self.folder / f"{checksum}.bin", content)
            for key in saved.kernels:
                write_atomically(self.folder / f"{key}.ref", checksum.encode())
            self._prune(size)

    def _prune(self, added: int) -> None:
        """Drop the least recently used files, checking after each tenth of the limit."""
        limit = Limit.MAX_CACHE_BYTES.current()
        if self._unpruned is not None and self._unpruned + added < limit // 10:
            self._unpruned += added
            return
        self._unpruned, total = 0, 0
        files = []
        for file in self.folder.iterdir():
            with suppress(FileNotFoundError):  # another worker has just renamed or dropped it
                files.append((file.stat(), file))
        for stat, file in sorted(files, key=lambda found: -found[0].st_mtime_ns):
            total += max(stat.st_size, _BLOCK)
            if total > limit * _KEPT_SHARE:
                file.unlink(missing_ok=True)
