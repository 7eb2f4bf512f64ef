"""The float type in which a kernel computes an output, which need not be the type it stores."""

from collections.abc import Callable, Mapping

import numpy as np

from kharness.core.arithmetic import Arithmetic
from kharness.launch.memory import DeviceMemory
from kharness.tensors.dtypes import Arrays, bits, is_float
from kharness.tensors.poison import Fill
from kharness.tensors.spec import Tensor

# For each narrow type, the float whose steps are as long, or a little longer, near 1.
_NARROW = {
    **dict.fromkeys(("float16", "unorm16", "snorm16"), "float16"),
    **dict.fromkeys(("bfloat16", "unorm8", "snorm8"), "bfloat16"),
}


def _narrow_stores(tensors: Mapping[str, Tensor]) -> dict[str, str]:
    written = (tensor for tensor in tensors.values() if tensor.role != "input")
    return {tensor.name: _NARROW[tensor.element] for tensor in written if tensor.element in _NARROW}


def precision_of(tensor: Tensor, arithmetic: Arithmetic, tensors: Mapping[str, Tensor]) -> str:
    if tensor.tolerance.precision:
        return tensor.tolerance.precision
    if tensor.name in arithmetic.through_halves:
        stores = _narrow_stores(tensors)
        others = [kind for name, kind in stores.items() if name != tensor.name]
        return "bfloat16" if "bfloat16" in (others or stores.values()) else "float16"
    if arithmetic.half:
        return "float16"
    if tensor.dtype == "float64" or not (is_float(tensor.dtype) or arithmetic.has_floats):
        return "float64"
    return "float32"


def through_halves(memory: DeviceMemory, data: Callable[[], Arrays]) -> frozenset[str]:
    """The tensors that a launch changes while it has a narrow one that an earlier launch wrote.

    It is found by running ever longer prefixes of the pipeline.
    """
    tensors = memory.variant.tensors
    coarse = set(_narrow_stores(tensors))
    steps = [
        (index, launches)
        for index, calls in enumerate(memory.stages)
        for launches in sorted({1, len(calls)})
    ]
    if not coarse or len(steps) == 1:
        return frozenset()
    given, found = data(), set[str]()
    before = memory.run(given, Fill.SMALL, stages=0).kept().outputs
    written = {name: np.zeros(values.shape, bool) for name, values in before.items()}
    for index, launches in steps:
        after = memory.run(given, Fill.SMALL, stages=index + 1, launches=launches).kept().outputs
        changed = {name: bits(values) != bits(before[name]) for name, values in after.items()}
        bound = {name for name in tensors if memory.binds(index, name)}
        # What a launch goes on writing elsewhere, such as the next batch, it does not read.
        is_read = any(
            (written[name] & changed[name]).any() if changed[name].any() else written[name].any()
            for name in (coarse | found) & bound
        )
        for name in changed:
            written[name] |= changed[name]
            if is_read and changed[name].any():
                found.add(name)
        before = after
    return frozenset(found)
