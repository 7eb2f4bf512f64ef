"""GLSL, as the rest of kharness sees it."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar

from msgspec import structs

from kharness.core.arithmetic import Arithmetic, loosest
from kharness.core.errors import InputError, shown
from kharness.devices.protocol import BuildError, Device, Parameter
from kharness.languages.accuracy import TRIGONOMETRY, for_reference
from kharness.languages.declarations import Slot, Types
from kharness.languages.entries import EntryPoint
from kharness.languages.glsl import building, marks
from kharness.languages.glsl.barriers import Barriers
from kharness.languages.glsl.dialect import live_vulkan_qualifier, vulkan_extension
from kharness.languages.glsl.guards import GUARD_MEMBER
from kharness.languages.glsl.slots import format_of, shader_slots
from kharness.languages.language import Halves, Kernel, Language, LaunchSize
from kharness.languages.lexer import IDENTIFIER, Words, blanked, replaced, tokens
from kharness.languages.live_words import expanded_words
from kharness.languages.marks import Function
from kharness.languages.program import Define, Program, Unit
from kharness.languages.vulkan.ready_made import module_in
from kharness.tensors.dtypes import packed
from kharness.tensors.layout import Shape

SHARED_MEMORY_FAULTS = ("overruns of shared arrays", "uninitialised shared memory")

_HALF_TYPE = re.compile(r"#\s*extension\s+\w*(arithmetic_types(_float16)?|half_float)\b")
_INCLUDE_EXTENSION = re.compile(r"GL_\w+_include(_directive)?\b")


class Glsl(Language):
    suffix = ".comp"
    required_keys = ("source",)
    ignored_keys: ClassVar[tuple[str, ...]] = ("kernel", "options", "isolate", "types", "signature")
    neutral_qualifier = "highp"
    marks_parameter = marks.BLOCK

    def entry(self, stated: str) -> str:
        return building.ENTRY

    def program(
        self, unit: Unit, defines: tuple[Define, ...], options: tuple[str, ...], version: str
    ) -> Program:
        body, own = _without_version(unit)
        return Program(self, body, defines, preamble=f"#version {own or version}\n")

    def own_version(self, unit: Unit) -> str | None:
        return _without_version(unit)[1]

    def title(self, program: Program, entry: str) -> str:
        return program.unit.path.name

    def isolated(self, unit: Unit, entry: str, macros: Mapping[str, str]) -> Unit:
        return unit

    def salted(self, program: Program, name: str) -> Program:
        return replace(program, unit=replace(program.unit, text=f"{program.unit.text}// {name}\n"))

    def advice(self, log: str) -> Iterator[str]:
        if "(##) is illegal in GLES" in log or "ES doesn't support '##'" in log:
            yield "this driver has no ## in ES shaders; build it as desktop GLSL, version 430"
        if extension := vulkan_extension(log):
            yield f"{extension} is made for Vulkan; try 'backend: vulkan'"

    def build(self, device: Device, program: Program, entry: str, optimise: bool) -> Kernel:
        return building.build(device, program, optimise)

    def build_sanitized(
        self, device: Device, program: Program, entry: str, optimise: bool
    ) -> Kernel:
        kernel, barriers = self.build(device, program, entry, optimise), Barriers(program)
        unseen = list(self.unsanitized(device, kernel))
        is_watched = barriers.are_all_known
        if barriers.exist:
            try:
                edited = barriers.watched(self.free_binding(device, kernel))
                watched = self.build(device, edited, entry, optimise)
            except BuildError:
                is_watched = False
            else:
                device.release(kernel.program)
                tripwires = watched.tripwires | barriers.tripwires(watched)
                kernel = structs.replace(watched, log=kernel.log, tripwires=tripwires)
        if not is_watched:
            unseen.append("barrier divergence")
        spots = [f"--sanitize could not check for {', '.join(unseen)}"] if unseen else []
        return structs.replace(kernel, blind_spots=(*kernel.blind_spots, *spots))

    def unsanitized(self, device: Device, kernel: Kernel) -> Iterator[str]:
        """The faults that this shader could have, and that `--sanitize` would not see."""
        yield "accesses that leave no trace in the guard zones"
        if kernel.uses_local_memory:
            yield from ("races", *SHARED_MEMORY_FAULTS)

    def free_binding(self, device: Device, kernel: Kernel) -> int | None:
        """For a block that is added to the shader. None: it needs no number."""
        return None

    def arithmetic(
        self, device: Device, kernel: Kernel, program: Program, entry: str, halves: Halves
    ) -> Arithmetic:
        loose = ((name, TRIGONOMETRY[name]) for name in kernel.loose_built_ins)
        return Arithmetic(
            half=kernel.half_precision
            or bool(halves.are_stored and _HALF_TYPE.search(program.text)),
            half_only=kernel.half_only,
            allowances=loosest(for_reference(loose)),
            rounds_stores=False,  # packHalf2x16 may round either way
        )

    def declares_unused(self, device: Device, program: Program, names: Collection[str]) -> bool:
        sought = {name.rpartition(".")[2] for name in names}
        if not any(name in program.unit.text for name in sought):
            return False
        words = expanded_words(device, program)
        return any(slot.name in sought for slot in shader_slots(words, Types(words)))

    def parameters(
        self, kernel: Kernel, signature: Sequence[str] | None, types: Mapping[str, str]
    ) -> Sequence[Parameter]:
        return [_as_written(parameter) for parameter in kernel.interface.parameters or ()]

    def pack(self, value: Any, parameter: Parameter, types: Mapping[str, str]) -> bytes:
        assert parameter.dtype is not None
        return packed(value, parameter.dtype, parameter.count, parameter.may_shrink)

    def image_format(self, channels: int, dtype: str) -> str:
        return format_of(channels, dtype)

    def size_problem(self, size: LaunchSize, program: Program) -> tuple[str, str] | None:
        if module_in(program.unit.text):
            return "backend", f"{program.unit.path.name} is SPIR-V; use 'backend: vulkan'"
        if word := live_vulkan_qualifier(program):
            name = program.unit.path.name
            return "backend", f"{name} has '{word}', so it is for Vulkan; use 'backend: vulkan'"
        return None

    def work_size(self, size: LaunchSize, required: Shape | None) -> tuple[Shape, Shape | None]:
        assert required is not None
        if size.local and (*size.local, 1, 1)[:3] != required:
            raise InputError(f"'local' is {size.local}, but the shader declares {required}")
        counts = zip((*(size.groups or size.work_items or ()), 1, 1), required, strict=False)
        if size.groups:
            return tuple(groups * items for groups, items in counts), required
        return tuple(-(-wanted // items) * items for wanted, items in counts), required

    def with_marks(self, words: Words, functions: Sequence[Function], size: int) -> list[str]:
        return marks.with_marks(words, functions, size, "std430")

    def case_name(self, entry: EntryPoint, unit: Unit, has_twins: bool) -> str:
        """A `main` is named for the file, or for the macros that choose it among several."""
        tested = IDENTIFIER.findall(entry.guards[-1][-1] if has_twins and entry.guards else "")
        chosen = "_".join(word for word in tested if word != "defined").lower()
        return chosen or re.sub(r"\W", "_", unit.path.stem)

    def own_code(self, entry: EntryPoint, text: str) -> range:
        return range(len(text))

    def slots(self, code: Words, entry: str, types: Types) -> Iterator[Slot]:
        return shader_slots(code, types)

    def draft_source_keys(self, unit: Unit) -> Iterator[str]:
        if not self.own_version(unit):
            yield "glsl: 430  # the shader has no #version; for GLSL ES write 310 es"

    def needs_group_size(self, code: Words) -> bool:
        return False


@lru_cache(256)
def _without_version(unit: Unit) -> tuple[Unit, str | None]:
    """Defines must follow `#version`. One that does not open the source stays, as an error."""
    found = list(tokens(unit.text))
    dropped = [t for t in found if t.text == "#extension" and _INCLUDE_EXTENSION.match(t.operands)]
    files = set(map(shown, unit.hashes))
    after_prelude = next((t for t in found if unit.origin_at(t.start).file in files), None)
    versions = [t for t in found if t.text == "#version" and t in (found[0], after_prelude)]
    edits = ((t.start, t.end, blanked(unit.text[t.start : t.end])) for t in dropped + versions)
    version = " ".join(versions[0].operands.split()) if versions else None
    return replace(unit, text=replaced(unit.text, edits)), version


def _as_written(parameter: Parameter) -> Parameter:
    """Without the guard member, so that a block still binds by its own first one."""
    members = tuple(m for m in parameter.members if not m.name.startswith(GUARD_MEMBER))
    if not members:
        return parameter
    return structs.replace(parameter, members=members, aliases=(members[0].name,))
