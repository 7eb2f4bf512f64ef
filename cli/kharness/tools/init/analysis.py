"""Finds a source's entry points, and for each its macros and its interface."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kharness.core.errors import InputError, Place, shown, suggestion
from kharness.languages.declarations import Slot, Types
from kharness.languages.entries import EntryPoint, entries
from kharness.languages.language import Language
from kharness.languages.lexer import FROM_DRIVER, IDENTIFIER, Words, blank_comments
from kharness.languages.program import Unit
from kharness.tools.init.conditions import Conditions, Expansion
from kharness.tools.init.macros import BUILTIN_TYPE, Macro, missing_macros

_MAX_UNCHOSEN = 8  # every case must be filled in before any runs
_HALF = re.compile(r"half(2|3|4|8|16)?")


@dataclass(frozen=True)
class Analysis:
    name: str
    """The name for its case."""
    kernel: str
    code: Words
    """The kernel's definition, or the whole shader, expanded."""
    slots: Sequence[Slot]
    types: Types
    macros: Mapping[str, Macro]
    flags: Sequence[str]
    """Macros that need only be defined."""
    options: Mapping[str, str]
    """Macros that may be left out, each with a condition that tests it."""
    requires: Sequence[str]
    isolate: bool


def analyse(
    language: Language, unit: Unit, given: Mapping[str, str], wanted: Sequence[str]
) -> list[Analysis]:
    """The entry points with the wanted names, or else all of them."""
    found, place = _named_entries(language, unit, given), Place(shown(unit.path))
    if not found:
        if unnamed := entries(unit.text):  # macros make their names
            raise _out_of_reach(unnamed[0], unit)
        raise InputError("found no OpenCL kernel and no shader 'main'", place)
    for name in wanted:
        if name not in found:
            raise InputError(f"no entry point '{name}'{suggestion(name, found)}", place)
    if not wanted and len(found) > _MAX_UNCHOSEN:
        listing = "".join(f"\n  {name}" for name in found)
        raise InputError(f"holds {len(found)} kernels; choose with --kernel:{listing}", place)
    return [
        _analysis(language, unit, name, found[name], given)
        for name in dict.fromkeys(wanted or found)
    ]


def _named_entries(
    language: Language, unit: Unit, given: Mapping[str, str]
) -> dict[str, EntryPoint]:
    """By the names of their cases."""
    macros = {*Conditions(unit).bodies, *given}
    found = [entry for entry in entries(unit.text) if entry.name not in macros]
    counts = Counter(entry.name for entry in found)
    built = entries(" ".join(Expansion(unit.text, given).words))
    found += [EntryPoint(e.name, 0, len(unit.text), ()) for e in built if e.name not in counts]
    named: dict[str, EntryPoint] = {}
    for entry in found:
        name = language.case_name(entry, unit, has_twins=counts[entry.name] > 1)
        if name in named and name != entry.name:
            name += f"_{len(named) + 1}"
        named.setdefault(name, entry)
    return named


def _analysis(
    language: Language, whole: Unit, name: str, entry: EntryPoint, given: Mapping[str, str]
) -> Analysis:
    conditions = Conditions(language.isolated(whole, entry.name, given))
    written = set(IDENTIFIER.findall(blank_comments(whole.text))) - conditions.bodies.keys()
    defines, macros, words = _settled(conditions, entry, given, written)
    code = _definition(language, words, entry, whole)
    types = Types(words)
    slots = list(language.slots(code, entry.name, types))
    for type_name in (types.resolved(slot.type) for slot in slots):
        is_known = BUILTIN_TYPE.fullmatch(type_name) or type_name in types.structs
        if type_name in written and not is_known:
            macros[type_name] = Macro("type", "")
    options = conditions.options(language.own_code(entry, whole.text))
    extra = [n for n in defines if n not in given and n not in macros]
    return Analysis(
        name=name,
        kernel=entry.name,
        code=code,
        slots=slots,
        types=types,
        macros=macros,
        flags=[n for n in extra if not FROM_DRIVER.fullmatch(n)],
        options={n: c for n, c in options.items() if n not in {*defines, *macros}},
        requires=[n for n in extra if n.startswith("cl_")],
        isolate=whole.text != conditions.unit.text
        and _others_need_more(whole, defines, macros, written),
    )


def _settled(
    conditions: Conditions, entry: EntryPoint, given: Mapping[str, str], written: set[str]
) -> tuple[dict[str, str], dict[str, Macro], Words]:
    """A macro's first value may switch on code that needs further macros: go on until none does."""
    macros: dict[str, Macro] = {}
    defines = dict(given)
    while True:
        defines, expansion = conditions.needed(entry, defines)
        for name, value in defines.items():
            if value != name and name not in given and not FROM_DRIVER.fullmatch(name):
                macros.setdefault(name, Macro("number", value))
        missing = missing_macros(expansion.words, written)
        if not (new := {name: macro for name, macro in missing.items() if name not in macros}):
            return defines, macros, expansion.words
        macros |= new
        defines |= {name: m.value if m.kind == "number" else name for name, m in new.items()}


def _definition(language: Language, words: Words, entry: EntryPoint, unit: Unit) -> Words:
    text = " ".join(words)
    for built in entries(text):
        if built.name == entry.name:
            own = language.own_code(built, text)
            return text[own.start : own.stop].split()
    raise _out_of_reach(entry, unit)


def _out_of_reach(entry: EntryPoint, unit: Unit) -> InputError:
    needs = entry.condition or "its macros are defined"
    place = unit.origin_at(entry.start)
    return InputError(f"'{entry.name}' is compiled only if {needs}; give the macros with -D", place)


def _others_need_more(
    unit: Unit, defines: Mapping[str, str], macros: Mapping[str, Macro], written: set[str]
) -> bool:
    """Whether other kernels of the file need further macros, or half arithmetic."""
    words = Expansion(unit.text, defines).words
    return bool(missing_macros(words, written).keys() - macros) or any(map(_HALF.fullmatch, words))
