"""Guesses at how a kernel uses each tensor, and at what the tensor holds."""

import re
from collections.abc import Collection, Sequence

from kharness.catalogue.placeholders import PLACEHOLDER
from kharness.languages.declarations import Slot
from kharness.languages.lexer import Words, enclosed
from kharness.tensors.dtypes import NUMPY_NAMES

_READ_ONLY = {"const", "constant", "read_only", "readonly"}
_WRITE_ONLY = {"write_only", "writeonly"}
_UPDATES = ("+=", "-=", "*=", "/=", "|=", "&=", "^=", "++", "--")
_OUTPUT_NAME = re.compile(r"dst|dest|out|result", re.IGNORECASE)


def roles(slots: Sequence[Slot], code: Words) -> list[str]:
    """A role for each tensor. Failing all signs of an output, the last that can be one is."""
    found = [_role(slot, code) for slot in slots]
    if slots and not {"output", "inout"} & set(found):
        writable = [i for i, slot in enumerate(slots) if not slot.qualifiers & _READ_ONLY]
        found[(writable or [-1])[-1]] = "output"
    return found


def _role(slot: Slot, code: Words) -> str:
    if code.count(slot.name) == 1 and slot.kind != "buffer":  # declared, and then never used
        return "input"
    if slot.qualifiers & _WRITE_ONLY:
        return "output"
    if slot.qualifiers & _READ_ONLY:
        return "input"
    if "read_write" in slot.qualifiers:
        return "inout"
    uses = {_use(code, at) for at, word in enumerate(code) if word == slot.name}
    if "update" in uses or {"read", "write"} <= uses:
        return "inout"
    named_so = "read" not in uses and _OUTPUT_NAME.search(slot.name)
    return "output" if "write" in uses or named_so else "input"


def _use(code: Words, at: int) -> str:
    call, depth = "", 0
    for index in range(at - 1, 0, -1):
        depth += (code[index] in (")", "]")) - (code[index] in ("(", "["))
        if depth < 0 or code[index] == ";":
            call = code[index - 1] if code[index] == "(" else ""
            first = set(code[index + 1 : at]) <= {"&"}
            break
    if re.match(r"atom|imageAtomic", call) and first:
        return "update"
    if list(code[at + 1 : at + 2]) != ["["]:
        stores = call.startswith("vstore") or (call == "imageStore" and first)
        return "write" if stores else "read" if re.match(r"vload|imageLoad", call) else ""
    index_words = enclosed(code, at + 1)
    after = [*code[at + len(index_words) + 3 : at + len(index_words) + 6], "", "", ""]
    operator = after[2] if after[0] == "." else after[0]
    if not index_words or code[at - 1] == "&":
        return "write" if call.startswith("vstore") else ""
    return "write" if operator == "=" else "update" if operator in _UPDATES else "read"


def dtype_of(type_name: str, type_macros: Collection[str]) -> str:
    """The element type as catalogue text, where the parameter `dtype` sets the type macros."""
    scalar = type_name.rstrip("0123456789")
    if type_name in type_macros or scalar in type_macros:
        return "$dtype"
    return NUMPY_NAMES.get(scalar, PLACEHOLDER)
