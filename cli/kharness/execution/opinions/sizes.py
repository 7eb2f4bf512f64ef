"""A failure at other sizes, to learn whether its last indices are a remainder."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from kharness.catalogue.case import Case
from kharness.catalogue.variant import Params, Variant
from kharness.core.results import Finding, Kind, Remainder, Result
from kharness.execution.opinions.opinion import Answers, Opinion, Rerun, Subject, has_passed
from kharness.execution.opinions.scaling import changed, miniature

_MOST_WIDTHS = 5  # one index is left over by blocks of 2, 4, 8, 16 and 32
_STRIDES = (1, 2, 3, 4)  # of a parameter, for one step of an axis that follows from it


class OtherSizes(Opinion):
    most_groups = 16

    def is_due(self, subject: Subject) -> bool:
        """A kernel that fails by chance may pass by chance."""
        is_steady = Kind.NONDETERMINISTIC not in subject.result.kinds
        return is_steady and any(finding.remainders for finding in subject.result.findings)

    def reruns(self, subject: Subject) -> list[Rerun]:
        return [Rerun(variant, subject.options) for _, _, variant in _trials(subject)]

    def hear(self, subject: Subject, answers: Answers) -> None:
        if not any(map(has_passed, answers)):
            return
        for (guess, width, _), answer in zip(_trials(subject), answers, strict=True):
            # Where narrow blocks are the cause, a multiple of wider ones passes too.
            if has_passed(answer):
                subject.passing_widths.setdefault(guess, width)


class SameRemainder(Opinion):
    """A fault in a path for small sizes also passes at a longer axis, but does not come back."""

    most_groups = OtherSizes.most_groups

    def is_due(self, subject: Subject) -> bool:
        return bool(subject.passing_widths)

    def reruns(self, subject: Subject) -> list[Rerun]:
        return [Rerun(variant, subject.options) for _, _, variant in _returns(subject)]

    def hear(self, subject: Subject, answers: Answers) -> None:
        for (guess, width, _), answer in zip(_returns(subject), answers, strict=False):
            if answer and any(_fits(own, guess, width) for own in _guesses(answer)):
                subject.result = _glossed(subject.result, guess, width)
                subject.others = [_glossed(other, guess, width) for other in subject.others]


def _guesses(result: Result) -> list[Remainder]:
    return list(dict.fromkeys(one for finding in result.findings for one in finding.remainders))


def _fits(own: Remainder, guess: Remainder, width: int) -> bool:
    return (own.tensor, own.axis) == (guess.tensor, guess.axis) and width in own.widths


class _Start(NamedTuple):
    """The failure's parameters, or a miniature's, from which an axis is lengthened."""

    case: Case
    params: Params
    guess: Remainder
    length: int


def _start(subject: Subject, guess: Remainder) -> _Start:
    """A miniature has the same remainders. It bears a guess out only if it has the fault too."""
    case, widest = subject.choice.case, max(guess.widths[:_MOST_WIDTHS])
    params, small = miniature(subject, widest * math.lcm(*_STRIDES))
    own, cut = (one.tensors[guess.tensor].shape[guess.axis] for one in (subject.variant, small))
    if (own - cut) % widest:
        return _Start(case, subject.choice.params, guess, own)
    return _Start(case, params, guess, cut)


def _filled(length: int, width: int) -> int:
    """The next odd number of whole blocks, in elements."""
    blocks = -(-length // width)
    return (blocks if blocks % 2 else blocks + 1) * width


def _returns(subject: Subject) -> Iterator[tuple[Remainder, int, Variant]]:
    """For each length that passed, the next one with the failure's own remainder."""
    for guess, width in subject.passing_widths.items():
        start = _start(subject, guess)
        if variant := _lengthened(start, _filled(start.length, width) + start.length % width):
            yield guess, width, variant


def _trials(subject: Subject) -> Iterator[tuple[Remainder, int, Variant]]:
    """For each width, a longer axis that whole blocks of it fill, and no wider blocks do.

    A shorter one would also pass if the kernel simply stopped at some index.
    """
    for guess in _guesses(subject.result):
        start = _start(subject, guess)
        for width in guess.widths[:_MOST_WIDTHS]:
            if not (variant := _lengthened(start, _filled(start.length, width))):
                break  # a pass at a wider block would not rule this one out
            yield guess, width, variant


def _lengthened(start: _Start, wanted: int) -> Variant | None:
    """By raising one parameter within its domain. The largest is the likeliest to be the size."""
    case, params, guess, length = start
    whole = [name for name, value in params.items() if type(value) is int]
    for stride in _STRIDES:
        for name in sorted(whole, key=lambda name: -params[name]):
            variant = changed(case, params, name, stride * (wanted - length))
            tensor = variant.tensors.get(guess.tensor) if variant else None
            if tensor and tensor.shape[guess.axis : guess.axis + 1] == (wanted,):
                return variant
    return None


def _glossed(result: Result, guess: Remainder, width: int) -> Result:
    def glossed(finding: Finding) -> Finding:
        clues = list(finding.diagnosis)
        for own in finding.remainders:
            if _fits(own, guess, width):
                longer = f"{own.phrase} ({own.gloss} {width})"
                clues = [c if longer in c else c.replace(own.phrase, longer, 1) for c in clues]
        return replace(finding, diagnosis=tuple(clues))

    return replace(result, findings=tuple(map(glossed, result.findings)))
