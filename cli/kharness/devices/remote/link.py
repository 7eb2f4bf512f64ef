"""The connection to one agent: requests go out at once, and answers are read when they are needed.

It tells three things apart. A kernel that hangs: the agent's beats say for how long it has been
busy. A kernel that crashes: the agent says so. Anything else, such as silence or a closed stream,
is a fault of the link.
"""

import os
import re
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from kharness.core.errors import cause_of_exit, exit_in_words
from kharness.core.limits import Limit
from kharness.devices.protocol import DeviceLost, LinkLost, OnWait
from kharness.devices.remote.wire import HEADER, MOST_BYTES, VERSION, Fields, Notice, Verb

_GREETING = re.compile(rb"kharness agent (\S{1,20})(\r?)\n")
_MOST_BEFORE_GREETING = 1 << 16  # a login script may print
_TICK = 0.05
_PIECE = 1 << 18
_AGENT_GAVE_UP = 70
# No kernel raises these. A person, a shutdown or the out-of-memory killer does.
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


class NeverGreeted(LinkLost):
    """The command ended before the agent had started."""

    def __init__(self, message: str, said: bytes) -> None:
        super().__init__(message)
        self.said = said


@dataclass
class Pending:
    answer: bytes | None = None


def patience() -> int:
    """Seconds for what may be slower than a beat: a login, a large message, a busy host."""
    return 4 * Limit.MAX_SILENCE.current()


class Link:
    """The client stays in this process's group, so whatever kills a worker kills it too."""

    def __init__(self, command: Sequence[str], on_wait: OnWait) -> None:
        self._on_wait, self._silence = on_wait, Limit.MAX_SILENCE.current()
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115 (closed in close)
        pipe = subprocess.PIPE
        try:
            self._client = subprocess.Popen(command, 0, None, pipe, pipe, self._complaints)
        except OSError as error:
            raise LinkLost(f"cannot start {command[0]}: {error.strerror}") from None
        assert self._client.stdin and self._client.stdout
        self._input, self._output = self._client.stdin.fileno(), self._client.stdout.fileno()
        os.set_blocking(self._input, False)
        self._lock, self._is_closed = threading.Lock(), threading.Event()
        self._unsent: deque[memoryview] = deque()
        self._unanswered: deque[Pending] = deque()
        self._received = bytearray()
        self._printed = b""
        self._busy_seconds = 0.0
        self._loss: DeviceLost | None = None
        try:
            self._await_greeting()
        except LinkLost:
            self.close()
            raise
        threading.Thread(target=self._ping, daemon=True).start()

    def close(self) -> None:
        """The agent ends when its input does."""
        with self._lock:
            self._is_closed.set()
            assert self._client.stdin and self._client.stdout
            self._client.stdin.close()
        self._client.stdout.close()
        with suppress(subprocess.TimeoutExpired):
            self._client.wait(1)
        self._client.kill()
        self._client.wait()
        self._complaints.close()

    def post(self, verb: Verb, content: bytes = b"") -> Pending:
        """Queue a request. It leaves with the next `flush` or `wait`."""
        if len(content) > MOST_BYTES:
            raise LinkLost(f"a message of {len(content):,} bytes is more than the agent takes")
        self._unanswered.append(pending := Pending())
        self._unsent.append(memoryview(HEADER.pack(len(content), verb) + content))
        return pending

    def flush(self) -> None:
        """Send what the stream takes without blocking. If it is broken, `wait` will tell why."""
        with self._lock, suppress(OSError):
            while self._unsent and not self._is_closed.is_set():
                count = min(len(self._unsent), 64)
                written = os.writev(self._input, [self._unsent[i] for i in range(count)])
                while written and written >= len(self._unsent[0]):
                    written -= len(self._unsent.popleft())
                if written:
                    self._unsent[0] = self._unsent[0][written:]

    def wait(self, pending: Pending) -> Fields:
        """Raises DeviceLost, and again on every later call."""
        if pending.answer is None:
            if self._loss:
                raise self._loss
            try:
                self._read_until(pending)
            except DeviceLost as loss:
                self._loss = loss
                raise
        assert pending.answer is not None
        return Fields(pending.answer)

    def _read_until(self, pending: Pending) -> None:
        heard = advanced = time.monotonic()
        while pending.answer is None:
            if message := self._next_message():
                self._note(*message)
                if message[0] == Notice.ANSWER or self._busy_seconds:
                    advanced = time.monotonic()
                continue
            self._on_wait(self._busy_seconds)
            self.flush()
            if self._receive():
                heard = time.monotonic()
                if len(self._received) > _PIECE:  # a large answer is on its way
                    advanced = heard
            if time.monotonic() - heard > self._silence:
                raise LinkLost(f"the agent has been silent for {self._silence} s")
            if time.monotonic() - advanced > patience():
                raise LinkLost(f"the agent has taken no request for {patience()} s")

    def _receive(self) -> bool:
        """Wait a moment for bytes, or for room to send more."""
        events = select.poll()
        events.register(self._output, select.POLLIN)
        if self._unsent:
            events.register(self._input, select.POLLOUT)
        if self._output not in dict(events.poll(1000 * _TICK)):
            return False
        if not (piece := os.read(self._output, _PIECE)):
            raise LinkLost(self._why_ended())
        self._received += piece
        return True

    def _next_message(self) -> tuple[int, bytes] | None:
        if len(self._received) < HEADER.size:
            return None
        size, kind = HEADER.unpack_from(self._received)
        if size > MOST_BYTES or not Notice.ANSWER <= kind <= Notice.DIED:
            raise LinkLost(f"the agent's messages are garbled: one is of kind {kind}, size {size}")
        if len(self._received) < HEADER.size + size:
            return None
        content = bytes(self._received[HEADER.size : HEADER.size + size])
        del self._received[: HEADER.size + size]
        return kind, content

    def _note(self, kind: int, content: bytes) -> None:
        if kind == Notice.ANSWER:
            if not self._unanswered:
                raise LinkLost("the agent answers what was not asked")
            self._unanswered.popleft().answer, self._busy_seconds = content, 0.0
        elif kind == Notice.BEAT:
            self._busy_seconds = Fields(content).number() / 1000
        elif kind == Notice.PRINTED:
            self._printed = (self._printed + content)[-1024:]
            with suppress(OSError):
                os.write(2, content)  # where a local driver's output goes
        else:
            raise self._death(Fields(content).number())

    def _death(self, status: int) -> DeviceLost:
        if -status in _FROM_OUTSIDE:
            return LinkLost(f"the agent was killed by {exit_in_words(status)}")
        if status == _AGENT_GAVE_UP:
            return LinkLost(f"the agent gave up: {last_lines(self._printed, 1)}")
        return DeviceLost(exit_in_words(status))

    def _await_greeting(self) -> None:
        deadline = time.monotonic() + patience()
        while not (greeting := _GREETING.search(self._received)):
            if time.monotonic() > deadline or len(self._received) > _MOST_BEFORE_GREETING:
                raise LinkLost(
                    f"the agent does not greet; {self._complaint() or 'no reason given'}"
                )
            self._on_wait(0.0)
            try:
                self._receive()
            except LinkLost as error:
                raise NeverGreeted(str(error), bytes(self._received)) from None
        if (version := greeting[1].decode(errors="replace")) != VERSION:
            raise LinkLost(f"the agent is of version {version}, and this host needs {VERSION}")
        if greeting[2]:
            raise LinkLost(
                "the connection alters line ends, as a terminal or Android before 7 does"
            )
        del self._received[: greeting.end()]

    def _ping(self) -> None:
        """An agent that hears nothing takes the cable for pulled, and ends."""
        while not self._is_closed.wait(min(1.0, self._silence / 4)):
            if not self._unsent:
                self._unsent.append(memoryview(HEADER.pack(0, Verb.PING)))
            self.flush()

    def _why_ended(self) -> str:
        cause = cause_of_exit(self._client)
        return self._complaint() or f"the connection closed with {cause}"

    def _complaint(self) -> str:
        size = os.fstat(self._complaints.fileno()).st_size
        return last_lines(os.pread(self._complaints.fileno(), 2048, max(0, size - 2048)), 3)


def last_lines(text: bytes, count: int) -> str:
    lines = (line.strip() for line in text.decode(errors="replace").splitlines())
    return "; ".join(list(filter(None, lines))[-count:])
