"""What a worker is doing, in memory that its parent can still read after the worker has died."""

import mmap
import os
import struct
import time
from enum import IntEnum

_RECORD = struct.Struct("dqd")
_PROBE = struct.Struct("?255p")
_DIAGNOSED = _RECORD.size + _PROBE.size
_SIZE = _DIAGNOSED + 1
_LEAST_PATIENCE = 60.0
_CODEGEN_GRACE = 2.0


class Phase(IntEnum):
    SETUP = 0
    BATCH = 1
    BUILD = 2
    FIRST_LAUNCH = 3
    LAUNCH = 4
    HOST = 5
    """References and checks."""

    def allowed(self, timeout: float) -> float:
        """Seconds. The timeout is meant for kernels, so a short one does not hurry the rest."""
        if self is Phase.LAUNCH:
            return timeout
        if self is Phase.FIRST_LAUNCH:  # some drivers generate machine code here
            return timeout + _CODEGEN_GRACE
        return max(timeout, _LEAST_PATIENCE) * (2 if self is Phase.BATCH else 1)


class Watch:
    def __init__(self, descriptor: int) -> None:
        os.posix_fallocate(descriptor, 0, _SIZE)  # or a full disk would be a SIGBUS
        self._memory = mmap.mmap(descriptor, _SIZE)

    def enter(self, phase: Phase) -> None:
        now = time.monotonic()
        self._memory[: _RECORD.size] = _RECORD.pack(now, phase, self.device_seconds(now))

    def count_only(self, seconds: float) -> None:
        """Set the time spent in the phase, for a wait of which only so much is the device's."""
        _, *rest = _RECORD.unpack_from(self._memory)
        self._memory[: _RECORD.size] = _RECORD.pack(time.monotonic() - seconds, *rest)

    def device_seconds(self, now: float) -> float:
        """All that it has spent in launches. A first one may be compiling, and does not count."""
        since, phase, earlier = _RECORD.unpack_from(self._memory)
        return float(earlier + now - since if phase == Phase.LAUNCH else earlier)

    def announce(self, probe: str, only_warns: bool) -> None:
        self._memory[_RECORD.size : _DIAGNOSED] = _PROBE.pack(only_warns, probe.encode())

    def probe(self) -> tuple[str, bool]:
        """As last announced."""
        only_warns, name = _PROBE.unpack(self._memory[_RECORD.size : _DIAGNOSED])
        return name.decode(errors="replace"), only_warns

    @property
    def has_diagnosed(self) -> bool:
        """Whether the variant at hand has failed, and may since have run on other data."""
        return bool(self._memory[_DIAGNOSED])

    @has_diagnosed.setter
    def has_diagnosed(self, value: bool) -> None:
        self._memory[_DIAGNOSED] = value

    def during(self, phase: Phase) -> "_During":
        """An exception leaves the phase as it is, for whoever handles it to see."""
        return _During(self, phase)

    def read(self) -> tuple[Phase, float]:
        """The phase, and the seconds spent in it."""
        since, phase, _ = _RECORD.unpack_from(self._memory)
        return Phase(phase), time.monotonic() - since


class _During:
    """Entered for every launch, where a generator's cost would show."""

    def __init__(self, watch: Watch, phase: Phase) -> None:
        self._watch, self._phase = watch, phase

    def __enter__(self) -> None:
        self._watch.enter(self._phase)

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self._watch.enter(Phase.HOST)
