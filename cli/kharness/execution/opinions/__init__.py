"""Second opinions: further runs of the example of each group of failures, one module for each.

They add words to a diagnosis, and never change a status or a finding. One that cannot be had, for
lack of a sanitizer, a link or time, is not mentioned.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from kharness.catalogue.selection import Choice
from kharness.catalogue.variant import Variant
from kharness.core.options import Options
from kharness.core.results import Kind, Result
from kharness.execution.opinions.dense import Dense
from kharness.execution.opinions.opinion import Opinion, Rerun, Subject
from kharness.execution.opinions.sanitized import Sanitized
from kharness.execution.opinions.sizes import OtherSizes, SameRemainder
from kharness.execution.opinions.unoptimised import Unoptimised
from kharness.execution.opinions.warnings import CompilerWarnings
from kharness.judge.likeness import alike, example_of

Stream = Callable[[Sequence[Variant], Options], Generator[tuple[int, Result], None, None]]

_PATIENCE = 2 / 3
"""The share of their time for one rerun, which may have to compile on a busy machine."""
_HURRIED = 1 / 3
"""The share for all of them, in a run that was told to stop early."""

# The cheapest come first, in case time runs out. A later one's clue goes before an earlier one's.
_OPINIONS: Sequence[Opinion] = (
    OtherSizes(),
    SameRemainder(),
    Dense(),
    CompilerWarnings(),
    Sanitized(),
    Unoptimised(),
)


def with_opinions(
    failures: Mapping[int, Result],
    choices: Sequence[Choice],
    options: Options,
    stream: Stream,
    seconds: float,
    is_hurried: bool = False,
) -> dict[int, Result]:
    """Failures, by their index in `choices`, with what further runs say of them."""
    deadline = time.monotonic() + seconds * (_HURRIED if is_hurried else 1)
    patience = seconds * _PATIENCE
    indices = {result.id: index for index, result in failures.items()}
    usual = replace(options, evidence="none", timings=0, confirm=False)
    subjects = []
    built = [r for _, r in sorted(failures.items()) if Kind.BUILD_ERROR not in r.kinds]
    for members in alike(built):
        example = example_of(members)
        others = [member for member in members if member is not example]
        subjects.append(Subject(example, others, choices[indices[example.id]], options, usual))
    for opinion in _OPINIONS:
        asked = _asked(opinion, subjects, patience)
        every = [rerun for _, reruns in asked for rerun in reruns]
        answers = _answers(every, stream, deadline, patience)
        for subject, reruns in asked:
            opinion.hear(subject, [answers.pop(0) for _ in reruns])
    return {indices[one.id]: one for s in subjects for one in (s.result, *s.others)}


def _asked(
    opinion: Opinion, subjects: Sequence[Subject], patience: float
) -> list[tuple[Subject, list[Rerun]]]:
    """A subject may be heard with no rerun, as its own result can hold the answer."""
    asked, room = [], opinion.most_groups
    for subject in filter(opinion.is_due, subjects):
        is_quick = subject.result.seconds < patience
        reruns = opinion.reruns(subject) if room and is_quick else []
        room -= bool(reruns)
        asked.append((subject, reruns))
    return asked


def _answers(
    reruns: Sequence[Rerun], stream: Stream, deadline: float, patience: float
) -> list[Result | None]:
    """In order. There is none for a rerun that time did not allow."""
    answers: list[Result | None] = [None] * len(reruns)
    together: dict[Options, list[int]] = defaultdict(list)
    for number, rerun in enumerate(reruns):
        together[rerun.options].append(number)
    for options, numbers in together.items():
        if (left := deadline - time.monotonic()) <= 0:
            break
        variants = [reruns[number].variant for number in numbers]
        with closing(stream(variants, replace(options, patience=min(patience, left)))) as results:
            for index, result in results:
                answers[numbers[index]] = result
                if time.monotonic() > deadline:
                    break
    return answers
