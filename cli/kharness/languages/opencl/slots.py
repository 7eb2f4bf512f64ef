"""What a kernel takes from the host, read from its expanded definition."""

from collections.abc import Iterator
from dataclasses import replace

from kharness.languages.declarations import BYTE_TYPES, Slot, declared
from kharness.languages.lexer import Words, enclosed, split, without_calls
from kharness.languages.opencl.arguments import opaque_kind


def kernel_slots(code: Words, kernel: str) -> Iterator[Slot]:
    words = without_calls(code, "__attribute__")
    for part in split(enclosed(words, words.index(kernel) + 1), ","):
        for slot in declared(part):
            if "*" in part and "const" not in part[: part.index("*")]:  # `* const` binds no data
                slot = replace(slot, qualifiers=slot.qualifiers - {"const"})
            if "*" in slot.qualifiers or slot.is_array:
                is_local = "local" in slot.qualifiers
                yield replace(
                    slot, kind="local" if is_local else "buffer", is_raw=slot.type in BYTE_TYPES
                )
            elif (kind := opaque_kind(slot.type)) and kind != "sampler":
                access = slot.qualifiers & {"write_only", "read_write"} or {"read_only"}
                yield replace(slot, kind=kind, qualifiers=slot.qualifiers | access)
            else:
                yield replace(slot, kind=kind or "value")
