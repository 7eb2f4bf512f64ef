"""Shows a tracer each operation that a reference does, with no change to the reference.

Inputs are handed over as `Traced` arrays, on which NumPy calls back for every ufunc and function.
`np.asarray` would drop that type and `np.arange` never has it, so for the length of a trace the
reference's `np` is a stand-in whose functions give `Traced` arrays too.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import numpy as np

from kharness.reference.scalars import HOOK, is_cached
from kharness.tensors.dtypes import Array

# Functions that compute nothing, and that do not keep a subclass by themselves.
_MOVERS = frozenset(
    {
        "append", "array", "array_split", "asarray", "ascontiguousarray", "as_strided", "block",
        "broadcast_arrays", "broadcast_to", "choose", "column_stack", "concatenate", "copy",
        "copyto", "delete", "diag", "diagonal", "dstack", "empty_like", "full_like", "hstack",
        "insert", "meshgrid", "ones_like", "pad", "put", "put_along_axis", "repeat", "resize",
        "roll", "select", "sliding_window_view", "stack", "take", "take_along_axis", "tile",
        "tril", "triu", "vstack", "where", "zeros_like",
    }
)  # fmt: skip
_ORDERING = frozenset(
    {
        "argmax", "argmin", "argpartition", "argsort", "digitize", "histogram", "lexsort",
        "median", "partition", "searchsorted", "sort", "unique",
    }
)  # fmt: skip
_PRODUCTS = frozenset(
    {
        "convolve", "correlate", "dot", "einsum", "inner", "kron", "outer", "tensordot", "vdot",
    }
)  # fmt: skip
_BLANK = frozenset(["empty", "full", "ones", "zeros"])
_CASTING = ("array", "asarray", "ascontiguousarray")
_INDEXED = ("mgrid", "ogrid", "r_", "c_")


class Tracer:
    """Notes what a reference does. A subclass may also change the results."""

    def __init__(self) -> None:
        self.operations: list[str] = []
        """Names of NumPy functions, such as `add`, `add.reduce` or `argmax`."""
        self.is_complete = True
        """False once floats have been computed out of sight, as by another library."""
        self.makes_tables = False
        """Whether it made arrays that come from no input, such as coordinates or angles."""
        self.has_floats = False
        self.items = 0
        """How many single numbers it took out of arrays."""
        self.is_in_table = False
        """Whether the current operation is on arrays that come from no input."""

    def ufunc(self, ufunc: np.ufunc, method: str, operands: Sequence[Any], **options: Any) -> Any:
        return getattr(ufunc, method)(*operands, **options)

    def sum_of_products(self, compute: Callable[..., Any], operands: Sequence[Any]) -> Any:
        return compute(*operands)

    def constant(self, values: Array) -> Array:
        return values

    def operator(self, name: str, first: Any, second: Any) -> Any:
        return getattr(operator, name)(first, second)


_active: ContextVar[Tracer] = ContextVar("tracer")


def _tracer() -> Tracer:
    """A reference may keep an array for a later call, which is then not traced."""
    return _active.get(None) or Tracer()


class Traced(np.ndarray[Any, np.dtype[Any]]):
    def __array_finalize__(self, source: Any) -> None:
        _note_cast(source, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        tracer, kind = _tracer(), _kind_of([*inputs, options.get("out")])
        tracer.is_in_table = kind is Table
        tracer.operations.append(ufunc.__name__ + ("" if method == "__call__" else f".{method}"))
        operands, out = _entering(inputs), options.pop("out", None)
        tracer.has_floats |= any(map(_is_inexact, operands))
        options = {name: _plain(value) for name, value in options.items()}
        if method == "at" or ufunc.nout > 1:
            tracer.is_complete &= method != "at" or not _is_inexact(operands[0])
            return _traced(getattr(ufunc, method)(*operands, **options, **_out(out)))
        where = options.pop("where", True) if method == "__call__" else True
        result = tracer.ufunc(ufunc, method, operands, **options)
        if out is None:
            return _traced(result, kind)
        if isinstance(out[0], Table):
            out[0].__class__ = kind  # type: ignore[assignment]
        if not isinstance(out[0], Traced) and _is_inexact(out[0]):
            tracer.is_complete = False
        np.copyto(_plain(out[0]), result, "unsafe", where)
        return out[0]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name, tracer, kind = function.__name__, _tracer(), _kind_of([*args, *kwargs.values()])
        tracer.is_in_table = kind is Table
        if name in _ORDERING or name in _PRODUCTS:
            tracer.operations.append(name)
        if name in _PRODUCTS:
            return _traced(_sum_of_products(function, _entering(args), kwargs), kind)
        if name in _MOVERS or name in _ORDERING:
            return _moved(function, args, kwargs)
        if name == "norm" and len(args) == 1 and kwargs.keys() <= {"axis", "keepdims"}:
            return np.sqrt(np.sum(np.abs(args[0]) ** 2, **kwargs))
        result = super().__array_function__(function, types, args, kwargs)
        return _traced(_entering(result), kind)

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        _tracer().items += isinstance(item, np.generic)
        if isinstance(item, np.inexact):  # tracing a loop over single numbers would take minutes
            _tracer().is_complete = False
        return item

    def __setitem__(self, index: Any, values: Any) -> None:
        _note_cast(values, self)
        if isinstance(self, Table) and _kind_of([self, values]) is Traced:
            self.__class__ = Traced  # type: ignore[assignment]
        super().__setitem__(index, _entering(values))

    def __float__(self) -> float:
        return float(self.item())

    def item(self, *index: Any) -> Any:
        _tracer().is_complete &= not _is_inexact(self)
        return super().item(*index)

    def tolist(self) -> Any:
        _tracer().is_complete &= not _is_inexact(self)
        return super().tolist()

    # These methods, unlike the functions of the same names, do not call back.

    def dot(self, *args: Any, **kwargs: Any) -> Any:
        return np.dot(self, *args, **kwargs)

    def argmax(self, *args: Any, **kwargs: Any) -> Any:
        return np.argmax(self, *args, **kwargs)

    def argmin(self, *args: Any, **kwargs: Any) -> Any:
        return np.argmin(self, *args, **kwargs)

    def argsort(self, *args: Any, **kwargs: Any) -> Any:
        return np.argsort(self, *args, **kwargs)

    def sort(self, *args: Any, **kwargs: Any) -> None:
        self[...] = np.sort(self, *args, **kwargs)


class Table(Traced):
    """Values that come from no input, such as coordinates and angles."""


def _kind_of(operands: Iterable[Any]) -> type[Traced]:
    """Of the result of an operation."""
    kinds: set[type] = set()
    _each(lambda one: kinds.add(type(one)), list(operands))
    return Table if Table in kinds and Traced not in kinds else Traced


def _note_cast(source: Any, result: Any) -> None:
    """From a float to an integer or a narrower float, which is a step."""
    if not (_is_inexact(source) and isinstance(result, np.ndarray)):
        return
    if not _is_inexact(result) or result.itemsize < source.itemsize:
        _tracer().operations.append("astype")


def _moved(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    result = function(*_entering(args), **{key: _entering(value) for key, value in kwargs.items()})
    if function.__name__ in _CASTING and args:
        _note_cast(args[0], result)
    is_blank = function.__name__.endswith("_like")
    return _traced(result, Traced if is_blank else _kind_of([*args, *kwargs.values()]))


def _out(out: Any) -> dict[str, Any]:
    return {} if out is None else {"out": _plain(out)}


def _sum_of_products(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if "out" in kwargs:
        raise NotImplementedError  # the reference then runs untraced
    if function is np.einsum:
        spots = [at for at, value in enumerate(args) if isinstance(value, np.ndarray)]
    else:
        spots = [0, 1]

    def compute(*operands: Array) -> Any:
        given = dict(zip(spots, operands, strict=True))
        return function(*(given.get(at, value) for at, value in enumerate(args)), **kwargs)

    return _tracer().sum_of_products(compute, [np.asarray(args[at]) for at in spots])


def _is_inexact(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fc"


def _each(change: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_each(change, item) for item in value)
    return change(value)


def _plain(value: Any) -> Any:
    return _each(lambda one: one.view(np.ndarray) if isinstance(one, Traced) else one, value)


def _traced(value: Any, kind: type[Traced] = Traced) -> Any:
    def wrapped(one: Any) -> Any:
        _tracer().has_floats |= _is_inexact(one)
        is_numbers = type(one) is np.ndarray or isinstance(one, np.inexact)
        return np.asarray(one).view(kind) if is_numbers else one

    return _each(wrapped, value)


def _entering(value: Any) -> Any:
    """As plain arrays. Floats that were not traced up to here make the trace incomplete."""

    def checked(one: Any) -> Any:
        if isinstance(one, Traced):
            return one.view(np.ndarray)
        if hasattr(one, "__array__") and not isinstance(one, np.generic | type):
            _tracer().is_complete &= not _is_inexact(np.asarray(one))
        return one

    return _each(checked, value)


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
        return _made(self._real[_entering(index)], "")


def _made(result: Any, name: str) -> Any:
    """Arrays from no input, whose values the kernel has to round too."""
    tracer = _tracer()

    def rounded(one: Any) -> Any:
        if type(one) is not np.ndarray:
            return one
        tracer.makes_tables |= name not in _BLANK
        tracer.is_in_table = True
        return one.view(Traced) if name in _BLANK else tracer.constant(one).view(Table)

    return _each(rounded, result)


def stand_in(value: Any) -> Any:
    """What takes the place of a global while a reference is traced: itself, unless NumPy's."""
    if is_cached(value):  # what it has kept was never traced
        return value.__wrapped__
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
            _entering(args)
            return _made(value(*args, **kwargs), name)
        if name in _MOVERS:
            return _moved(value, args, kwargs)
        return _traced_unless_lost(value(*args, **kwargs))

    return function


def _traced_unless_lost(result: Any) -> Any:
    return _each(lambda one: one if isinstance(one, Traced) else _traced(_entering(one)), result)


def _operator(name: str, first: Any, second: Any) -> Any:
    return _tracer().operator(name, first, second)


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
    token = _active.set(tracer)
    try:
        for namespace, name, _, other in swaps:
            namespace[name] = other
        yield
    finally:
        for namespace, name, value, _ in swaps:
            namespace[name] = value
        _active.reset(token)
