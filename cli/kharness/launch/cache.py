"""Compiled programs on disk.

A `.bin` file holds one binary, perhaps of a whole batch, with the entry point of every program
key in it. Its name is its checksum. A `.ref` file per key only says which `.bin` to look in, so
damage to either can cause a rebuild but never a wrong binary.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from kharness.core.files import cache_folder, write_atomically
from kharness.core.limits import Limit

_BLOCK = 4096  # the least that a file takes on disk


class Entry(NamedTuple):
    binary: bytes
    entries: Mapping[str, str]
    """Program key to entry point."""


class BinaryCache:
    """Failing to read or write the cache is never an error."""

    def __init__(self) -> None:
        self.folder = cache_folder() / "programs-1"
        self._unpruned: int | None = None

    def find(self, key: str) -> Entry | None:
        try:
            checksum = (self.folder / f"{key}.ref").read_text("ascii")
            file = self.folder / f"{checksum}.bin"
            content = file.read_bytes()
        except (OSError, ValueError):
            return None
        if hashlib.sha256(content).hexdigest() != checksum:
            return None
        with suppress(OSError):
            os.utime(file)
        header, _, binary = content.partition(b"\n")
        entry = Entry(binary, json.loads(header))
        return entry if key in entry.entries else None

    def store(self, entry: Entry) -> None:
        content = json.dumps(entry.entries).encode() + b"\n" + entry.binary
        checksum = hashlib.sha256(content).hexdigest()
        with suppress(OSError):
            write_atomically(self.folder / f"{checksum}.bin", content)
            for key in entry.entries:
                write_atomically(self.folder / f"{key}.ref", checksum.encode())
            self._prune(len(content))

    def _prune(self, added: int) -> None:
        """Drop the least recently used files, checking after each tenth of the limit."""
        limit = Limit.MAX_CACHE_BYTES.current()
        if self._unpruned is not None and self._unpruned + added < limit // 10:
            self._unpruned += added
            return
        self._unpruned, total = 0, 0
        files = [(file.stat(), file) for file in self.folder.iterdir()]
        for stat, file in sorted(files, key=lambda found: -found[0].st_mtime):
            total += max(stat.st_size, _BLOCK)
            if total > limit * 0.9:
                file.unlink(missing_ok=True)
