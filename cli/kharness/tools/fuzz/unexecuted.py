"""Finds the live source lines that none of a case's passing variants executed."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from kharness.catalogue.selection import Choice
from kharness.catalogue.variant import Variant
from kharness.core.errors import Place
from kharness.core.lines import Lines, combined
from kharness.core.options import Options
from kharness.execution.lines import stream_lines
from kharness.execution.runner import Runner

# Each round spares the next the variants that have nothing left to show. The last size repeats.
_ROUNDS = (2, 6, 16, 32)


@dataclass(frozen=True)
class SourceLine:
    file: str
    line: int
    text: str
    in_part: bool
    """Whether some other statement on it did run."""


@dataclass(frozen=True)
class LineCoverage:
    passed: int
    """The variants that could be asked."""
    traced: int
    """Those of them that the rest is known of."""
    executed: int
    missed: tuple[SourceLine, ...]
    unknown: dict[str, int]
    """For each reason, how many variants could not be traced. Others are left for lack of time."""


def line_coverage(
    runner: Runner, choices: Sequence[Choice], options: Options, seconds: float
) -> LineCoverage:
    deadline, waiting = time.monotonic() + seconds, list(choices)
    known, traced, unknown = Lines(), 0, Counter[str]()
    texts: dict[Place, str] = {}
    rounds = iter(_ROUNDS)
    while waiting and (time.monotonic() < deadline or not (traced or unknown)):
        count = next(rounds, _ROUNDS[-1])
        variants, waiting = [choice.variant() for choice in waiting[:count]], waiting[count:]
        texts |= _texts(variants)
        with closing(stream_lines(runner, variants, replace(options, known_lines=known))) as stream:
            for _, lines in stream:
                known = combined([known, lines])
                if lines.unknown is None:
                    traced += 1
                else:
                    unknown[lines.unknown] += 1
                if time.monotonic() >= deadline and count > _ROUNDS[0]:
                    break
    missed = (
        SourceLine(*place, texts[place].removesuffix("\\").strip(), place in known.executed)
        for place in sorted(known.missed | known.in_part)
    )
    return LineCoverage(len(choices), traced, len(known.executed), tuple(missed), dict(unknown))


def _texts(variants: Sequence[Variant]) -> dict[Place, str]:
    units = dict.fromkeys(stage.program.unit for variant in variants for stage in variant.stages)
    pairs = (zip(unit.origins, unit.text.split("\n"), strict=False) for unit in units)
    return {place: text for pair in pairs for place, text in pair}
