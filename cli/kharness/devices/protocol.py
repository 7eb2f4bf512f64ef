"""The contract between a worker and a back end.

A worker opens one back end and keeps it. It builds programs, opens a session for a variant's
tensors, and then any number of times fills the session's host memory, runs dispatches and reads
the host memory back. It closes each session before it opens the next.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from kharness.catalogue.variant import Launch
from kharness.languages.opencl.arguments import Parameter
from kharness.launch.binding import Argument
from kharness.tensors.dtypes import Array
from kharness.tensors.spec import Tensor

GUARD_BYTES = 16384


class Unsupported(Exception):
    """There is no device, or it cannot run this variant: a skip."""


class BuildError(Exception):
    """Carries the compiler's log, with the line numbers of the text that it was given."""


class LaunchRefused(Exception):
    """The driver rejected the launch's sizes or arguments, so the kernel never ran."""


class DeviceFault(Exception):
    """The kernel broke the device's context, which must not be used again."""


@dataclass(frozen=True)
class Device:
    backend: str
    index: int
    name: str
    driver: str
    is_gpu: bool

    @property
    def id(self) -> str:
        return f"{self.backend}:{self.index}"

    def matches(self, wanted: str) -> bool:
        """By id, by `cpu` or `gpu`, or by part of the device's or the driver's name."""
        wanted = wanted.lower()
        if wanted in ("cpu", "gpu"):
            return self.is_gpu == (wanted == "gpu")
        return wanted == self.id or wanted in f"{self.name} ({self.driver})".lower()


def choose(devices: Sequence[Device], wanted: Sequence[str]) -> Device:
    """The first device that a name in `wanted` matches; a GPU where that leaves a choice."""
    ranked = sorted(devices, key=lambda device: not device.is_gpu)
    for device in (d for name in wanted for d in ranked if d.matches(name)) if wanted else ranked:
        return device
    known = "; ".join(f"{device.id} {device.name} ({device.driver})" for device in devices)
    raise Unsupported(
        f"no {devices[0].backend} device matches {' or '.join(wanted)}; found {known}"
    )


class Kernel(Protocol):
    @property
    def signature(self) -> Sequence[Parameter] | None:
        """None if the driver cannot tell."""

    @property
    def blind_spots(self) -> Iterable[str]:
        """Faults that the usual checks would catch, but cannot in this kernel."""


class Built(Protocol):
    @property
    def log(self) -> str: ...

    @property
    def entries(self) -> Sequence[str]: ...

    def kernel(self, entry: str) -> Kernel: ...

    def binary(self, needed: int) -> bytes | None:
        """What `Backend.load` takes, unless it is not worth having for `needed` entry points."""


class Dispatch(NamedTuple):
    kernel: Kernel
    arguments: Sequence[Argument]
    launch: Launch


class Block(NamedTuple):
    """A tensor's host memory as bytes: a guard zone, the tensor, and another guard zone."""

    host: Array
    start: int


class Session(Protocol):
    @property
    def blocks(self) -> Mapping[str, Block]: ...

    def run(self, dispatches: Sequence[Dispatch]) -> None:
        """Upload every block, run the dispatches in order, and download every block."""

    def time(self, dispatches: Sequence[Dispatch]) -> float:
        """Device seconds for the dispatches, on the memory as it is."""

    def close(self) -> None: ...


class Backend(Protocol):
    @property
    def device(self) -> Device: ...

    @property
    def fingerprint(self) -> str | None:
        """All besides source and options that decides a binary. None: no batches, no cache."""

    def supports(self, feature: str) -> bool: ...

    def build(self, text: str, options: Sequence[str]) -> Built: ...

    def load(self, binary: bytes, options: Sequence[str]) -> Built: ...

    def session(self, tensors: Sequence[Tensor]) -> Session: ...

    def reports(self) -> str:
        """What a sanitizing device has logged since the last call."""
