"""Gives the validation layer an access that it checks, beside each that it may not.

Version 1.3.239 ignores atomics, and loads and stores of a whole struct or array. Each of those gets
a plain load or store of its last scalar, which leaves the results as they are.
"""

from collections.abc import Iterator

from kharness.devices.vulkan.spirv.module import Instruction, Module
from kharness.devices.vulkan.spirv.numbers import ATOMICS, Op


def with_probes(module: Module) -> Module:
    probes, code = _Probes(module), []
    for instruction in module.instructions:
        code += [*probes.before(instruction), instruction]
    first = next(at for at, one in enumerate(code) if one.op == Op.Function)
    code[first:first] = probes.declarations
    return Module(module.with_instructions(code, probes.bound))


class _Probes:
    def __init__(self, module: Module) -> None:
        self.module, self.bound = module, module.bound
        self.declarations: list[Instruction] = []
        blocks = {one.id for one in module.variables if module.is_storage_block(one)}
        self._chains = {
            words[1]: words for words in module.all(Op.AccessChain) if words[2] in blocks
        }

    def before(self, instruction: Instruction) -> Iterator[Instruction]:
        op, words = instruction
        if not (op in (Op.Load, Op.Store) or op in ATOMICS):
            return
        has_result = words[0] in self.module.types
        if not (chain := self._chains.get(words[2] if has_result else words[0])):
            return
        path, leaf = self._last_part(self.module.pointee(chain[0]))
        if not (path or op in ATOMICS):
            return
        storage = self.module.types[chain[0]].words[1]
        pointer_type, pointer, value = self._new_id(), self._new_id(), self._new_id()
        self.declarations.append(Instruction(Op.TypePointer, (pointer_type, storage, leaf)))
        indices = map(self._constant, path)
        yield Instruction(Op.AccessChain, (pointer_type, pointer, *chain[2:], *indices))
        if op == Op.Store:
            yield Instruction(Op.CompositeExtract, (leaf, value, words[1], *path))
            yield Instruction(Op.Store, (pointer, value))
        else:
            yield Instruction(Op.Load, (leaf, value, pointer))

    def _last_part(self, type_id: int) -> tuple[list[int], int]:
        """Its indices and its type. An array of specialised length gives its first element."""
        op, words = self.module.types[type_id]
        if op == Op.TypeStruct:
            index, part = len(words) - 2, words[-1]
        elif op == Op.TypeArray:
            length = self.module.values[words[2]]
            index, part = length.words[2] - 1 if length.op == Op.Constant else 0, words[1]
        else:
            return [], type_id
        path, leaf = self._last_part(part)
        return [index, *path], leaf

    def _constant(self, number: int) -> int:
        int32 = {words[1]: words[0] for words in self.module.all(Op.TypeInt)}[32]
        self.declarations.append(Instruction(Op.Constant, (int32, made := self._new_id(), number)))
        return made

    def _new_id(self) -> int:
        self.bound += 1
        return self.bound - 1
