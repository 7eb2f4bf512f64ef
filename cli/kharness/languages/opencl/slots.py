"""What a kernel takes from the host, read from its expanded definition."""

from collections.abc import Iterator
from dataclasses import replace

from kharness.languages.declarations import Slot, declared
from kharness.languages.lexer import Words, enclosed, split, without_calls
from kharness.languages.opencl.arguments import opaque_kind

_TEXELS = {"imagei": "int32", "imageui": "uint32", "imageh": "float16"}


def kernel_slots(code: Words, kernel: str) -> Iterator[Slot]:
    words = without_calls(code, "__attribute__")
    for part in split(enclosed(words, words.index(kernel) + 1), ","):
        for slot in declared(part):
            if "*" in part and "const" not in part[: part.index("*")]:  # `* const` binds no data
                slot = replace(slot, qualifiers=slot.qualifiers - {"const"})
            if "*" in part or slot.is_array:
                is_local = "local" in slot.qualifiers
                yield replace(
                    slot, kind="local" if is_local else "buffer", is_raw=slot.type == "uchar"
                )
            elif (kind := opaque_kind(slot.type)) and kind != "sampler":
                yield _image(
                    replace(slot, kind="image3d" if kind == "image3d" else "image2d"), code
                )
            else:
                yield replace(slot, kind=kind or "value")


def _image(slot: Slot, code: Words) -> Slot:
    """It is read-only unless it says otherwise, and holds what its functions suggest."""
    access = slot.qualifiers & {"write_only", "read_write"} or {"read_only"}
    calls = {code[at - 2] for at, word in enumerate(code) if word == slot.name}
    dtypes = (dtype for end, dtype in _TEXELS.items() if any(c.endswith(end) for c in calls))
    return replace(slot, qualifiers=slot.qualifiers | access, dtype=next(dtypes, "float32"))
