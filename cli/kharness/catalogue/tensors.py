"""Resolves a case's tensor entries for one variant."""

import math
from pathlib import Path
from typing import Any

from kharness.catalogue.document import KeyPath
from kharness.catalogue.schema import DataModel, TensorModel
from kharness.catalogue.scope import Scope
from kharness.core.errors import shown, suggestion
from kharness.core.limits import Limit
from kharness.tensors.dtypes import canonical, convert, is_float
from kharness.tensors.layout import Layout, Padding, make_layout
from kharness.tensors.poison import Content
from kharness.tensors.spec import IMAGE_RANKS, Data, Generated, Python, Tensor, Tolerance

_STORAGES = ("buffer", *IMAGE_RANKS)


class TensorResolver:
    def __init__(self, name: str, model: TensorModel, scope: Scope, folder: Path) -> None:
        self.name, self.model, self.scope, self.folder = name, model, scope, folder

    def _path(self, *keys: str | int) -> KeyPath:
        return ("tensors", self.name, *keys)

    def resolve(self, dense: bool) -> Tensor:
        """The tensor; with `dense`, less any padding that holds only poison."""
        model, scope = self.model, self.scope
        dtype = self._dtype(model.dtype or "", "dtype")
        writable = scope.flag(model.pad_writable, self._path("pad_writable"))
        pad_value = self._content(model.pad_value, "pad_value", dtype)
        tensor = Tensor(
            name=self.name,
            dtype=dtype,
            role=model.role,
            layout=self._layout(dense and pad_value == "poison" and not writable),
            place=scope.locate(self._path()),
            axes=tuple(model.axes),
            storage=scope.text(model.storage, self._path("storage")),
            filter=model.filter,
            pad_value=pad_value,
            lane_value=self._content(model.lane_value, "lane_value", dtype),
            pad_writable=writable,
            data=self._data(dtype),
            tolerance=self._tolerance(),
            sizes=tuple(map(str, model.shape)) if isinstance(model.shape, list) else (),
        )
        what = f"tensor '{self.name}' needs {{}} bytes"
        Limit.MAX_TENSOR_BYTES.enforce(tensor.nbytes, what, tensor.place)
        self._check_storage(tensor)
        return tensor

    def _dtype(self, raw: str, *keys: str) -> str:
        path = self._path(*keys)
        return self.scope.at(path, canonical, self.scope.text(raw, path))

    def _layout(self, dense: bool) -> Layout:
        model, scope = self.model, self.scope
        shape = scope.sizes(model.shape, self._path("shape"))
        if model.axes and not len(shape) == len(model.axes) == len(set(model.axes)):
            message = f"'axes' needs {len(shape)} different names, one per axis of the shape"
            raise scope.error(message, self._path("axes"))
        padding = ((0, 0),) * len(shape)
        if model.padding is not None and not dense:
            padding = self._padding(len(shape)) or padding
        path = self._path("layout")
        text = None if model.layout is None else scope.text(model.layout, path)
        return scope.at(path, make_layout, shape, padding, tuple(model.axes), text)

    def _padding(self, rank: int) -> Padding | None:
        path = self._path("padding")
        if (value := self.scope.value(self.model.padding, path)) is None:
            return None
        rows = value if isinstance(value, list | tuple) else [value]
        pairs = [self.scope.whole(row, path, 0) for row in rows]
        if len(pairs) != rank or any(len(pair) != 2 for pair in pairs):
            message = f"'padding' needs one [before, after] pair for each of the {rank} axes"
            raise self.scope.error(message, path)
        return tuple((before, after) for before, after in pairs)

    def _check_storage(self, tensor: Tensor) -> None:
        path = self._path("storage")
        if tensor.storage not in _STORAGES:
            hint = suggestion(tensor.storage, _STORAGES)
            raise self.scope.error(f"unknown storage '{tensor.storage}'{hint}", path)
        if rank := IMAGE_RANKS.get(tensor.storage):
            dims = tensor.layout.storage_shape
            if len(dims) not in (rank, rank + 1) or tensor.channels not in (1, 2, 4):
                raise self.scope.error(
                    f"an {tensor.storage} needs {rank} storage dimensions, then 1, 2 or 4 lanes; "
                    f"the layout of '{self.name}' gives {dims}",
                    path,
                )
            if tensor.itemsize > 4:
                raise self.scope.error(f"an image cannot hold {tensor.dtype}", path)

    def _content(self, raw: Any, key: str, dtype: str) -> Content:
        path = self._path(key)
        value = raw if raw in ("finite", "poison") else self.scope.value(raw, path)
        if value is None or value in ("finite", "poison"):
            return "finite" if value == "finite" else "poison"
        number = self.scope.number(value, path) or 0
        self.scope.at(path, convert, number, dtype)
        return number

    def _data(self, dtype: str) -> Data | None:
        model = self.model
        is_read = model.role in ("input", "inout")
        if is_read and model.prefill is not None:
            message = "'prefill' is for outputs; give an input 'data'"
            raise self.scope.error(message, self._path("prefill"))
        key = "data" if model.prefill is None else "prefill"
        raw = model.data if model.prefill is None else model.prefill
        if raw is None:
            return Generated() if is_read else None
        if not isinstance(raw, DataModel):
            return Python(_python(raw), self.scope.locate(self._path(key)))
        if raw.file is None:
            return self._generated(raw, dtype)
        path = self._path("data", "file")
        file = (self.folder / self.scope.text(raw.file, path)).resolve()
        if not file.is_file():
            raise self.scope.error(f"data file '{shown(file)}' does not exist", path)
        return file

    def _generated(self, raw: DataModel, dtype: str) -> Generated:
        path = self._path("data")
        low = self.scope.number(raw.min, (*path, "min"))
        high = self.scope.number(raw.max, (*path, "max"))
        given = [bound for bound in (low, high) if bound is not None]
        if given != sorted(given) or not all(map(math.isfinite, given)):
            raise self.scope.error("'data' needs finite bounds, with min no more than max", path)
        for bound in given:
            self.scope.at(path, convert, bound, dtype)
        return Generated(low, high, tuple(raw.special) if is_float(dtype) else ())

    def _tolerance(self) -> Tolerance:
        raw, scope = self.model.tolerance, self.scope
        if raw is None or raw == "exact":
            return Tolerance(exact=raw == "exact")
        path = self._path("tolerance")
        terms = {
            key: scope.number(getattr(raw, key), (*path, key)) for key in ("ulp", "rtol", "atol")
        }
        for key, term in terms.items():
            if term is not None and not 0 <= term < math.inf:
                raise scope.error(f"'{key}' must be finite and not negative", (*path, key))
        precision = raw.precision and self._dtype(raw.precision, "tolerance", "precision")
        if precision and not is_float(precision):
            raise scope.error("'precision' must be a float type", (*path, "precision"))
        factor = scope.number(raw.factor, (*path, "factor"))
        if factor is not None and not 0 < factor < math.inf:
            raise scope.error("'factor' must be finite and above 0", (*path, "factor"))
        if factor is not None and (raw.bound or any(term is not None for term in terms.values())):
            message = "'factor' multiplies the default limit, which the other terms replace"
            raise scope.error(message, (*path, "factor"))
        return Tolerance(
            factor=factor or 1.0,
            exact=scope.flag(raw.exact, (*path, "exact")),
            bound=Python(raw.bound, scope.locate((*path, "bound"))) if raw.bound else None,
            precision=precision,
            **terms,
        )


def _python(raw: Any) -> str:
    """Literal data as one Python expression; strings in it already are expressions."""
    return f"[{', '.join(map(_python, raw))}]" if isinstance(raw, list) else str(raw)
