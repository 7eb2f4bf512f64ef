"""The code that can run once a module's constants have their values."""

from collections.abc import Iterator, Sequence

from kharness.devices.protocol import Unsupported
from kharness.devices.vulkan.spirv.constants import Constants
from kharness.devices.vulkan.spirv.module import Instruction
from kharness.devices.vulkan.spirv.numbers import Op


def live_code(constants: Constants, entry: str) -> list[Instruction]:
    """As `Module.code`, without the branches that a constant rules out."""
    return constants.module.code(entry, lambda function: _live(function, constants))


def _live(function: Sequence[Instruction], constants: Constants) -> Iterator[Instruction]:
    head: list[Instruction] = []
    blocks: dict[int, list[Instruction]] = {}
    block = head
    for instruction in function:
        if instruction.op == Op.Label:
            block = blocks[instruction.words[0]] = []
        block.append(instruction)
    yield from head
    reached = list(blocks)[:1]
    for label in reached:
        following = {to for one in blocks[label] for to in _targets(one, constants)}
        reached += sorted(following.difference(reached))
    for label, block in blocks.items():
        if label in reached:
            yield from block


def _targets(instruction: Instruction, constants: Constants) -> Sequence[int]:
    """The labels that it may jump to."""
    op, words = instruction
    if op == Op.Branch:
        return words
    if op == Op.BranchConditional:
        cases, otherwise = {1: words[1]}, words[2]
    elif op == Op.Switch:
        # A case is its value, in one word or two, and then a label.
        step = 2 if constants.width(words[0]) <= 32 else 3
        starts = range(2, len(words), step)
        cases = {constants.literal(words[0], words[at:]): words[at + step - 1] for at in starts}
        otherwise = words[1]
    else:
        return ()
    try:
        return [cases.get(constants.integer(words[0]), otherwise)]
    except Unsupported:  # it is no constant
        return [*cases.values(), otherwise]
