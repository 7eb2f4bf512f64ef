"""The arrays of a reproduction: data, expected values and, where they were derived, limits."""

import io
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kharness.core.results import Result
from kharness.judge.limits import Expectation, StatedLimit
from kharness.judge.probes import OLD_CONTENTS
from kharness.reference.oracle import Oracle
from kharness.reference.plan import draw_named
from kharness.reference.survey import Survey
from kharness.tensors.dtypes import Array
from kharness.tensors.spec import Tensor, Tolerance

FOLDER = "data"
LOADER = "saved.py"
_LOADER_TEXT = b'''"""Loads the arrays that were saved with this reproduction."""

from pathlib import Path

import numpy as np


def load(name):
    return np.load(Path(__file__).parent / "data" / f"{name}.npy")
'''


class Frozen(NamedTuple):
    files: dict[str, bytes]
    tensors: dict[str, dict[str, Any]]
    """For each tensor, the catalogue keys that lead to its files."""
    expect: dict[str, str]


def frozen_data(oracle: Oracle, pattern: str, alias: str) -> Frozen:
    """`alias` is the name under which the catalogue loads `LOADER`."""
    survey = Survey(oracle)
    _, data, expected, masks = draw = draw_named(survey, pattern)
    frozen = Frozen({LOADER: _LOADER_TEXT}, {name: {} for name in oracle.variant.tensors}, {})

    def store(name: str, values: Array) -> str:
        frozen.files[f"{FOLDER}/{name}.npy"] = _npy(values)
        return f'{alias}.load("{name}")'

    for name, values in data.items():
        store(name, _as_given(survey.tensors[name], values))
        frozen.tensors[name] |= {"data": {"file": f"{FOLDER}/{name}.npy"}, "prefill": None}
    for name in survey.ignored if pattern == OLD_CONTENTS else ():
        frozen.tensors[name] |= {"data": None}
        frozen.tensors.setdefault(survey.tensors[name].owner, {"data": None})["role"] = "output"
    for name, values in expected.items():
        tensor = survey.tensors[name]
        frozen.expect[name] = store(f"{name}.expected", _as_given(tensor, values))
        if name in masks:
            mask = store(f"{name}.mask", masks[name].reshape(*tensor.reference_shape, -1)[..., 0])
            frozen.expect[name] = f"np.ma.masked_array({frozen.expect[name]}, {mask})"
        expectation = Expectation(survey, name, draw, as_format_1=oracle.variant.version == 1)
        if (limits := _derived_limits(expectation)) is not None:
            frozen.tensors[name]["tolerance"] = {"bound": store(f"{name}.limit", limits)}
    return frozen


def actual_outputs(result: Result) -> dict[str, bytes]:
    """What the kernel wrote, by file name. A kernel that crashed or did not build wrote nothing."""
    outputs = result.evidence.outputs if result.evidence else {}
    return {
        f"{FOLDER}/{name}.actual.npy": _npy(_as_given(output.tensor, output.got))
        for name, output in outputs.items()
    }


def _as_given(tensor: Tensor, values: Array) -> Array:
    """Complex numbers as such."""
    return tensor.codec.for_reference(values) if tensor.codec.inner else values


def _npy(values: Array) -> bytes:
    stream = io.BytesIO()
    np.save(stream, values, allow_pickle=False)
    return stream.getvalue()


def _derived_limits(expectation: Expectation) -> Array | None:
    """Limits that depend on the reference or on how the data was made, neither of which is kept."""
    tensor, values = expectation.tensor, expectation.values
    free = np.zeros(values.size, bool)
    if not expectation.is_float:  # those that overflow, which any value satisfies
        ends = np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max
        outside = (expectation.flat < ends[0]) | (expectation.flat > ends[1])
        with np.errstate(all="ignore"):
            shares = expectation.shares(np.zeros(values.size, tensor.dtype), slice(None))
        free = outside & (shares == 0)
    plain = tensor.tolerance.stated and not (
        tensor.tolerance.bound or expectation.draw.pattern.is_harsh
    )
    if (expectation.exact or plain) and not free.any():
        return None
    expectation.refine_fully()
    with np.errstate(all="ignore"):
        limits = expectation.limit(slice(None)) - _granted(expectation)
    limits[free] = np.inf
    return np.reshape(np.nan_to_num(limits.clip(0)), values.shape)


def _granted(expectation: Expectation) -> Array:
    """What every stated tolerance of this tensor gets on top of its terms."""
    bare = replace(expectation.tensor, tolerance=Tolerance(atol=0))
    return StatedLimit(expectation.survey, bare, expectation.draw, "float32").at(slice(None))
