"""The variants of a selection, without holding all of them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import overload

from kharness.catalogue.selection import Choice
from kharness.catalogue.variant import Variant

_KEPT = 1024  # about 6 MB


class Resolved(Sequence[Variant]):
    """Resolves a variant when it is asked for, and again if that was long ago."""

    def __init__(self, choices: Sequence[Choice]) -> None:
        self._choices = choices
        self._variant = lru_cache(_KEPT)(lambda index: choices[index].variant())

    def __len__(self) -> int:
        return len(self._choices)

    @overload
    def __getitem__(self, index: int) -> Variant: ...

    @overload
    def __getitem__(self, index: slice) -> "Resolved": ...

    def __getitem__(self, index: int | slice) -> "Variant | Resolved":
        if isinstance(index, slice):
            return Resolved(self._choices[index])
        return self._variant(index)

    def __iter__(self) -> Iterator[Variant]:
        return map(self._variant, range(len(self)))  # the default would end at any IndexError
