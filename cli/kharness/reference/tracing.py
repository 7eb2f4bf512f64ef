"""Shows a tracer each operation that a reference does, with no change to the reference.

Inputs are handed over as `Traced` arrays, on which NumPy calls back for every ufunc and function.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from kharness.tensors.dtypes import Array

# Functions that compute nothing, and that do not keep a subclass by themselves.
MOVERS = frozenset(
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
_CASTING = ("array", "asarray", "ascontiguousarray")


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
        self.has_float_tables = False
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
        result = getattr(operator, name)(first, second)
        if isinstance(result, float):
            self.has_float_tables = True
            self.is_complete &= not (self.items and isinstance(result, np.generic))
        return result


ACTIVE: ContextVar[Tracer] = ContextVar("tracer")


def active_tracer() -> Tracer:
    """A reference may keep an array for a later call, which is then not traced."""
    return ACTIVE.get(None) or Tracer()


class Traced(np.ndarray[Any, np.dtype[Any]]):
    def __array_finalize__(self, source: Any) -> None:
        _note_cast(source, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        tracer, kind = active_tracer(), _kind_of([*inputs, options.get("out")])
        tracer.is_in_table = kind is Table
        tracer.operations.append(ufunc.__name__ + ("" if method == "__call__" else f".{method}"))
        operands, out = entering(inputs), options.pop("out", None)
        tracer.has_floats |= any(map(is_inexact, operands))
        options = {name: _plain(value) for name, value in options.items()}
        if method == "at" or ufunc.nout > 1:
            tracer.is_complete &= method != "at" or not is_inexact(operands[0])
            return traced(getattr(ufunc, method)(*operands, **options, **_out(out)))
        where = options.pop("where", True) if method == "__call__" else True
        result = tracer.ufunc(ufunc, method, operands, **options)
        if out is None:
            return traced(result, kind)
        if isinstance(out[0], Table):
            out[0].__class__ = kind  # type: ignore[assignment]
        if not isinstance(out[0], Traced) and is_inexact(out[0]):
            tracer.is_complete = False
        np.copyto(_plain(out[0]), result, "unsafe", where)
        return out[0]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name, tracer, kind = function.__name__, active_tracer(), _kind_of([*args, *kwargs.values()])
        tracer.is_in_table = kind is Table
        if name in _ORDERING or name in _PRODUCTS:
            tracer.operations.append(name)
        if name in _PRODUCTS:
            return traced(_sum_of_products(function, entering(args), kwargs), kind)
        if name in MOVERS or name in _ORDERING:
            return moved(function, args, kwargs)
        if name == "norm" and len(args) == 1 and kwargs.keys() <= {"axis", "keepdims"}:
            return np.sqrt(np.sum(np.abs(args[0]) ** 2, **kwargs))
        result = super().__array_function__(function, types, args, kwargs)
        return traced(entering(result), kind)

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        active_tracer().items += isinstance(item, np.generic)
        if isinstance(item, np.inexact):  # tracing a loop over single numbers would take minutes
            active_tracer().is_complete = False
        return item

    def __setitem__(self, index: Any, values: Any) -> None:
        _note_cast(values, self)
        if isinstance(self, Table) and _kind_of([self, values]) is Traced:
            self.__class__ = Traced  # type: ignore[assignment]
        super().__setitem__(index, entering(values))

    def __float__(self) -> float:
        return float(self.item())

    def item(self, *index: Any) -> Any:
        active_tracer().is_complete &= not is_inexact(self)
        return super().item(*index)

    def tolist(self) -> Any:
        active_tracer().is_complete &= not is_inexact(self)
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
    each(lambda one: kinds.add(type(one)), list(operands))
    return Table if Table in kinds and Traced not in kinds else Traced


def _note_cast(source: Any, result: Any) -> None:
    """From a float to an integer or a narrower float, which is a step."""
    if not (is_inexact(source) and isinstance(result, np.ndarray)):
        return
    if not is_inexact(result) or result.itemsize < source.itemsize:
        active_tracer().operations.append("astype")


def moved(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    result = function(*entering(args), **{key: entering(value) for key, value in kwargs.items()})
    if function.__name__ in _CASTING and args:
        _note_cast(args[0], result)
    is_blank = function.__name__.endswith("_like")
    return traced(result, Traced if is_blank else _kind_of([*args, *kwargs.values()]))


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

    return active_tracer().sum_of_products(compute, [np.asarray(args[at]) for at in spots])


def is_inexact(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fc"


def each(change: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(each(change, item) for item in value)
    return change(value)


def _plain(value: Any) -> Any:
    return each(lambda one: one.view(np.ndarray) if isinstance(one, Traced) else one, value)


def traced(value: Any, kind: type[Traced] = Traced) -> Any:
    def wrapped(one: Any) -> Any:
        active_tracer().has_floats |= is_inexact(one)
        active_tracer().has_float_tables |= kind is Table and is_inexact(one)
        is_numbers = type(one) is np.ndarray or isinstance(one, np.inexact)
        return np.asarray(one).view(kind) if is_numbers else one

    return each(wrapped, value)


def entering(value: Any) -> Any:
    """As plain arrays. Floats that were not traced up to here make the trace incomplete."""

    def checked(one: Any) -> Any:
        if isinstance(one, Traced):
            return one.view(np.ndarray)
        if hasattr(one, "__array__") and not isinstance(one, np.generic | type):
            active_tracer().is_complete &= not is_inexact(np.asarray(one))
        return one

    return each(checked, value)
