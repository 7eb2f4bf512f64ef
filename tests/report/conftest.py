"""Results made by hand, as a merged report has them: no device is needed."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from kharness.core.errors import Place
from kharness.core.results import Evidence, Finding, Output, Result, Status
from kharness.tensors.layout import make_layout
from kharness.tensors.spec import Tensor


def _sweep(outcome, case="k/case", **axes):
    """A result for each combination. `outcome` gives findings, true for a mismatch, or a status."""
    results = []
    for values in product(*axes.values()):
        params = dict(zip(axes, values, strict=True))
        found = outcome(**params)
        status = found if isinstance(found, Status) else Status.FAIL if found else Status.PASS
        findings = found if isinstance(found, tuple) else ()
        if status is Status.FAIL and not findings:
            findings = (Finding("mismatch", "3 of 9 values in 'dst' are out of tolerance", "dst"),)
        if any(finding.kind == "error" for finding in findings):
            status = Status.ERROR
        id = f"{case}[{','.join(f'{name}={value}' for name, value in params.items())}]"
        rest = {"kernels": ("entry",), "findings": findings, "rerun": f"kharness run -k '{id}'"}
        results.append(Result(id, status, params, case, Place("k.yaml", 3), **rest))
    return tuple(results)


@pytest.fixture
def sweep():
    return _sweep


def _with_arrays(result, expected, got, axes=()):
    layout = make_layout(got.shape, ((0, 0),) * got.ndim, axes, None)
    tensor = Tensor("dst", str(got.dtype), "output", layout, Place("k.yaml"), axes)
    output = Output(tensor, got, expected, np.asarray(got != expected), np.zeros(got.shape, bool))
    return replace(result, evidence=Evidence("mixed", {}, {"dst": output}, {}))


@pytest.fixture
def failure(sweep):
    return sweep(lambda W: True, W=[1])[0]


@pytest.fixture
def with_arrays():
    return _with_arrays
