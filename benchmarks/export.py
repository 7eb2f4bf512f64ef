"""Writes a catalogue's variants as plain host-code data, for tuner.py. This step is not timed.

Usage: export.py CATALOGUE OUTPUT
"""

import pickle
import sys
from pathlib import Path

import numpy as np

from kharness.catalogue.selection import Query, select
from kharness.devices.protocol import DeviceRequest
from kharness.devices.registry import open_device
from kharness.launch.binding import bind
from kharness.tensors.dtypes import NUMPY_NAMES
from kharness.tensors.spec import Tensor


def describe(variant, kernel):
    (stage,) = variant.stages
    (call,), _ = bind(kernel, stage, variant)
    return {
        "kernel": stage.kernel,
        "source": stage.program.unit.text,
        "defines": {define.head: define.value for define in stage.program.defines},
        "global": call.work_size[0],
        "arguments": [
            value.name
            if isinstance(value, Tensor)
            else np.frombuffer(value, NUMPY_NAMES[parameter.declared])[0].item()
            for parameter, value, *_ in call.arguments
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
    device = open_device(DeviceRequest("opencl"))
    kernels, plan = {}, []
    for choice in select(Query([catalogue])).choices:
        variant, language = choice.variant(), choice.case.language
        if all(language.supports(device, feature) for feature in variant.requires):
            stage = variant.stages[0]
            key = stage.kernel, tuple(define.name for define in stage.program.defines)
            if key not in kernels:
                kernels[key] = language.build(device, stage.program, stage.kernel, optimise=True)
            plan.append(describe(variant, kernels[key]))
    Path(output).write_bytes(pickle.dumps(plan))


if __name__ == "__main__":
    main(*sys.argv[1:])
