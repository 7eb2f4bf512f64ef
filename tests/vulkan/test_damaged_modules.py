"""What a fuzzer found in the SPIR-V reader: each was an endless loop or a traceback."""

import pytest

from kharness.devices.protocol import BuildError, Unsupported
from kharness.devices.vulkan import glslc
from kharness.devices.vulkan.spirv.module import Instruction, Module, reading
from kharness.devices.vulkan.spirv.numbers import Op
from kharness.devices.vulkan.spirv.reflection import Reflection
from kharness.languages.vulkan.editing import Editor

SOURCE = """#version 450
layout(local_size_x = 1) in;
struct Pair { int a, b; };
layout(binding = 0) buffer Out { int values[]; } outs[5];
layout(binding = 1) uniform In { Pair pairs[7]; };
void main() { outs[0].values[0] = pairs[0].a; }
"""


@pytest.fixture(scope="module")
def module():
    return Module(glslc.compiled(SOURCE, ())[0])


def reflected(module, op, edit):
    """With `edit` applied to the operands of each `op`."""
    edited = (
        Instruction(op, edit(*one.words)) if one.op == op else one for one in module.instructions
    )
    return Reflection(Module(module.with_instructions(edited, module.bound)), "main")


def test_the_module_is_sound_until_it_is_edited(module):
    assert len(reflected(module, Op.TypeInt, lambda *words: words).targets) == 5 + 2 * 7


@pytest.mark.parametrize(
    ("op", "edit"),
    [
        (Op.TypeArray, lambda id, element, length: (id, id, length)),
        (Op.TypeStruct, lambda id, *members: (id, id)),
        (Op.TypeInt, lambda id, width, sign: (id, 2**32 - 1, sign)),
        (Op.TypeInt, lambda id, width, sign: (id, 24, sign)),
    ],
)
def test_a_wrong_type_fails_to_build(module, op, edit):
    with pytest.raises(BuildError, match="damaged"):
        reflected(module, op, edit)


@pytest.mark.parametrize("length", [5, 7], ids=["of buffers", "of structs"])
def test_a_vast_array_is_not_listed(module, length):
    def edit(type_id, id, value):
        return type_id, id, 2**31 - 1 if value == length else value

    with pytest.raises(Unsupported, match="KHARNESS_MAX_WORK"):
        reflected(module, Op.Constant, edit)


def test_a_module_with_no_types_cannot_be_edited(module):
    code = (one for one in module.instructions if one.op in (Op.Function, Op.FunctionEnd))
    editor = Editor(Module(module.with_instructions(code, module.bound)))
    with pytest.raises(BuildError, match="damaged"), reading():
        editor.binary()
