"""Judges the outputs that have a `check`: Python that sees what the kernel really wrote."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kharness.core.errors import InputError
from kharness.launch.memory import DeviceMemory, Trial
from kharness.reference.masks import spread, unmasked
from kharness.reference.oracle import FROM_WRONG_OUTPUTS, Draw, Oracle
from kharness.reference.plan import suits_checks
from kharness.reference.tracing import each
from kharness.tensors.dtypes import Array, Arrays, Mask
from kharness.tensors.spec import Tensor

# NumPy's errors that no output can be to blame for.
_WHATEVER_THE_VALUES = re.compile(
    "truth value of an array|AxisError|too many indices|must be (of|an) integer"
    "|only integers, slices|same number of dimensions"
)


class Outcome(NamedTuple):
    wrong: Mask
    """Of the output's elements. If the check is false as a whole, all that it took."""
    complaint: str | None = None
    """How it failed, if that is not element by element."""
    free: Mask | None = None
    """The elements that it masks."""
    taken: Mask | None = None
    """The part of the output that it took by indexing, if it did not use the whole."""


class Checks:
    """Those of one pattern."""

    def __init__(self, oracle: Oracle, draw: Draw) -> None:
        self.oracle, self.draw = oracle, draw
        self.names = list(oracle.variant.check) if suits_checks(draw.pattern) else []

    def outcome(self, name: str, outputs: Arrays) -> Outcome:
        own, watched = self.oracle.variant.tensors[name], list[_Watched]()

        def wrap(tensor: Tensor, values: Array) -> Array:
            if tensor.name != name:
                return values
            watched.append(_Watched.of(values))
            return watched[0]

        try:
            given = self.oracle.check(name, self.draw.data, outputs, wrap)
        except FROM_WRONG_OUTPUTS as error:
            cause = ": ".join(filter(None, (type(error).__name__, str(error).partition("\n")[0])))
            if _WHATEVER_THE_VALUES.search(cause):
                place = self.oracle.variant.check[name].place
                raise InputError(f"the check of '{name}' raised {cause}", place) from None
            return Outcome(np.ones(own.shape, bool), f"raised {cause}")
        outcome = self._read(given, own)
        if not watched or (part := watched[0].part_taken()) is None:
            return outcome
        taken = spread(part, own.shape)
        is_narrower = outcome.complaint and taken.any()
        return outcome._replace(taken=taken, wrong=taken if is_narrower else outcome.wrong)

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

    def leave_poison(self, memory: DeviceMemory, trials: Sequence[Trial]) -> bool:
        return any(self.poisoned(name, memory, trials).any() for name in self.names)

    def poisoned(self, name: str, memory: DeviceMemory, trials: Sequence[Trial]) -> Mask:
        """The elements that hold poison after each of the trials, and have no leave to."""
        left: Mask = np.logical_and.reduce([memory.holds_any_poison(name, t) for t in trials])
        if not left.any():
            return left
        outcome = self.outcome(name, trials[0].outputs)
        free = self.draw.free(name) | (False if outcome.free is None else outcome.free)
        if outcome.taken is not None and (left | free | outcome.taken).all():
            left &= outcome.taken  # the kernel wrote nothing else, as in a compaction
        left &= ~free
        return left


class _Watched(np.ndarray[Any, np.dtype[Any]]):
    """An output that notes which of its elements are taken by indexing."""

    taken: Mask | None = None
    uses: set[str]

    @classmethod
    def of(cls, values: Array) -> "_Watched":
        watched = values.view(cls)
        watched.taken, watched.uses = np.zeros(values.shape, bool), set()
        return watched

    def part_taken(self) -> Mask | None:
        return self.taken if self.uses == {"part"} else None

    def __getitem__(self, index: Any) -> Any:
        item = np.asarray(self)[index]
        if self.taken is not None:
            self.taken[index] = True
            self.uses.add("part")
        return item

    def reshape(self, *shape: Any, **options: Any) -> Any:
        other = super().reshape(*shape, **options)
        if self.taken is not None and isinstance(other, _Watched) and not options:
            other.taken, other.uses = self.taken.reshape(other.shape), self.uses
        return other

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if self.taken is not None:
            self.uses.add("whole")
        options = {key: each(_plain, value) for key, value in options.items()}
        return getattr(ufunc, method)(*map(_plain, inputs), **options)


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, _Watched) else value
