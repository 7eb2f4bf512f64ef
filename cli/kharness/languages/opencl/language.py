"""OpenCL C, as the rest of kharness sees it."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from msgspec import structs

from kharness.core.arithmetic import Arithmetic
from kharness.core.errors import InputError
from kharness.devices.protocol import BuildError, Built, Device, Parameter, Sampler
from kharness.languages.declarations import Slot, Types
from kharness.languages.entries import EntryPoint
from kharness.languages.language import Halves, Kernel, Language, LaunchSize, Misfit
from kharness.languages.lexer import Words, names_in
from kharness.languages.live_words import live_words
from kharness.languages.marks import MARKS, Function
from kharness.languages.opencl import arguments, batch, marks, switch
from kharness.languages.opencl.arithmetic import arithmetic
from kharness.languages.opencl.branches import decided
from kharness.languages.opencl.image_formats import misfits
from kharness.languages.opencl.image_uses import Use, image_uses
from kharness.languages.opencl.isolation import isolated
from kharness.languages.opencl.signature import Reading, read_signature, with_declarations
from kharness.languages.opencl.slots import kernel_slots
from kharness.languages.program import Define, Program, Unit
from kharness.languages.recording import Recording
from kharness.tensors.layout import Shape

_HALF_PROBE = """
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
__kernel void probe(__global half4 *x) { x[0] = x[1] * x[2] + (half4)((half)2.0f); }
"""
_GROUP_AWARE = {"barrier", "get_local_id", "get_local_size", "get_group_id"}


class OpenClC(Language):
    suffix = ".cl"
    required_keys = ("source", "kernel")
    ignored_keys = ("glsl", "filter")
    neutral_qualifier = ""
    marks_parameter = MARKS

    def entry(self, stated: str) -> str:
        return stated

    def program(
        self, unit: Unit, defines: tuple[Define, ...], options: tuple[str, ...], version: str
    ) -> Program:
        return Program(self, unit, defines, options)

    def title(self, program: Program, entry: str) -> str:
        return entry

    def isolated(self, unit: Unit, entry: str, macros: Mapping[str, str]) -> Unit:
        return isolated(unit, entry, frozenset(names_in([*macros, *macros.values()])))

    def salted(self, program: Program, name: str) -> Program:
        return replace(program, options=(*program.options, f"-D{name}"))

    def advice(self, log: str) -> Iterator[str]:
        if re.search("error: .*incompatible pointer types", log):
            pragma = '#pragma clang diagnostic warning "-Wincompatible-pointer-types"'
            yield f"older compilers only warn of this; to build as they do, add prelude: '{pragma}'"

    def supports(self, device: Device, feature: str) -> bool:
        listed = super().supports(device, feature)
        if feature != "fp16":
            return listed
        # Oclgrind compiles half arithmetic, and then dies of it. NVIDIA has it, and does not say.
        return not device.describe().sanitizes and (listed or _compiles_half(device))

    def build(self, device: Device, program: Program, entry: str, optimise: bool) -> Kernel:
        built = device.compile(program.text, _options(program, optimise))
        if entry not in built.entries:
            device.release(built.program)
            listed = ", ".join(built.entries) or "none; is a define missing?"
            raise BuildError(f"no entry point '{entry}'; those built: {listed}")
        member, kernel = (program, entry), _kernel(device, built, entry, built.log)
        try:
            return _with_signatures(device, {member: kernel}, _options(program, optimise))[member]
        except BuildError:  # the catalogue can still give a `signature`
            return kernel

    def is_optimised(self, program: Program) -> bool:
        return _optimises(program.options)

    def batch_key(self, program: Program, entry: str) -> Hashable | None:
        return batch.batch_key(program, entry)

    def build_batch(
        self, device: Device, members: Mapping[Program, Collection[str]], optimise: bool, save: bool
    ) -> Mapping[tuple[Program, str], Kernel | None]:
        options = _options(next(iter(members)), optimise)
        names = {
            (program, entry): entry + batch.suffix(number)
            for number, (program, wanted) in enumerate(members.items())
            for entry in wanted
        }
        try:
            built = device.compile(batch.join(members, lean=False), options)
        except BuildError as error:
            if not next(iter(members)).unit.edited_from:
                raise
            # Among edits a few failures are the rule, and the rest are still worth a batch.
            unbuilt = batch.at_fault(members, str(error))
            rest = {program: own for program, own in members.items() if program not in unbuilt}
            if not unbuilt or len(rest) < 2:
                raise
            refused = dict.fromkeys(member for member in names if member[0] in unbuilt)
            return {**refused, **self.build_batch(device, rest, optimise, save)}
        found = {member: name for member, name in names.items() if name in built.entries}
        kernels = {member: _kernel(device, built, name, "") for member, name in found.items()}
        kernels = _with_signatures(device, kernels, options)
        if save and kernels and device.describe().saving_compiles_all:
            # Unoptimised, every variable of every member would be on the stack.
            may_switch = _optimises(options) and not device.describe().identity.is_gpu
            groups = switch.groups_of(kernels) if may_switch else []
            return _with_less_code(device, members, kernels, groups, options)
        return kernels

    def arithmetic(
        self, device: Device, kernel: Kernel, program: Program, entry: str, halves: Halves
    ) -> Arithmetic:
        return arithmetic(
            program,
            live=lambda: live_words(device, program, entry),
            may_be_half=lambda: halves.are_stored and halves.are_supported(),
        )

    def parameters(
        self, kernel: Kernel, signature: Sequence[str] | None, types: Mapping[str, str]
    ) -> Sequence[Parameter]:
        reported = kernel.interface.parameters
        if signature is None:
            if reported is None:
                raise InputError(
                    "this driver does not report a kernel's arguments, and they could not be read "
                    "from the source; give a 'signature'"
                )
            return [_as_written(parameter, types, kernel.entry) for parameter in reported]
        if reported is not None and len(reported) != len(signature):
            raise InputError(f"'signature' must list {len(reported)} arguments")
        stated = [_as_written(arguments.parse_declaration(text), types, "") for text in signature]
        for ours, theirs in zip(stated, reported or (), strict=False):
            if arguments.opaque_kind(theirs.declared) not in (None, ours.kind):
                raise InputError(f"'signature' has '{ours}', but the kernel has {theirs.declared}")
        return stated

    def pack(self, value: Any, parameter: Parameter, types: Mapping[str, str]) -> bytes:
        return arguments.pack(value, parameter.declared, types)

    def image_format(self, channels: int, dtype: str) -> str:
        return ""  # a kernel does not declare one

    def image_misfits(
        self,
        device: Device,
        program: Program,
        entry: str,
        elements: Mapping[str, str],
        samplers: Mapping[str, Sampler],
    ) -> Iterator[Misfit]:
        return misfits(program, elements, samplers, lambda: _image_uses(device, program, entry))

    def size_problem(self, size: LaunchSize, program: Program) -> tuple[str, str] | None:
        if size.groups and not size.local and "reqd_work_group_size" not in program.text:
            return "groups", "'groups' needs 'local' on OpenCL"
        count = len(size.work_items or size.groups or ())
        if size.local and len(size.local) != count:
            return "local", f"'local' needs {count} sizes, as the launch has"
        return None

    def work_size(self, size: LaunchSize, required: Shape | None) -> tuple[Shape, Shape | None]:
        counts, local = size.work_items or size.groups or (), size.local
        if required:
            local = local or required[: len(counts)]
            if (*local, 1, 1)[:3] != required:
                stated = f"'local' is {local}" if size.local else "the launch has fewer dimensions"
                raise InputError(f"{stated}, but the kernel has reqd_work_group_size{required}")
        if size.work_items:
            return size.work_items, local
        if local is None:
            raise InputError("'groups' needs 'local', as this kernel requires no group size")
        return tuple(groups * items for groups, items in zip(counts, local, strict=True)), local

    def with_marks(self, words: Words, functions: Sequence[Function], size: int) -> list[str]:
        return marks.with_marks(words, functions)

    def marked_signature(self, signature: tuple[str, ...]) -> tuple[str, ...]:
        return (*signature, marks.PARAMETER)

    def exporter(self) -> Callable[[Recording], dict[str, bytes]]:
        from kharness.languages.opencl.export.folder import program_files

        return program_files

    def case_name(self, entry: EntryPoint, unit: Unit, has_twins: bool) -> str:
        return entry.name

    def own_code(self, entry: EntryPoint, text: str) -> range:
        attributes = [token.start for token in entry.before if token.text == "__attribute__"]
        return range(min([entry.start, *attributes]), entry.end)

    def slots(self, code: Words, entry: str, types: Types) -> Iterator[Slot]:
        return kernel_slots(code, entry)

    def draft_source_keys(self, unit: Unit) -> Iterator[str]:
        return iter(())

    def needs_group_size(self, code: Words) -> bool:
        return not _GROUP_AWARE.isdisjoint(code)


def _kernel(device: Device, built: Built, entry: str, log: str) -> Kernel:
    interface = device.reflect(built.program, entry)
    is_local = interface.local_bytes > 1  # NVIDIA reports one byte for none
    return Kernel(
        built.program, entry, interface, log, len(built.entries), uses_local_memory=is_local
    )


def _with_less_code(
    device: Device,
    members: Mapping[Program, Collection[str]],
    kernels: dict[tuple[Program, str], Kernel],
    groups: Sequence[switch.Group],
    options: Sequence[str],
) -> dict[tuple[Program, str], Kernel]:
    """The whole batch has shown that every kernel builds. This one has as few as will do."""
    whole = next(iter(kernels.values()))
    behind = {member: one for group in groups for member, one in group.switches().items()}
    if not behind and whole.entry_count == len(kernels):
        return kernels
    apart = {
        program: [entry for entry in wanted if (program, entry) not in behind]
        for program, wanted in members.items()
    }
    text = batch.join(apart, lean=True) + switch.source(groups, kernels)
    try:
        built = device.compile(text, options)
    except BuildError:
        return _with_less_code(device, members, kernels, [], options) if groups else kernels
    if not all(switch.fits_the_stack(device, built.program, group) for group in groups):
        device.release(built.program)
        return _with_less_code(device, members, kernels, [], options)
    device.release(whole.program)
    moved = {"program": built.program, "entry_count": len(built.entries)}
    rebuilt = {
        member: structs.replace(kernel, switch=behind.get(member), **moved)
        for member, kernel in kernels.items()
    }
    return {member: one for member, one in rebuilt.items() if one.launched in built.entries}


def _with_signatures(
    device: Device, kernels: dict[tuple[Program, str], Kernel], options: Sequence[str]
) -> dict[tuple[Program, str], Kernel]:
    """The kernels of one build, with the parameters that the driver left out. Raises BuildError."""
    readings: dict[Program, dict[str, Reading]] = defaultdict(dict)
    for (program, entry), kernel in kernels.items():
        is_untold = kernel.interface.parameters is None
        if is_untold and (reading := read_signature(device, program, entry)):
            readings[program][entry] = reading
    if not readings:
        return kernels
    declared = {with_declarations(one, found.values()): found for one, found in readings.items()}
    text = batch.join(declared, lean=False) if len(declared) > 1 else next(iter(declared)).text
    device.release(device.compile(text, options).program)
    completed = dict(kernels)
    for program, found in readings.items():
        for entry, reading in found.items():
            kernel = kernels[program, entry]
            interface = structs.replace(kernel.interface, parameters=reading.parameters)
            completed[program, entry] = structs.replace(kernel, interface=interface)
    return completed


@lru_cache(256)
def _image_uses(device: Device, program: Program, entry: str) -> list[Use]:
    from kharness.languages.liveness import live_definitions  # most runs never need pcpp

    try:
        definitions = live_definitions(decided(device, program), entry, {})
    except BuildError:  # the directives do not stand alone, so nothing is known
        return []
    return image_uses((definition.words for definition in definitions), entry)


def _options(program: Program, optimise: bool) -> tuple[str, ...]:
    return program.options if optimise else (*program.options, "-cl-opt-disable")


def _optimises(options: Sequence[str]) -> bool:
    return "-cl-opt-disable" not in " ".join(options).split()


def _compiles_half(device: Device) -> bool:
    try:
        device.release(device.compile(_HALF_PROBE, ()).program)
    except BuildError:
        return False
    return True


def _as_written(parameter: Parameter, types: Mapping[str, str], entry: str) -> Parameter:
    """Without a batch's suffixes, and with images and samplers told by their type's name."""
    name, declared = parameter.name, parameter.declared
    if suffix := re.search(f"{batch.SUFFIX.pattern}$", entry):
        name, declared = (re.sub(rf"{suffix[0]}\b", "", text) for text in (name, declared))
    if kind := arguments.opaque_kind(types.get(declared, declared)):
        return Parameter(name, kind, declared)
    return structs.replace(parameter, name=name, declared=declared)
