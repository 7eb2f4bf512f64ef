"""Writes outside an output's logical elements, and writes to inputs."""

import numpy as np

from kharness.core.results import Finding, Kind
from kharness.core.words import counted
from kharness.judge.elements import plain, spelled
from kharness.launch.memory import BODY, Damage, DeviceMemory, Region
from kharness.tensors.poison import Fill
from kharness.tensors.sharing import SPARE

PLACES = {
    "before": "memory before the start of '{}'",
    "after": "memory past the end of '{}'",
    "padding": "the padding of '{}'",
    "lanes": "the unused lanes of '{}'",
    "gaps": "the gaps in '{}'",
    SPARE: "the spare bytes of '{}'",
    BODY: "the input '{}'",
}


def place_of(region: Region, memory: DeviceMemory) -> str:
    tensor = memory.variant.tensors[region.tensor]
    is_of_buffer = region.part in ("before", "after", SPARE)
    return PLACES[region.part].format(tensor.buffer if is_of_buffer else tensor.name)


def damage_finding(damage: Damage, fill: Fill, memory: DeviceMemory) -> Finding:
    (name, part), positions, values = damage
    tensor = memory.variant.tensors[name]
    pick = -1 if part == "before" else 0
    position = int(positions[pick])
    details = {"count": positions.size, "region": part, "value": plain(values[pick])}
    if part == SPARE:
        where, details["position"] = f"first at byte {position}", position
    elif part in ("before", "after", "gaps"):
        where = f"nearest at element {position} of a buffer of {memory.element_count(name)}"
        details["position"] = position
    else:
        index = tensor.layout.index_of(position)
        if part == BODY:
            index = tuple(map(int, np.unravel_index(position, tensor.shape)))
        where = f"first at {tensor.label(index)}, where the shape is {tensor.shape[: len(index)]}"
        details["index"] = list(index)
    owner = memory.poison_owner(values[pick], fill)
    copied = f", the poison of '{owner}'" if owner else ""
    kind = Kind.INPUT_MODIFIED if part == BODY else Kind.STRAY_WRITE
    message = f"{counted(positions.size, 'value')} written to {place_of(damage.region, memory)}"
    if part == "lanes" and tensor.lanes_are_expected:
        kind = Kind.MISMATCH
        lanes = counted(positions.size, "unused lane")
        message = f"'lane_value: {tensor.lane_value}' does not hold in {lanes} of '{name}'"
    return Finding(
        kind,
        message,
        name,
        notes=(f"{where}: now {spelled(plain(values[pick]))}{copied}",),
        details=details,
    )
