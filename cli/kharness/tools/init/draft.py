"""One case of a catalogue as commented YAML, from the analysis of its entry point."""

import json
import keyword
import re
from collections.abc import Iterator
from dataclasses import replace

from kharness.catalogue.expressions import CONSTANTS
from kharness.catalogue.placeholders import PLACEHOLDER
from kharness.languages.declarations import Slot
from kharness.languages.language import Language
from kharness.languages.lexer import enclosed, split
from kharness.launch.conventions import ARM_FIELD
from kharness.tools.init.analysis import Analysis
from kharness.tools.init.roles import dtype_of, roles

_WIDTH = 80
_PLAIN = re.compile(r"[\w$./][\w$./()' -]*(?<! )")
_OTHER_THAN_TEXT = re.compile(r"true|false|null|\.?\d[\w.-]*", re.IGNORECASE)
_SCALAR = re.compile(r"u?(char|short|int|long)|half|float|double|bool")


def scalar(text: str) -> str:
    """Text as YAML that reads back as the same text."""
    plain = _PLAIN.fullmatch(text) and not _OTHER_THAN_TEXT.fullmatch(text)
    return text if plain else json.dumps(text, ensure_ascii=False)


def noted(line: str, note: str) -> list[str]:
    """A line with a comment beside it, or above it where it would not fit."""
    if len(beside := f"{line}  # {note}") + 4 <= _WIDTH:
        return [beside]
    return [f"{' ' * (len(line) - len(line.lstrip()))}# {note}", line]


class Draft:
    def __init__(self, found: Analysis, language: Language) -> None:
        self.found, self.language = found, language
        self.type_macros = [name for name, macro in found.macros.items() if macro.kind == "type"]
        fields = {slot: ARM_FIELD.fullmatch(slot.name) for slot in found.slots}
        self.described = {
            match["tensor"]
            for match in fields.values()
            if match and match["other"] == "offset_first_element_in_bytes"
        }
        """The tensors that come with Arm's descriptors."""
        typed = self.type_macros or any("dtype" in m.value for m in found.macros.values())
        self.params = {"dtype": "float32"} if typed else {}
        self.params |= {n: m.value for n, m in found.macros.items() if m.kind == "number"}
        self.args: list[str] = []
        self.types: dict[str, str] = {}
        self.tensors: dict[str, Slot] = {}
        for slot, match in fields.items():
            if not match or match["tensor"] not in self.described:
                self._bind(slot)
            elif match["other"] == "ptr":
                self._describe(match["tensor"], slot)
        self.roles = dict(
            zip(self.tensors, roles(list(self.tensors.values()), found.code), strict=True)
        )

    def lines(self) -> Iterator[str]:
        found = self.found
        yield f"name: {scalar(found.name)}"
        if "kernel" in self.language.required_keys:
            yield f"kernel: {scalar(found.kernel)}"
        if found.isolate:
            yield "isolate: true  # the file's other kernels need other macros or features"
        if found.requires:
            yield f"requires: [{', '.join(found.requires)}]"
        if self.described:
            yield "convention: arm  # binds _ptr, _stride_x, _step_x and the rest"
        params = [f"  {name}: {value}" for name, value in self.params.items()]
        yield from _section("params", "first guesses; add your sizes. A list is a sweep", params)
        if not params:
            yield "# params: {N: [1, 7, 64]}  # your sizes; a list is a sweep"
        yield from _section("defines", "false leaves a macro out", list(self._defines()))
        yield from _section("types", "", [f"  {n}: {scalar(t)}" for n, t in self.types.items()])
        yield from _section(
            "tensors", "roles are guesses: input, output or inout", list(self._tensors())
        )
        yield from _section("args", "the rest bind by name", self.args)
        yield from self._launch()
        written = [f"  {n}: {PLACEHOLDER}" for n, role in self.roles.items() if role != "input"]
        yield from _section("expect", "NumPy, over the inputs and the params", written)

    def _usable(self, name: str) -> str:
        """A name that expressions can hold and that is still free."""
        name = name.replace(".", "_")
        while keyword.iskeyword(name) or name in (*CONSTANTS, "np", *self.params, *self.tensors):
            name += "_"
        return name

    def _describe(self, name: str, pointer: Slot) -> None:
        own = self._usable(name)
        if pointer.is_raw:
            is_half = any(re.search("FP?16|HALF", flag) for flag in self.found.flags)
            element = next(iter(self.type_macros), "half" if is_half else "float")
            pointer = replace(pointer, type=element, dtype=None)
        self.tensors[own] = pointer
        self.args += noted(f"  {name}: {own}.step(x=1)", "elements per work-item; also y, z")

    def _bind(self, slot: Slot) -> None:
        resolved, name = self.found.types.resolved(slot.type), self._usable(slot.name)
        dtype = dtype_of(resolved, self.type_macros)
        if slot.kind == "local":
            element = "dtype" if dtype == "$dtype" else f"'{dtype}'"
            self.args += noted(
                f"  {slot.name}: local({PLACEHOLDER}, {element})", "how many scalars"
            )
            return
        if slot.kind == "sampler":
            self.args.append(f"  {slot.name}: sampler(address='clamp_to_edge', filter='nearest')")
            return
        if slot.kind != "value":
            self.tensors[name] = replace(slot, type=resolved)
        elif not self._parameter(name, slot, resolved):
            return
        if name != slot.name:
            self.args.append(f"  {slot.name}: {name}")

    def _parameter(self, name: str, slot: Slot, resolved: str) -> bool:
        """Make a scalar a parameter; leave any other value to be filled in."""
        members = self.found.types.structs.get(resolved, [])
        if members:
            self.types[slot.type] = ", ".join(self.found.types.resolved(m.type) for m in members)
        elif resolved != slot.type:
            self.types[slot.type] = "$(ctype(dtype))" if resolved in self.type_macros else resolved
        is_macro = resolved in self.type_macros and not self.found.macros[resolved].value
        if (_SCALAR.fullmatch(resolved) or is_macro) and not slot.is_array:
            is_real = is_macro or resolved in ("half", "float", "double")
            self.params[name] = "true" if resolved == "bool" else "1.5" if is_real else "8"
            return True
        what = ", ".join(member.name for member in members) or slot.type
        if slot.is_array and not members:
            what += "[]"
        self.args += noted(f"  {slot.name}: {PLACEHOLDER}", f"a list: {what}")
        return False

    def _defines(self) -> Iterator[str]:
        for name, (kind, value) in self.found.macros.items():
            texts = {"number": f"${name}", "type": f"$(ctype(dtype)){value}", "text": value}
            text = texts.get(kind, self.language.neutral_qualifier)
            line = f"  {name}: {scalar(text)}"
            yield from (
                noted(line, f"or a key such as {name}(a,b)") if text == PLACEHOLDER else [line]
            )
        yield from (f"  {name}: true" for name in self.found.flags)
        for name, condition in self.found.options.items():
            yield from noted(f"  {name}: false", f"#if {condition}"[: _WIDTH - 8])

    def _tensors(self) -> Iterator[str]:
        for name, slot in self.tensors.items():
            keys = [
                f"shape: {PLACEHOLDER}",
                f"dtype: {slot.dtype or dtype_of(slot.type, self.type_macros)}",
            ]
            if self.roles[name] != "input":
                keys.append(f"role: {self.roles[name]}")
            if slot.kind != "buffer":
                keys.append(f"storage: {slot.kind}")
                axes = "depth, height, width" if slot.kind == "image3d" else "height, width"
                lanes = f", {slot.channels}" if slot.channels > 1 else ""
                yield f"  # shape: [{axes}{lanes}], or any shape with 'axes' and 'layout'"
            yield f"  {name}: {{{', '.join(keys)}}}"

    def _launch(self) -> Iterator[str]:
        code, text = self.found.code, " ".join(self.found.code)
        used = re.findall(r"get_(?:global|group|local)_id \( ([012])", text)
        count = f": {int(max(used)) + 1}" if used else ""
        yield f"global: {PLACEHOLDER}  # work-items, as a list with a size per dimension{count}"
        if "reqd_work_group_size" in code:
            sizes = split(enclosed(code, code.index("reqd_work_group_size") + 1), ",")
            listed = ["".join(size) for size in sizes][: int(max(used, default=2)) + 1]
            yield f"local: [{', '.join(listed)}]  # as reqd_work_group_size says"
        elif self.language.needs_group_size(code):
            yield f"local: {PLACEHOLDER}  # work-items per group; look for races with --sanitize"


def _section(key: str, note: str, lines: list[str]) -> list[str]:
    return [f"{key}:  # {note}" if note else f"{key}:", *lines] if lines else []
