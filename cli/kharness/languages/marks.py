"""What the languages have in common in giving a program the buffer for line coverage."""

from typing import NamedTuple

MARKS = "kharness_marks"
"""The array that a statement's mark is stored to."""


class Function(NamedTuple):
    """A definition or a prototype, by the indices of its words."""

    name: int
    extent: range
    is_live: bool
