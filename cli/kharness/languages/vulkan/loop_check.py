"""Adds to a module the check that GL shaders get for llvmpipe's loop cap. In GLSL it would be:

buffer KharnessLoops { uint rounds; uint cut; };
void main() {
    the_old_main();
    uint done = 0;
    do ++done; while (done < rounds);
    if (done != rounds) cut = 1;
}
"""

from kharness.devices.vulkan.spirv.module import Instruction
from kharness.devices.vulkan.spirv.numbers import Decoration, Op, Storage
from kharness.languages.glsl.guards import LOOP_BLOCK
from kharness.languages.vulkan.editing import Editor, free_binding

_HAS_STORAGE_CLASS = (1, 3)
_LISTS_ALL_GLOBALS = (1, 4)


def add_loop_check(editor: Editor, entry: str) -> None:
    module, main = editor.module, editor.module.entries[entry]
    storage = Storage.StorageBuffer if module.version >= _HAS_STORAGE_CLASS else Storage.Uniform
    block, old_main = _block(editor, storage), editor.new_id()
    for at, (op, words) in enumerate(editor.instructions):
        if op == Op.Function and words[1] == main:
            editor.instructions[at] = Instruction(op, (words[0], old_main, *words[2:]))
        elif op == Op.EntryPoint and words[1] == main and module.version >= _LISTS_ALL_GLOBALS:
            editor.instructions[at] = Instruction(op, (*words, block))
    editor.instructions += [
        module.functions[main][0],
        *_body(editor, old_main, block, storage),
        Instruction(Op.FunctionEnd, ()),
    ]


def _block(editor: Editor, storage: Storage) -> int:
    uint = editor.type(Op.TypeInt, 32, 0)
    struct = editor.type(Op.TypeStruct, uint, uint)
    block = editor.value(Op.Variable, editor.type(Op.TypePointer, storage, struct), storage)
    kind = Decoration.Block if storage == Storage.StorageBuffer else Decoration.BufferBlock
    editor.name(struct, LOOP_BLOCK)
    editor.decorate(Op.Decorate, struct, kind)
    editor.decorate(Op.MemberDecorate, struct, 0, Decoration.Offset, 0)
    editor.decorate(Op.MemberDecorate, struct, 1, Decoration.Offset, 4)
    editor.decorate(Op.Decorate, block, Decoration.DescriptorSet, 0)
    editor.decorate(Op.Decorate, block, Decoration.Binding, free_binding(editor.module))
    return block


def _body(editor: Editor, old_main: int, block: int, storage: Storage) -> list[Instruction]:
    void, boolean = editor.type(Op.TypeVoid), editor.type(Op.TypeBool)
    uint = editor.type(Op.TypeInt, 32, 0)
    pointer = editor.type(Op.TypePointer, storage, uint)
    zero, one = (editor.value(Op.Constant, uint, number) for number in (0, 1))
    start, loop, after, report, end = (editor.new_id() for _ in range(5))
    to_rounds, to_cut, rounds, before, done, goes_on, is_cut = (editor.new_id() for _ in range(7))
    lines = [
        (Op.Label, start),
        (Op.FunctionCall, void, editor.new_id(), old_main),
        (Op.AccessChain, pointer, to_rounds, block, zero),
        (Op.Load, uint, rounds, to_rounds),
        (Op.Branch, loop),
        (Op.Label, loop),
        (Op.Phi, uint, before, zero, start, done, loop),
        (Op.IAdd, uint, done, before, one),
        (Op.ULessThan, boolean, goes_on, done, rounds),
        (Op.LoopMerge, after, loop, 0),
        (Op.BranchConditional, goes_on, loop, after),
        (Op.Label, after),
        (Op.INotEqual, boolean, is_cut, done, rounds),
        (Op.SelectionMerge, end, 0),
        (Op.BranchConditional, is_cut, report, end),
        (Op.Label, report),
        (Op.AccessChain, pointer, to_cut, block, one),
        (Op.Store, to_cut, one),
        (Op.Branch, end),
        (Op.Label, end),
        (Op.Return,),
    ]
    return [Instruction(op, tuple(words)) for op, *words in lines]
