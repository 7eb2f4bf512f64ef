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
from typing import NamedTuple

from kharness.devices import protocol
from kharness.devices.protocol import Device, Interface, Parameter
from kharness.languages.language import Kernel, Switch
from kharness.languages.lexer import without_comments, words_of
from kharness.languages.opencl import arguments
from kharness.languages.program import Program

# The second build that a switch needs costs as much as the code of five or six kernels.
_FEWEST_MEMBERS = 6
# A driver rearranges a whole kernel round these. One that a macro hides is still legal here.
_COOPERATION = re.compile(r"barrier|work_group|sub_group|wait_group")
# LLVM's time grows faster than a function's size: 24 unrolled matrix products take a third longer
# behind a switch than apart. Such code comes from this pragma, or from a long source.
_UNROLLING = "unroll"
_MOST_WORDS = 5000
_GLOBAL = "__global void *"
_MEASURE = -1
# PoCL keeps the private arrays of every member, for every work-item of a group, on one stack.
# Its size depends on `ulimit -s` wherever the binary is loaded, and with musl is only 128 KiB.
_MOST_STACK = 96 << 10
_LARGEST_GROUP = 4096
_MEASURED_ITEMS = 64

Member = tuple[Program, str]


class Group(NamedTuple):
    """Members that take the same types, and the name of their switch."""

    entry: str
    types: tuple[str, ...]
    members: Sequence[Member]

    def switches(self) -> dict[Member, Switch]:
        return {one: Switch(self.entry, _choice(case)) for case, one in enumerate(self.members)}


def groups_of(kernels: Mapping[Member, Kernel]) -> list[Group]:
    alike: dict[tuple[str, ...], list[Member]] = defaultdict(list)
    for member, kernel in kernels.items():
        types = _passed_as(kernel.interface)
        if _GLOBAL in types and _is_small_and_solitary(member[0].unit.text):
            alike[types].append(member)
    return [
        Group(f"kharness_switch_{number}", types, members)
        for number, (types, members) in enumerate(alike.items())
        if len(members) >= _FEWEST_MEMBERS
    ]


def source(groups: Sequence[Group], kernels: Mapping[Member, Kernel]) -> str:
    """To follow the batch."""
    return "".join(f"{line}\n" for group in groups for line in _lines(group, kernels))


def _lines(group: Group, kernels: Mapping[Member, Kernel]) -> Iterator[str]:
    """The member's number is passed twice, and the compiler cannot know that the two are equal.

    A member with undefined behaviour may be compiled to nothing, so that control runs on into
    another, which may be right. The last line then faults, rather than let the first one pass.
    """
    names = [f"kharness_{index}" for index in range(len(group.types))]
    declared = [f"{kind} {name}" for kind, name in zip(group.types, names, strict=True)]
    here = "(size_t)__builtin_frame_address(0)"
    yield f"__attribute__((__noinline__)) size_t {group.entry}_top(void) {{ return {here}; }}"
    yield f"__kernel void {group.entry}({', '.join(declared)}, int2 kharness_wanted) {{"
    yield "int kharness_ran = kharness_wanted.y;"
    yield "switch (kharness_wanted.x) {"
    for case, member in enumerate(group.members):
        call = f"{kernels[member].entry}({', '.join(names)})"
        yield f"case {case}: {call}; kharness_ran = {case}; break;"
    answer = f"*(__global ulong *){names[group.types.index(_GLOBAL)]}"
    yield f"case {_MEASURE}: {answer} = {here} - {group.entry}_top();"
    yield "}"
    # PoCL takes twice as long over a kernel with `__builtin_trap`.
    yield "if (kharness_ran != kharness_wanted.y) *(volatile __global int *)16 = 0;"
    yield "}"


def fits_the_stack(device: Device, program: int, group: Group) -> bool:
    """No driver tells how much private memory a kernel has, so the switch measures its own."""
    for_one = _stack_bytes(device, program, group, 1)
    if not 0 < for_one <= _MOST_STACK // 8:  # so that the next launch takes under 1 MiB
        return False
    for_many = _stack_bytes(device, program, group, _MEASURED_ITEMS)
    for_each = (for_many - for_one) / (_MEASURED_ITEMS - 1)
    return for_each >= 0 and for_one + for_each * _LARGEST_GROUP <= _MOST_STACK


def _stack_bytes(device: Device, program: int, group: Group, items: int) -> int:
    """0 if it cannot be told."""
    depth = bytearray(8)
    handle = device.allocate(protocol.Buffer(len(depth)))
    try:
        device.write(handle, memoryview(depth))
        whole = protocol.Range(handle, 0, len(depth))
        values = (whole if "*" in kind else arguments.zeros(kind) for kind in group.types)
        given = (*values, _choice(_MEASURE))
        device.dispatch([protocol.Dispatch(program, group.entry, given, (items,), (items,))])
        device.read(handle, memoryview(depth))
    except (protocol.BuildError, protocol.LaunchRefused, protocol.Unsupported):
        return 0
    finally:
        device.release(handle)
    return int.from_bytes(depth, "little")


def _choice(case: int) -> bytes:
    return struct.pack("<2i", case, case)


def _passed_as(interface: Interface) -> tuple[str, ...]:
    """The types that hand each argument on unchanged. Empty if the kernel must stay apart."""
    if interface.parameters is None or interface.local_bytes or interface.group_size:
        return ()
    types = tuple(map(_type_of, interface.parameters))
    return types if all(types) else ()


def _type_of(parameter: Parameter) -> str:
    if parameter.kind == "buffer":
        return f"__{parameter.space} void *"
    if parameter.kind == "value" and arguments.is_built_in_number(parameter.declared):
        return parameter.declared
    return ""


@lru_cache(16)
def _is_small_and_solitary(text: str) -> bool:
    code = without_comments(text)
    is_small = _UNROLLING not in code and len(words_of(code)) <= _MOST_WORDS
    return is_small and not _COOPERATION.search(code)
