"""Worker processes and the server that forks them, as their parent sees them."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum, auto
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from kharness.core.errors import InputError, exit_in_words
from kharness.execution.capture import Capture
from kharness.execution.watch import Phase, Watch

Service = Callable[[Connection, Watch], None]
"""What a worker does with its life. It must be a module's own function, as it is sent by name."""

# Collecting garbage during the imports would only slow them; each worker turns it on again.
_START = "import gc; gc.disable(); from kharness.execution.fork_server import main; main()"
_PATIENCE = 120  # seconds for one answer, of which the first waits for the imports


class Ask(Enum):
    START = auto()
    EXIT_CODE = auto()
    STOP = auto()


class _Server:
    def __init__(self) -> None:
        self._surroundings = _surroundings()
        self._channel, theirs = socket.socketpair()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (closed in close)
        with theirs:
            self._process = subprocess.Popen(
                # -P: a file in the working directory must not stand in for a module.
                [sys.executable, "-P", "-u", "-c", _START, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is the parent's to handle
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
            )
        self._connection = Connection(os.dup(self._channel.fileno()))
        self.workers = 0
        """How many of those that it forked are not yet stopped."""

    @property
    def is_usable(self) -> bool:
        """Whether a worker from it would be like one that was started here and now."""
        return self._process.poll() is None and self._surroundings == _surroundings()

    def ask(self, ask: Ask, subject: object, descriptors: Sequence[int] = ()) -> Any:
        """Raises OSError."""
        try:
            self._connection.send((ask, subject))
            if descriptors:
                socket.send_fds(self._channel, [b"\0"], descriptors)
            if not self._connection.poll(_PATIENCE):
                raise EOFError
            answer = self._connection.recv()
        except (EOFError, OSError):
            self._kill()
            printed = Capture(self._output.fileno()).text().rpartition("\n")[2]
            raise OSError(0, printed or exit_in_words(self._process.returncode)) from None
        except KeyboardInterrupt:  # the next question would get this one's answer
            self._kill()
            raise
        if isinstance(answer, OSError):
            raise answer
        return answer

    def _kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self._kill()
        self._connection.close()
        self._channel.close()
        self._output.close()


def _surroundings() -> object:
    folder = Path("/proc/self/cwd").stat()  # it may be gone, or closed to this user
    # pytest names each test in the environment, which would cost a server for each.
    variables = {**os.environ, "PYTEST_CURRENT_TEST": ""}
    return variables, folder.st_dev, folder.st_ino


class Worker:
    def __init__(self, server: _Server, service: Service) -> None:
        self.needs: Hashable | None = None
        self._server = server
        ours, theirs = socket.socketpair()
        self.connection = Connection(ours.detach())
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (closed in stop)
        fcntl.fcntl(self._output, fcntl.F_SETFL, os.O_APPEND)  # tempfile ignores mode "a"
        self.capture = Capture(self._output.fileno())
        with theirs, tempfile.TemporaryFile() as shared:
            self.watch = Watch(shared.fileno())
            descriptors = (theirs.fileno(), shared.fileno(), self._output.fileno())
            self.pid: int = server.ask(Ask.START, service, descriptors)
        self.watch.enter(Phase.SETUP)
        server.workers += 1

    def cause_of_exit(self) -> str:
        """Why it is gone, now that it has closed its connection."""
        try:
            return exit_in_words(self._server.ask(Ask.EXIT_CODE, self.pid))
        except OSError:  # it died with its server
            return exit_in_words(-signal.SIGKILL)

    def kill(self) -> None:
        """Kill the process and whatever it started, such as a linker, without waiting."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)

    def stop(self) -> None:
        if self.connection.closed:
            return
        self.kill()
        self.connection.close()
        self._output.close()
        self._server.workers -= 1
        with suppress(OSError):
            self._server.ask(Ask.STOP, self.pid)


class Workers:
    """Starts workers. Stop each of them before closing it."""

    def __init__(self) -> None:
        self._servers: list[_Server] = []

    def start(self, service: Service) -> Worker:
        try:
            if not self._servers and _early:
                self._servers.append(_early.pop())
            if not (self._servers and self._servers[-1].is_usable):
                for idle in [server for server in self._servers if not server.workers]:
                    self._servers.remove(idle)
                    idle.close()
                self._servers.append(_Server())
            return Worker(self._servers[-1], service)
        except OSError as error:
            raise InputError(f"cannot start a worker: {error.strerror}") from None

    def close(self) -> None:
        while self._servers:
            self._servers.pop().close()


_early: list[_Server] = []


@contextmanager
def early_server() -> Iterator[None]:
    """Start a server ahead of need, for the first `Workers` to take."""
    try:
        with suppress(OSError):  # it recurs when a worker is needed, and is reported then
            _early.append(_Server())
        yield
    finally:
        while _early:
            _early.pop().close()
