"""Finds a source's entry points, and those of them that the user wants."""

from collections import Counter
from collections.abc import Iterator, Sequence

from kharness.core.errors import InputError, Place, shown, suggestion
from kharness.languages.entries import EntryPoint, Guards, entries
from kharness.languages.program import Unit
from kharness.tools.init.conditions import Conditions
from kharness.tools.init.expansion import Expansion
from kharness.tools.init.guards import Solver
from kharness.tools.init.settling import Setting

_MAX_UNCHOSEN = 8  # every case must be filled in before any runs


def chosen_entries(setting: Setting, unit: Unit, wanted: Sequence[str]) -> dict[str, EntryPoint]:
    """By the names of their cases: those wanted, or else all."""
    conditions, place = Conditions(unit), Place(shown(unit.path))
    if setting.language.is_compiled(unit):
        raise InputError("is compiled; draft from its GLSL, and then change 'source'", place)
    macros = {*conditions.bodies, *setting.given}
    found = [entry for entry in entries(unit.text) if entry.name not in macros]
    named = _named(setting, unit, found)
    if not wanted or not set(wanted) <= named.keys():
        made = _made_by_macros(setting, conditions, {entry.name for entry in found})
        named |= {entry.name: [entry] for entry in made if entry.name not in named}
    if not named:
        if unnamed := entries(unit.text):
            raise out_of_reach(unnamed[0], unit)
        raise InputError("found no OpenCL kernel and no shader 'main'", place)
    for name in wanted:
        if name not in named:
            raise InputError(f"no entry point '{name}'{suggestion(name, named)}", place)
    if not wanted and len(named) > _MAX_UNCHOSEN:
        listing = "".join(f"\n  {name}" for name in named)
        raise InputError(f"holds {len(named)} kernels; choose with --kernel:{listing}", place)
    return {name: _nearest(setting, conditions, named[name]) for name in wanted or named}


def out_of_reach(entry: EntryPoint, unit: Unit) -> InputError:
    needs = entry.condition or "its macros are defined"
    place = unit.origin_at(entry.start)
    return InputError(f"'{entry.name}' is compiled only if {needs}; give the macros with -D", place)


def _named(setting: Setting, unit: Unit, found: list[EntryPoint]) -> dict[str, list[EntryPoint]]:
    """A kernel may be defined in several branches."""
    counts = Counter(entry.name for entry in found)
    named: dict[str, list[EntryPoint]] = {}
    for entry in found:
        name = setting.language.case_name(entry, unit, has_twins=counts[entry.name] > 1)
        if name in named and name != entry.name:
            name += f"_{len(named) + 1}"
        named.setdefault(name, []).append(entry)
    return named


def _made_by_macros(
    setting: Setting, conditions: Conditions, spelt: set[str]
) -> Iterator[EntryPoint]:
    """Their names hold those of the macros that the host has yet to define."""
    text = conditions.unit.text
    heads: dict[Guards, EntryPoint] = {}
    for entry in (entry for entry in entries(text) if entry.name not in spelt):
        definitions = [one.guards for one in conditions.definitions.get(entry.name, ())]
        for guards in (entry.guards + own for own in definitions or [()]):
            first = heads.get(guards, entry)
            heads[guards] = first._replace(guards=guards, end=entry.end)
    seen = {*spelt, *conditions.bodies}
    for head in [EntryPoint("", 0, len(text), ()), *heads.values()]:
        solver = Solver(conditions, setting.fixed)
        solver.require(head.start, head.guards)
        words = Expansion(text, setting.fixed | solver.values).words
        for built in entries(" ".join(words)):
            if built.name not in seen:
                seen.add(built.name)
                yield EntryPoint(built.name, head.start, head.end, head.guards)


def _nearest(setting: Setting, conditions: Conditions, twins: list[EntryPoint]) -> EntryPoint:
    """The definition that the given macros allow, and that needs the fewest more."""

    def distance(entry: EntryPoint) -> tuple[bool, int]:
        solver = Solver(conditions, setting.fixed)
        needs = solver.require(entry.start, entry.guards)
        return not solver.meets(needs), len(solver.values)

    return min(twins, key=distance) if len(twins) > 1 else twins[0]
