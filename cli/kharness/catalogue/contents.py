"""Resolves what a tensor, or a struct's field, holds: its type, its data and its tolerance."""

import math
import os
from typing import Any

import numpy as np

from kharness.catalogue.document import KeyPath
from kharness.catalogue.schema import DataModel, FileModel, ValuesModel
from kharness.catalogue.scope import Scope
from kharness.core.errors import shown
from kharness.core.files import is_file
from kharness.core.limits import Limit
from kharness.tensors.codec import Codec, codec_for
from kharness.tensors.dtypes import is_float
from kharness.tensors.poison import Content
from kharness.tensors.spec import Data, DataFile, Generated, Python, Tolerance


def data_file(raw: DataModel | FileModel, path: KeyPath, scope: Scope) -> DataFile:
    at = (*path, "file")
    file = scope.file(raw.file or "", at)
    if not is_file(file):
        problem = "is not a plain file" if os.path.lexists(file) else "does not exist"
        raise scope.error(f"data file '{shown(file)}' {problem}", at)
    if file.suffix.lower() not in (".npy", ".npz"):  # those may hold wider types, or more arrays
        what = f"data file '{shown(file)}' has {{}} bytes"
        Limit.MAX_TENSOR_BYTES.enforce(file.stat().st_size, what, scope.locate(at))
    member = raw.member and scope.text(raw.member, (*path, "member"))
    return DataFile(file, scope.locate(at), member)


class ContentResolver:
    def __init__(self, model: ValuesModel, path: KeyPath, scope: Scope) -> None:
        self.model, self.path, self.scope = model, path, scope

    @property
    def has_data(self) -> bool:
        return self.model.data is not None or self.model.prefill is not None

    def codec(self) -> Codec:
        path = (*self.path, "dtype")
        return self.scope.at(path, codec_for, self.scope.text(self.model.dtype or "", path))

    def content(self, raw: Any, key: str, codec: Codec | None = None) -> Content:
        """What padding or lanes hold. With a codec, a number has to fit it."""
        path = (*self.path, key)
        value = raw if raw in ("finite", "poison") else self.scope.value(raw, path)
        if value is None or value in ("finite", "poison"):
            return "finite" if value == "finite" else "poison"
        number = self.scope.number(value, path) or 0
        if codec:
            self.scope.at(path, codec.checked, number)
        return number

    def data(self, codec: Codec, is_read: bool) -> Data | None:
        model = self.model
        if is_read and model.prefill is not None:
            message = "'prefill' is for outputs; give an input 'data'"
            raise self.scope.error(message, (*self.path, "prefill"))
        path = (*self.path, "data" if model.prefill is None else "prefill")
        raw = model.data if model.prefill is None else model.prefill
        if raw is None:
            return self._generated(DataModel(), codec) if is_read else None
        if not isinstance(raw, DataModel):
            return Python(_python(raw), self.scope.locate(path))
        if raw.file is not None:
            return data_file(raw, path, self.scope)
        if raw.member is not None:
            raise self.scope.error("'member' needs a 'file'", (*path, "member"))
        return self._generated(raw, codec)

    def _generated(self, raw: DataModel, codec: Codec) -> Generated:
        path = (*self.path, "data")
        low = self.scope.number(raw.min, (*path, "min"))
        high = self.scope.number(raw.max, (*path, "max"))
        given = [bound for bound in (low, high) if bound is not None]
        if given != sorted(given) or not all(map(math.isfinite, given)):
            raise self.scope.error("'data' needs finite bounds, with min no more than max", path)
        for bound in given:
            self.scope.at(path, codec.checked, bound)
        if codec.bounds:
            least, most = codec.bounds
            low, high = least if low is None else low, most if high is None else high
            if codec.is_normalised:  # inward, so that rounding takes no value out of the range
                steps = 1 / float(codec.spacing(np.zeros(1))[0])
                low = math.ceil(round(low * steps, 6)) / steps
                high = max(low, math.floor(round(high * steps, 6)) / steps)
            return Generated(low, high)
        return Generated(low, high, tuple(raw.special) if is_float(codec.dtype) else ())

    def tolerance(self) -> Tolerance:
        raw, scope = self.model.tolerance, self.scope
        if raw is None or raw == "exact":
            return Tolerance(exact=raw == "exact")
        path = (*self.path, "tolerance")
        terms = {
            key: scope.number(getattr(raw, key), (*path, key)) for key in ("ulp", "rtol", "atol")
        }
        for key, term in terms.items():
            if term is not None and not 0 <= term < math.inf:
                raise scope.error(f"'{key}' must be finite and not negative", (*path, key))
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
            precision=raw.precision and self._precision(raw.precision, (*path, "precision")),
            **terms,
        )

    def _precision(self, raw: str, path: KeyPath) -> str:
        name = self.scope.at(path, codec_for, self.scope.text(raw, path)).name
        if not is_float(name) and name != "bfloat16":
            raise self.scope.error("'precision' must be a float type", path)
        return name


def _python(raw: Any) -> str:
    """Literal data as one Python expression; strings in it already are expressions."""
    return f"[{', '.join(map(_python, raw))}]" if isinstance(raw, list) else str(raw)
