"""The process that workers are forked from. Its argument is the descriptor of its connection.

It imports what every worker needs, once, and never opens a device: a driver hangs in a child that
was forked after it started. When the connection closes, however the parent ended, it kills every
worker. A worker could not see to that itself while a reference holds the GIL.
"""

import ctypes
import gc
import os
import resource
import signal
import socket
import sys
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn, get_args

import numpy.random  # noqa: F401 (NumPy would import it in each child)

from kharness.devices.registry import preload
from kharness.execution import worker  # noqa: F401 (for the children)
from kharness.execution.process import Ask, Service
from kharness.execution.watch import Phase, Watch
from kharness.languages.registry import Backend, language_of

_PR_SET_PDEATHSIG = 1
_SECONDS_TO_EXIT = 5
_COLLECT_AFTER = 10_000  # allocations; the executor also collects after all but small variants

_libc = ctypes.CDLL(None)


def main() -> NoReturn:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if a launcher ignores it, no wait succeeds
    preload()
    for backend in get_args(Backend):
        language_of(backend)
    sys.dont_write_bytecode = True  # leave no __pycache__ beside the user's references
    gc.freeze()  # spare every later collection a walk over the imported modules
    channel = socket.socket(fileno=int(sys.argv[1]))
    children: set[int] = set()
    try:
        with suppress(EOFError, OSError):
            _answer(channel, children)
    finally:
        for pid in children:
            _kill(pid)
    for pid in children:
        os.waitpid(pid, 0)
    os._exit(0)


def _answer(channel: socket.socket, children: set[int]) -> NoReturn:
    """A child is reaped only when the parent is done with it, so its id is never another's."""
    connection = Connection(channel.fileno())
    while True:
        ask, subject = connection.recv()
        answer: int | OSError | None = None
        if ask is Ask.START:
            _, descriptors, _, _ = socket.recv_fds(channel, 1, 3)
            try:
                answer = _fork(subject, channel, descriptors)
                children.add(answer)
            except OSError as error:
                answer = error
            for descriptor in descriptors:
                os.close(descriptor)
        elif ask is Ask.EXIT_CODE:
            answer = _exit_code(subject)
        else:
            _kill(subject)
            os.waitpid(subject, 0)
            children.remove(subject)
        connection.send(answer)


def _fork(service: Service, channel: socket.socket, descriptors: list[int]) -> int:
    server = os.getpid()
    if pid := os.fork():
        os.setpgid(pid, pid)  # it has no work, and so no children, until its id is known
        return pid
    try:
        channel.close()
        _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)  # should this server be killed
        if os.getppid() == server:
            _serve(service, *descriptors)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _serve(service: Service, connection: int, shared: int, output: int) -> NoReturn:
    for stream in (1, 2):
        os.dup2(output, stream)
    for descriptor in (connection, shared, output):
        os.set_inheritable(descriptor, False)  # a program that a reference starts may outlive us
    gc.set_threshold(_COLLECT_AFTER)
    gc.enable()
    watch = Watch(shared)
    try:
        service(Connection(connection), watch)
    except Exception:
        watch.enter(Phase.HOST)  # a fault in kharness itself is not the kernel's
        raise
    os._exit(0)  # a driver in this state may hang in its own clean-up


def _kill(pid: int) -> None:
    """The worker and whatever it started, such as a linker."""
    for kill in (os.killpg, os.kill):  # a reference may have moved it to another group
        with suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)


def _exit_code(pid: int) -> int | None:
    """Of a worker that has closed its connection. A signal is negative."""
    deadline = time.monotonic() + _SECONDS_TO_EXIT
    while time.monotonic() < deadline:
        if ended := os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            return ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status
        time.sleep(0.002)
    return None
