"""What an edit did to a failure, element by element."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from kharness.core.results import FATAL_KINDS, Kind, Output, Result, Status
from kharness.tensors.dtypes import Mask

# A wrong value that moves by less than this share of its error has only been rounded otherwise.
_NOTICEABLE = 0.01


@dataclass(frozen=True)
class Effect:
    """Counts of elements. A finding that is about none, such as a crash, counts as a wrong one."""

    wrong: int
    right: int
    """Both before the edit."""
    changed: int = 0
    mended: int = 0
    nearer: int = 0
    """Those whose error has halved, less those whose error has doubled."""
    unwritten: int = 0
    """Those four are of the wrong ones."""
    broken: int = 0
    passes: bool = False
    findings: int = 0
    """How many of the wrong ones are such findings."""

    @property
    def overlap(self) -> float:
        """Ochiai's measure of how well the elements that changed match those that were wrong."""
        if not self.changed:
            return 0.0
        match = self.changed / sqrt(self.wrong * (self.changed + self.broken))
        # Nearly any line can keep a value from being stored, so that says half as much.
        return match * (1 - self.unwritten / self.changed / 2)

    @property
    def repair(self) -> float:
        """The share mended, less what was broken. Coming nearer is worth a quarter of mending."""
        return max(0.0, self.mended + self.nearer / 4 - self.broken) / self.wrong


def effect_of(before: Result, after: Result, is_steady: bool) -> Effect | None:
    """None if the edited kernel gave nothing to compare.

    Where the wrong values differ from run to run, only their mending is the edit's work.
    """
    if after.status not in (Status.PASS, Status.FAIL) or Kind.BUILD_ERROR in after.kinds:
        return None
    old, new = _outputs(before), _outputs(after)
    faults, later = _other_faults(before), _other_faults(after)
    wrong = len(faults) + sum(int(_bad(output).sum()) for output in old.values())
    right = sum(int((~_bad(output)).sum()) for output in old.values())
    if after.status is Status.PASS:
        return Effect(wrong, right, changed=wrong, mended=wrong, passes=True)
    is_cut_short = bool(after.kinds & FATAL_KINDS) and after.kinds != before.kinds
    if is_cut_short or any(n not in new or new[n].got.shape != old[n].got.shape for n in old):
        return None
    counts = np.zeros(5, int)
    for name, output in new.items():
        if name in old:
            counts += _compared(old[name], output, is_steady)
        else:
            counts[-1] += _bad(output).sum()
    changed, mended, nearer, unwritten, broken = map(int, counts)
    gone = len(faults.keys() - later.keys())
    moved = sum(later.get(key, message) != message for key, message in faults.items())
    changed += gone + (moved if is_steady else 0)
    broken += len(later.keys() - faults.keys())
    return Effect(
        wrong, right, changed, mended + gone, nearer, unwritten, broken, False, len(faults)
    )


def _outputs(result: Result) -> dict[str, Output]:
    return dict(result.evidence.outputs) if result.evidence else {}


def _bad(output: Output) -> Mask:
    return output.wrong | output.unwritten


def _other_faults(result: Result) -> dict[tuple[Kind, str | None], str]:
    """The messages of the findings that no wrong element stands for."""
    shown = {name for name, output in _outputs(result).items() if _bad(output).any()}
    return {
        (finding.kind, finding.tensor): finding.message
        for finding in result.findings
        if finding.tensor not in shown or finding.kind in (Kind.STRAY_WRITE, Kind.INPUT_MODIFIED)
    }


def _compared(old: Output, new: Output, is_steady: bool) -> list[int]:
    """The last five counts of an effect."""
    was_bad, is_bad = _bad(old), _bad(new)
    with np.errstate(all="ignore"):  # values may be NaN or infinite
        first, second = old.got.astype(np.float64), new.got.astype(np.float64)
        moved = (first != second) & ~(np.isnan(first) & np.isnan(second))
        nearer = farther = np.zeros_like(moved)
        if old.expected is not None:
            error = np.abs(first - old.expected)
            moved &= ~(np.abs(second - first) < _NOTICEABLE * error)
            remaining = np.abs(second - old.expected)
            nearer, farther = (remaining < error / 2) & np.isfinite(error), remaining > 2 * error
    is_written = ~(old.unwritten | new.unwritten)
    moved = ((moved & is_written) | (old.unwritten != new.unwritten)) & is_steady
    still_bad = was_bad & is_bad & is_written & is_steady
    return [
        (was_bad & (moved | ~is_bad)).sum(),
        (was_bad & ~is_bad).sum(),
        max(0, (still_bad & nearer).sum() - (still_bad & farther).sum()),
        (was_bad & moved & new.unwritten).sum(),
        (~was_bad & is_bad).sum(),
    ]
