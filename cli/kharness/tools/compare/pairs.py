"""Runs the same variants on two sides, a data pattern at a time, and sets the outputs together."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from kharness.catalogue.variant import Variant
from kharness.core.results import Exit, Result, Status
from kharness.execution.runner import Runner
from kharness.tensors.patterns import PATTERNS, patterns_for
from kharness.tools.compare.outputs import Difference, differences
from kharness.tools.compare.sides import Side

_VARIANTS_AT_ONCE = 64
_BYTES_AT_ONCE = 1 << 26  # of tensors, since both sides' arrays come back


class Agreement(StrEnum):
    """From the best to the worst."""

    IDENTICAL = "identical"
    CLOSE = "close"
    SKIPPED = "skipped"
    BOTH_FAIL = "both-fail"
    DIFFERENT = "different"
    ERROR = "error"

    @property
    def rank(self) -> int:
        return list(Agreement).index(self)


@dataclass(frozen=True)
class Pair:
    """One variant on both sides, on the first pattern that showed its worst agreement."""

    agreement: Agreement
    pattern: str
    results: tuple[Result, Result]
    verified: bool
    """Whether a reference judged every output. If not, a pass means only that no check objected."""
    differences: tuple[Difference, ...] = ()

    @property
    def is_red(self) -> bool:
        return self.agreement is Agreement.DIFFERENT or any(r.status.is_red for r in self.results)

    @property
    def statuses(self) -> tuple[str, ...]:
        return tuple(
            "unverified" if result.status is Status.PASS and not self.verified else result.status
            for result in self.results
        )


@dataclass(frozen=True)
class Comparison:
    sides: Sequence[Side]
    pairs: tuple[Pair, ...]

    @property
    def counts(self) -> Counter[Agreement]:
        return Counter(pair.agreement for pair in self.pairs)

    @property
    def is_one_thing(self) -> bool:
        """Whether both sides turned out to be the same text on the same device."""
        a, b = ([variant.program_identity for variant in side.variants] for side in self.sides)
        devices = [{r.device_in_full for r in pair.results} for pair in self.pairs]
        return a == b and all(len(used) == 1 for used in devices)

    @property
    def exit_code(self) -> Exit:
        if self.counts[Agreement.ERROR]:
            return Exit.BAD_INPUT
        if any(pair.is_red for pair in self.pairs):
            return Exit.FAILED
        return Exit.NOTHING_RAN if set(self.counts) == {Agreement.SKIPPED} else Exit.OK


def compare(
    sides: Sequence[Side], runner: Runner, seen: Callable[[Pair], None] = lambda pair: None
) -> Comparison:
    pairs: list[Pair] = []
    for chunk in _chunks(sides[0].variants):
        for pair in _compare_chunk(sides, chunk, runner):
            pairs.append(pair)
            seen(pair)
    return Comparison(sides, tuple(pairs))


def _chunks(variants: Sequence[Variant]) -> Iterator[range]:
    start = size = 0
    for end, variant in enumerate(variants, 1):
        size += variant.nbytes
        if end in (start + _VARIANTS_AT_ONCE, len(variants)) or size >= _BYTES_AT_ONCE:
            yield range(start, end)
            start, size = end, 0


def _compare_chunk(sides: Sequence[Side], chunk: range, runner: Runner) -> list[Pair]:
    variants = sides[0].variants
    pending = {index: patterns_for(variants[index].tensors.values()) for index in chunk}
    pairs: dict[int, Pair] = {}
    for pattern in PATTERNS:
        due = [index for index, patterns in pending.items() if pattern in patterns]
        results = [side.run(runner, due, patterns=(pattern,), evidence="all") for side in sides]
        for index, a, b in zip(due, *results, strict=True):
            pair = _paired(variants[index], pattern, a, b)
            if index not in pairs or pair.agreement.rank > pairs[index].agreement.rank:
                pairs[index] = pair
            if pair.agreement is Agreement.DIFFERENT or not (a.evidence and b.evidence):
                del pending[index]
    green = [index for index in pending if not any(r.findings for r in pairs[index].results)]
    results = [side.run(runner, green) for side in sides]
    for index, a, b in zip(green, *results, strict=True):
        if a.findings or b.findings:
            pairs[index] = _paired_on_failure(sides, runner, index, a, b)
    return [pairs[index] for index in chunk]


def _paired_on_failure(
    sides: Sequence[Side], runner: Runner, index: int, a: Result, b: Result
) -> Pair:
    """For a failure that a whole run finds, and the ordinary patterns do not."""
    variant = sides[0].variants[index]
    pattern = (a.findings or b.findings)[0].details.get("pattern", PATTERNS[0])
    [c], [d] = (side.run(runner, [index], patterns=(pattern,), evidence="all") for side in sides)
    is_repeated = (c.kinds, d.kinds) == (a.kinds, b.kinds)
    return _paired(variant, pattern, *((c, d) if is_repeated else (a, b)))


def _paired(variant: Variant, pattern: str, a: Result, b: Result) -> Pair:
    found = differences(variant, a, b)
    statuses = {a.status, b.status}
    if Status.ERROR in statuses:
        agreement = Agreement.ERROR
    elif Status.SKIP in statuses:
        agreement = Agreement.SKIPPED
    elif a.kinds != b.kinds or any(difference.beyond for difference in found):
        agreement = Agreement.DIFFERENT
    elif Status.FAIL in statuses:
        agreement = Agreement.BOTH_FAIL
    else:
        agreement = Agreement.CLOSE if found else Agreement.IDENTICAL
    outputs = [name for name, t in variant.tensors.items() if t.is_output]
    results = replace(a, evidence=None), replace(b, evidence=None)
    return Pair(
        agreement, pattern, results, {*variant.expect, *variant.check} >= {*outputs}, tuple(found)
    )
