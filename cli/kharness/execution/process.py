"""One worker process, as its parent sees it."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from kharness.core.errors import InputError
from kharness.execution.capture import Capture
from kharness.execution.watch import Phase, Watch

# Collecting garbage during the imports would only slow them; the worker turns it on again.
_START = "import gc; gc.disable(); from kharness.execution.worker import main; main()"


class Worker:
    """Spawned, never forked: drivers hang in a forked child."""

    def __init__(self) -> None:
        self.needs: Hashable | None = None
        try:
            self._start()
        except OSError as error:
            raise InputError(f"cannot start a worker: {error.strerror}") from None

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (closed in stop)
        fcntl.fcntl(self._output, fcntl.F_SETFL, os.O_APPEND)  # tempfile ignores mode "a"
        self.capture = Capture(self._output.fileno())
        with theirs, tempfile.TemporaryFile() as shared:
            self.watch = Watch(shared.fileno())
            self.watch.enter(Phase.SETUP)
            descriptors = (theirs.fileno(), shared.fileno())
            self.process = subprocess.Popen(
                # -P: a file in the working directory must not stand in for a module.
                [sys.executable, "-P", "-u", "-c", _START, *map(str, descriptors)],
                stdin=subprocess.PIPE,
                stdout=self._output,
                stderr=self._output,
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C is the parent's to handle
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
            )
        self.connection = Connection(ours.detach())

    def kill(self) -> None:
        """Kill the process and whatever it started, such as a linker."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def stop(self) -> None:
        self.kill()
        self.process.communicate()
        self.connection.close()
        self._output.close()


_spares: list[Worker] = []


def new_worker() -> Worker:
    return _spares.pop() if _spares else Worker()


@contextmanager
def spare_workers(count: int) -> Iterator[None]:
    """Start workers ahead of need, for `new_worker` to hand out."""
    try:
        with suppress(InputError):  # it recurs when a worker is needed, and is reported then
            _spares.extend(Worker() for _ in range(count))
        yield
    finally:
        while _spares:
            _spares.pop().stop()
