"""What a run found. Reports read these values and nothing else."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from functools import cached_property
from typing import Any

from kharness.core.arithmetic import Arithmetic
from kharness.core.errors import Place
from kharness.core.lines import Lines
from kharness.tensors.dtypes import Array, Mask
from kharness.tensors.layout import Shape
from kharness.tensors.spec import Tensor

COMPILED_ONLY = "compiled, not run"


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    SKIP = "skip"
    XFAIL = "xfail"
    XPASS = "xpass"
    ERROR = "error"

    @property
    def is_red(self) -> bool:
        return self in (Status.FAIL, Status.XPASS, Status.ERROR)


class Kind(StrEnum):
    """What a finding is about."""

    MISMATCH = "mismatch"
    UNWRITTEN = "unwritten"
    STRAY_WRITE = "stray-write"
    STRAY_READ = "stray-read"
    INPUT_MODIFIED = "input-modified"
    NONDETERMINISTIC = "nondeterministic"
    BUILD_ERROR = "build-error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    RACE = "race"
    BARRIER_DIVERGENCE = "barrier-divergence"
    UNINITIALISED = "uninitialised"
    INVALID_ACCESS = "invalid-access"
    ERROR = "error"

    @classmethod
    def _missing_(cls, value: object) -> "Kind":
        """A results file from a later release may hold other kinds."""
        unknown = str.__new__(cls, value)
        unknown._name_ = unknown._value_ = str(value)
        return unknown


FATAL_KINDS = frozenset({Kind.CRASH, Kind.TIMEOUT})
"""Those that cost a worker."""


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    NOTHING_RAN = 3
    INTERRUPTED = 130


@dataclass(frozen=True)
class Remainder:
    """A guess that a clue speaks of what is left of an axis after whole blocks."""

    phrase: str
    """The words of the clue that the guess would follow."""
    gloss: str
    """The guess in words, up to the block's width."""
    tensor: str
    axis: int
    widths: tuple[int, ...]
    """Of the blocks that fit the clue, from the narrowest."""


@dataclass(frozen=True)
class Finding:
    kind: Kind
    message: str
    """One line."""
    tensor: str | None = None
    stage: str | None = None
    place: Place | None = None
    notes: tuple[str, ...] = ()
    """Further lines of fact, such as the first and the worst element."""
    diagnosis: tuple[str, ...] = ()
    """Patterns in the failure that point to its cause."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """The same facts for programs: JSON values."""
    remainders: tuple[Remainder, ...] = field(default=(), compare=False)
    """Never reported: one enters the diagnosis if a run at another size bears it out."""


@dataclass(frozen=True)
class Output:
    """One written tensor in one launch. All arrays have its logical shape."""

    tensor: Tensor
    got: Array
    expected: Array | None
    wrong: Mask
    unwritten: Mask
    free: Mask | None = None
    """What the reference masks. There `expected` repeats `got`."""


@dataclass(frozen=True)
class Evidence:
    """The arrays of the first pattern that failed, or of the first pattern of a pass."""

    pattern: str
    inputs: Mapping[str, Array]
    """What each input, inout and pre-filled tensor held, in its own dtype."""
    outputs: Mapping[str, Output]
    stray: Mapping[str, tuple[Shape, ...]]
    """Per tensor, the logical indices, outside its shape, of padding that was overwritten."""
    masks: Mapping[tuple[str, Kind], Mask] = field(default_factory=dict)
    """By output and kind of finding, the elements that those findings are about."""


@dataclass(frozen=True)
class Proposal:
    """An edit that mends a failing case, and how far it was tried."""

    before: tuple[str, ...]
    after: tuple[str, ...]
    """The lines that it changes, as the compiler gets them."""
    passed: int
    """Selected variants."""
    fuzzed: int
    """Variants from the domain. With no domain, the case's own ran again on other data."""
    still_failing: int
    """Variants of other cases, which failed before too."""


@dataclass(frozen=True)
class Suspect:
    """A line that may be at fault. It has no say in a verdict."""

    file: str
    line: int
    score: float
    """From 0 to 1. It orders the lines of one failure, and is no probability."""
    source: str = ""
    evidence: str = ""
    """One sentence."""
    edit: str | None = None
    """The suggestion as a unified diff, if the file holds its lines as the compiler gets them."""
    suggestion: Proposal | None = None

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)


@dataclass(frozen=True)
class Result:
    id: str
    status: Status
    params: Mapping[str, Any]
    case: str
    place: Place
    """The case in its catalogue."""
    backend: str = ""
    kernels: tuple[str, ...] = ()
    """Each stage's entry point, or its file name for a shader."""
    findings: tuple[Finding, ...] = ()
    reason: str | None = None
    """Why the variant was skipped or expected to fail."""
    warnings: tuple[str, ...] = ()
    used: float | None = None
    """The largest error of a pass, as a share of its limit."""
    device: str | None = None
    driver: str | None = None
    seed: int = 0
    seconds: float = 0.0
    sources: Mapping[str, str] = field(default_factory=dict)
    """SHA-256 of each source file and header; the main source comes first."""
    rerun: str = ""
    log: str = ""
    """The compiler's log, naming the user's files and lines."""
    output: str = ""
    """What a failing variant printed."""
    timings: tuple[float, ...] = ()
    arguments: tuple[str, ...] = ()
    """With all evidence: each stage's first launch, a line per bound argument."""
    evidence: Evidence | None = None
    arithmetic: Arithmetic | None = None
    """With all evidence: what its language lets the kernel do with floats."""
    rules: Mapping[str, str] = field(default_factory=dict)
    """For each output, where its limit came from."""
    catalogue_version: int = 1
    uses_local_memory: bool = False
    subgroup_sizes: tuple[int | None, ...] = ()
    """With all evidence: the size in each stage's first launch, where the driver tells."""
    let: Mapping[str, Any] = field(default_factory=dict)
    """Those of the case's `let` values that are a number, a flag or a text."""
    remote: str | None = None
    """Where the device is, if not on this machine."""
    exported: Mapping[str, bytes] = field(default_factory=dict)
    """With `Options.export`: the program's files, by relative name."""
    suspects: tuple[Suspect, ...] = ()
    """With `--locate`: the lines that stand out, best first."""
    lines: Lines | None = None
    """With `Options.traces_lines`."""

    @property
    def device_in_full(self) -> str:
        where = f" through {self.remote}" if self.remote else ""
        return f"{self.device} ({self.driver}){where}"

    @property
    def kinds(self) -> frozenset[Kind]:
        return frozenset(finding.kind for finding in self.findings)


@dataclass(frozen=True)
class Shard:
    """One part of a selection, with what every other part must agree on."""

    index: int
    """From 1 to `count`."""
    count: int
    total: int
    """The variants of all the shards together."""
    selection: str
    """SHA-256 over their ids and parameters."""
    sources: str
    """SHA-256 over their kernels, headers, catalogues, references and data."""
    mode: str
    """`run`, `sanitize` or `compile-only`."""


@dataclass(frozen=True)
class Changes:
    """How a run differs from a baseline, as variant ids."""

    new: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    """Ran in the baseline, and is skipped now."""
    vanished: tuple[str, ...] = ()


@dataclass(frozen=True)
class Run:
    results: tuple[Result, ...]
    selected: int
    """How many variants were to run: more than `results` if the run stopped early."""
    left_out: int = 0
    seed: int = 0
    seconds: float = 0.0
    interrupted: bool = False
    deselected: tuple[str, ...] = ()
    """Ids that `--changed` or `--last-failed` left out."""
    notes: tuple[str, ...] = ()
    """How the selection was narrowed, in words."""
    shard: Shard | None = None
    fail_on_skip: bool = False
    baseline: Changes | None = None
    merged: bool | None = False
    """Whether `merge` made it; None if its file does not say."""

    @property
    def counts(self) -> Counter[Status]:
        return Counter(result.status for result in self.results)

    @cached_property
    def known(self) -> frozenset[str]:
        """Ids of the failures that the baseline excuses."""
        return frozenset(self.baseline.known if self.baseline else ())

    def blocks(self, result: Result) -> bool:
        """Whether this result keeps the run from being green."""
        if result.status is Status.SKIP:
            return self.fail_on_skip and result.reason != COMPILED_ONLY
        return result.status.is_red and result.id not in self.known

    @property
    def ok(self) -> bool:
        return self.exit_code is Exit.OK

    @property
    def exit_code(self) -> Exit:
        if self.interrupted:
            return Exit.INTERRUPTED
        if self.counts[Status.ERROR]:
            return Exit.BAD_INPUT
        if not self.selected and not self.results and (self.deselected or self.shard):
            return Exit.OK
        if all(r.status is Status.SKIP and r.reason != COMPILED_ONLY for r in self.results):
            return Exit.NOTHING_RAN
        unfinished = len(self.results) < self.selected
        return Exit.FAILED if unfinished or any(map(self.blocks, self.results)) else Exit.OK
