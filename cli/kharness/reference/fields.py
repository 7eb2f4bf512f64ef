"""A struct tensor as a catalogue's Python sees it, and as it gives one back."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from kharness.core.errors import InputError
from kharness.tensors.spec import Tensor


class Fields(SimpleNamespace):
    """An array for each field: `w.d` or `w["d"]`. Any other index picks elements of all."""

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return getattr(self, index)
        return Fields(**{name: values[index] for name, values in vars(self).items()})

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the struct has no field '{name}', only {', '.join(vars(self))}")


def own_part(given: Any, tensor: Tensor) -> Any:
    """A field's values, if `given` is the whole struct: a dict, `Fields` or a structured array."""
    if tensor.field is None:
        return given
    name = tensor.field.name
    if isinstance(given, SimpleNamespace):
        given = vars(given)
    names: Any = given if isinstance(given, Mapping) else None
    if isinstance(given, np.ndarray):
        names = given.dtype.names
    if not names:
        return given
    if name not in names:
        raise InputError(f"has no field '{name}', only {', '.join(map(str, names))}")
    return given[name]
