"""One finding's elements, and the ways to test a guess about them in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kharness.core.results import Kind, Output, Remainder
from kharness.judge.limits import Expectation
from kharness.tensors.blocks import positions_in
from kharness.tensors.dtypes import Array, Arrays, Mask
from kharness.tensors.layout import Shape
from kharness.tensors.spec import Generated, Python, Tensor

_SAMPLE = 256

Launch = Callable[[Arrays], Arrays]
"""Runs the kernel once more on other data, and gives what it wrote."""


class Elements(NamedTuple):
    """Some of a finding's elements. Values are float64; `at` are flat logical indices."""

    at: Array
    got: Array
    want: Array
    limit: Array

    @property
    def error(self) -> Array:
        return np.asarray(self.got - self.want)


@dataclass(frozen=True)
class Faults:
    kind: Kind
    output: Output
    mask: Mask
    expectation: Expectation | None
    launch: Launch
    remainders: list[Remainder] = field(default_factory=list)
    """The guesses that go with the clues given so far."""

    @property
    def tensor(self) -> Tensor:
        return self.output.tensor

    @property
    def shape(self) -> Shape:
        return self.output.tensor.shape

    @property
    def judge(self) -> Expectation:
        """For the clues that are only sought when there is a reference."""
        assert self.expectation is not None
        return self.expectation

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def got(self) -> Array:
        return np.ravel(self.output.got)

    @cached_property
    def inputs(self) -> dict[str, Array]:
        tensors = self.judge.oracle.variant.tensors
        return {name: data for name, data in self.judge.data.items() if tensors[name].is_read}

    @property
    def free_inputs(self) -> dict[str, Array]:
        """Those that may hold any values of their range."""
        tensors = self.judge.oracle.variant.tensors
        return {
            n: data for n, data in self.inputs.items() if isinstance(tensors[n].data, Generated)
        }

    def got_with(self, changed: Arrays) -> Array:
        """The flat output of one more launch, with some inputs changed."""
        return np.ravel(self.launch({**self.judge.data, **changed})[self.tensor.name])

    def expected_with(self, changed: Arrays) -> Array | None:
        """What that launch should give, if the reference can say."""
        oracle, name = self.judge.oracle, self.tensor.name
        if not (changed and isinstance(oracle.variant.expect.get(name), Python)):
            return None
        expected = oracle.attempt({**self.judge.data, **changed})
        return None if expected is None else np.ravel(expected[name])

    @cached_property
    def sample(self) -> Elements:
        """The first element and a random few others, in order; the same on every run."""
        drawn = np.random.default_rng(0).choice(self.count, min(self.count, _SAMPLE), False)
        ranks, seen, picked = np.union1d(drawn, [0]), 0, []
        for found in positions_in(self.mask):
            picked.append(found[ranks[(ranks >= seen) & (ranks < seen + found.size)] - seen])
            seen += found.size
        return self.elements(np.concatenate(picked))

    @cached_property
    def typical(self) -> Array:
        """Expected values from all over the tensor, right or wrong."""
        flat = self.judge.flat
        if flat.size <= 16 * _SAMPLE:
            return flat.astype(np.float64)
        return np.asarray(np.random.default_rng(0).choice(flat, 16 * _SAMPLE), np.float64)

    def elements(self, at: Array) -> Elements:
        got, want = self.got[at].astype(np.float64), self.judge.flat[at].astype(np.float64)
        limit = self.judge.limit(at)
        if self.judge.is_float:  # even an exact output is rounded to its type
            limit = np.maximum(limit, np.abs(want) * float(np.finfo(self.got.dtype).eps))
        if self.judge.is_float and self.tensor.encoding:
            limit = np.maximum(limit, self.tensor.codec.spacing(np.abs(want)) / 2)
        return Elements(at, got, want, limit)

    def all(self, test: Callable[[Elements], Array]) -> bool:
        """Whether a test holds for every element. The sample refutes most guesses cheaply."""
        if not test(self.sample).all():
            return False
        complete = self.sample.at.size == self.count
        return complete or all(test(self.elements(at)).all() for at in positions_in(self.mask))
