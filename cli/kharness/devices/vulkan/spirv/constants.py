"""The values of a module's integer constants, once it is specialised."""

import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

from kharness.core.budget import spend
from kharness.devices.protocol import Unsupported
from kharness.devices.vulkan.spirv.module import Module
from kharness.devices.vulkan.spirv.numbers import Decoration, Op


def _quotient(a: int, b: int) -> int:
    """Rounded towards zero."""
    return int(Fraction(a, b)) if b else 0


_SIGNED = (
    *(Op.SDiv, Op.SMod, Op.SRem, Op.ShiftRightArithmetic, Op.SConvert),
    *(Op.SGreaterThan, Op.SGreaterThanEqual, Op.SLessThan, Op.SLessThanEqual),
)
_OPERATIONS: dict[int, Callable[..., Any]] = {
    Op.IAdd: operator.add,
    Op.ISub: operator.sub,
    Op.IMul: operator.mul,
    Op.SNegate: operator.neg,
    **dict.fromkeys((Op.UDiv, Op.SDiv), _quotient),
    **dict.fromkeys((Op.UMod, Op.SMod), lambda a, b: a % b if b else 0),
    Op.SRem: lambda a, b: a - b * _quotient(a, b),
    **dict.fromkeys((Op.ShiftRightLogical, Op.ShiftRightArithmetic), lambda a, b: a >> b % 64),
    Op.ShiftLeftLogical: lambda a, b: a << b % 64,
    **dict.fromkeys((Op.BitwiseOr, Op.LogicalOr), operator.or_),
    **dict.fromkeys((Op.BitwiseAnd, Op.LogicalAnd), operator.and_),
    Op.BitwiseXor: operator.xor,
    Op.LogicalNot: operator.not_,
    Op.Not: operator.invert,
    **dict.fromkeys((Op.IEqual, Op.LogicalEqual), operator.eq),
    **dict.fromkeys((Op.INotEqual, Op.LogicalNotEqual), operator.ne),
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
        """As its type reads it. Raises Unsupported, also for what is no constant."""
        return self._as_typed(value, self._bits(value))

    def literal(self, value: int, words: Sequence[int]) -> int:
        """The number at the start of `words`, which has the type of `value`."""
        return self._as_typed(value, sum(word << 32 * at for at, word in enumerate(words[:2])))

    def width(self, value: int) -> int:
        """In bits. A bool takes 32."""
        return 8 * self.nbytes(self.module.type_of(value))

    def _as_typed(self, value: int, bits: int) -> int:
        op, words = self.module.types[self.module.type_of(value)]
        if op == Op.TypeBool:
            return int(bits != 0)
        return _wrapped(bits, self.width(value), is_signed=op == Op.TypeInt and words[2] == 1)

    def _bits(self, value: int) -> int:
        op, words = self.module.values[value]
        spend(10)
        if (number := self.number(value)) is not None and number in self.given:
            return int.from_bytes(self.given[number], "little")
        if op in (Op.Constant, Op.SpecConstant):
            return self.literal(value, words[2:])
        if op in (Op.ConstantTrue, Op.SpecConstantTrue):
            return 1
        if op in (Op.ConstantFalse, Op.SpecConstantFalse, Op.ConstantNull):
            return 0
        if op == Op.SpecConstantOp and words[2] in _OPERATIONS:
            is_signed = words[2] in _SIGNED
            operands = (_wrapped(self.integer(w), self.width(w), is_signed) for w in words[3:])
            return int(_OPERATIONS[words[2]](*operands))
        if op == Op.SpecConstantOp and words[2] == Op.CompositeExtract and len(words) == 5:
            whole = self.module.values[words[3]]
            if whole.op in (Op.ConstantComposite, Op.SpecConstantComposite):
                return self.integer(whole.words[2 + words[4]])
        raise Unsupported("kharness cannot work out a size that specialisation constants give")

    def nbytes(self, type_id: int) -> int:
        """The least that a type takes, with no padding."""
        spend(2)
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


def _wrapped(number: int, width: int, is_signed: bool) -> int:
    spend(width // 64)
    lowest = -(1 << width - 1) if is_signed else 0
    return (number - lowest) % (1 << width) + lowest
