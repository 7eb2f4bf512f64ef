"""Patches a module so that the guard zones lie inside each buffer's bound range.

A robust device drops accesses outside the range, and nothing would show them. So the range starts
one guard zone early, and every member of a storage block moves back by as much. The range also
ends late, and each `.length()` has that taken off again.
"""

from math import lcm

from kharness.devices.vulkan.spirv.blocks import storage_members
from kharness.devices.vulkan.spirv.module import Instruction, Module
from kharness.devices.vulkan.spirv.numbers import Decoration, Op
from kharness.languages.language import GuardZones
from kharness.languages.vulkan.editing import Editor
from kharness.tensors.allocation import GUARD_BYTES


def add_guards(editor: Editor) -> GuardZones:
    """The zones of every storage block of the module."""
    return GuardZones(_front_guard(editor), _rear_guard(editor))


def _front_guard(editor: Editor) -> int:
    module = editor.module
    blocks = {module.element(v.type) for v in module.variables if module.is_storage_block(v)}
    others = {module.element(v.type) for v in module.variables if not module.is_storage_block(v)}
    if blocks & others:  # moving the members of one would move those of the other
        return 0
    for at, (op, words) in enumerate(editor.instructions):
        if op == Op.MemberDecorate and words[0] in blocks and words[2] == Decoration.Offset:
            editor.instructions[at] = Instruction(op, (*words[:3], words[3] + GUARD_BYTES))
    return GUARD_BYTES


def _rear_guard(editor: Editor) -> int:
    """It holds a whole number of the elements of each array whose length is asked for."""
    strides = {w[1]: _stride(editor.module, w[2]) for w in editor.module.all(Op.ArrayLength)}
    rear = GUARD_BYTES - GUARD_BYTES % lcm(*strides.values())
    patched = []
    for instruction in editor.instructions:
        if instruction.op != Op.ArrayLength:
            patched.append(instruction)
            continue
        uint, length, *operands = instruction.words
        with_guard = editor.new_id()
        guard = editor.value(Op.Constant, uint, rear // strides[length])
        patched.append(Instruction(Op.ArrayLength, (uint, with_guard, *operands)))
        patched.append(Instruction(Op.ISub, (uint, length, with_guard, guard)))
    editor.instructions = patched
    return rear


def _stride(module: Module, block: int) -> int:
    *_, unsized = storage_members(module, module.pointee(module.type_of(block)))
    return unsized.stride
