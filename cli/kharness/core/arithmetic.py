"""What a kernel's language lets it do with floats. Default limits allow for all of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Allowance(NamedTuple):
    """The error that a language allows a built-in function, where that is more than a few ULP."""

    relative: float = 0.0
    absolute: float = 0.0


@dataclass(frozen=True)
class Arithmetic:
    half: bool = False
    """It may compute in half precision. Loading and storing halves is not that."""
    half_only: bool = False
    """It has no wider float, even for coordinates."""
    has_floats: bool = True
    through_halves: frozenset[str] = frozenset()
    """The outputs whose values an earlier launch may have left in a float16 tensor."""
    allowances: Mapping[str, Allowance] = field(default_factory=dict)
    """By the name of the NumPy function that a reference would use."""
    rounds_stores: bool = True
    """A store to a float16 buffer rounds to nearest, and keeps denormals."""
    takes_whole_parts: bool = True
    """It may turn a float into an integer, so rounding may change an index."""
    finite_only: bool = False
    """Its compiler may assume that no value is NaN or infinite."""


def loosest(entries: Iterable[tuple[str, Allowance]]) -> dict[str, Allowance]:
    merged: dict[str, Allowance] = {}
    for name, allowance in entries:
        merged[name] = Allowance(*map(max, allowance, merged.get(name, Allowance())))
    return merged


def together(stages: Iterable[Arithmetic]) -> Arithmetic:
    """Of a pipeline: whatever any of its stages may do."""
    stages = list(stages)
    return Arithmetic(
        half=any(stage.half for stage in stages),
        half_only=any(stage.half_only for stage in stages),
        has_floats=any(stage.has_floats for stage in stages),
        through_halves=frozenset().union(*(stage.through_halves for stage in stages)),
        allowances=loosest(entry for stage in stages for entry in stage.allowances.items()),
        rounds_stores=all(stage.rounds_stores for stage in stages),
        takes_whole_parts=any(stage.takes_whole_parts for stage in stages),
        finite_only=any(stage.finite_only for stage in stages),
    )
