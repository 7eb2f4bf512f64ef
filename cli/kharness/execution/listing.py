"""Lists devices. Each driver is asked in a worker of its own, where it may die or hang."""

from collections.abc import Iterable
from contextlib import ExitStack, closing

from kharness.core.errors import InputError
from kharness.devices.protocol import DeviceRequest, Identity
from kharness.execution.jobs import Lost, serve
from kharness.execution.process import Worker, Workers

_SECONDS = 60
_REMOTE_SECONDS = 900  # the agent may have to be built first


def devices_of(
    backends: Iterable[str], remote: str | None = None
) -> dict[str, list[Identity] | str]:
    """Each back end's devices, or the reason that it has none."""
    with closing(Workers()) as workers, ExitStack() as started:
        asked = {}
        for name in backends:
            asked[name] = worker = workers.start(serve)
            started.callback(worker.stop)
            worker.connection.send(DeviceRequest(name, remote=remote))
        return {name: _answer(worker, remote) for name, worker in asked.items()}


def _answer(worker: Worker, remote: str | None) -> list[Identity] | str:
    if not worker.connection.poll(_REMOTE_SECONDS if remote else _SECONDS):
        return "the driver does not answer"
    try:
        answer: list[Identity] | str | Lost = worker.connection.recv()
    except (EOFError, OSError):
        answer = Lost(worker.cause_of_exit())
    if not isinstance(answer, Lost):
        return answer
    if answer.is_link:
        raise InputError(f"cannot reach {remote}: {answer.cause}")
    return f"the driver died: {answer.cause}\n{worker.capture.text()}"
