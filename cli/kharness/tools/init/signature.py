"""An entry point's arguments: the compiler's list, with what only the source says of each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kharness.devices.protocol import IMAGE_KINDS, Parameter
from kharness.languages.declarations import Slot, Types, declared
from kharness.languages.lexer import words_of


def confirmed(
    slots: Sequence[Slot], parameters: Sequence[Parameter], keep_unused: bool
) -> list[Slot]:
    """A shader's compiler drops what is unused, perhaps only with the macros that were tried."""
    unmatched, found = list(slots), {}
    twins: list[Slot] = []
    for parameter in parameters:
        names = {parameter.name, *parameter.aliases}
        slot = next((one for one in unmatched if names & set(_names(one))), None)
        if slot:
            unmatched.remove(slot)
            found[slot] = _corrected(slot, parameter)
            if parameter.is_several:  # one tensor serves them all
                twins += [one for one in unmatched if one.block in names]
        else:
            slot = _slot_for(parameter)
            found[slot] = slot
    kept = (one for one in slots if one in found or (keep_unused and one not in twins))
    in_source = [found.get(one, one) for one in kept]
    return in_source + [one for one in found if one not in slots]


def through_typedefs(slot: Slot, types: Types) -> Slot:
    """A typedef may hide that an argument is a pointer or an image."""
    for kind in IMAGE_KINDS:
        if slot.kind == "value" and types.resolved(slot.type) == f"{kind}_t":
            return replace(slot, kind=kind)
    if slot.kind != "value" or slot.type not in types.pointers:
        return slot
    qualifiers = types.pointers[slot.type]
    return replace(slot, kind="local" if "local" in qualifiers else "buffer", qualifiers=qualifiers)


def _names(slot: Slot) -> Iterator[str]:
    yield slot.name
    if slot.block:
        yield slot.block if slot.kind == "buffer" else f"{slot.block}.{slot.name}"


def _corrected(slot: Slot, parameter: Parameter) -> Slot:
    """The source may seem to pass by value what the compiler knows for memory."""
    if slot.kind == "value" and parameter.kind != "value":
        return replace(slot, kind=parameter.kind)
    return slot


def _slot_for(parameter: Parameter) -> Slot:
    read = next(declared([*words_of(parameter.declared), "_"]), None)
    return Slot(
        parameter.name,
        parameter.kind,
        read.type if read else "",
        frozenset({parameter.space}),
        is_array=bool(read and read.is_array),
        dtype=parameter.dtype,
        is_hidden=True,
    )
