"""Changes to a module that suit the validation layer, and leave its results as they are."""

from kharness.devices.vulkan.spirv.module import Instruction, Module
from kharness.devices.vulkan.spirv.numbers import ATOMICS, Op

_ACCESSES = (Op.Load, Op.Store, Op.CopyMemory, *ATOMICS)
_DO_NOT_UNROLL = 2


def for_validation(module: Module) -> bytes:
    """With a line on each access and on nothing else, and with no loop to be unrolled.

    Version 1.3.239 counts an instruction twice if it inherits its line, and so blames a later one.
    The layer adds much code to each access, and lavapipe takes minutes over many copies of that.
    """
    kept, line = [], None
    for instruction in module.instructions:
        if instruction.op in (Op.Line, Op.NoLine):
            line = instruction
        elif line and instruction.op in _ACCESSES:
            kept += [line, instruction, Instruction(Op.NoLine, ())]
        elif instruction.op == Op.LoopMerge:
            kept.append(Instruction(Op.LoopMerge, (*instruction.words[:2], _DO_NOT_UNROLL)))
        else:
            kept.append(instruction)
    return module.with_instructions(kept, module.bound)
