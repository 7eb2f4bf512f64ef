"""A SPIR-V module as a list of instructions, with its names and decorations at hand."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from kharness.core.budget import Budget
from kharness.core.errors import InputError
from kharness.devices.protocol import BuildError, Unsupported
from kharness.devices.vulkan.spirv.numbers import (
    ACCESS_CHAINS,
    ATOMICS,
    GL_COMPUTE,
    MAGIC,
    Decoration,
    Op,
    Storage,
)

_HEADER_WORDS = 5
_TYPES = frozenset({*range(Op.TypeVoid, Op.TypeFunction + 1), Op.TypeCooperativeMatrixKHR})
_WIDEST = 64  # bits of a number
# Which operands of a type are the types that it is made of.
_PARTS: dict[int, slice] = {
    **dict.fromkeys((Op.TypeVector, Op.TypeMatrix, Op.TypeArray, Op.TypeRuntimeArray), slice(1, 2)),
    Op.TypeStruct: slice(1, None),
}


class Instruction(NamedTuple):
    op: int
    words: tuple[int, ...]
    """Its operands. Those of one that gives a value start with the type and the result."""


class Variable(NamedTuple):
    id: int
    storage: int
    type: int
    """Of what it holds."""


@contextmanager
def reading() -> Iterator[None]:
    """Brackets code that trusts a module to be valid and modest, as a ready-made one may not be."""
    budget = Budget()
    try:
        with budget.at(None):
            yield
    except (LookupError, ValueError, TypeError, OverflowError, RecursionError, StopIteration):
        raise BuildError("error: the SPIR-V module is damaged, or not valid for Vulkan") from None
    except InputError as error:
        if budget.left >= 0:
            raise
        raise Unsupported(f"the SPIR-V module's types and constants: {error.message}") from None


class Module:
    def __init__(self, binary: bytes) -> None:
        """Raises BuildError."""
        if not binary.startswith(MAGIC) or len(binary) % 4 or len(binary) < 4 * _HEADER_WORDS:
            raise BuildError("error: this is not a whole SPIR-V module")
        words: list[int] = np.frombuffer(binary, "<u4").tolist()
        self.header = words[:_HEADER_WORDS]
        self.version = (words[1] >> 16, words[1] >> 8 & 0xFF)
        self.instructions = list(_instructions(words))
        self.types: dict[int, Instruction] = {}
        self.values: dict[int, Instruction] = {}
        self.names: dict[int | tuple[int, int], str] = {}
        """By an id, or by a struct and a member's index."""
        self.decorations: dict[int | tuple[int, int], dict[int, int]] = defaultdict(dict)
        self.functions: dict[int, list[Instruction]] = {}
        self.variables: list[Variable] = []
        """The global ones."""
        self.entries: dict[str, int] = {}
        """The function of each compute entry point."""
        with reading():
            self._index()

    def _index(self) -> None:
        body: list[Instruction] | None = None
        parts: set[int] = set()
        for instruction in self.instructions:
            op, words = instruction
            if op == Op.Name:
                self.names[words[0]] = text_of(words[1:])
            elif op == Op.MemberName:
                self.names[words[0], words[1]] = text_of(words[2:])
            elif op == Op.Decorate:
                self.decorations[words[0]][words[1]] = words[-1]
            elif op == Op.MemberDecorate:
                self.decorations[words[0], words[1]][words[2]] = words[-1]
            elif op == Op.EntryPoint and words[0] == GL_COMPUTE:
                self.entries[text_of(words[2:])] = words[1]
            elif op in _TYPES:
                self._add_type(instruction, parts)
            elif len(words) > 1 and words[0] in self.types:
                self.values[words[1]] = instruction
            if op == Op.Function:
                body = self.functions[words[1]] = []
            if body is not None:
                body.append(instruction)
            elif op == Op.Variable:
                self.variables.append(Variable(words[1], words[2], self.pointee(words[0])))
        if body is None or body[-1].op != Op.FunctionEnd:
            raise BuildError("error: the SPIR-V module is cut short")

    def _add_type(self, instruction: Instruction, parts: set[int]) -> None:
        """`parts` are those of the earlier types. Only a pointer may follow what holds it."""
        op, words = instruction
        parts.update(words[_PARTS.get(op, slice(0))])
        if words[0] in self.types or (words[0] in parts and op != Op.TypePointer):
            raise ValueError("a type may hold itself")
        if op in (Op.TypeInt, Op.TypeFloat) and words[1] > _WIDEST:
            raise ValueError("no number is as wide")
        self.types[words[0]] = instruction

    def all(self, op: Op) -> Iterator[tuple[int, ...]]:
        return (words for found, words in self.instructions if found == op)

    def pointee(self, pointer_type: int) -> int:
        return self.types[pointer_type].words[2]

    def type_of(self, value: int) -> int:
        return self.values[value].words[0]

    def element(self, type_id: int) -> int:
        """Of an array, however deep. Any other type is its own."""
        while self.types[type_id].op in (Op.TypeArray, Op.TypeRuntimeArray):
            type_id = self.types[type_id].words[1]
        return type_id

    def is_storage_block(self, variable: Variable) -> bool:
        is_old_style = Decoration.BufferBlock in self.decorations[self.element(variable.type)]
        return variable.storage == Storage.StorageBuffer or is_old_style

    def code(
        self, entry: str, kept: Callable[[list[Instruction]], Iterable[Instruction]] = iter
    ) -> list[Instruction]:
        """What is `kept` of every function that an entry point reaches. Raises BuildError."""
        if entry not in self.entries:
            known = ", ".join(self.entries) or "none"
            raise BuildError(f"error: no compute entry point '{entry}'; the module has {known}")
        reached, code = [self.entries[entry]], []
        for function in reached:
            own = list(kept(self.functions[function]))
            called = {words[2] for op, words in own if op == Op.FunctionCall}
            reached += sorted(called.difference(reached))
            code += own
        return code

    def with_instructions(self, instructions: Iterable[Instruction], bound: int) -> bytes:
        """`bound` is above every id."""
        words = [*self.header[:3], bound, self.header[4]]
        for op, operands in instructions:
            words += ((len(operands) + 1) << 16 | op, *operands)
        return np.array(words, "<u4").tobytes()

    @property
    def bound(self) -> int:
        return self.header[3]


def _instructions(words: Sequence[int]) -> Iterator[Instruction]:
    at = _HEADER_WORDS
    while at < len(words):
        end = at + (words[at] >> 16)
        if not at < end <= len(words):
            raise BuildError("error: the SPIR-V module is cut short")
        yield Instruction(words[at] & 0xFFFF, tuple(words[at + 1 : end]))
        at = end


def text_of(words: Sequence[int]) -> str:
    return np.array(words, "<u4").tobytes().partition(b"\0")[0].decode(errors="replace")


def words_of(text: str) -> list[int]:
    encoded = text.encode()
    words: list[int] = np.frombuffer(encoded + bytes(4 - len(encoded) % 4), "<u4").tolist()
    return words


def pointers(instruction: Instruction) -> Sequence[int]:
    """The operands that may be a global variable."""
    op, words = instruction
    if op in (Op.Load, Op.ArrayLength, Op.ImageTexelPointer, Op.CopyObject, *ACCESS_CHAINS):
        return words[2:3]
    if op in (Op.Store, Op.CopyMemory, Op.ReturnValue):
        return words[:2]
    if op in ATOMICS or op in (Op.FunctionCall, Op.Select, Op.Phi):
        return words
    return ()
