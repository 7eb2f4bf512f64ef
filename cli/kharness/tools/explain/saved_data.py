"""The arrays of a reproduction: data, expected values and, where they were derived, limits."""

import io
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kharness.judge.limits import Expectation, StatedLimit
from kharness.judge.probes import OLD_CONTENTS
from kharness.reference.oracle import Oracle
from kharness.reference.plan import draw_named
from kharness.reference.survey import Survey
from kharness.tensors.dtypes import Array
from kharness.tensors.spec import Tolerance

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
        stream = io.BytesIO()
        np.save(stream, values, allow_pickle=False)
        frozen.files[f"{FOLDER}/{name}.npy"] = stream.getvalue()
        return f'{alias}.load("{name}")'

    for name, values in data.items():
        store(name, values)
        frozen.tensors[name] |= {"data": {"file": f"{FOLDER}/{name}.npy"}, "prefill": None}
    for name in survey.ignored if pattern == OLD_CONTENTS else ():
        frozen.tensors[name] |= {"role": "output", "data": None}
    for name, values in expected.items():
        frozen.expect[name] = store(f"{name}.expected", values)
        expectation = Expectation(survey, name, draw, as_format_1=oracle.variant.version == 1)
        if (limits := _derived_limits(expectation)) is not None:
            frozen.tensors[name]["tolerance"] = {"bound": store(f"{name}.limit", limits)}
    return frozen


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
