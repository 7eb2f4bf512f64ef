"""How many faults of `operations/` kharness finds, beside one random input and `np.allclose`.

Usage: detection.py [SEED ...]

In each case `fault: 0` is the correct kernel. A fault is found if any of its shapes fails.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from kharness.catalogue.selection import Query, select
from kharness.core.options import Options
from kharness.core.results import Status
from kharness.execution.runner import Runner
from kharness.tensors.spec import Python

TOLERANCES = {
    "allclose, NumPy's defaults": {},
    "allclose, rtol = atol = 1e-5": {"rtol": 1e-5, "atol": 1e-5},
    "allclose, rtol = atol = 1e-3": {"rtol": 1e-3, "atol": 1e-3},
}


def as_host_code_would(variant):
    """Outputs, padding and unused lanes start as zeros."""
    tensors = {
        name: replace(t, pad_value=0, lane_value=0, data=t.data or Python("0", t.place))
        for name, t in variant.tensors.items()
    }
    return replace(variant, tensors=tensors)


def is_close(result, tolerance):
    if result.evidence is None:  # it crashed, which host code would notice too
        return False
    return all(
        np.allclose(output.got, output.expected.astype(output.got.dtype), **tolerance)
        if output.got.dtype.kind == "f"
        else np.array_equal(output.got, output.expected)
        for output in result.evidence.outputs.values()
        if output.expected is not None
    )


def report(method, variants, passes):
    kernels = {(v.case, v.params["fault"]) for v in variants}
    red = {(v.case, v.params["fault"]) for v, ok in zip(variants, passes, strict=True) if not ok}
    faults = {kernel for kernel in kernels if kernel[1]}
    found, alarms = red & faults, red - faults
    print(
        f"{method:30} {len(found)} of {len(faults)} faults found, "
        f"{len(alarms)} of {len(kernels - faults)} correct kernels failed"
    )
    return sorted((faults - found) | alarms)


def main(seeds):
    selection = select(Query([Path(__file__).parent / "operations"]))
    variants = [choice.variant() for choice in selection.choices]
    with Runner() as runner:
        for seed in seeds:
            print(f"seed {seed}")
            results = runner.results(variants, Options(seed))
            for case, fault in report(
                "kharness", variants, [r.status is Status.PASS for r in results]
            ):
                print(f"  wrong: {case}[fault={fault}]")
            once = Options(seed, patterns=("mixed",), evidence="all", confirm=False)
            results = runner.results(list(map(as_host_code_would, variants)), once)
            for method, tolerance in TOLERANCES.items():
                report(method, variants, [is_close(result, tolerance) for result in results])


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [0])
