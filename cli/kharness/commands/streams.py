"""Standard output and error that never raise, so a command always finishes and writes its files.

A reader that has left, or was never there, wanted no more: the exit status stays the verdict.
Output that was wanted and could not be stored, as on a full disk, turns a status of 0 into 2.
"""

import io
import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

_LOST_OUTPUT = 2


class _Descriptor(io.FileIO):
    """Drops everything from the first write that fails."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        while self.failure is None:
            try:
                return os.write(self.fileno(), data)
            except BlockingIOError:  # whoever shares the pipe has made it non-blocking
                select.select([], [self], [])
            except OSError as error:
                self.failure = error
        return len(data)


@contextmanager
def guarded_streams() -> Iterator[None]:
    _occupy_closed_descriptors()
    output = _Descriptor(1, "w", closefd=False)
    sys.stdout = _as_text(output, sys.stdout)
    sys.stderr = _as_text(_Descriptor(2, "w", closefd=False), sys.stderr)
    try:
        yield
    except SystemExit as ending:
        sys.stdout.flush()
        if output.failure is None or isinstance(output.failure, ConnectionError):
            raise
        print(f"error: cannot write: {output.failure.strerror}", file=sys.stderr)
        raise SystemExit(ending.code or _LOST_OUTPUT) from None


def _occupy_closed_descriptors() -> None:
    """Or the next file or socket to be opened would become a standard stream."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _as_text(descriptor: _Descriptor, original: TextIO | None) -> TextIO:
    encoding = original.encoding if original else "utf-8"
    buffered = io.BufferedWriter(descriptor)
    return io.TextIOWrapper(buffered, encoding, errors="backslashreplace", line_buffering=True)
