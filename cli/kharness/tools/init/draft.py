"""One case of a catalogue as commented YAML, from the analysis of its entry point."""

import re
import shlex
from collections.abc import Iterator, Mapping
from itertools import chain

from kharness.catalogue.placeholders import PLACEHOLDER
from kharness.languages.declarations import Slot
from kharness.languages.language import Language
from kharness.languages.lexer import enclosed
from kharness.tools.init.analysis import Analysis
from kharness.tools.init.defines import Defines
from kharness.tools.init.descriptors import descriptors
from kharness.tools.init.elements import Element
from kharness.tools.init.names import Names
from kharness.tools.init.scalars import Placing, is_size, may_be_stride, placings_of
from kharness.tools.init.tensors import TensorDraft, role_of
from kharness.tools.init.yaml_text import comment, noted, scalar, section

_LAUNCH_AXIS = re.compile(r"get_(?:global|group|local)_id \( ([012])|gl_\w+ID \. ([xyz]+)")
_NO_TENSOR = ("value", "local", "sampler")
_PADDINGS = "[0, 3]"


class Draft:
    def __init__(self, found: Analysis, language: Language) -> None:
        self.found, self.reading, self.language = found, found.reading, language
        self.names = Names()
        self.defines = Defines(found, self.names)
        self.args: list[str] = []
        self.let: list[str] = []
        self.types: dict[str, str] = {}
        self.tensors: dict[str, TensorDraft] = {}
        self._tensor_of: dict[str, str] = {}
        """By the argument that points to it."""
        rest = self._outside_descriptors()
        self.has_descriptors = len(rest) < len(self.reading.slots)
        for slot in (slot for slot in rest if slot.kind not in _NO_TENSOR):
            self._bind(slot, self._tensor(slot.name, slot))
        placings = self._placings(rest)
        for slot in (slot for slot in rest if slot.kind in _NO_TENSOR):
            self._argument(slot, placings.get(slot.name))
        for name in "WHD"[len(self.names.domain) : self._launch_axes() or 1]:
            self.names.size(name, "no argument: for the shapes and the launch")
        is_padded = any(tensor.is_padded for tensor in self.tensors.values())
        note = "elements of padding, to try the strides and offsets"
        self.pad = self.names.parameter("pad", _PADDINGS, note) if is_padded else ""
        self._ensure_an_output()

    def lines(self) -> Iterator[str]:
        found = self.found
        yield f"name: {scalar(found.name)}"
        if "kernel" in self.language.required_keys:
            yield f"kernel: {scalar(self.defines.kernel())}"
        if found.doubt:
            yield comment("The arguments are read from the source; no compiler has confirmed them:")
            yield comment(found.doubt)
        if found.isolate:
            yield "isolate: true  # the file's other kernels may need other macros or features"
        if found.build_options:
            text = scalar(shlex.join(found.build_options).replace("$", "$$"))
            yield f"options: {text}  # it does not build without this"
        if found.requires:
            yield f"requires: [{', '.join(found.requires)}]"
        if self.has_descriptors:
            yield "convention: arm  # binds _ptr, _stride_x, _step_x and the rest"
        yield from section("params", "a list is a sweep", self.names.params)
        yield from section("domain", "what fuzz and shrink may try", self.names.domain)
        yield from section("let", "numbers, or expressions over the params", self.let)
        yield from section("defines", "false leaves a macro out", self.defines.lines())
        yield from self.defines.prelude()
        yield from section("types", "", [f"{n}: {scalar(t)}" for n, t in self.types.items()])
        tensors = (t.lines(n, self.pad, self.defines.dtypes) for n, t in self.tensors.items())
        yield from section("tensors", self._padding_note(), chain.from_iterable(tensors))
        yield from section("args", "the rest bind by name", self.args)
        yield from self.language.draft_notes(self.reading.code)
        yield from self._launch()
        yield from section("expect", "NumPy, over the inputs and the params", self._expected())

    def _outside_descriptors(self) -> list[Slot]:
        """Drafts the tensors that come with Arm's descriptors, and gives the other arguments."""
        found = descriptors(self.reading.slots)
        for name, fields in found.items():
            self._describe(name, fields)
        bound = {slot for fields in found.values() for slot in fields.values()}
        return [slot for slot in self.reading.slots if slot not in bound]

    def _describe(self, name: str, fields: Mapping[str, Slot]) -> None:
        memory = fields.get("img") or fields["ptr"]
        own = self._tensor(name, memory)
        tensor = self.tensors[own]
        if memory.block:  # its words are not the elements
            tensor.element = Element()
        if memory.kind == "buffer":
            tensor.strides = sum(f"stride_{axis}" in fields for axis in "yzwv")
            tensor.has_offset = True
        steps = {axis: fields[f"step_{axis}"].name for axis in "xyzw" if f"step_{axis}" in fields}
        used = [axis for axis, step in steps.items() if self.reading.code.count(step) != 1]
        if used:
            listed = ", ".join(f"{axis}={PLACEHOLDER}" for axis in used)
            self.args += noted(f"{name}: {own}.step({listed})", "elements per work-item")
        elif own != name:
            self.args.append(f"{name}: {own}")

    def _tensor(self, wanted: str, slot: Slot) -> str:
        name = self._tensor_of[slot.name] = self.names.take(wanted)
        role = role_of(slot, self.reading.uses[slot.name])
        self.tensors[name] = TensorDraft(slot, self.reading.elements[slot.name], role)
        if slot.kind != "buffer":
            self._spell_out(slot)
        return name

    def _bind(self, slot: Slot, name: str) -> None:
        if name != slot.name:
            self.args.append(f"{scalar(slot.name)}: {name}")

    def _is_whole_number(self, slot: Slot) -> bool:
        element = self.reading.elements[slot.name]
        return self._is_scalar(slot) and "int" in element.dtype

    def _is_scalar(self, slot: Slot) -> bool:
        element = self.reading.elements[slot.name]
        is_plain = slot.type == "bool" or element.macro in self.defines.dtypes or element.dtype
        return bool(is_plain) and element.lanes == 1 and not (slot.is_array or slot.dtype)

    def _placings(self, slots: list[Slot]) -> dict[str, Placing]:
        buffers = [slot for slot in slots if slot.kind == "buffer"]
        numbers = [s.name for s in slots if s.kind == "value" and self._is_whole_number(s)]
        found = placings_of(numbers, self.reading)
        placings = {name: one for name, one in found.items() if one.pointer in buffers}
        for placing in placings.values():
            tensor = self.tensors[self._tensor_of[placing.pointer.name]]
            tensor.has_offset |= placing.kind == "offset"
            tensor.strides += placing.kind == "stride"
        if any(may_be_stride(name) for name in numbers if name not in placings):
            for pointer in buffers:
                tensor = self.tensors[self._tensor_of[pointer.name]]
                tensor.may_have_strides = not tensor.strides
        return placings

    def _argument(self, slot: Slot, placing: Placing | None) -> None:
        if slot.kind == "local":
            element = self.reading.elements[slot.name]
            dtype = self.defines.dtypes.get(element.macro) or (
                element.dtype and repr(element.dtype)
            )
            value = f"local({PLACEHOLDER}, {dtype})" if dtype else f"local({PLACEHOLDER})"
            self.args += noted(f"{slot.name}: {value}", "how many scalars" if dtype else "in bytes")
            return
        self._spell_out(slot)
        if slot.kind == "sampler" or self.reading.types.resolved(slot.type) == "sampler_t":
            note = "such as sampler(address='clamp_to_edge', filter='nearest')"
            self.args += noted(f"{slot.name}: {PLACEHOLDER}", note)
        elif placing:
            self._place(slot, placing)
        elif not self._is_scalar(slot):
            members = self.reading.types.structs.get(self.reading.types.resolved(slot.type), [])
            what = ", ".join(member.name for member in members) or slot.type
            brackets = "[]" if slot.is_array else ""
            self.args += noted(f"{slot.name}: {PLACEHOLDER}", f"a list: {what}{brackets}")
        elif self._is_whole_number(slot) and is_size(slot.name, self.reading.code):
            self._bind(slot, self.names.size(slot.name))
        elif self._is_whole_number(slot):  # it may follow from the sizes, which a param cannot
            note = "such as X.stride[0] or X.byte_stride[0]" if may_be_stride(slot.name) else ""
            name = self.names.take(slot.name)
            self.let += noted(f"{name}: {PLACEHOLDER}", note or slot.type)
            self._bind(slot, name)
        else:
            self._bind(slot, self.names.parameter(slot.name, note=slot.type))

    def _place(self, slot: Slot, placing: Placing) -> None:
        name = self._tensor_of[placing.pointer.name]
        what = "offset" if placing.kind == "offset" else "stride[0]"
        values = {"elements": f"{name}.{what}", "bytes": f"{name}.byte_{what}"}
        if placing.unit:
            self.args.append(f"{slot.name}: {values[placing.unit]}")
        else:
            note = f"such as {' or '.join(values.values())}"
            self.args += noted(f"{slot.name}: {PLACEHOLDER}", note)

    def _spell_out(self, slot: Slot) -> None:
        """The compiler gives only the name of a typedef or a struct."""
        types = self.reading.types
        name = types.resolved(slot.type)
        if "types" in self.language.ignored_keys or (
            name == slot.type and name not in types.structs
        ):
            return
        members = types.structs.get(name, [slot])
        is_plain = name not in types.irregular and not any(one.is_array for one in members)
        is_plain &= not any(types.resolved(one.type) in types.structs for one in members)
        is_known = not self.reading.elements[slot.name].note.startswith("depends")
        listed = ", ".join(self._c_type(types.resolved(one.type)) for one in members)
        written = f"enum {slot.type}" if "enum" in slot.qualifiers else slot.type
        self.types[written] = listed if is_plain and is_known else PLACEHOLDER

    def _c_type(self, name: str) -> str:
        if name in self.defines.dtypes:
            return f"$(ctype({self.defines.dtypes[name]}))"
        return PLACEHOLDER if name.rstrip("0123456789") in self.found.macros else name

    def _padding_note(self) -> str:
        if any(tensor.may_have_strides for tensor in self.tensors.values()):
            return f"padding: such as [[0, 0], [0, {self.pad}]] if strides are passed, or null"
        return ""

    def _ensure_an_output(self) -> None:
        """If none was seen to be written, a write was missed."""
        tensors = list(self.tensors.values())
        if all(tensor.role == "input" for tensor in tensors):
            for tensor in [t for t in tensors if "const" not in t.slot.qualifiers] or tensors:
                tensor.role = PLACEHOLDER

    def _expected(self) -> Iterator[str]:
        for name, tensor in self.tensors.items():
            if tensor.role != "input":
                note = "null for an input" if tensor.role == PLACEHOLDER else ""
                yield from noted(f"{name}: {PLACEHOLDER}", note)

    def _launch_axes(self) -> int:
        used = _LAUNCH_AXIS.findall(" ".join(self.reading.reached))
        return max((1 + int(n or "xyz".index(max(letters))) for n, letters in used), default=0)

    def _launch(self) -> Iterator[str]:
        code = self.reading.code
        count = f": {self._launch_axes()}" if self._launch_axes() else ""
        yield f"global: {PLACEHOLDER}  # work-items, as a list with a size per dimension{count}"
        if "reqd_work_group_size" in code:
            sizes = "".join(enclosed(code, code.index("reqd_work_group_size") + 1))
            is_known = all(macro.is_known for macro in self.found.macros.values())
            yield comment(f"local: as reqd_work_group_size says{f' ({sizes})' if is_known else ''}")
        elif self.language.needs_group_size(self.reading.reached):
            yield f"local: {PLACEHOLDER}  # work-items per group; look for races with --sanitize"
