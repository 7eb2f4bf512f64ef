"""Runs edits on a failing variant, most of them on the lines that have shown the most promise."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

from kharness.catalogue.variant import Variant
from kharness.core.errors import Place
from kharness.core.options import Options
from kharness.core.results import Kind, Result, Status
from kharness.execution.runner import Runner
from kharness.tensors.patterns import PATTERNS
from kharness.tools.locate.editor import edited
from kharness.tools.locate.effects import Effect, effect_of
from kharness.tools.locate.subject import Subject
from kharness.tools.mutate.mutants import Mutant
from kharness.tools.mutate.runs import COLD_PATIENCE, never_built, timeout_for, with_programs

_ROUND = 32  # fixed, so that the edits tried do not depend on the number of workers
_CROSS_CHECKED, _CROSS_CHECKED_ON_A_LINE = 12, 2
# The promise of a line that no edit has spoken for is above that of any that only reaches the
# wrong elements. One whose edits did nothing keeps a little, as its fault may be an omission.
_UNKNOWN, _IDLE = 1.5, 0.15


class Field(NamedTuple):
    """What there is to search."""

    edits: Mapping[Place, Sequence[Mutant]]
    weights: Mapping[Place, float]
    """How large a share of the edits each line deserves before any is tried."""


class Halted(Exception):
    """Edits cannot tell anything more. It holds the reason."""


def require_verdict(result: Result) -> None:
    """An error says nothing of the kernel, so nothing may be concluded from it."""
    if result.status is Status.ERROR:
        raise Halted(f"{result.id} could not be judged: {result.findings[0].message}")


@dataclass
class Tried:
    mutant: Mutant
    effect: Effect
    agreement: float | None = None
    """The share of the checks on other variants and data that it came through."""

    @property
    def merit(self) -> float:
        """From 0 to 3. It counts in full only as far as other variants bear it out."""
        own = self.effect.overlap + self.effect.repair + self.effect.passes
        return own * (1 + (self.agreement or 0)) / 2


def _tells_of_its_line(tried: Tried) -> bool:
    """Without a clamp or a branch that does too little, right elements break and wrong ones stay.

    So a removal with that effect does not clear its line.
    """
    is_removal = tried.mutant.kind in ("statement", "condition")
    return not (is_removal and tried.effect.broken and not tried.effect.changed)


class Search:
    def __init__(
        self, subject: Subject, runner: Runner, options: Options, seen: Callable[[], None]
    ) -> None:
        self.slim = True
        self.subject, self.runner, self.seen = subject, runner, seen
        self.options = replace(options, cache=False, confirm=False, evidence="none")
        self.tried: list[Tried] = []
        self.attempts: Counter[Place] = Counter()
        """With the edits that did not build, crashed or hung."""

    def rounds(self, field: Field, most: float, until: float) -> Iterator[None]:
        """Pauses after each round of edits. `until` is on the monotonic clock."""
        before, is_steady = self._control(until)
        while time.monotonic() < until:
            if not (chosen := self._next(field, min(_ROUND, most - self.attempts.total()))):
                return
            variants = [edited(self.subject.variant, mutant, self.slim) for mutant in chosen]
            found = {}
            try:
                for index, after in self._stream(variants, self._on_failing_data(), until):
                    self.attempts[chosen[index].place] += 1
                    if effect := effect_of(before, after, is_steady):
                        found[index] = Tried(chosen[index], effect)
            finally:
                self.tried += [found[index] for index in sorted(found)]
            yield

    def cross_check(self, edits: Sequence[Tried], until: float) -> None:
        """An edit must spare what passed, and if it mends one failure, mend the others."""
        fresh = [tried for tried in edits if tried.agreement is None]
        work = [(tried, variant) for tried in fresh for variant in self._witnesses(tried)]
        variants = [edited(variant, tried.mutant, self.slim) for tried, variant in work]
        answers: dict[Mutant, list[bool]] = defaultdict(list)
        for index, result in self._stream(variants, self.options, until):
            if result.status not in (Status.PASS, Status.FAIL):
                continue  # the edit stays unchecked
            tried, variant = work[index]
            answers[tried.mutant].append(self._agrees(tried, variant, result))
            if len(given := answers[tried.mutant]) == len(self._witnesses(tried)):
                tried.agreement = sum(given) / len(given)

    def _on_failing_data(self) -> Options:
        pattern = self.subject.pattern
        return replace(self.options, patterns=(pattern,) if pattern else (), evidence="failures")

    def _control(self, until: float) -> tuple[Result, bool]:
        """The failure as an edit that changes nothing would show it, and whether it is steady.

        It also sets the timeout, which must allow for the code generation of a new program.
        """
        if Kind.TIMEOUT in self.subject.result.kinds:
            self._allow(0)
        for slim in (True, False):
            self.slim = slim
            cold = with_programs(edited(self.subject.variant, None, self.slim), never_built)
            runs = [one for _, one in self._stream([cold, cold], self._on_failing_data(), until)]
            if len(runs) < 2:
                raise Halted("the time ran out before any edit was tried")
            for one in runs:
                require_verdict(one)
            if all(one.kinds & self.subject.result.kinds for one in runs):
                break
        if any(one.status is not Status.FAIL for one in runs):
            raise Halted("it does not fail every time, so a pass would say nothing of an edit")
        self._allow(COLD_PATIENCE * max(one.seconds for one in runs))
        repeat = effect_of(runs[0], runs[1], is_steady=True)
        is_same = repeat is not None and not (repeat.changed or repeat.broken)
        return runs[0], is_same and Kind.NONDETERMINISTIC not in runs[0].kinds

    def _allow(self, seconds: float) -> None:
        self.options = replace(self.options, timeout=timeout_for(seconds, self.options))

    def _stream(
        self, variants: Sequence[Variant], options: Options, until: float
    ) -> Iterator[tuple[int, Result]]:
        if time.monotonic() >= until:
            return
        with closing(self.runner.stream(variants, options)) as results:
            for index, result in results:
                self.seen()
                yield index, result
                if time.monotonic() >= until:
                    return

    def _next(self, field: Field, count: float) -> list[Mutant]:
        """Each line's share of the edits follows its promise."""
        edits, best = field.edits, dict[Place, float]()
        for tried in filter(_tells_of_its_line, self.tried):
            own = tried.effect.overlap + min(tried.effect.repair, 0.5)
            best[tried.mutant.place] = max(best.get(tried.mutant.place, _IDLE), own)
        taken, chosen = self.attempts.copy(), list[Mutant]()
        while len(chosen) < count and (left := [p for p in edits if taken[p] < len(edits[p])]):
            place = max(
                left, key=lambda p: field.weights[p] * best.get(p, _UNKNOWN) / (1 + taken[p])
            )
            chosen.append(edits[place][taken[place]])
            taken[place] += 1
        return chosen

    def best(self) -> list[Tried]:
        taken: Counter[Place] = Counter()
        chosen = []
        for tried in sorted(self.tried, key=lambda tried: -tried.merit):
            taken[tried.mutant.place] += 1
            has_room = taken[tried.mutant.place] <= _CROSS_CHECKED_ON_A_LINE
            if tried.merit and (has_room or tried.effect.passes):
                chosen.append(tried)
        return chosen[:_CROSS_CHECKED]

    def _witnesses(self, tried: Tried) -> list[Variant]:
        subject = self.subject
        if tried.effect.passes:
            return [subject.variant, *subject.failing, *subject.passing]
        has_passed_some_data = subject.pattern not in (None, PATTERNS[0])
        return [subject.variant, *subject.passing] if has_passed_some_data else [*subject.passing]

    def _agrees(self, tried: Tried, variant: Variant, result: Result) -> bool:
        if result.status is Status.PASS:
            return True
        if variant is not self.subject.variant or tried.effect.passes:
            return False
        # It has spared the data that comes before the failing pattern.
        return any(f.details.get("pattern") == self.subject.pattern for f in result.findings)
