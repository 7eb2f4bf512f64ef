"""Finds the inputs that a reference uses as indices, and the range that each needs."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from kharness.tensors.dtypes import Arrays
from kharness.tensors.spec import Tensor

_OUT_OF_BOUNDS = re.compile(r"IndexError: index -?\d+ is out of bounds.* size (\d+)")


def needed_ranges(
    error_with: Callable[[Arrays], str], data: Arrays, integers: Sequence[Tensor]
) -> Iterator[tuple[str, int]]:
    """Each index among `integers`, with its largest value. `error_with` runs the reference."""
    harmless = {**data, **{t.name: np.zeros(t.shape, t.dtype) for t in integers}}
    if not integers or error_with(harmless):
        return
    for tensor in integers:
        far = np.full(tensor.shape, -(2**40))  # a large count would be allocated
        if match := _OUT_OF_BOUNDS.search(error_with({**harmless, tensor.name: far})):
            yield tensor.name, min(int(match[1]) - 1, np.iinfo(tensor.dtype).max)


def range_line(name: str, top: int) -> str:
    return f"'{name}' is an index, so give it a range: 'data: {{min: 0, max: {top}}}'"


def sign_lines(
    error_with: Callable[[Arrays], str], data: Arrays, integers: Sequence[Tensor]
) -> Iterator[str]:
    """For a reference that fails on `data`, as `np.bincount` does on negative values."""
    for name in (tensor.name for tensor in integers):
        if data[name].min() < 0 and not error_with({**data, name: np.zeros_like(data[name])}):
            yield f"it works if '{name}' is all 0, so try a range: 'data: {{min: 0, max: N}}'"
