"""What the judged variants of one case covered, and what they left."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from kharness.tools.fuzz.draws import Draws, Progress
from kharness.tools.fuzz.pool import SMALL_AXIS
from kharness.tools.fuzz.unexecuted import LineCoverage

_MISSES_LISTED = 64


@dataclass(frozen=True)
class Goals:
    """One family of them."""

    kind: str
    of: tuple[str, ...]
    total: int
    met: int
    missed: Sequence[Mapping[str, Any]]
    """The first few."""


@dataclass(frozen=True)
class Coverage:
    case: str
    variants: int
    exhausted: bool
    """Whether the whole domain was drawn."""
    missed: Mapping[str, Sequence[Any]]
    """Per parameter with a small domain, the values that no judged variant had."""
    sampled: tuple[str, ...]
    """Parameters whose domain is too large to run value by value."""
    goals: tuple[Goals, ...]
    lines: LineCoverage | None
    """None if they were not traced."""


def coverage(draws: Draws, variants: int, lines: LineCoverage | None) -> Coverage:
    """`variants` is how many have a result."""
    domain, missed, sampled = draws.quantities.domain, {}, []
    for axis, judged in zip(domain.axes, draws.judged, strict=True):
        if axis.name and len(axis) > SMALL_AXIS:
            sampled.append(axis.name)
        elif axis.name and len(judged) < len(axis):
            missed[axis.name] = [v for at, v in enumerate(axis.values) if at not in judged]
        elif not axis.name:
            for name in axis.values[0]:
                have_run = [axis.values[at][name] for at in judged]
                left = {
                    repr(row[name]): row[name] for row in axis.values if row[name] not in have_run
                }
                if left and judged:
                    missed[name] = list(left.values())
    exhausted = draws.exhausted and variants == len(draws.drawn)
    goals = tuple(_goals(one) for one in draws.progress if one.family.kind != "value")
    return Coverage(domain.case.id, variants, exhausted, missed, tuple(sampled), goals, lines)


def _goals(progress: Progress) -> Goals:
    """A variant may meet a goal that the sample of the domain did not show."""
    family, met = progress.family, progress.met
    keys = family.keys()  # those of a pair are made one by one, as there may be millions
    total = family.total if family.kind == "pair" else len({*keys, *met})
    left = islice((key for key in keys if key not in met), _MISSES_LISTED)
    missed = [dict(zip(family.labels, key, strict=True)) for key in dict.fromkeys(left)]
    return Goals(family.kind, family.labels, total, len(met), missed)
