"""All that the source and the compiler tell of one entry point."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kharness.languages.declarations import Slot, Types
from kharness.languages.entries import EntryPoint, entries
from kharness.languages.lexer import Words, names_in, reachable
from kharness.languages.program import Unit
from kharness.tools.init.choice import out_of_reach
from kharness.tools.init.elements import Element, Elements
from kharness.tools.init.flow import Function, Scope, Use, functions_in, use_of
from kharness.tools.init.macros import BUILTIN_TYPE, Macro
from kharness.tools.init.settling import Setting, Settled, settle
from kharness.tools.init.signature import confirmed, through_typedefs

_MOST_BUILT_TOGETHER = 16  # kernels; with more, every build would mostly be of the others
_FEATURES = {  # as patterns over words with a space between them
    "fp16": re.compile(r"\bhalf(\d+\b|\b(?! (const )?\*))|_imageh\b|\bconvert_half"),
    "fp64": re.compile(r"\b(convert_)?double\d*\b"),
    "subgroups": re.compile(r"\b\w*sub_group\w* \("),
}


@dataclass(frozen=True)
class Reading:
    """An entry point in the source as one set of macros expands it."""

    code: Words
    """The kernel's definition, or the whole shader."""
    reached: Words
    """That, and the functions that it calls."""
    functions: Mapping[str, Function]
    slots: Sequence[Slot]
    types: Types
    uses: Mapping[str, Use]
    elements: Mapping[str, Element]
    """By argument: what it holds, or what it is if it is passed by value."""


@dataclass(frozen=True)
class Analysis:
    name: str
    """The name for its case."""
    kernel: str
    """With `${NAME}` for each macro that has a part in it."""
    reading: Reading
    macros: Mapping[str, Macro]
    options: Mapping[str, str]
    """Macros that may be left out, each with what the source says of it."""
    requires: Sequence[str]
    isolate: bool
    build_options: Sequence[str]
    """Empty unless it needs more than those given."""
    doubt: str
    """Why the compiler has not confirmed the arguments; empty if it has."""
    deciding: Sequence[str]
    """Macros for which other values give other arguments."""


def analyse(setting: Setting, whole: Unit, name: str, entry: EntryPoint) -> Analysis:
    unit = setting.language.isolated(whole, entry.name, setting.given)
    settled = settle(setting, unit, entry)
    macros = settled.macros
    macros |= {n: m._replace(value=settled.working[n]) for n, m in macros.items() if not m.is_known}
    if not (reading := _read(settled, {})):
        raise out_of_reach(entry, whole)
    for type_name in (reading.types.resolved(slot.type) for slot in reading.slots):
        if _is_undeclared(type_name, reading.types) and type_name in settled.conditions.written:
            macros.setdefault(type_name, Macro("type", "float"))
    reading, deciding = _whatever_the_values(reading, settled)
    text = " ".join(reading.reached)
    features = [feature for feature, pattern in _FEATURES.items() if pattern.search(text)]
    return Analysis(
        name=name,
        kernel=settled.kernel({macro: f"${{{macro}}}" for macro in macros}),
        reading=reading,
        macros=macros,
        options=dict(_options(settled)),
        requires=[*features, *settled.extensions],
        isolate=unit.text != whole.text and not _builds_whole(settled, whole),
        build_options=settled.setting.options if settled.setting.options != setting.options else (),
        doubt=_doubt(settled),
        deciding=deciding,
    )


def _is_undeclared(type_name: str, types: Types) -> bool:
    return not BUILTIN_TYPE.fullmatch(type_name) and type_name not in types.structs


def _read(settled: Settled, changes: Mapping[str, str]) -> Reading | None:
    """None if the entry point is not compiled in."""
    language, words = settled.setting.language, settled.words(changes)
    text, kernel = " ".join(words), settled.symbolic_kernel()
    if not (built := next((one for one in entries(text) if one.name == kernel), None)):
        return None
    own = language.own_code(built, text)
    code, types, functions = text[own.start : own.stop].split(), Types(words), functions_in(words)
    slots = [through_typedefs(slot, types) for slot in language.slots(code, kernel, types)]
    types.aliases |= {slot.type: "int" for slot in slots if "enum" in slot.qualifiers}
    if settled.build.parameters is not None and not changes:
        has_blanks = not all(macro.is_known for macro in settled.macros.values())
        slots = confirmed(slots, settled.build.parameters, keep_unused=has_blanks)
    scope = Scope(functions, types)
    uses = {slot.name: _use(slot, code, scope) for slot in slots if slot.kind != "value"}
    elements = Elements(types, {n for n, macro in settled.macros.items() if macro.kind == "type"})
    held = {slot.name: elements.of(slot, uses.get(slot.name)) for slot in slots}
    return Reading(code, _reached(code, functions), functions, slots, types, uses, held)


def _use(slot: Slot, code: Words, scope: Scope) -> Use:
    if slot.is_hidden or slot.name == slot.block:
        return Use(is_lost=True)
    return use_of(slot.name, slot.type, code, scope)


def _reached(code: Words, functions: Mapping[str, Function]) -> Words:
    bodies = {name: " ".join(function.body) for name, function in functions.items()}
    called = sorted(reachable(code, bodies))
    return [*code, *(word for name in called for word in functions[name].body)]


def _whatever_the_values(reading: Reading, settled: Settled) -> tuple[Reading, list[str]]:
    """Forget each type that depends on a macro which the host has yet to choose."""
    elements = dict(reading.elements)
    deciding: dict[str, str] = {}
    for changes in settled.other_values():
        if other := _read(settled, changes):
            for name, element in other.elements.items():
                if elements.get(name, element).content != element.content:
                    elements[name] = Element(note=f"depends on {' or '.join(changes)}")
            if other.elements.keys() != elements.keys():
                deciding |= changes
    return replace(reading, elements=elements), list(deciding)


def _options(settled: Settled) -> Iterator[tuple[str, str]]:
    conditions = settled.conditions
    guarding = {one for level in settled.entry.guards for one in level}
    taken = {*settled.macros, *names_in(settled.setting.given)}
    for name, condition in settled.options.items():
        if name in taken or condition in guarding:
            continue
        if default := conditions.defaults.get(name):
            if not default.startswith("("):
                yield name, f"the source's default is {default}"
        elif name in conditions.valued:
            yield name, f"or a value; #if {condition}"
        else:
            yield name, f"#if {condition}"


def _builds_whole(settled: Settled, whole: Unit) -> bool:
    """Only a build can tell whether the other kernels need more, and only with the real macros."""
    if len(entries(whole.text)) > _MOST_BUILT_TOGETHER:
        return False
    if settled.build.log or not all(macro.is_known for macro in settled.macros.values()):
        return False
    program = settled.setting.program(whole, settled.working)
    return not settled.setting.compiler.build(program, settled.entry.name).log


def _doubt(settled: Settled) -> str:
    if settled.build.parameters is not None:
        return ""
    lines = settled.build.log.splitlines() or ["this driver does not report them"]
    return next((line for line in lines if "error" in line.lower()), lines[0])
