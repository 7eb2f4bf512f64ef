"""How variants are run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from kharness.core.lines import Lines


@dataclass(frozen=True)
class ExportRequest:
    probe: str
    """The data pattern or the memory check whose run is wanted."""
    may_launch: bool
    """False for a kernel that would take the worker with it."""
    unwritten: tuple[str, ...] = ()
    """Outputs with a `check` that were found to have a hole on every pattern."""
    check_may_fail: bool = False
    """Whether a `check` may be what found the fault, which then need not show on every run."""
    sanitizer_reports: tuple[str, ...] = ()
    """What the sanitizer says, of a fault that only it finds."""


@dataclass(frozen=True)
class Witness:
    """An element that an earlier run got wrong."""

    kind: str
    """Of its finding."""
    pattern: str
    tensor: str
    index: tuple[int, ...]
    got: int | float | str
    """As a finding's details have it."""
    slack: float
    """A value that is less than this far from `got` is beyond the limit too."""


@dataclass(frozen=True)
class Options:
    seed: int = 0
    devices: tuple[str, ...] = ()
    """Parts of device names. Each back end takes the first that it has a device for."""
    timeout: float = 60.0
    """Seconds that one launch may take."""
    patience: float | None = None
    """Seconds that a variant may take in all. Then it is skipped, with the rest of its job."""
    sanitize: bool = False
    only_races: bool = False
    """With `sanitize`: launch once, and look for nothing but races."""
    outer_groups_only: bool = False
    """With `only_races`: run the first and the last work-group alone."""
    batch: bool = True
    cache: bool = True
    confirm: bool = True
    """Whether a batched or cached program that fails is built again, alone, to be sure."""
    diagnoses: bool = True
    """Whether a failure gets clues and advice, some of which take launches on other data."""
    witness: Witness | None = None
    """If it is still wrong, the variant fails at once, with nothing else judged."""
    optimise: bool = True
    compile_only: bool = False
    export: ExportRequest | None = None
    """In place of a verdict, give one run as a program that needs no kharness."""
    traces_lines: bool = False
    """In place of a verdict, give the source lines that were executed."""
    known_lines: Lines | None = None
    """With `traces_lines`: a variant with nothing but what these have run gives no lines."""
    patterns: tuple[str, ...] = ()
    """Only these data patterns; by default, all that apply."""
    evidence: Literal["none", "failures", "all"] = "none"
    """Which results carry their arrays."""
    timings: int = 0
    """How many times to time a variant that passes."""
    remote: str | None = None
    """Where the device is, as `--remote` takes it; by default it is in the worker itself."""
    send_ahead: bool = True
    """Whether later patterns are drawn, and sent to a remote device, before earlier ones pass."""
    opener: Callable[[Any], Any] | None = None
    """Opens a requested device in place of the registry. The tests script faults through it."""
