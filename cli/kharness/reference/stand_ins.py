"""Starts a trace, and keeps it from being lost.

`np.asarray` would drop the `Traced` type and `np.arange` never has it, so for the length of a trace
the reference's `np` is a stand-in whose functions give `Traced` arrays too.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np

from kharness.reference.masks import unmasked
from kharness.reference.scalars import HOOK, is_cached
from kharness.reference.tracing import (
    ACTIVE,
    MOVERS,
    Table,
    Traced,
    Tracer,
    active_tracer,
    each,
    entering,
    is_inexact,
    moved,
    traced,
)

_BLANK = ("empty", "full", "ones", "zeros")
_INDEXED = ("mgrid", "ogrid", "r_", "c_")


def _has_arrays(values: Iterable[Any]) -> bool:
    return any(
        _has_arrays(one) if type(one) in (list, tuple) else isinstance(one, np.ndarray)
        for one in values
    )


class _StandIn:
    """For NumPy, one of its submodules, or an object such as `np.mgrid`."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._real, name)
        return _StandIn(value) if name in _INDEXED else stand_in(value)

    def __getitem__(self, index: Any) -> Any:
        return _made(self._real[entering(index)], "")


def _made(result: Any, name: str) -> Any:
    """Arrays from no input, whose values the kernel has to round too."""
    tracer = active_tracer()

    def rounded(one: Any) -> Any:
        if type(one) is not np.ndarray:
            return one
        tracer.makes_tables |= name not in _BLANK
        tracer.is_in_table = True
        tracer.has_float_tables |= name not in _BLANK and is_inexact(one)
        return one.view(Traced) if name in _BLANK else tracer.constant(one).view(Table)

    return each(rounded, result)


def stand_in(value: Any) -> Any:
    """What takes the place of a global while a reference is traced: itself, unless NumPy's."""
    if is_cached(value):  # what it has kept was never traced
        return lru_cache(None, typed=True)(value.__wrapped__)
    is_module = isinstance(value, ModuleType)
    home = value.__name__ if is_module else getattr(value, "__module__", None)
    if not isinstance(home, str) or home.partition(".")[0] != "numpy":
        return value
    if is_module:
        return _StandIn(value)
    if not callable(value) or isinstance(value, type | np.ufunc | np.vectorize):
        return value

    def function(*args: Any, **kwargs: Any) -> Any:
        name = getattr(value, "__name__", "")
        if not _has_arrays([*args, *kwargs.values()]):
            entering(args)
            return _made(value(*args, **kwargs), name)
        if name in MOVERS:
            return moved(value, args, kwargs)
        return _traced_unless_lost(value(*args, **kwargs))

    return function


def _traced_unless_lost(result: Any) -> Any:
    def kept(one: Any) -> Any:
        return one if isinstance(unmasked(one)[0], Traced) else traced(entering(one))

    return each(kept, result)


def _operator(name: str, first: Any, second: Any) -> Any:
    return active_tracer().operator(name, first, second)


@contextmanager
def tracing(tracer: Tracer, namespaces: Sequence[dict[str, Any]]) -> Iterator[None]:
    """`namespaces` are the globals of the user's code."""
    swaps = [
        (namespace, name, value, other)
        for namespace in namespaces
        for name, value in namespace.items()
        if (other := stand_in(value)) is not value
    ]
    for namespace in namespaces:
        namespace[HOOK] = _operator
    token = ACTIVE.set(tracer)
    try:
        for namespace, name, _, other in swaps:
            namespace[name] = other
        yield
    finally:
        for namespace, name, value, _ in swaps:
            namespace[name] = value
        ACTIVE.reset(token)
