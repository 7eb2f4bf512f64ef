"""What every device does. Only plain data crosses, so a device can live in another process.

A worker opens one device and keeps it. It compiles programs and reflects their entry points. For
each variant it allocates memory, then writes, dispatches and reads any number of times, and
releases the memory. Programs and allocations are known by integer handles.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Literal, Protocol, get_args

from msgspec import Struct

ImageKind = Literal[
    "image1d", "image1d_buffer", "image1d_array", "image2d", "image2d_array", "image3d"
]
IMAGE_KINDS: tuple[ImageKind, ...] = get_args(ImageKind)
ParameterKind = Literal["buffer", ImageKind, "other-image", "local", "sampler", "value", "unused"]
# What a driver needs free in its `scratch_folders`. PoCL writes a few MiB for a batch, and frees
# some of that when it fails.
SCRATCH_BYTES = 8 << 20


class Unsupported(Exception):
    """There is no device, or it cannot run this variant: a skip."""


class BuildError(Exception):
    """Carries the compiler's log, with the line numbers of the text that it was given."""


class LaunchRefused(Exception):
    """The driver rejected the launch's sizes or arguments, so the kernel never ran."""


class DeviceLost(Exception):
    """The context or the process behind it is gone. The device must not be used again."""


class LinkLost(DeviceLost):
    """A remote device is out of reach, which says nothing of any kernel."""


OnWait = Callable[[float], None]
"""Called often during a wait for a remote device, with its seconds on the request so far.

Time on the wire, or with no word from the device, is left out.
"""


class DeviceRequest(Struct, frozen=True):
    backend: str
    names: tuple[str, ...] = ()
    """The first device that one of these matches is opened; with none, any."""
    sanitize: bool = False
    for_timing: bool = False
    only_races: bool = False
    outer_groups_only: bool = False
    """A sanitizer runs only the first and the last work-group of each launch."""
    subgroup_size: int | None = None
    """Wanted, where the device offers a choice."""
    remote: str | None = None
    """As `--remote` takes it."""


class Identity(Struct, frozen=True):
    backend: str
    index: int
    name: str
    driver: str
    is_gpu: bool
    subgroup_sizes: tuple[int, ...] = ()
    """Empty if it has none, or the driver does not tell. An open device gives all or none."""

    @property
    def id(self) -> str:
        return f"{self.backend}:{self.index}"

    def matches(self, wanted: str) -> bool:
        """By id, by `cpu` or `gpu`, or by part of the device's or the driver's name."""
        wanted = wanted.lower()
        if wanted in ("cpu", "gpu"):
            return self.is_gpu == (wanted == "gpu")
        return wanted == self.id or wanted in f"{self.name} ({self.driver})".lower()


class Description(Struct, frozen=True):
    identity: Identity
    features: frozenset[str]
    """Its extensions, and those of `fp16`, `fp64`, `images` and `subgroups` that it lists."""
    fingerprint: str | None = None
    """All besides source and options that decides a binary. None: no batches and no cache."""
    saving_compiles_all: bool = False
    """Whether `save` generates code for every entry point, used or not."""
    constant_bytes: int | None = None
    """How much the `constant` arguments of one dispatch may span together."""
    sanitizes: bool = False
    """It reports bad accesses itself, and needs buffers of the exact size to do so."""
    guards_before: tuple[str, ...] = ()
    guards_after: tuple[str, ...] = ()
    """The kinds of image that can have a guard zone on that side."""
    cuts_loops: bool = False
    """It may end an invocation's loops early, without an error."""
    scratch_folders: tuple[str, ...] = ()
    """Where the driver writes while it compiles."""
    no_race_detector: str = ""
    """If it cannot find races for `--sanitize`, the rest of a sentence that says so."""
    is_distant: bool = False
    """Every answer takes a round trip, so it is also a `Distant`."""


class Built(Struct, frozen=True):
    program: int
    entries: tuple[str, ...]
    log: str = ""


class Member(Struct, frozen=True):
    """A top-level member of a storage block."""

    name: str
    offset: int
    stride: int
    """Bytes per element of an unsized array; 0 for anything else."""


class Parameter(Struct, frozen=True):
    name: str
    kind: ParameterKind
    declared: str
    """The type, as the source spells it."""
    space: str = ""
    """A pointer's address space: global, constant or local."""
    aliases: tuple[str, ...] = ()
    """Other names that it binds by."""
    dtype: str | None = None
    """A value's element type, or the type that an image is read as, where the driver knows."""
    count: int = 1
    """Elements in such a value."""
    may_shrink: bool = False
    """An array that the driver may have cut to the part that is used."""
    members: tuple[Member, ...] = ()
    slot: str = ""
    """The binding point that the source gives it, such as `storage block binding 0`."""
    is_optional: bool = False
    """It has a default, or nothing reads it. Its value may be None."""
    has_default: bool = False
    """If it gets no value, the kernel runs with one of its own."""
    is_constant: bool = False
    """The driver compiles its value into the kernel."""
    is_nameless: bool = False
    """Its name was stripped, so it has only a number."""
    is_several: bool = False
    """Its names are those of several declarations, which must get the same memory."""

    def __str__(self) -> str:
        return f"{self.space} {self.declared} {self.name}".lstrip()


class Interface(Struct, frozen=True):
    parameters: tuple[Parameter, ...] | None
    """None if the driver cannot tell, as it need not for a program that was loaded."""
    group_size: tuple[int, ...] | None = None
    """The three sizes that the source demands, if it does."""
    local_bytes: int = 0
    """The local memory that the source declares, where the driver tells."""
    group_size_from: tuple[str, ...] = ()
    """For each axis, the parameter that sets its size; "" where that is fixed."""


class Buffer(Struct, frozen=True, tag=True):
    nbytes: int


class Image(Struct, frozen=True, tag=True):
    extent: tuple[int, ...]
    """Width, then height and depth where it has them. An array's layers come last."""
    channels: int
    dtype: str
    """A NumPy type's name, or unorm8, snorm8, unorm16 or snorm16."""
    filter: str = "nearest"
    kind: str = ""
    """One of IMAGE_KINDS. Left empty, it is a plain image of as many dimensions as `extent`."""
    guards: tuple[int, int] = (0, 0)
    """Bytes before and after the texels. They are written and read with them."""

    @property
    def storage(self) -> str:
        return self.kind or f"image{len(self.extent)}d"


class Range(Struct, frozen=True, tag=True):
    """Bytes of an allocation. An image is always bound whole."""

    allocation: int
    offset: int
    size: int


class LocalMemory(Struct, frozen=True, tag=True):
    nbytes: int


class Sampler(Struct, frozen=True, tag=True):
    address: str
    filter: str | None
    normalized: bool | None
    """None, here or for the filter, is what is usual in the kernel's language."""


Value = bytes | Range | LocalMemory | Sampler | None


class Dispatch(Struct, frozen=True):
    program: int
    entry: str
    values: tuple[Value, ...]
    """One for each parameter, in order."""
    work_items: tuple[int, ...]
    group_size: tuple[int, ...] | None
    subgroup_size: int | None = None
    """The `wanted` that `Device.subgroup_size` has agreed to, for a device that can choose."""


class Report(Struct, frozen=True):
    """One fault that a sanitizing device saw."""

    kind: str
    message: str
    lines: tuple[int, ...]
    """In the text that was compiled."""
    work_items: tuple[tuple[int, ...], ...]
    address: tuple[int, int] | None = None
    """An allocation, and a byte from its start, which may lie outside it."""


class Completion(Struct, frozen=True):
    seconds: float
    """A device need only measure them if it was opened `for_timing`."""
    reports: tuple[Report, ...] = ()
    is_last: bool = False
    """The device must be opened anew before it judges another kernel."""


class Device(Hashable, Protocol):
    """Any call may raise DeviceLost."""

    def describe(self) -> Description: ...

    def compile(self, text: str, options: Sequence[str]) -> Built:
        """Raises BuildError."""

    def save(self, program: int) -> bytes:
        """What `load` takes; empty if the device keeps no binaries."""

    def load(self, binary: bytes, options: Sequence[str]) -> Built:
        """Raises BuildError."""

    def reflect(self, program: int, entry: str) -> Interface:
        """Raises BuildError or Unsupported."""

    def subgroup_size(
        self, program: int, entry: str, group_size: tuple[int, ...] | None, wanted: int | None
    ) -> int | None:
        """The size at which such a dispatch would run; None if the driver cannot tell.

        A device that can choose takes `wanted` if it can. Only one with `subgroups` is asked.
        """

    def allocate(self, memory: Buffer | Image) -> int:
        """Raises Unsupported."""

    def shared(self, allocation: int) -> memoryview | None:
        """The allocation's own bytes, if the caller can use them in place of `write` and `read`."""

    def write(self, allocation: int, content: memoryview) -> None:
        """Replace all of an allocation's bytes."""

    def dispatch(self, dispatches: Sequence[Dispatch]) -> Completion:
        """Run them in order, and wait for the last. Raises LaunchRefused or Unsupported."""

    def read(self, allocation: int, into: memoryview) -> None: ...

    def release(self, handle: int) -> None:
        """Free a program or an allocation."""


Bracket = Callable[[], AbstractContextManager[object]]


class Flight(Protocol):
    """One run on a distant device, from its writes to its reads."""

    def land(self) -> None:
        """Wait for its end. Raises DeviceLost."""

    def completion(self, stage: int) -> Completion:
        """Raises what `dispatch` would have."""

    def read(self, allocation: int, into: memoryview) -> None: ...


class Distant(Protocol):
    """A device that takes runs ahead of the answers to earlier ones."""

    def send(
        self,
        contents: Mapping[int, memoryview],
        stages: Sequence[Sequence[Dispatch]],
        wait: Bracket,
    ) -> Flight:
        """Write the allocations, dispatch each stage and read them back, without waiting.

        Flights land in order, and before any other call is answered. Whichever call comes to wait
        for this one does so inside `wait`, so that a crash or a hang is laid at the right door.
        """


def choose(devices: Sequence[Identity], wanted: Sequence[str]) -> Identity:
    """The first device that a name in `wanted` matches; a GPU where that leaves a choice."""
    ranked = sorted(devices, key=lambda device: not device.is_gpu)
    if not wanted:
        return ranked[0]
    for name in wanted:
        for device in ranked:
            if device.matches(name):
                return device
    known = "; ".join(f"{device.id} {device.name} ({device.driver})" for device in devices)
    raise Unsupported(
        f"no {devices[0].backend} device matches {' or '.join(wanted)}; found {known}"
    )
