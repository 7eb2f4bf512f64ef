"""One run of a variant as plain data: all that a program needs to repeat it and judge it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from kharness.devices.protocol import Buffer, Dispatch, Image, Parameter
from kharness.languages.program import Program
from kharness.tensors.codec import Codec
from kharness.tensors.dtypes import Array
from kharness.tensors.layout import Shape

LIBRARIES = ("-ldl", "-lm")
BUILD = f"cc *.c -o repro {' '.join(LIBRARIES)}"
SANITIZER = "oclgrind"
"""The command that runs an exported program under the sanitizer."""


class Storage(NamedTuple):
    """An allocation. A dispatch knows it by its place in `Recording.storage`."""

    name: str
    memory: Buffer | Image
    start: int
    nbytes: int
    """Of the data, which lies between the guard zones."""
    contents: Sequence[bytes]
    """All its bytes before the launch, for each fill."""


class Step(NamedTuple):
    """A stage."""

    name: str | None
    program: Program
    entry: str
    types: Mapping[str, str]
    parameters: Sequence[Parameter] = ()
    dispatches: Sequence[Dispatch] = ()


class Rule(Enum):
    UNCHANGED = auto()
    IN_RANGE = auto()
    STEADY = auto()
    """The same bits with every fill."""


class Allowed(NamedTuple):
    """For each word of a region. A NaN is right exactly where `expected` is one."""

    lowest: Array
    highest: Array
    """Stored words. Nothing lies between them if they are out of order."""
    expected: Array
    limit: Array


@dataclass(frozen=True)
class Region:
    """Words of one allocation that are judged alike."""

    name: str
    """The tensor or the buffer that `indices` count in."""
    part: str
    description: str
    storage: int
    codec: Codec
    bits: Array
    """Where each word starts in the allocation."""
    indices: Array
    """Row-major in `shape`. With no shape, they count elements from the start of the data."""
    shape: Shape | None = None
    axes: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    allowed: Allowed | None = None


class Seen(NamedTuple):
    """An output that a check looked at. The arrays have a row for each sighting."""

    region: Region
    words: Array
    blamed: Array


class Sighting(NamedTuple):
    """One set of outputs that a check was shown."""

    is_rejected: bool
    unordered: int
    """How many of its own output's first values the check sorts before it looks at them."""


class CheckVerdict(NamedTuple):
    """What a `check` said of the outputs that a device gave. It can say nothing of others."""

    text: str
    seen: Sequence[Seen]
    """Its own output comes first."""
    sightings: Sequence[Sighting]
    rejects_untouched: bool
    """Whether it rejects the outputs as they are before the launch with the small fill."""
    left_poison: bool
    """Whether the fills together show elements that hold poison, and have no leave to."""


@dataclass(frozen=True)
class Recording:
    title: str
    timeout: float
    steps: Sequence[Step]
    requires: Sequence[str] = ()
    subgroup_size: int | None = None
    storage: Sequence[Storage] = ()
    """None, if the programs are only to be built."""
    regions: Sequence[Region] = ()
    checks: Sequence[CheckVerdict] = ()
    unjudged: Sequence[str] = ()
    """Any of these keeps the program from passing."""
    sanitizer_reports: Sequence[str] = ()
    """As in `ExportRequest`."""
    layout: str = ""
    """How the tensors lie, if that is not as the catalogue states it."""
    alternatives: Sequence["Recording"] = ()
    """The same run with other layouts. A kernel has to pass one, or this."""

    def files(self) -> dict[str, bytes]:
        """Those of a program that repeats the run."""
        exporter = self.steps[0].program.language.exporter()
        assert exporter
        return exporter(self)
