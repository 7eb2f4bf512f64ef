"""Whether a failure has grown much worse than it was, by more than another seed could explain."""

import math
from typing import Any

from kharness.core.results import Finding, Result
from kharness.tensors.patterns import PATTERNS

# Among seeds a count of n varies by about its square root, which these two together are far past.
_TIMES_THE_COUNT = 4
_MORE_VALUES = 8
_TIMES_THE_ERROR = 100


def growth(before: Result, now: Result) -> str | None:
    """How it has, in words."""
    for finding in now.findings:
        alike = [f for f in before.findings if (f.kind, f.tensor) == (finding.kind, finding.tensor)]
        reasons = [_growth(earlier, finding) for earlier in alike]
        if reasons and all(reasons):
            return reasons[0]
    return None


def _growth(before: Finding, now: Finding) -> str | None:
    old, new = (finding.details.get("pattern", PATTERNS[0]) for finding in (before, now))
    if new in PATTERNS and old not in PATTERNS:
        return f"it fails with '{new}' data, and did only with '{old}'"
    was, count = (_number(finding.details.get("count")) for finding in (before, now))
    if now.tensor and count >= max(_TIMES_THE_COUNT * was, was + _MORE_VALUES):
        return f"{count:,.0f} values in '{now.tensor}', from {was:,.0f}"
    was, error = _worst_error(before), _worst_error(now)
    if error > _TIMES_THE_ERROR * was:
        return f"an error of {error:.2g} in '{now.tensor}', from {was:.2g}"
    return None


def _worst_error(finding: Finding) -> float:
    """Infinite if only one of the two values is finite, and NaN if it was not recorded."""
    worst = finding.details.get("worst")
    if not isinstance(worst, dict):
        return math.nan
    error = abs(_number(worst.get("got")) - _number(worst.get("expected")))
    return math.inf if math.isnan(error) else error


def _number(value: Any) -> float:
    return float(value) if isinstance(value, int | float) else math.nan
