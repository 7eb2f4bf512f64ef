"""Judges the outputs that have a `check`: Python that sees what the kernel really wrote."""

import re
from collections.abc import Iterator, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError
from kharness.core.results import Finding, Kind
from kharness.launch.memory import DeviceMemory, Trial
from kharness.reference.masks import spread, unmasked
from kharness.reference.oracle import FROM_WRONG_OUTPUTS, Draw, Oracle
from kharness.reference.plan import suits_checks
from kharness.tensors.dtypes import Arrays, Mask
from kharness.tensors.spec import Generated, Tensor

# NumPy's errors that no output can be to blame for.
_WHATEVER_THE_VALUES = re.compile(
    "truth value of an array|AxisError|too many indices|must be (of|an) integer"
    "|only integers, slices|same number of dimensions"
)
MAY_LEAVE = (
    "the check passes over these; if the kernel may leave them, mask them in the check's result, "
    "or give the output a 'prefill'"
)


class Outcome(NamedTuple):
    wrong: Mask
    """Of the output's elements. If the check is false as a whole, all of them."""
    complaint: str | None = None
    """How it failed, if that is not element by element."""
    free: Mask | None = None
    """The elements that it masks."""


class Checks:
    """Those of one pattern."""

    def __init__(self, oracle: Oracle, draw: Draw) -> None:
        self.oracle, self.draw = oracle, draw
        self.names = list(oracle.variant.check) if suits_checks(draw.pattern) else []

    def outcome(self, name: str, outputs: Arrays) -> Outcome:
        own = self.oracle.variant.tensors[name]
        try:
            given = self.oracle.check(name, self.draw.data, outputs)
        except FROM_WRONG_OUTPUTS as error:
            cause = ": ".join(filter(None, (type(error).__name__, str(error).partition("\n")[0])))
            if _WHATEVER_THE_VALUES.search(cause):
                place = self.oracle.variant.check[name].place
                raise InputError(f"the check of '{name}' raised {cause}", place) from None
            return Outcome(np.ones(own.shape, bool), f"raised {cause}")
        return self._read(given, own)

    def _read(self, given: Any, tensor: Tensor) -> Outcome:
        values, mask = unmasked(given)
        holds = self._truths(values, tensor)
        fails = ~holds if mask is None else ~holds & ~mask
        if holds.ndim and holds.shape in (tensor.reference_shape, tensor.layout.shape):
            free = None if mask is None else spread(mask, tensor.shape)
            return Outcome(spread(fails, tensor.shape), free=free)
        if not fails.any():
            return Outcome(np.zeros(tensor.shape, bool))
        complaint = "is false"
        if holds.ndim:
            first = ", ".join(map(str, np.argwhere(fails)[0]))
            complaint += f" in {fails.sum():,} of its {fails.size:,} places, first at ({first})"
        return Outcome(np.ones(tensor.shape, bool), complaint)

    def _truths(self, given: Any, tensor: Tensor) -> Mask:
        """Any number but 0 would be true, so a check that gives an error's size would pass."""
        try:
            holds = np.asarray(given)
        except ValueError:
            holds = np.asarray(None)
        if holds.dtype != bool and holds.size:
            what = f"an array of {holds.dtype}" if holds.ndim else f"{given!r:.60}"
            message = f"the check of '{tensor.name}' gives {what}, not true or false"
            raise InputError(message, self.oracle.variant.check[tensor.name].place)
        return holds.astype(bool)

    def fail(self, trial: Trial) -> bool:
        return any(self.outcome(name, trial.outputs).wrong.any() for name in self.names)

    def free(self, name: str, outcome: Outcome) -> Mask:
        """The elements that the check's result masks, or the reference does."""
        return self.draw.free(name) | (False if outcome.free is None else outcome.free)

    def leave_poison(self, memory: DeviceMemory, trials: Sequence[Trial]) -> bool:
        return any(self.poisoned(name, memory, trials).any() for name in self.names)

    def poisoned(self, name: str, memory: DeviceMemory, trials: Sequence[Trial]) -> Mask:
        """The elements that hold poison after each of the trials, and have no leave to."""
        left: Mask = np.logical_and.reduce([memory.holds_any_poison(name, t) for t in trials])
        if not left.any():
            return left
        outcome = self.outcome(name, trials[0].outputs)
        free = self.free(name, outcome)
        unwritten = still_poison(name, memory, trials)
        if outcome.complaint:  # it may or may not be for these
            free = free | unwritten
        elif self._judges_the_rest(name, unwritten, trials):
            free = free | (unwritten & ~outcome.wrong)
        return np.asarray(left & ~free)

    def _judges_the_rest(self, name: str, unwritten: Mask, trials: Sequence[Trial]) -> bool:
        """Whether the check would notice if the later half of what was written had been left too.

        That of a compaction does. One that is merely lax does not.
        """
        written = np.flatnonzero(~unwritten)
        if not (written.size and unwritten.any()):
            return True
        middle = written[written.size // 2]
        if unwritten.ndim > 1:  # a whole row, as the check may look at one column
            middle -= middle % unwritten.shape[-1]
        for trial in trials:
            less = trial.outputs[name].copy()
            less.flat[middle:] = less[unwritten][0]
            if self.outcome(name, {**trial.outputs, name: less}).wrong.any():
                return True
        return False


def still_poison(name: str, memory: DeviceMemory, trials: Sequence[Trial]) -> Mask:
    return np.asarray(np.logical_and.reduce([memory.holds_poison(name, one) for one in trials]))


class Coverage:
    """A compaction writes more on some data than on other. A kernel that never does has a hole."""

    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self.counts = {name: set[int]() for name in variant.check}
        """For each output, how many elements were left unwritten on each pattern."""

    def see(self, checks: Checks, memory: DeviceMemory, trials: Sequence[Trial]) -> None:
        for name in checks.names:
            if (left := still_poison(name, memory, trials)).any():
                left = left & ~checks.free(name, checks.outcome(name, trials[0].outputs))
            self.counts[name].add(int(np.count_nonzero(left)))

    def findings(self) -> Iterator[Finding]:
        inputs = [tensor for tensor in self.variant.tensors.values() if tensor.is_read]
        is_varied = all(isinstance(tensor.data, Generated) for tensor in inputs)
        for name, counts in self.counts.items():
            count, size = max(counts, default=0), prod(self.variant.tensors[name].shape)
            if count and len(counts) == 1 and (is_varied or count == size):
                message = f"{count:,} of {size:,} values in '{name}' were not written, on any data"
                yield Finding(Kind.UNWRITTEN, message, name, diagnosis=(MAY_LEAVE,))
