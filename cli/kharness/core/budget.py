"""One bound on all the work that a catalogue causes before anything runs.

Code whose cost the input decides calls `spend`, ahead of the work where it can. A step is one or
two microseconds, or 50 bytes that are kept. Steps are counted, not timed, so that a catalogue is
accepted or refused alike on every machine.
"""

from contextvars import ContextVar
from typing import Any

from kharness.core.errors import InputError, Place
from kharness.core.limits import Limit

DEEPEST = 64
"""Levels of lists and mappings in one value; code that recurses over them fits Python's stack."""

_TEXTS, _CONTAINERS = (str, bytes), (list, tuple, set, dict)
_CURRENT: ContextVar["Budget | None"] = ContextVar("budget", default=None)


class Budget:
    """Within `with budget.at(place):`, `spend` draws on it."""

    def __init__(self) -> None:
        self.limit = self.left = Limit.MAX_WORK.current()

    def at(self, place: Place | None, allowance: int = 0) -> "_Spending":
        """The first `allowance` steps are free. What is left of them is not kept."""
        return _Spending(self, place, allowance)

    def refusal(self, place: Place | None = None) -> InputError:
        return InputError(
            f"this takes too much work to expand; the limit is {self.limit:,} steps "
            "(set KHARNESS_MAX_WORK to raise it)",
            place,
        )


class _Spending:
    def __init__(self, budget: Budget, place: Place | None, allowance: int) -> None:
        self.budget, self.place, self.allowance = budget, place, allowance

    def __enter__(self) -> None:
        self._before, self._token = self.budget.left, _CURRENT.set(self.budget)
        self.budget.left += self.allowance

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        _CURRENT.reset(self._token)
        budget = self.budget
        budget.left = min(budget.left, self._before)
        if isinstance(error, InputError) and error.place is None:
            error.place = self.place
        if error is None and budget.left < 0:  # code that tries alternatives caught the refusal
            raise budget.refusal(self.place)


def bounded(place: Place | None) -> _Spending:
    """The budget in force, or else a new one."""
    return (_CURRENT.get() or Budget()).at(place)


def spend(steps: int, place: Place | None = None) -> None:
    """Outside any budget, as in a worker, it does nothing."""
    if budget := _CURRENT.get():
        budget.left -= steps
        if budget.left < 0:
            raise budget.refusal(place)


def weight(value: Any, depth: int = 0) -> int:
    """The steps to copy, compare or print a value. A part that it holds twice counts twice."""
    kind = type(value)
    if kind is int:
        return 1 + int.bit_length(value) // 64
    if kind in _TEXTS:
        return 1 + len(value) // 32
    if kind not in _CONTAINERS:
        return 1
    if depth > DEEPEST:
        raise InputError("values are nested too deeply")
    parts = [*value, *value.values()] if kind is dict else value
    return 1 + sum([weight(part, depth + 1) for part in parts])
