"""Any device in a child process, with no shared memory. This module is also that child.

A message is MessagePack, after its length as four big-endian bytes. A request is
`[verb, arguments]`, and the first verb is `open`. The answer is `[null, value]`, or
`[the name of an exception, its message]`. `read` sends a size and is answered with the bytes.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, TypeVar, get_type_hints

import msgspec

from kharness.core.errors import cause_of_exit
from kharness.devices import protocol
from kharness.devices.protocol import (
    BuildError,
    Device,
    DeviceLost,
    DeviceRequest,
    LaunchRefused,
    Unsupported,
)
from kharness.devices.registry import open_device

T = TypeVar("T")

REAL_DEVICES = (sys.executable, __file__)
_ERRORS = {
    error.__name__: error
    for error in (Unsupported, BuildError, LaunchRefused, DeviceLost, MemoryError)
}
_Message = tuple[str | None, msgspec.Raw]


class PipeDevice:
    """The child stays in this process's group, so whatever kills a hung worker kills it too."""

    def __init__(self, command: Sequence[str], request: DeviceRequest) -> None:
        their_input, our_output = os.pipe()
        our_input, their_output = os.pipe()
        self._child = subprocess.Popen(command, stdin=their_input, stdout=their_output)
        os.close(their_input)
        os.close(their_output)
        self._requests, self._answers = Connection(our_output), Connection(our_input)
        self._description = self._call(protocol.Description, "open", request)

    def _call(self, returns: type[T], verb: str, *arguments: object) -> T:
        try:
            self._requests.send_bytes(msgspec.msgpack.encode((verb, arguments)))
            error, value = msgspec.msgpack.decode(self._answers.recv_bytes(), type=_Message)
        except (EOFError, OSError):
            raise DeviceLost(cause_of_exit(self._child)) from None
        if error:
            raise _ERRORS[error](msgspec.msgpack.decode(value))
        return msgspec.msgpack.decode(value, type=returns)

    def describe(self) -> protocol.Description:
        return self._description

    def compile(self, text: str, options: Sequence[str]) -> protocol.Built:
        return self._call(protocol.Built, "compile", text, options)

    def save(self, program: int) -> bytes:
        return self._call(bytes, "save", program)

    def load(self, binary: bytes, options: Sequence[str]) -> protocol.Built:
        return self._call(protocol.Built, "load", binary, options)

    def reflect(self, program: int, entry: str) -> protocol.Interface:
        return self._call(protocol.Interface, "reflect", program, entry)

    def subgroup_size(
        self, program: int, entry: str, group_size: tuple[int, ...] | None, wanted: int | None
    ) -> int | None:
        returns: Any = int | None
        size: int | None = self._call(returns, "subgroup_size", program, entry, group_size, wanted)
        return size

    def allocate(self, memory: protocol.Buffer | protocol.Image) -> int:
        return self._call(int, "allocate", memory)

    def shared(self, allocation: int) -> None:
        return None

    def write(self, allocation: int, content: memoryview) -> None:
        self._call(type(None), "write", allocation, content)

    def dispatch(self, dispatches: Sequence[protocol.Dispatch]) -> protocol.Completion:
        return self._call(protocol.Completion, "dispatch", dispatches)

    def read(self, allocation: int, into: memoryview) -> None:
        into[:] = self._call(bytes, "read", allocation, into.nbytes)

    def release(self, handle: int) -> None:
        self._call(type(None), "release", handle)


@dataclass(frozen=True)
class Through:
    """For `Options.opener`."""

    command: Sequence[str]

    def __call__(self, request):
        return PipeDevice(self.command, request)


def serve(connect: Callable[[DeviceRequest], Device]) -> None:
    """Answer requests until standard input closes."""
    requests, answers = Connection(0), Connection(os.dup(1))
    os.dup2(2, 1)  # a kernel's printf must not land among the answers
    while True:
        try:
            verb, arguments = msgspec.msgpack.decode(requests.recv_bytes(), type=_Message)
        except EOFError:
            return
        answer: tuple[str | None, object]
        try:
            if verb == "open":
                device = connect(*msgspec.msgpack.decode(arguments, type=tuple[DeviceRequest]))
                answer = None, device.describe()
            else:
                answer = None, _perform(device, str(verb), arguments)
        except tuple(_ERRORS.values()) as error:
            name = next(name for name, kind in _ERRORS.items() if isinstance(error, kind))
            answer = name, str(error)
        answers.send_bytes(msgspec.msgpack.encode(answer))


def _perform(device: Device, verb: str, arguments: msgspec.Raw) -> object:
    if verb == "read":
        allocation, size = msgspec.msgpack.decode(arguments)
        content = memoryview(bytearray(size))
        device.read(allocation, content)
        return content
    *types, _ = get_type_hints(getattr(Device, verb)).values()
    signature: Any = tuple.__class_getitem__(tuple(types))
    return getattr(device, verb)(*msgspec.msgpack.decode(arguments, type=signature))


if __name__ == "__main__":
    serve(open_device)
