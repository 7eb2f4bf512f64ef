"""What a catalogue gives that never reaches the kernel, although it looks meant to."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING

from kharness.catalogue.variant import Stage, Variant
from kharness.devices.protocol import Parameter
from kharness.tensors.spec import Tensor

if TYPE_CHECKING:
    from kharness.launch.binding import Argument

_ALIKE = 0.8  # by difflib's ratio: one wrong letter in five


def oversights(arguments: Sequence["Argument"], stage: Stage, variant: Variant) -> Iterator[str]:
    taken = {one.key for one in arguments}
    spare = [name for name in (*stage.launches[0].args, *variant.values) if name not in taken]
    defaulted = [one.parameter for one in arguments if one.parameter.has_default and not one.key]
    misspelt = dict(_near_misses(spare, defaulted))
    for name, meant in misspelt.items():
        place = stage.arg_places.get(name, variant.place)
        yield f"{place}: '{name}' does not set '{meant}', which keeps its default"
    for name in _unknown_entries([one.parameter for one in arguments], stage):
        if name not in misspelt:
            yield f"{stage.arg_places[name]}: the kernel has no argument '{name}'"
    if nameless := [one.name for one in defaulted if one.is_nameless]:
        yield (
            f"{variant.place}: nothing sets {', '.join(nameless)}; the module's names were "
            "stripped, so a constant keeps its default unless it is given by number"
        )
    yield from _later_members(arguments, variant)


def _near_misses(spare: Sequence[str], defaulted: Sequence[Parameter]) -> Iterator[tuple[str, str]]:
    """A name that binds nothing, and the parameter that it resembles. `W` and `w` often differ."""
    known = {one.name.lower(): one.name for one in defaulted}
    for name in spare:
        if len(name) > 1 and (close := get_close_matches(name.lower(), known, 1, _ALIKE)):
            yield name, known[close[0]]


def _unknown_entries(parameters: Sequence[Parameter], stage: Stage) -> Iterator[str]:
    """Those of `args` that name nothing in the signature, nor anywhere in the source."""
    known = " ".join(name for one in parameters for name in (one.name, *one.aliases))
    ending = "" if stage.convention else r"(?!\w)"  # a convention adds endings to a name
    for name in filter(None, stage.arg_places):
        word = re.compile(rf"{re.escape(name)}{ending}(?<!\w{re.escape(name)})")
        if not (word.search(known) or word.search(stage.program.unit.text)):
            yield name


def _later_members(arguments: Sequence["Argument"], variant: Variant) -> Iterator[str]:
    """A block is one argument, so a tensor that is named for a later member is not bound."""
    bound = [(one.parameter, one.value) for one in arguments if isinstance(one.value, Tensor)]
    buffers = {tensor.buffer for _, tensor in bound}
    for block, tensor in bound:
        for member in block.members[1:]:
            other = variant.declared.get(member.name)
            if other and other.buffer not in buffers:
                distance = member.offset - block.members[0].offset
                yield (
                    f"{variant.place}: tensor '{member.name}' is not bound, as all of "
                    f"'{block.name}' is one buffer; give it 'within: {tensor.name}' and "
                    f"'offset: {distance * 8 // other.bits}'"
                )
