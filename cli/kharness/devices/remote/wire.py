"""The agent's messages. agent/wire.h is the other side.

The agent opens with the line `kharness agent VERSION`. After that a message is its size and its
kind, each as four little-endian bytes, and then its fields. A field is a number of eight bytes, or
a blob, which is its size as a number and then its bytes. A text is a blob that ends in a zero.

The host sends requests, whose kinds are `Verb`. Each but PING gets one ANSWER, in order, whose
first field is an OpenCL status. The host need not wait for an answer to send the next request.
"""

import struct
from collections.abc import Sequence
from enum import IntEnum

from kharness.devices.protocol import LinkLost

VERSION = "1"
MOST_BYTES = 1 << 28
HEADER = struct.Struct("<II")
_NUMBER = struct.Struct("<q")

Field = int | str | bytes


class Verb(IntEnum):
    PING = 1
    LIST = 2
    OPEN = 3
    COMPILE = 4
    SAVE = 5
    REFLECT = 6
    SUBGROUP = 7
    ROOM = 8
    ALLOCATE = 9
    BEGIN = 10
    WRITE = 11
    DISPATCH = 12
    READ = 13
    RELEASE = 14


class Notice(IntEnum):
    """What the agent sends."""

    ANSWER = 1
    PRINTED = 2
    """Bytes from a kernel's printf, or from the driver."""
    BEAT = 3
    """The milliseconds that it has spent on the current request or run. One comes every 0.2 s."""
    DIED = 4
    """The exit status of the process that holds the driver; a signal is negative."""


def encoded(fields: Sequence[Field]) -> bytes:
    parts = []
    for field in fields:
        if isinstance(field, int):
            parts.append(_NUMBER.pack(min(field, 2**63 - 1)))  # no device takes a larger size
        else:
            blob = field.encode(errors="replace") + b"\0" if isinstance(field, str) else field
            parts += [_NUMBER.pack(len(blob)), blob]
    return b"".join(parts)


def counted(items: Sequence[Field]) -> list[Field]:
    return [len(items), *items]


class Fields:
    """What is left to read of a message."""

    def __init__(self, content: bytes) -> None:
        self._content, self._at = content, 0

    def raw(self, size: int) -> bytes:
        if not 0 <= size <= len(self._content) - self._at:
            raise LinkLost("the agent's message is shorter than its fields")
        self._at += size
        return self._content[self._at - size : self._at]

    def number(self) -> int:
        return int.from_bytes(self.raw(_NUMBER.size), "little", signed=True)

    def blob(self) -> bytes:
        return self.raw(self.number())

    def text(self) -> str:
        """A blob that holds a driver's string."""
        return self.blob().partition(b"\0")[0].decode(errors="replace")

    def value(self) -> int:
        """A blob that holds a driver's unsigned number. It is 0 if the query failed."""
        return int.from_bytes(self.blob(), "little")

    def values(self, width: int) -> tuple[int, ...]:
        blob = self.blob()
        starts = range(0, len(blob), width)
        return tuple(int.from_bytes(blob[at : at + width], "little") for at in starts)
