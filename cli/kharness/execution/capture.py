"""The file that takes a worker's standard output and error: kernel printf and driver messages."""

import os
import re

_KEPT_BYTES = 8192
# Clang prints this after each build, even a trial one whose failure is not the user's.
_TALLY = re.compile(r"^(\d+ warnings? and )?\d+ (warning|error)s? generated\.$\n?", re.MULTILINE)


class Capture:
    """The descriptor must be in append mode, so that writers follow a `clear`."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def clear(self) -> None:
        os.ftruncate(self.descriptor, 0)

    def text(self) -> str:
        """The end of what was written since `clear`."""
        start = max(0, os.fstat(self.descriptor).st_size - _KEPT_BYTES)
        written = os.pread(self.descriptor, _KEPT_BYTES, start).decode(errors="replace")
        return _TALLY.sub("", written).strip()
