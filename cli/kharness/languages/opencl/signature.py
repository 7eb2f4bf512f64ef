"""A kernel's parameters, for a driver that does not report them.

They are read from the source, in the branches of `#if` that the compiler says it takes. The
compiler then confirms the reading: the source is built once more with that declaration at its end,
which is an error unless every type agrees.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from kharness.devices.protocol import Device, Parameter
from kharness.languages.declarations import Slot, Types
from kharness.languages.lexer import Words, enclosed, without_calls
from kharness.languages.opencl.branches import decided
from kharness.languages.opencl.slots import kernel_slots
from kharness.languages.program import Program

_SPACES = ("global", "constant", "local")


class Reading(NamedTuple):
    parameters: tuple[Parameter, ...]
    declaration: str


def read_signature(device: Device, program: Program, entry: str) -> Reading | None:
    """Raises BuildError."""
    from kharness.languages.liveness import live_definitions  # most runs never need pcpp

    live = live_definitions(decided(device, program), entry, {})
    items = [without_calls(item.words, "__attribute__") for item in live]
    definition = next((item for item in items if _defines(item, entry)), None)
    if definition is None:
        return None
    types = Types([word for item in items for word in item])
    parameters = tuple(_parameter(slot, types) for slot in kernel_slots(definition, entry))
    listed = " ".join(enclosed(definition, definition.index(entry) + 1))
    return Reading(parameters, f"__kernel void {entry}({listed});")


def with_declarations(program: Program, readings: Iterable[Reading]) -> Program:
    text = "\n".join([program.unit.text, *(reading.declaration for reading in readings), ""])
    return replace(program, unit=replace(program.unit, text=text))


def _defines(item: Words, entry: str) -> bool:
    return "{" in item and (entry, "(") in pairwise(item[: item.index("{")])


def _parameter(slot: Slot, types: Types) -> Parameter:
    """As a driver gives it: with the type's name as it is written, and images as values."""
    is_pointer = slot.kind in ("buffer", "local")
    if not (is_pointer or slot.type in types.pointers):
        return Parameter(slot.name, "value", slot.type)
    qualifiers = slot.qualifiers if is_pointer else types.pointers[slot.type]
    space = next((space for space in _SPACES if space in qualifiers), "global")
    declared = f"{slot.type}*" if is_pointer else slot.type
    return Parameter(slot.name, "local" if space == "local" else "buffer", declared, space)
