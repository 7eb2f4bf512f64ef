"""What the code in use does with floats, read from the module."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from kharness.devices.vulkan.spirv.module import Instruction, Module, text_of
from kharness.devices.vulkan.spirv.numbers import (
    ACCESS_CHAINS,
    BUILT_INS,
    SUBGROUP_OPERATIONS,
    Decoration,
    Op,
    Storage,
)

_ROUNDING = {
    *(Op.FAdd, Op.FSub, Op.FMul, Op.FDiv, Op.FRem, Op.FMod, Op.Dot, Op.OuterProduct),
    *range(Op.VectorTimesScalar, Op.MatrixTimesMatrix + 1),
    *(Op.GroupNonUniformFAdd, Op.GroupNonUniformFMul, Op.AtomicFAddEXT),
    Op.CooperativeMatrixMulAddKHR,
}
_EXACT_BUILT_INS = {"abs", "sign", "min", "max", "clamp", "step", "unpackHalf2x16"}
_WHOLE_PARTS = {
    *(Op.ConvertFToU, Op.ConvertFToS, Op.FRem, Op.FMod, Op.ImageSampleExplicitLod, Op.ImageGather),
    *("round", "roundEven", "trunc", "floor", "ceil", "fract", "modf", "packSnorm", "packUnorm"),
}
_FROM_INTEGERS = (Op.ConvertSToF, Op.ConvertUToF)
_ARITHMETIC = {*_ROUNDING, Op.FNegate, Op.FConvert, Op.QuantizeToF16, Op.ExtInst}
_CALLS = (Op.Function, Op.FunctionParameter, Op.FunctionCall)
# Instructions that only move values, and how many of their operands are values.
_MOVES: dict[int, int | None] = {
    **dict.fromkeys((Op.Load, Op.CopyObject, Op.CopyLogical, Op.Bitcast, Op.Transpose), 1),
    **dict.fromkeys((Op.CompositeExtract, Op.VectorExtractDynamic), 1),
    **dict.fromkeys((Op.CompositeInsert, Op.VectorInsertDynamic, Op.VectorShuffle), 2),
    **dict.fromkeys((Op.CompositeConstruct, Op.Select, Op.Phi), None),
    # These take packed halves apart, and put them together.
    **dict.fromkeys((Op.ShiftLeftLogical, Op.ShiftRightLogical, Op.UConvert), 1),
    **dict.fromkeys((Op.BitwiseAnd, Op.BitwiseOr), 2),
    Op.CooperativeMatrixLoadKHR: 1,
}
_OWN_MEMORY = (Storage.Function, Storage.Private, Storage.Workgroup)


class Floats:
    def __init__(self, module: Module, code: Sequence[Instruction]) -> None:
        self.module, self.code = module, code
        imports = module.all(Op.ExtInstImport)
        self._glsl = {words[0] for words in imports if text_of(words[1:]) == "GLSL.std.450"}
        self.built_ins = set(filter(None, map(self._built_in, code)))
        self._results = [
            one for one in code if len(one.words) > 1 and self._bits(one.words[0]) is not None
        ]
        """The instructions that give floats."""
        self._rounding = [one.words for one in self._results if self._rounds(one)]

    @property
    def exist(self) -> bool:
        return bool(self._results)

    @property
    def are_relaxed(self) -> bool:
        """Whether `mediump` lets the driver hold one in 16 bits.

        Some integers are `mediump` unasked, `gl_SubgroupSize` among them, and so is what is worked
        out from them and constants alone. That says nothing of the shader's floats.
        """
        relaxed = {one.words[1] for one in self._results if self._is_relaxed(one.words[1])}
        sources = [one.words[1] for one in self.code if self._brings_data(one)]
        steps = (
            (operand, one.words[1])
            for one in self._results
            for operand in self._float_operands(one)
        )
        return not relaxed.isdisjoint(self._reached_by(sources, steps))

    @property
    def are_never_wide(self) -> bool:
        return bool(self._rounding) and all(
            self._bits(type_id) == 16 or self._is_relaxed(result)
            for type_id, result, *_ in self._rounding
        )

    @property
    def pass_through_half(self) -> bool:
        """Whether one is computed in a half type, or rounded to one and then used again.

        Loading halves, and rounding a result in order to store it, is neither.
        """
        if any(self._bits(words[0]) == 16 for words in self._rounding):
            return True
        narrowed: list[int] = []
        widened: set[int] = set()
        for instruction in self.code:
            (op, words), built_in = instruction, self._built_in(instruction)
            if op == Op.QuantizeToF16:
                return True
            if built_in == "packHalf2x16" or self._rounds_to_half(instruction):
                narrowed.append(words[1])
            elif op in (Op.FConvert, Op.CooperativeMatrixMulAddKHR):
                widened.update(words[2:4])
            elif built_in == "unpackHalf2x16":
                widened.add(words[4])
        return not widened.isdisjoint(self._reached_by(narrowed))

    @property
    def lose_fractions(self) -> bool:
        return not _WHOLE_PARTS.isdisjoint({*self.built_ins, *(op for op, _ in self.code)})

    def _built_in(self, instruction: Instruction) -> str | None:
        op, words = instruction
        return (
            BUILT_INS.get(words[3], "other")
            if op == Op.ExtInst and words[2] in self._glsl
            else None
        )

    def _rounds(self, instruction: Instruction) -> bool:
        if built_in := self._built_in(instruction):
            return built_in not in _EXACT_BUILT_INS
        return instruction.op in _ROUNDING

    def _rounds_to_half(self, instruction: Instruction) -> bool:
        """A half holds any 8-bit integer exactly."""
        op, words = instruction
        if op not in (Op.FConvert, *_FROM_INTEGERS) or self._bits(words[0]) != 16:
            return False
        kind, source = self.module.types[self.module.type_of(words[2])]
        scalar = self.module.types[source[1]].words if kind == Op.TypeVector else source
        return scalar[1] != 8

    def _brings_data(self, instruction: Instruction) -> bool:
        """Whether it loads from outside, or makes a float of anything but a `mediump` integer."""
        op, words = instruction
        if op == Op.Load:
            return not self._is_own(words[2])
        if len(words) < 2 or self._bits(words[0]) is None or op in _CALLS:
            return False
        if op in _FROM_INTEGERS:
            return not self._is_relaxed(words[2])
        if op in (Op.ExtInst, Op.Bitcast, Op.AtomicFAddEXT, Op.CooperativeMatrixLoadKHR):
            return op != Op.ExtInst or not self._float_operands(instruction)
        return not (op in _ARITHMETIC or op in _MOVES or op in SUBGROUP_OPERATIONS)

    def _float_operands(self, instruction: Instruction) -> list[int]:
        """Of arithmetic."""
        op, words = instruction
        operands = words[4 if op == Op.ExtInst else 2 :] if op in _ARITHMETIC else ()
        found = filter(self.module.values.__contains__, operands)
        return [one for one in found if self._bits(self.module.type_of(one))]

    def _is_own(self, pointer: int) -> bool:
        return self.module.types[self.module.type_of(pointer)].words[1] in _OWN_MEMORY

    def _is_relaxed(self, value: int) -> bool:
        return Decoration.RelaxedPrecision in self.module.decorations[value]

    def _bits(self, type_id: int) -> int | None:
        """Of a float, or of those in a vector or a matrix."""
        op, words = self.module.types.get(type_id, (None, ()))
        if op in (Op.TypeVector, Op.TypeMatrix, Op.TypeCooperativeMatrixKHR):
            return self._bits(words[1])
        return words[1] if op == Op.TypeFloat else None

    def _reached_by(self, values: Sequence[int], steps: Iterable[tuple[int, int]] = ()) -> set[int]:
        """The values and variables that may get a copy of these, in any order of execution.

        `steps` are further ways from one to another.
        """
        flows = defaultdict(list)
        for source, target in (*self._flows(), *steps):
            flows[source].append(target)
        reached, waiting = set(values), list(values)
        while waiting:
            new = set(flows[waiting.pop()]) - reached
            reached |= new
            waiting += new
        return reached

    def _flows(self) -> Iterator[tuple[int, int]]:
        module, function = self.module, 0
        for op, words in self.code:
            if op == Op.Function:
                function = words[1]
            elif op in _MOVES:
                yield from ((source, words[1]) for source in words[2:][: _MOVES[op]])
            elif op in SUBGROUP_OPERATIONS:
                yield from ((source, words[1]) for source in words[3:])
            elif op in ACCESS_CHAINS:
                yield from ((words[1], words[2]), (words[2], words[1]))
            elif op in (Op.Store, Op.CopyMemory, Op.CooperativeMatrixStoreKHR):
                if self._is_own(words[0]):
                    yield words[1], words[0]
            elif op == Op.ReturnValue:
                yield words[0], function
            elif op == Op.FunctionCall:
                yield words[2], words[1]
                body = module.functions[words[2]]
                parameters = (one.words[1] for one in body if one.op == Op.FunctionParameter)
                for argument, parameter in zip(words[3:], parameters, strict=True):
                    yield from ((argument, parameter), (parameter, argument))
