"""What a run found. Reports read these values and nothing else."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Any

from kharness.errors import Place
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


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    NOTHING_RAN = 3
    INTERRUPTED = 130


@dataclass(frozen=True)
class Finding:
    kind: str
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


@dataclass(frozen=True)
class Output:
    """One written tensor in one launch. All arrays have its logical shape."""

    tensor: Tensor
    got: Array
    expected: Array | None
    wrong: Mask
    unwritten: Mask


@dataclass(frozen=True)
class Evidence:
    """The arrays of the first pattern that failed, or of the first pattern of a pass."""

    pattern: str
    inputs: Mapping[str, Array]
    """What each input, inout and pre-filled tensor held, in its own dtype."""
    outputs: Mapping[str, Output]
    stray: Mapping[str, tuple[Shape, ...]]
    """Per tensor, the logical indices, outside its shape, of padding that was overwritten."""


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
    """With evidence: each stage's first launch, a line per bound argument."""
    evidence: Evidence | None = None

    @property
    def kinds(self) -> frozenset[str]:
        return frozenset(finding.kind for finding in self.findings)


@dataclass(frozen=True)
class Run:
    results: tuple[Result, ...]
    selected: int
    """How many variants were to run: more than `results` if the run stopped early."""
    left_out: int = 0
    seed: int = 0
    seconds: float = 0.0
    interrupted: bool = False

    @property
    def counts(self) -> Counter[Status]:
        return Counter(result.status for result in self.results)

    @property
    def exit_code(self) -> Exit:
        counts = self.counts
        if self.interrupted:
            return Exit.INTERRUPTED
        if counts[Status.ERROR]:
            return Exit.BAD_INPUT
        if counts[Status.FAIL] or counts[Status.XPASS]:
            return Exit.FAILED
        compiled = any(result.reason == COMPILED_ONLY for result in self.results)
        return (
            Exit.OK if counts[Status.PASS] or counts[Status.XFAIL] or compiled else Exit.NOTHING_RAN
        )
