"""Times variants that pass. Two sides take turns, so that a drifting machine slows both alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod

from kharness.catalogue.variant import Variant
from kharness.core.results import Exit, Result, Status
from kharness.execution.runner import Runner
from kharness.tensors.patterns import PATTERNS
from kharness.tools.bench.statistics import Ratio, Rounds, Timing, ratio_of, timing_of
from kharness.tools.compare.sides import Side

_PASSES = {"input": 1, "output": 1, "inout": 2, "scratch": 2}


@dataclass(frozen=True)
class Schedule:
    rounds: int = 12
    samples: int = 10
    """Timed launches in each round."""
    warmup: int = 3
    """Launches before them, whose times are dropped."""


@dataclass(frozen=True)
class Measurement:
    """One variant. Unless it passes on every side, it has no times."""

    results: tuple[Result, ...]
    nbytes: int
    rounds: tuple[Rounds, ...] = ()

    @property
    def timings(self) -> tuple[Timing, ...]:
        return tuple(map(timing_of, self.rounds))

    @property
    def ratio(self) -> Ratio | None:
        return ratio_of(*self.rounds) if len(self.rounds) == 2 else None

    def bandwidth(self, timing: Timing) -> float | None:
        """Bytes a second."""
        return self.nbytes / timing.median if timing.median else None


@dataclass(frozen=True)
class Benchmark:
    sides: Sequence[Side]
    schedule: Schedule
    measurements: tuple[Measurement, ...]
    max_slowdown: float | None = None
    """Percent."""

    def is_too_slow(self, measurement: Measurement) -> bool:
        ratio, allowed = measurement.ratio, self.max_slowdown
        return ratio is not None and allowed is not None and ratio.exceeds(allowed)

    @property
    def exit_code(self) -> Exit:
        statuses = {result.status for one in self.measurements for result in one.results}
        if Status.ERROR in statuses:
            return Exit.BAD_INPUT
        if Status.FAIL in statuses or any(map(self.is_too_slow, self.measurements)):
            return Exit.FAILED
        return Exit.OK if any(one.rounds for one in self.measurements) else Exit.NOTHING_RAN


def bench(
    sides: Sequence[Side],
    runner: Runner,
    schedule: Schedule,
    seen: Callable[[Measurement], None] = lambda measurement: None,
) -> Benchmark:
    measurements = []
    for index in range(len(sides[0].variants)):
        measurements.append(_measure(sides, index, runner, schedule))
        seen(measurements[-1])
    return Benchmark(sides, schedule, tuple(measurements))


def traffic(variant: Variant) -> int:
    """The bytes moved if each logical element is read once, written once, or both."""
    tensors = variant.declared.values()
    return sum(_PASSES[t.role] * (t.bits * prod(t.layout.shape) // 8) for t in tensors)


def _measure(sides: Sequence[Side], index: int, runner: Runner, schedule: Schedule) -> Measurement:
    def run(side: Side, launches: int, patterns: tuple[str, ...]) -> Result:
        # One variant a call keeps every other worker idle. A batched or cached program may be
        # other machine code than the one that an application builds.
        plain = {"batch": False, "cache": False}
        return side.run(runner, [index], timings=launches, patterns=patterns, **plain)[0]

    nbytes = traffic(sides[0].variants[index])
    results = [run(side, 1, ()) for side in sides]
    if any(result.status is not Status.PASS for result in results):
        return Measurement(tuple(results), nbytes)
    rounds: list[list[Sequence[float]]] = [[] for _ in sides]
    for number in range(schedule.rounds):
        for at in range(len(sides))[:: -1 if number % 2 else 1]:
            result = run(sides[at], schedule.warmup + schedule.samples, PATTERNS[:1])
            if result.status is not Status.PASS:
                results[at] = result
                return Measurement(tuple(results), nbytes)
            rounds[at].append(result.timings[schedule.warmup :])
    return Measurement(tuple(results), nbytes, tuple(rounds))
