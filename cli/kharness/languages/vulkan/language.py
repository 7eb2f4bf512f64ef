"""GLSL for Vulkan. Its text is handled as GLSL's is, but all facts are read from the module."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from textwrap import wrap

from msgspec import structs

from kharness.core.arithmetic import Allowance, Arithmetic, loosest
from kharness.devices.protocol import IMAGE_KINDS, Device, Parameter
from kharness.devices.vulkan.spirv.constants import Constants
from kharness.devices.vulkan.spirv.live_code import live_code
from kharness.devices.vulkan.spirv.module import Module, reading
from kharness.devices.vulkan.spirv.numbers import Op
from kharness.devices.vulkan.spirv.reflection import Reflection, Specialised
from kharness.languages.accuracy import TRIGONOMETRY, for_reference
from kharness.languages.glsl import marks
from kharness.languages.glsl.language import SHARED_MEMORY_FAULTS, Glsl
from kharness.languages.language import Halves, Kernel, LaunchSize
from kharness.languages.lexer import Words
from kharness.languages.marks import Function
from kharness.languages.program import Define, Program, Unit
from kharness.languages.vulkan import building
from kharness.languages.vulkan.editing import free_binding
from kharness.languages.vulkan.floats import Floats
from kharness.languages.vulkan.ready_made import module_in

# Vulkan's "Precision and Operation of SPIR-V Instructions", where it allows more than a few ULP.
# That of `exp` and `pow` grows with the argument, as the noise of any function does.
_ALLOWANCES = TRIGONOMETRY | dict.fromkeys(("log", "log2"), Allowance(absolute=2.0**-21))

_CONSTANT = re.compile(r"constant_id [^;]*?\) const (?:\w+ )+?(\w+) =")
# Numbers that a shader's own constants are unlikely to reach.
_ANY_GROUP_SIZE = "layout(local_size_x_id = 233, local_size_y_id = 234, local_size_z_id = 235) in;"


class VulkanGlsl(Glsl):
    ignored_keys = ("isolate", "types", "signature")
    default_version = "450"

    def entry(self, stated: str) -> str:
        """Only a ready-made module can have another."""
        return stated or "main"

    def program(
        self, unit: Unit, defines: tuple[Define, ...], options: tuple[str, ...], version: str
    ) -> Program:
        return replace(super().program(unit, defines, options, version), options=options)

    def is_compiled(self, unit: Unit) -> bool:
        return module_in(unit.text) is not None

    def advice(self, log: str) -> Iterator[str]:
        if missing := re.search(r"extension not supported: (\w+)", log):
            yield f"this glslc does not know {missing[1]}; the Vulkan SDK has a newer one"
        if "requires SPIR-V" in log or "not supported for current targeted SPIR-V" in log:
            yield "name a later target under 'options', such as --target-env=vulkan1.3"
        if "non-opaque uniforms outside a block" in log:
            yield "only OpenGL has uniforms outside blocks; use 'backend: gl'"

    def build(self, device: Device, program: Program, entry: str, optimise: bool) -> Kernel:
        return building.build(device, program, entry, optimise)

    def is_optimised(self, program: Program) -> bool:
        """glslc optimises only when it is asked to, and a driver cannot be told not to."""
        return not self.is_compiled(program.unit) and bool({"-O", "-Os"} & {*program.options})

    def unsanitized(self, device: Device, kernel: Kernel) -> Iterator[str]:
        if kernel.uses_local_memory:
            yield from ["races"] if device.describe().no_race_detector else []
            yield from SHARED_MEMORY_FAULTS
        if any(one.kind in IMAGE_KINDS for one in kernel.interface.parameters or ()):
            yield "accesses outside an image"

    def build_sanitized(
        self, device: Device, program: Program, entry: str, optimise: bool
    ) -> Kernel:
        kernel = super().build_sanitized(device, program, entry, optimise)
        binary = module_in(program.unit.text)
        if not (binary and any(Module(binary).all(Op.ControlBarrier))):
            return kernel
        spot = "--sanitize could not check for barrier divergence, which takes the GLSL source"
        return structs.replace(kernel, blind_spots=(*kernel.blind_spots, spot))

    def free_binding(self, device: Device, kernel: Kernel) -> int | None:
        return free_binding(Module(device.save(kernel.program)))

    @reading()
    def arithmetic(
        self, device: Device, kernel: Kernel, program: Program, entry: str, halves: Halves
    ) -> Arithmetic:
        floats = _specialised_floats(device, kernel)
        half = floats.are_relaxed or (halves.are_stored and floats.pass_through_half)
        loose = ((name, _ALLOWANCES[name]) for name in floats.built_ins & _ALLOWANCES.keys())
        return Arithmetic(
            half=half,
            half_only=half and floats.are_never_wide,
            has_floats=floats.exist,
            allowances=loosest(for_reference(loose)),
            rounds_stores=False,  # a conversion to half may round either way
        )

    @reading()
    def takes_whole_parts(
        self, device: Device, kernel: Kernel, program: Program, entry: str
    ) -> bool:
        module = Module(device.save(kernel.program))
        return Floats(module, module.code(entry)).lose_fractions

    def declares_unused(self, device: Device, program: Program, names: Collection[str]) -> bool:
        return False  # nothing is dropped from the interface

    def parameters(
        self, kernel: Kernel, signature: Sequence[str] | None, types: Mapping[str, str]
    ) -> Sequence[Parameter]:
        return kernel.interface.parameters or ()

    def size_problem(self, size: LaunchSize, program: Program) -> tuple[str, str] | None:
        return None

    def with_marks(self, words: Words, functions: Sequence[Function], size: int) -> list[str]:
        layout = f"std430, binding = {marks.unused_binding(words)}"
        return marks.with_marks(words, functions, size, layout)

    def draft_source_keys(self, unit: Unit) -> Iterator[str]:
        if "local_size_" not in unit.text:
            yield "# The shader declares no group size, so this lets 'local' set one."
            yield f"prelude: {_ANY_GROUP_SIZE}"

    def draft_notes(self, code: Words) -> Iterator[str]:
        if constants := _CONSTANT.findall(" ".join(code)):
            yield "# Specialisation constants keep their defaults, unless params or args give them:"
            yield from wrap(
                ", ".join(constants), 90, initial_indent="#   ", subsequent_indent="#   "
            )

    def needs_group_size(self, code: Words) -> bool:
        sizes = [word for word in code if word.startswith("local_size_")]
        return not sizes or any(word.endswith("_id") for word in sizes)


def _specialised_floats(device: Device, kernel: Kernel) -> Floats:
    """Code that a constant turns off must not loosen the limits of the rest."""
    module = Module(device.save(kernel.program))
    given = {
        target.number: kernel.constants[parameter.name]
        for parameter, target in Reflection(module, kernel.entry).targets
        if isinstance(target, Specialised) and parameter.name in kernel.constants
    }
    return Floats(module, live_code(Constants(module, given), kernel.entry))
