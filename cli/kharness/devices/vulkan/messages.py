"""Reads the validation layer's messages. They name no buffer, so that is found in the module."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kharness.devices.protocol import Report
from kharness.devices.vulkan.spirv.module import Module, pointers
from kharness.devices.vulkan.spirv.numbers import ACCESS_CHAINS, Decoration, Op
from kharness.devices.vulkan.spirv.reflection import Reflection

_LINE = re.compile(r"(?:<stdin> at line |<stdin>:)(\d+)")
_OTHER_FILE = re.compile(r"occurred (?:in file|at) (?!<stdin>)(\S+(?: at line \d+)?)")
_ITEM = re.compile(r"Global invocation ID \(x, y, z\) = \(([\d, ]+?) *\)")
_INSTRUCTION = re.compile(r"Instruction Index = (\d+)")
_BINDING = re.compile(r"\(set = (\d+), binding = (\d+)")
_OVERRUN = re.compile(r"out of bounds\..*? size is (\d+).*?highest [a-z ]+\[?(\d+)")
_RACE = re.compile(r'data race was detected on the shared memory variable\s+"([^"]*)"')
_TRIMMINGS = re.compile(r"\A.*MessageID = \w+ \| |The Vulkan spec states.*", re.DOTALL)


class _Access(NamedTuple):
    instruction: int
    line: int
    variable: int
    kind: str


def report(message: str, shader: Reflection) -> Report:
    lines = tuple(map(int, _LINE.findall(message)))
    items = tuple(tuple(map(int, ids.split(","))) for ids in _ITEM.findall(message))
    kind, text = "invalid-access", " ".join(_TRIMMINGS.sub("", message).split())
    if race := _RACE.search(message):
        kind, text = "race", f"data race on the shared variable '{race[1]}'"
    elif overrun := _OVERRUN.search(message):
        suspects = _suspects(message, lines, shader.module)
        kinds = {access.kind for access in suspects}
        blocks = {access.variable for access in suspects}
        names = {shader.names(one)[0] for one in shader.module.variables if one.id in blocks}
        verb = kinds.pop() if len(kinds) == 1 else "access"
        kind = f"stray-{verb}" if verb != "access" else kind
        which = " or ".join(map(repr, sorted(filter(None, names)))) or "a buffer"
        text = f"{verb} outside {which}, at byte {int(overrun[2]):,} of {int(overrun[1]):,}"
        if source := _OTHER_FILE.search(message):  # of a ready-made module
            text += f", in {source[1]}"
    return Report(kind, text, lines, items)


def _suspects(message: str, lines: tuple[int, ...], module: Module) -> list[_Access]:
    """Old layers give the instruction and the line, new ones the binding and the line."""
    found = [one for one in _accesses(module) if not lines or one.line == lines[0]]
    if index := _INSTRUCTION.search(message):
        found = [one for one in found if one.instruction == int(index[1])] or found
    if binding := _BINDING.search(message):
        keys = (Decoration.DescriptorSet, Decoration.Binding)
        wanted = list(map(int, binding.groups()))
        found = [
            one
            for one in found
            if [module.decorations[one.variable].get(key) for key in keys] == wanted
        ]
    return found


def _accesses(module: Module) -> Iterator[_Access]:
    roots = {one.id: one.id for one in module.variables if module.is_storage_block(one)}
    line = 0
    for index, instruction in enumerate(module.instructions):
        op, words = instruction
        if op == Op.Line:
            line = words[1]
        elif op in ACCESS_CHAINS and words[2] in roots:
            roots[words[1]] = roots[words[2]]
        elif op != Op.ArrayLength:
            for pointer in roots.keys() & pointers(instruction):
                yield _Access(index, line, roots[pointer], "read" if op == Op.Load else "write")
