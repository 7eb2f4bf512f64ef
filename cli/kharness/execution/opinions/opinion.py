"""What a second opinion is, and the failure that it is asked about."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

from kharness.catalogue.selection import Choice
from kharness.catalogue.variant import Variant
from kharness.core.options import Options
from kharness.core.results import Remainder, Result, Status
from kharness.judge.likeness import OPINIONS

Answers = Sequence[Result | None]
"""The results of some reruns, with None for one that did not take place."""


class Rerun(NamedTuple):
    variant: Variant
    options: Options


@dataclass
class Subject:
    """A group of like failures. Opinions replace its results as they are heard."""

    result: Result
    """The example, which is the only one to be run again."""
    others: list[Result]
    choice: Choice
    first_options: Options
    """Those that it failed with."""
    options: Options
    """The same for a rerun, which needs no evidence and no confirming build."""
    has_cause: bool = False
    """Whether an opinion has found the cause, so that dearer ones can be spared."""
    passing_widths: dict[Remainder, int] = field(default_factory=dict)
    """For each guess, the narrowest block of which a whole number passes."""

    @cached_property
    def variant(self) -> Variant:
        return self.choice.variant()

    def lead_with(self, *clues: str) -> None:
        """Put clues before all that the example's diagnosis has."""
        if not clues:
            return
        first, *rest = self.result.findings
        details = {**first.details, OPINIONS: [*clues, *first.details.get(OPINIONS, ())]}
        first = replace(first, diagnosis=(*clues, *first.diagnosis), details=details)
        self.result = replace(self.result, findings=(first, *rest))


class Opinion(ABC):
    most_groups: ClassVar[int]
    """How many groups of one run get its reruns."""

    @abstractmethod
    def is_due(self, subject: Subject) -> bool:
        """Whether it could tell anything. A variant that hung is never launched again."""

    @abstractmethod
    def reruns(self, subject: Subject) -> list[Rerun]: ...

    @abstractmethod
    def hear(self, subject: Subject, answers: Answers) -> None:
        """Add what the reruns show. There may be no answers."""


def has_passed(answer: Result | None) -> bool:
    return answer is not None and answer.status is Status.PASS
