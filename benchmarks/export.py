"""Writes a catalogue's variants as plain host-code data, for tuner.py. This step is not timed.

Usage: export.py CATALOGUE OUTPUT
"""

import pickle
import sys
from pathlib import Path

import numpy as np

from kharness.catalogue.selection import Query, select
from kharness.core.options import Options
from kharness.devices.registry import open_backend
from kharness.launch.binding import bind
from kharness.tensors.dtypes import NUMPY_NAMES
from kharness.tensors.spec import Tensor


def describe(variant, signature):
    (stage,) = variant.stages
    (launch,) = stage.launches
    return {
        "kernel": stage.kernel,
        "source": stage.program.unit.text,
        "defines": {define.head: define.value for define in stage.program.defines},
        "global": launch.global_size,
        "arguments": [
            value.name
            if isinstance(value, Tensor)
            else np.frombuffer(value, NUMPY_NAMES[parameter.declared])[0].item()
            for parameter, value, _ in bind(signature, launch, stage, variant)
        ],
        "tensors": {
            name: (t.dtype, t.layout.size, t.shape, t.layout.stride, t.layout.offset)
            for name, t in variant.tensors.items()
        },
        "values": dict(variant.values),
        "references": {alias: str(file) for alias, (file, _) in variant.references.items()},
        "expect": {name: code.text for name, code in variant.expect.items()},
    }


def main(catalogue, output):
    backend = open_backend("opencl", Options())
    signatures, plan = {}, []
    for choice in select(Query([catalogue])).choices:
        variant = choice.variant()
        if all(map(backend.supports, variant.requires)):
            stage = variant.stages[0]
            key = stage.kernel, tuple(define.name for define in stage.program.defines)
            if key not in signatures:
                built = backend.build(stage.program.text, stage.program.options)
                signatures[key] = built.kernel(stage.kernel).signature
            plan.append(describe(variant, signatures[key]))
    Path(output).write_bytes(pickle.dumps(plan))


if __name__ == "__main__":
    main(*sys.argv[1:])
