"""Compiles a shader as it is written, and adds the guards to the module."""

from collections.abc import Iterator

from msgspec.structs import replace

from kharness.devices.protocol import Device
from kharness.devices.vulkan import glslc
from kharness.devices.vulkan.spirv.capabilities import require
from kharness.devices.vulkan.spirv.module import Module, reading
from kharness.devices.vulkan.spirv.numbers import Op
from kharness.devices.vulkan.spirv.reflection import Reflection
from kharness.languages.glsl.guards import LOOP_BLOCK, LOOP_TRIPWIRE
from kharness.languages.language import GuardZones, Kernel
from kharness.languages.program import Program
from kharness.languages.vulkan.editing import Editor
from kharness.languages.vulkan.guards import add_guards
from kharness.languages.vulkan.loop_check import add_loop_check
from kharness.languages.vulkan.ready_made import module_in


def build(device: Device, program: Program, entry: str, optimise: bool) -> Kernel:
    if binary := module_in(program.unit.text):
        return _loaded(device, binary, entry)
    # The compiler runs here, so that a device only ever needs to load.
    binary, log = glslc.compiled(
        program.text, program.options if optimise else (*program.options, "-O0")
    )
    return replace(_loaded(device, binary, entry), log=log)


@reading()
def _loaded(device: Device, binary: bytes, entry: str) -> Kernel:
    description, module = device.describe(), Module(binary)
    require(module, description.features)
    plain, editor = Reflection(module, entry), Editor(module)
    # A sanitizer's buffers have no guard zones.
    zones = GuardZones(0, 0) if description.sanitizes else add_guards(editor)
    checks_loops = description.cuts_loops and any(op == Op.LoopMerge for op, _ in plain.code)
    if checks_loops:
        add_loop_check(editor, entry)
    program = device.load(editor.binary(), ()).program
    buffers = [parameter.name for parameter, _ in plain.targets if parameter.kind == "buffer"]
    return Kernel(
        program,
        entry,
        device.reflect(program, entry),
        guard_zones=dict.fromkeys(buffers, zones),
        tripwires={LOOP_BLOCK: LOOP_TRIPWIRE} if checks_loops else {},
        image_formats=plain.image_formats,
        blind_spots=() if description.sanitizes else tuple(_blind_spots(zones)),
        uses_local_memory=bool(plain.shared),
    )


def _blind_spots(zones: GuardZones) -> Iterator[str]:
    if not zones.front:
        yield "accesses before the start of buffers go unseen in this module"
    if not zones.rear:
        yield "accesses past the end of buffers go unseen, as .length() counts large elements"
