"""Builds a shader as it is written, and then again with the guards that leave it the same."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise, product

from msgspec.structs import replace

from kharness.devices.protocol import BuildError, Device, Parameter
from kharness.languages.accuracy import TRIGONOMETRY
from kharness.languages.declarations import Types
from kharness.languages.glsl import guards
from kharness.languages.glsl.precision import REDUCED, float_precisions
from kharness.languages.glsl.slots import declared_format, shader_slots
from kharness.languages.language import GuardZones, Kernel
from kharness.languages.lexer import names_in, replaced, tokens, without_comments
from kharness.languages.live_words import live_words
from kharness.languages.program import Program
from kharness.tensors.allocation import GUARD_BYTES

ENTRY = "main"


def build(device: Device, program: Program, optimise: bool) -> Kernel:
    text = program.text if optimise else _unoptimised(program.text)
    plain = _compiled(device, text)
    return _guarded(device, _with_facts(device, plain, program), text)


def _compiled(device: Device, text: str) -> Kernel:
    built = device.compile(text, ())
    return Kernel(built.program, ENTRY, device.reflect(built.program, ENTRY), built.log)


def _unoptimised(text: str) -> str:
    """Mesa refuses an #extension that follows this pragma."""
    end = max(token.end for token in tokens(text) if token.text in ("#version", "#extension"))
    return replaced(text, [(end, end, "\n#pragma optimize(off)")])


def _with_facts(device: Device, kernel: Kernel, program: Program) -> Kernel:
    """What drivers do not report is read from the source, as this driver preprocesses it."""
    parameters = kernel.interface.parameters or ()
    slots: dict[str, list[str]] = defaultdict(list)
    for parameter in parameters:
        slots[parameter.slot].append(parameter.name)
    shared = [names for slot, names in slots.items() if slot and len({*map(_owner, names)}) > 1]
    may_be_half = program.preamble.endswith("es\n") and re.search(
        "mediump|lowp|sampler", program.text
    )
    telling = names_in([without_comments(program.text)]) & {"shared", *TRIGONOMETRY}
    if not (shared or may_be_half or telling or any("image" in one.declared for one in parameters)):
        return kernel
    words = live_words(device, program, ENTRY)
    precisions = float_precisions(words) if may_be_half else set()
    declared = list(shader_slots(words, Types(words)))
    # Without a `binding` of its own, a resource is the host's to place.
    bound = {slot.block or slot.name for slot in declared if "binding" in slot.qualifiers}
    groups = ([name for name in names if _owner(name) in bound] for names in shared)
    return replace(
        kernel,
        image_formats={s.name: stated for s in declared if (stated := declared_format(s))},
        shared_slots=tuple(tuple(names) for names in groups if len({*map(_owner, names)}) > 1),
        half_precision=not precisions.isdisjoint(REDUCED),
        half_only=bool(precisions) and precisions <= REDUCED,
        loose_built_ins=tuple(sorted(TRIGONOMETRY.keys() & set(words))),
        # Before a bracket or a comma, `shared` is a block's layout.
        uses_local_memory=any(a == "shared" and b not in (")", ",") for a, b in pairwise(words)),
    )


def _owner(name: str) -> str:
    """The block of a member, or the array of one block."""
    return re.split(r"[.\[]", name)[0]


def _guarded(device: Device, plain: Kernel, text: str) -> Kernel:
    """With as many guards as the shader builds with, keeping the layout that it had without."""
    shader = guards.ShaderText(text)
    blocks = [one for one in plain.interface.parameters or () if one.kind == "buffer"]
    has_loops = device.describe().cuts_loops and not {"for", "while"}.isdisjoint(shader.words)
    lengths, fronts = shader.true_lengths(blocks), shader.front_guards()
    tried = {text: plain}
    for loop_check, rear, front in product((has_loops, False), (lengths, None), (fronts, [])):
        edited = shader.edited([*front, *(rear or ())], loop_check)
        try:
            built = tried[edited] = tried.get(edited) or _compiled(device, edited)
        except BuildError:
            continue
        if (zones := _zones(blocks, built, has_rear=rear is not None)) is not None:
            break
    assert zones is not None  # the last attempt is the plain shader
    for other in tried.values():
        if other is not built:
            device.release(other.program)
    spots = [
        f"accesses before the start of '{name}' go unseen in this shader"
        for name, zone in zones.items()
        if not zone.front
    ]
    if rear is None:
        spots.append("accesses past the end of buffers go unseen, as a .length() cannot be traced")
    if has_loops and not loop_check:
        spots.append("loops that llvmpipe's cap cuts short go unseen in this shader")
    return replace(
        plain,
        program=built.program,
        interface=built.interface,
        guard_zones=zones,
        tripwires={guards.LOOP_BLOCK: guards.LOOP_TRIPWIRE} if loop_check else {},
        blind_spots=tuple(spots),
    )


def _zones(
    blocks: Sequence[Parameter], built: Kernel, has_rear: bool
) -> dict[str, GuardZones] | None:
    """None if the guards have changed a block in any other way."""
    guarded = {one.name: one for one in built.interface.parameters or ()}
    zones = {}
    for block in blocks:
        if (moved := guards.is_moved_back(block, guarded.get(block.name, block))) is None:
            return None
        stride = max((member.stride for member in block.members), default=0) or 1
        rear = GUARD_BYTES - GUARD_BYTES % stride  # whole elements, for `.length()`
        zones[block.name] = GuardZones(GUARD_BYTES if moved else 0, rear if has_rear else 0)
    return zones
