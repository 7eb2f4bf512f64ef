"""Diagnoses made-up outputs, with no device: a reference, and NumPy in place of a kernel."""

import json

import numpy as np
import pytest

from kharness.core.results import Output
from kharness.judge.diagnosis import clues
from kharness.judge.diagnosis.faults import Faults
from kharness.judge.limits import Expectation
from kharness.reference.oracle import Oracle
from kharness.reference.survey import Survey


class Bench:
    def __init__(self, variant, pattern):
        survey = Survey(Oracle(variant, seed=0))
        draw = survey.draw(pattern)
        self.tensor = variant.tensors["dst"]
        self.expectation = Expectation(survey, "dst", draw)
        self.src, self.want = draw.data["src"], self.expectation.values

    def clues(self, kernel, kind="mismatch"):
        """`kernel` is a function of `src`, or the output of one that ignores its input."""

        def launch(data):
            got = kernel(data["src"]) if callable(kernel) else kernel
            return {"dst": np.asarray(got).astype(self.tensor.dtype)}

        with np.errstate(all="ignore"):
            got = launch({"src": self.src})["dst"]
            wrong = self.expectation.compare(got).wrong
            if wrong is None:
                return None
            output = Output(self.tensor, got, self.want, wrong, wrong & (kind == "unwritten"))
            faults = Faults(kind, output, wrong, self.expectation, launch)
            self.remainders = faults.remainders
            return list(clues(faults))


@pytest.fixture
def bench(project):
    def make(sizes, expect="src * 3 + 1", dtype="float32", pattern="mixed", **tensors):
        """`sizes` maps parameters to lengths; their lower-case names are the axes."""
        shared = {"shape": list(sizes), "axes": [name.lower() for name in sizes], "dtype": dtype}
        case = {
            "name": "made_up",
            "backend": "opencl",
            "source": "k.cl",
            "kernel": "k",
            "params": sizes,
            "tensors": {
                "src": shared | tensors.get("src", {}),
                "dst": shared | {"role": "output"} | tensors.get("dst", {}),
            },
            "global": [1],
            "expect": {"dst": expect},
        }
        project.write("k.cl", "kernel void k() {}")
        project.write("k.yaml", json.dumps({"version": 1, "cases": [case]}))
        return Bench(project.variants("k.yaml")[0], pattern)

    return make
