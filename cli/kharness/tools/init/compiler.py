"""Asks a device's compiler about a source. The driver lives in a child, which may die or hang."""

from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from kharness.core.errors import InputError
from kharness.devices.protocol import BuildError, Device, DeviceRequest, Parameter, Unsupported
from kharness.devices.registry import open_device
from kharness.execution.process import Workers
from kharness.execution.watch import Watch
from kharness.languages.live_words import predefined_macros
from kharness.languages.program import Program

_PATIENCE = 120  # seconds for one answer


class Build(NamedTuple):
    parameters: Sequence[Parameter] | None
    """None if it did not build, or if the driver reports no arguments."""
    log: str = ""
    """Empty if it built."""


class Compiler:
    """Once there is no device, `absence` says why, and every answer is empty."""

    def __init__(self, request: DeviceRequest) -> None:
        self._workers = Workers()
        self._child = self._workers.start(serve)
        self._connection = self._child.connection
        self._connection.send(request)
        self.absence = ""

    def close(self) -> None:
        self._child.stop()
        self._workers.close()

    def predefined(self, program: Program) -> Mapping[str, str]:
        """Of the macros that the source tests, those that the compiler defines by itself."""
        return self._ask(program, None) or {}

    def build(self, program: Program, entry: str) -> Build:
        return self._ask(program, entry) or Build(None, self.absence)

    def _ask(self, program: Program, entry: str | None) -> Any:
        if self.absence:
            return None
        try:
            self._connection.send((program, entry))
            is_answered = self._connection.poll(_PATIENCE)
            answer = self._connection.recv() if is_answered else "the compiler hung"
        except (EOFError, OSError):
            answer = "the compiler crashed"
        if isinstance(answer, str):
            self.absence = answer
            return None
        return answer


def serve(connection: Connection, watch: Watch) -> None:
    """The child. Text for an answer is the reason why there is no device."""
    request, question = connection.recv(), connection.recv()
    try:
        device = open_device(request)
    except Unsupported as error:
        connection.send(str(error))
        return
    while True:
        program, entry = question
        answer = _build(device, program, entry) if entry else predefined_macros(device, program)
        connection.send(answer)
        question = connection.recv()


def _build(device: Device, program: Program, entry: str) -> Build:
    try:
        kernel = program.language.build(device, program, entry, optimise=True)
    except (BuildError, Unsupported, InputError) as error:
        return Build(None, program.map_log(str(error))[0] or "the build failed")
    device.release(kernel.program)
    if kernel.interface.parameters is None:
        return Build(None)
    found = program.language.parameters(kernel, None, {})
    given_otherwise = {*kernel.tripwires, *kernel.interface.group_size_from}
    return Build([one for one in found if not (one.is_optional or one.name in given_otherwise)])
