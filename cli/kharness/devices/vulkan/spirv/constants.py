"""The values of a module's integer constants, once it is specialised."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from kharness.devices.protocol import Unsupported
from kharness.devices.vulkan.spirv.module import Module
from kharness.devices.vulkan.spirv.numbers import Decoration, Op

# Only sizes are asked for, so no operand is negative where signed and unsigned operations differ.
_OPERATIONS: dict[int, Callable[..., Any]] = {
    Op.IAdd: operator.add,
    Op.ISub: operator.sub,
    Op.IMul: operator.mul,
    Op.SNegate: operator.neg,
    **dict.fromkeys((Op.UDiv, Op.SDiv), lambda a, b: a // b if b else 0),
    **dict.fromkeys((Op.UMod, Op.SMod, Op.SRem), lambda a, b: a % b if b else 0),
    **dict.fromkeys((Op.ShiftRightLogical, Op.ShiftRightArithmetic), lambda a, b: a >> b % 64),
    Op.ShiftLeftLogical: lambda a, b: a << b % 64,
    **dict.fromkeys((Op.BitwiseOr, Op.LogicalOr), operator.or_),
    **dict.fromkeys((Op.BitwiseAnd, Op.LogicalAnd), operator.and_),
    Op.BitwiseXor: operator.xor,
    Op.LogicalNot: operator.not_,
    Op.IEqual: operator.eq,
    Op.INotEqual: operator.ne,
    **dict.fromkeys((Op.UGreaterThan, Op.SGreaterThan), operator.gt),
    **dict.fromkeys((Op.UGreaterThanEqual, Op.SGreaterThanEqual), operator.ge),
    **dict.fromkeys((Op.ULessThan, Op.SLessThan), operator.lt),
    **dict.fromkeys((Op.ULessThanEqual, Op.SLessThanEqual), operator.le),
    **dict.fromkeys((Op.UConvert, Op.SConvert), int),
    Op.Select: lambda condition, a, b: a if condition else b,
}


class Constants:
    def __init__(self, module: Module, given: Mapping[int, bytes] | None = None) -> None:
        """`given` has the values of specialisation constants, by their numbers."""
        self.module, self.given = module, given or {}

    def number(self, value: int) -> int | None:
        """That of a specialisation constant."""
        return self.module.decorations[value].get(Decoration.SpecId)

    def integer(self, value: int) -> int:
        """Raises Unsupported."""
        op, words = self.module.values[value]
        if (number := self.number(value)) is not None and number in self.given:
            return int.from_bytes(self.given[number], "little", signed=True)
        if op in (Op.Constant, Op.SpecConstant):
            return words[2] - (words[2] >> 31 << 32)
        if op in (Op.ConstantTrue, Op.SpecConstantTrue):
            return 1
        if op in (Op.ConstantFalse, Op.SpecConstantFalse, Op.ConstantNull):
            return 0
        if op == Op.SpecConstantOp and words[2] in _OPERATIONS:
            return int(_OPERATIONS[words[2]](*map(self.integer, words[3:])))
        if op == Op.SpecConstantOp and words[2] == Op.CompositeExtract and len(words) == 5:
            whole = self.module.values[words[3]]
            if whole.op in (Op.ConstantComposite, Op.SpecConstantComposite):
                return self.integer(whole.words[2 + words[4]])
        raise Unsupported("kharness cannot work out a size that specialisation constants give")

    def nbytes(self, type_id: int) -> int:
        """The least that a type takes, with no padding."""
        op, words = self.module.types[type_id]
        if op in (Op.TypeInt, Op.TypeFloat):
            return words[1] // 8
        if op in (Op.TypeVector, Op.TypeMatrix):
            return self.nbytes(words[1]) * words[2]
        if op == Op.TypeArray:
            return self.nbytes(words[1]) * self.integer(words[2])
        if op == Op.TypeStruct:
            return sum(map(self.nbytes, words[1:]))
        return 4
