"""Adds to a SPIR-V module."""

from kharness.devices.vulkan.spirv.module import Instruction, Module, words_of
from kharness.devices.vulkan.spirv.numbers import Decoration, Op


def free_binding(module: Module) -> int:
    """In any set."""
    return (
        max((one.get(Decoration.Binding, 0) for one in module.decorations.values()), default=0) + 1
    )


class Editor:
    """`instructions` may be changed at will. What is added goes to its own section."""

    def __init__(self, module: Module) -> None:
        self.module, self.instructions = module, list(module.instructions)
        self._bound = module.bound
        self._names: list[Instruction] = []
        self._decorations: list[Instruction] = []
        self._globals: list[Instruction] = []
        self._types = {(op, words[1:]): words[0] for op, words in module.types.values()}

    def new_id(self) -> int:
        self._bound += 1
        return self._bound - 1

    def type(self, op: Op, *operands: int) -> int:
        """Only a struct may be declared twice, and each gets decorations of its own."""
        if op == Op.TypeStruct or (op, operands) not in self._types:
            self._types[op, operands] = self.new_id()
            self._globals.append(Instruction(op, (self._types[op, operands], *operands)))
        return self._types[op, operands]

    def value(self, op: Op, type_id: int, *operands: int) -> int:
        """A constant or a global variable."""
        self._globals.append(Instruction(op, (type_id, result := self.new_id(), *operands)))
        return result

    def name(self, target: int, name: str) -> None:
        self._names.append(Instruction(Op.Name, (target, *words_of(name))))

    def decorate(self, op: Op, *operands: int) -> None:
        self._decorations.append(Instruction(op, operands))

    def binary(self) -> bytes:
        found = list(self.instructions)
        ops = [instruction.op for instruction in found]
        code = ops.index(Op.Function)
        while ops[code - 1] == Op.Line:
            code -= 1
        types = ops.index(next(iter(self.module.types.values())).op)
        while ops[types - 1] in (Op.Line, Op.TypeForwardPointer):
            types -= 1
        after_names = (Op.ModuleProcessed, Op.Decorate, Op.MemberDecorate, Op.DecorationGroup)
        names = next((at for at, op in enumerate(ops[:types]) if op in after_names), types)
        found[code:code] = self._globals
        found[types:types] = self._decorations
        found[names:names] = self._names
        return self.module.with_instructions(found, self._bound)
