"""A failure at a size that leaves no remainder, to learn whether its last indices are one."""

from collections.abc import Iterator
from dataclasses import replace

from kharness.catalogue.case import values_of
from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError
from kharness.core.results import Finding, Kind, Remainder, Result
from kharness.execution.opinions.opinion import Answers, Opinion, Rerun, Subject, has_passed

_MOST_WIDTHS = 5  # one index is left over by blocks of 2, 4, 8, 16 and 32
_LONGEST_STRIDE = 4  # of a parameter, for one step of an axis that follows from it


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
        settled = set()
        for (guess, width, _), answer in zip(_trials(subject), answers, strict=True):
            # Where narrow blocks are the cause, a multiple of wider ones passes too.
            if has_passed(answer) and guess not in settled:
                settled.add(guess)
                subject.result = _glossed(subject.result, guess, width)
                subject.others = [_glossed(other, guess, width) for other in subject.others]


def _trials(subject: Subject) -> Iterator[tuple[Remainder, int, Variant]]:
    """For each width, a longer axis that whole blocks of it fill, and no wider blocks do.

    A shorter one would also pass if the kernel simply stopped at some index.
    """
    for guess in dict.fromkeys(one for f in subject.result.findings for one in f.remainders):
        length = subject.variant.tensors[guess.tensor].shape[guess.axis]
        for width in guess.widths[:_MOST_WIDTHS]:
            blocks = -(-length // width)
            odd_blocks = blocks if blocks % 2 else blocks + 1
            if not (variant := _lengthened(subject, guess, odd_blocks * width)):
                break  # a pass at a wider block would not rule this one out
            yield guess, width, variant


def _lengthened(subject: Subject, guess: Remainder, wanted: int) -> Variant | None:
    """By raising one parameter within its domain. The largest is the likeliest to be the size."""
    case, params = subject.choice.case, subject.choice.params
    more = wanted - subject.variant.tensors[guess.tensor].shape[guess.axis]
    whole = [name for name, value in params.items() if type(value) is int]
    for stride in range(1, _LONGEST_STRIDE + 1):
        for name in sorted(whole, key=lambda name: -params[name]):
            changed = {**params, name: params[name] + stride * more}
            domain = case.model.domain.get(name)
            if domain is not None and changed[name] not in values_of(domain):
                continue
            try:
                variant = case.as_stated(changed) if case.admits(changed) else None
            except InputError:
                continue
            tensor = variant.tensors.get(guess.tensor) if variant else None
            if tensor and tensor.shape[guess.axis : guess.axis + 1] == (wanted,):
                return variant
    return None


def _glossed(result: Result, guess: Remainder, width: int) -> Result:
    def glossed(finding: Finding) -> Finding:
        clues = list(finding.diagnosis)
        for own in finding.remainders:
            if (own.tensor, own.axis) == (guess.tensor, guess.axis) and width in own.widths:
                longer = f"{own.phrase} ({own.gloss} {width})"
                clues = [c if longer in c else c.replace(own.phrase, longer, 1) for c in clues]
        return replace(finding, diagnosis=tuple(clues))

    return replace(result, findings=tuple(map(glossed, result.findings)))
