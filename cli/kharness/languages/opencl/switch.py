"""Puts the members of a batch behind one kernel, which calls the one that an argument names.

A CPU driver generates code and runs the linker once for each kernel, and most of that cost does
not depend on the kernel's size. A GPU would gain nothing, and would give every member the
registers of the largest.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from kharness.devices.protocol import Interface, Parameter
from kharness.languages.language import Kernel, Switch
from kharness.languages.lexer import blank_comments
from kharness.languages.opencl.arguments import is_built_in_number
from kharness.languages.program import Program

# The second build that a switch needs costs as much as the code of five or six kernels.
_FEWEST_MEMBERS = 6
# A driver rearranges a whole kernel round these. One that a macro hides is still legal here.
_COOPERATION = re.compile(r"barrier|work_group|sub_group|wait_group")

Member = tuple[Program, str]


def switches(kernels: Mapping[Member, Kernel]) -> tuple[str, dict[Member, Switch]]:
    """Source to add to the batch, and the members that it launches. `kernels` are as built."""
    alike: dict[tuple[str, ...], list[Member]] = defaultdict(list)
    for member, kernel in kernels.items():
        types = _passed_as(kernel.interface)
        if types is not None and _works_alone(member[0].unit.text):
            alike[types].append(member)
    text, behind = "", {}
    for number, (types, members) in enumerate(alike.items()):
        if len(members) >= _FEWEST_MEMBERS:
            name = f"kharness_switch_{number}"
            text += "\n".join(_lines(name, types, [kernels[member].entry for member in members]))
            for case, member in enumerate(members):
                behind[member] = Switch(name, struct.pack("<2i", case, case))
    return text, behind


def _lines(name: str, types: Sequence[str], entries: Sequence[str]) -> Iterator[str]:
    """The member's number is passed twice, and the compiler cannot know that the two are equal.

    A member with undefined behaviour may be compiled to nothing, so that control runs on into
    another, which may be right. The last line then faults, rather than let the first one pass.
    """
    names = [f"kharness_{index}" for index in range(len(types))]
    declared = [f"{kind} {parameter}" for kind, parameter in zip(types, names, strict=True)]
    yield f"__kernel void {name}({', '.join([*declared, 'int2 kharness_wanted'])}) {{"
    yield "int kharness_ran = kharness_wanted.y;"
    yield "switch (kharness_wanted.x) {"
    for case, entry in enumerate(entries):
        yield f"case {case}: {entry}({', '.join(names)}); kharness_ran = {case}; break;"
    yield "}"
    # PoCL takes twice as long over a kernel with `__builtin_trap`.
    yield "if (kharness_ran != kharness_wanted.y) *(volatile __global int *)16 = 0;"
    yield "}\n"


def _passed_as(interface: Interface) -> tuple[str, ...] | None:
    """The types that hand each argument on unchanged. None if the kernel must stay apart."""
    if interface.parameters is None or interface.local_bytes or interface.group_size:
        return None
    types = tuple(map(_type_of, interface.parameters))
    return types if all(types) else None


def _type_of(parameter: Parameter) -> str:
    if parameter.kind == "buffer":
        return f"__{parameter.space} void *"
    if parameter.kind == "value" and is_built_in_number(parameter.declared):
        return parameter.declared
    return ""


@lru_cache(16)
def _works_alone(text: str) -> bool:
    return not _COOPERATION.search(blank_comments(text))
