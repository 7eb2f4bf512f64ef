"""The baseline: Kernel Tuner's `run_kernel` on one random input, and `allclose`.

Usage: tuner.py PLAN, where PLAN comes from export.py
"""

import pickle
import runpy
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from kernel_tuner import run_kernel


@cache
def reference(file):
    return SimpleNamespace(**runpy.run_path(file))


def logical(stored, dtype, size, shape, strides, offset):
    step = stored.itemsize
    return np.ndarray(shape, dtype, stored, offset * step, [s * step for s in strides])


def check(variant, rng):
    tensors = variant["tensors"]
    stored = {name: np.zeros(size, dtype) for name, (dtype, size, *_) in tensors.items()}
    names = {"np": np, **variant["values"]}
    names |= {alias: reference(file) for alias, file in variant["references"].items()}
    for name in tensors.keys() - variant["expect"].keys():
        names[name] = logical(stored[name], *tensors[name])
        names[name][...] = rng.uniform(0, 100, names[name].shape)
    arguments = [stored[a] if isinstance(a, str) else np.uint32(a) for a in variant["arguments"]]
    results = run_kernel(
        variant["kernel"],
        variant["source"],
        variant["global"],
        arguments,
        {**variant["defines"], "block_size_x": variant["global"][0]},  # a row to a group
        lang="OpenCL",
        quiet=True,
    )
    for name, code in variant["expect"].items():
        got = logical(results[variant["arguments"].index(name)], *tensors[name])
        assert np.allclose(got, eval(code, names)), variant["defines"]


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    for each in pickle.loads(Path(sys.argv[1]).read_bytes()):
        check(each, generator)
