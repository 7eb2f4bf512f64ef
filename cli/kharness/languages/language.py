"""All that depends on the language of a source. The rest of kharness asks, and never looks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct

from kharness.core.arithmetic import Arithmetic
from kharness.devices.protocol import Device, Interface, Parameter, Report, Sampler
from kharness.languages.conversions import may_take_whole_parts
from kharness.languages.declarations import Slot, Types
from kharness.languages.entries import EntryPoint
from kharness.languages.lexer import Words
from kharness.languages.live_words import live_words
from kharness.languages.marks import Function
from kharness.languages.program import Define, Program, Unit
from kharness.languages.recording import Recording
from kharness.tensors.allocation import GUARD_BYTES
from kharness.tensors.layout import Shape


class LaunchSize(NamedTuple):
    """As the catalogue states it. Exactly one of `work_items` and `groups` is given."""

    work_items: Shape | None
    groups: Shape | None
    local: Shape | None


class Halves(NamedTuple):
    are_stored: bool
    """Whether some tensor is float16. Without one, a half type in the source is a fault."""
    are_supported: Callable[[], bool]
    """Whether the device computes in half, which is slow to find out."""


class GuardZones(Struct, frozen=True):
    """The bytes of guard zone that lie inside the range bound to a parameter."""

    front: int = 0
    rear: int = GUARD_BYTES


class Tripwire(Struct, frozen=True):
    """A buffer that instrumentation changes if the device did not run the kernel faithfully."""

    content: bytes
    reason: str
    faults: tuple[Report, ...] = ()
    """If given, a change is the kernel's own fault. These are for its last 32-bit words."""
    record: str = ""
    """If given, a change is nobody's fault, and is kept under this name."""


class Switch(Struct, frozen=True):
    """An entry point that stands for several kernels. It takes one more argument than they do."""

    entry: str
    choice: bytes


class Kernel(Struct, frozen=True):
    """An entry point on a device, and what was learnt while it was built. Keys are parameters."""

    program: int
    entry: str
    interface: Interface
    log: str = ""
    entry_count: int = 1
    """Of the whole program."""
    guard_zones: dict[str, GuardZones] = {}
    tripwires: dict[str, Tripwire] = {}
    image_formats: dict[str, str] = {}
    shared_slots: tuple[tuple[str, ...], ...] = ()
    """Parameters that the source puts on one binding point."""
    blind_spots: tuple[str, ...] = ()
    """Faults that the usual checks would catch, but cannot in this kernel."""
    half_precision: bool = False
    """Whether its precision qualifiers let the driver compute floats in half precision."""
    half_only: bool = False
    """Whether none of its floats is declared at full precision."""
    loose_built_ins: tuple[str, ...] = ()
    """Those in use that may be far less accurate than a float."""
    uses_local_memory: bool = False
    constants: dict[str, bytes] = {}
    """The values that one launch has compiled into it. Empty as it is built."""
    switch: Switch | None = None

    @property
    def launched(self) -> str:
        """The entry point that the device knows it by."""
        return self.switch.entry if self.switch else self.entry


class Misfit(NamedTuple):
    parameter: str
    problem: str
    has_no_fit: bool
    """No other use of the image suits it either."""
    always_runs: bool


@dataclass(frozen=True)
class Language(ABC):
    suffix: ClassVar[str]
    required_keys: ClassVar[tuple[str, ...]]
    ignored_keys: ClassVar[tuple[str, ...]]
    """Keys of a stage or a tensor that mean nothing here."""
    neutral_qualifier: ClassVar[str]
    """A first value for a macro that stands before a type."""
    marks_parameter: ClassVar[str]
    """The one that `with_marks` adds."""
    default_version: ClassVar[str] = "430"
    """For a source that states none, unless the catalogue does."""

    # Source text

    @abstractmethod
    def entry(self, stated: str) -> str:
        """The entry point, given the catalogue's `kernel`."""

    @abstractmethod
    def program(
        self, unit: Unit, defines: tuple[Define, ...], options: tuple[str, ...], version: str
    ) -> Program:
        """`version` is for a source that states none."""

    def own_version(self, unit: Unit) -> str | None:
        """The language version that a source states, which then overrules the catalogue's."""
        return None

    def is_compiled(self, unit: Unit) -> bool:
        """Whether the source is a binary, which no macro or option can change."""
        return False

    @abstractmethod
    def title(self, program: Program, entry: str) -> str:
        """What reports call the kernel."""

    @abstractmethod
    def isolated(self, unit: Unit, entry: str, macros: Mapping[str, str]) -> Unit:
        """Without the other entry points."""

    @abstractmethod
    def salted(self, program: Program, name: str) -> Program:
        """The same program to the compiler, and a new one to the driver's own cache."""

    @abstractmethod
    def advice(self, log: str) -> Iterator[str]:
        """What a catalogue can do about errors that are particular to the language."""

    # Building

    def supports(self, device: Device, feature: str) -> bool:
        return feature in device.describe().features

    @abstractmethod
    def build(self, device: Device, program: Program, entry: str, optimise: bool) -> Kernel:
        """Raises BuildError exactly when the user's own text does not build."""

    def is_optimised(self, program: Program) -> bool:
        """Whether a build without `optimise` is known to give other code."""
        return False

    def build_sanitized(
        self, device: Device, program: Program, entry: str, optimise: bool
    ) -> Kernel:
        """With whatever checks the language adds to those of a sanitizing device."""
        return self.build(device, program, entry, optimise)

    def batch_key(self, program: Program, entry: str) -> Hashable | None:
        """Programs with equal keys can be built together. None: this one must be built alone."""
        return None

    def build_batch(
        self, device: Device, members: Mapping[Program, Collection[str]], optimise: bool, save: bool
    ) -> Mapping[tuple[Program, str], Kernel | None]:
        """The members' entry points, in one program. What is missing must be built alone.

        None stands for an edit in which the compiler found an error.
        """
        return {}

    @abstractmethod
    def arithmetic(
        self, device: Device, kernel: Kernel, program: Program, entry: str, halves: Halves
    ) -> Arithmetic:
        """What the kernel may do with floats, by its source and its options."""

    def takes_whole_parts(
        self, device: Device, kernel: Kernel, program: Program, entry: str
    ) -> bool:
        """Whether the code in use may turn a float into an integer."""
        return may_take_whole_parts(live_words(device, program, entry))

    # Binding

    def declares_unused(self, device: Device, program: Program, names: Collection[str]) -> bool:
        """Whether one of these is a parameter that the driver has dropped, as nothing reads it."""
        return False

    @abstractmethod
    def parameters(
        self, kernel: Kernel, signature: Sequence[str] | None, types: Mapping[str, str]
    ) -> Sequence[Parameter]:
        """Given the catalogue's `signature` and `types`."""

    @abstractmethod
    def pack(self, value: Any, parameter: Parameter, types: Mapping[str, str]) -> bytes: ...

    @abstractmethod
    def image_format(self, channels: int, dtype: str) -> str:
        """As `Kernel.image_formats` would name it."""

    def image_misfits(
        self,
        device: Device,
        program: Program,
        entry: str,
        elements: Mapping[str, str],
        samplers: Mapping[str, Sampler],
    ) -> Iterator[Misfit]:
        """Image parameters with a use in the code that does not suit their elements."""
        return iter(())

    @abstractmethod
    def size_problem(self, size: LaunchSize, program: Program) -> tuple[str, str] | None:
        """What is wrong with a launch or its program on any device: a key, and a message."""

    @abstractmethod
    def work_size(self, size: LaunchSize, required: Shape | None) -> tuple[Shape, Shape | None]:
        """Work-items and group size, given the group size that the source demands."""

    # Line coverage

    @abstractmethod
    def with_marks(self, words: Words, functions: Sequence[Function], size: int) -> list[str]:
        """New text for each expanded word, so that every function can store to `MARKS`."""

    def marked_signature(self, signature: tuple[str, ...]) -> tuple[str, ...]:
        """The catalogue's, for such a program."""
        return signature

    # Exporting

    def exporter(self) -> Callable[[Recording], dict[str, bytes]] | None:
        """What turns a run into the files of a C program, if the language has that."""
        return None

    # Drafting a catalogue. These are guesses, and no verdict rests on them.

    @abstractmethod
    def case_name(self, entry: EntryPoint, unit: Unit, has_twins: bool) -> str: ...

    @abstractmethod
    def own_code(self, entry: EntryPoint, text: str) -> range:
        """The offsets that hold an entry point's interface and body."""

    @abstractmethod
    def slots(self, code: Words, entry: str, types: Types) -> Iterator[Slot]:
        """What the expanded `code` takes from the host."""

    @abstractmethod
    def draft_source_keys(self, unit: Unit) -> Iterator[str]: ...

    def draft_notes(self, code: Words) -> Iterator[str]:
        """Comment lines on what a case may give, but need not."""
        return iter(())

    @abstractmethod
    def needs_group_size(self, code: Words) -> bool:
        """Whether the result depends on a group size that the host chooses."""
