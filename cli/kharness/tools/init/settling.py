"""Works out the macros that an entry point needs, from the source and from trial builds."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from kharness.core.errors import Place
from kharness.languages.entries import EntryPoint
from kharness.languages.language import Language
from kharness.languages.lexer import FROM_DRIVER, Words
from kharness.languages.program import Define, Program, Unit
from kharness.tools.init.compiler import Build, Compiler
from kharness.tools.init.conditions import Conditions
from kharness.tools.init.expansion import Expansion
from kharness.tools.init.guards import Solver
from kharness.tools.init.macros import Macro, by_name, in_mixed_case, missing_macros, undeclared_in

_MAX_ROUNDS = 24
_LATER_VERSION = "-cl-std=CL2.0"  # most compilers start from 1.2, and 3.0 demands less than 2.0
# For each type, and each number: shifts need integers, and a size may be divided by a width.
_OTHER_TRIALS = (("int", "2"), ("float", "1"), ("int", "1"), ("float", "4"), ("float", "64"))
_OTHER_VALUES = 2


@dataclass(frozen=True)
class Setting:
    """What holds for every entry point of a source."""

    language: Language
    compiler: Compiler
    given: Mapping[str, str]
    predefined: Mapping[str, str]
    options: tuple[str, ...]

    @property
    def fixed(self) -> dict[str, str]:
        return {**self.predefined, **self.given}

    def asked_about(self, unit: Unit) -> "Setting":
        """With the macros that the compiler defines by itself."""
        return replace(self, predefined=self.compiler.predefined(self.program(unit, {})))

    def program(self, unit: Unit, more: Mapping[str, str]) -> Program:
        values = {**self.given, **more}
        defines = tuple(Define(head, value, Place("-D")) for head, value in values.items())
        return self.language.program(unit, defines, self.options, "430")


def settle(setting: Setting, unit: Unit, entry: EntryPoint) -> "Settled":
    """A name that the compiler misses may be a built-in of a later version of the language."""
    first = Settled(setting, unit, entry)
    is_stated = any(option.startswith("-cl-std") for option in setting.options)
    can_choose = not (is_stated or "options" in setting.language.ignored_keys)
    may_help = first.build.log or any(name.islower() for name in first.macros)
    if setting.compiler.absence or not (can_choose and may_help):
        return first
    later = replace(setting, options=(*setting.options, _LATER_VERSION)).asked_about(unit)
    second = Settled(later, unit, entry)
    is_better = first.build.log or len(second.macros) < len(first.macros)
    return second if is_better and not second.build.log else first


class Settled:
    def __init__(self, setting: Setting, unit: Unit, entry: EntryPoint) -> None:
        self.setting, self.unit, self.entry = setting, unit, entry
        self.conditions = Conditions(unit)
        self.options = self.conditions.options(setting.language.own_code(entry, unit.text))
        self._solver = Solver(self.conditions, setting.fixed)
        self._guards = self._solver.require(entry.start, entry.guards)
        self._used: dict[str, Macro] = {}
        self._suspects = set(self.conditions.tested)
        if setting.compiler.absence:
            self._suspects |= in_mixed_case(unit.text)
        self._expansions: dict[frozenset[tuple[str, str]], Expansion] = {}
        for _ in range(_MAX_ROUNDS):
            if not self._find_more():
                self.build = self._built(self.trial)
                if not self._learn_from(self.build.log):
                    break
        else:
            self.build = self._built(self.trial)
        self.working = self.trial
        """The values with which it built, if it did."""
        for values in self._other_trials() if self.build.log else ():
            if not (build := self._built(values)).log:
                self.build, self.working = build, values
                break

    @property
    def macros(self) -> dict[str, Macro]:
        """All that the host has to define."""
        found = dict(self._used)
        for name, value in self._solver.values.items():
            if not FROM_DRIVER.fullmatch(name):
                found[name] = self._chosen(name, value)
        return found

    @property
    def extensions(self) -> list[str]:
        return [name for name in self._solver.values if name.startswith("cl_")]

    @property
    def trial(self) -> dict[str, str]:
        neutral = self.setting.language.neutral_qualifier
        return {n: neutral if m.kind == "qualifier" else m.value for n, m in self.macros.items()}

    def words(self, changes: Mapping[str, str] | None = None) -> Words:
        """The expanded source, in which each macro for a type or a function keeps its name."""
        return self._expansion(self._symbolic() | dict(changes or {})).words

    def kernel(self, values: Mapping[str, str]) -> str:
        """The entry point's name, for which macros may have a part."""
        if self.entry.name in self.conditions.written or not values:
            return self.entry.name
        names = "|".join(sorted(values, key=len, reverse=True))
        pattern = f"(?<![^_a-z])({names})(?![^_\\d])"
        return re.sub(pattern, lambda match: values[match[0]], self.entry.name)

    def symbolic_kernel(self) -> str:
        return self.kernel(self._symbolic())

    def other_values(self) -> Iterator[dict[str, str]]:
        """Changes to the macros that select code, and that the host has yet to choose."""
        others = {
            name: [str(n) for n in self.conditions.numbers_beside(name) if str(n) != macro.value]
            for name, macro in self.macros.items()
            if macro.kind == "number" and not macro.is_known and name in self.options
        }
        for name, macro in self.macros.items():
            if macro.kind == "text":
                others[name] = [one for one in macro.choices if one != macro.value]
        for index in range(_OTHER_VALUES):
            if changes := {n: values[index] for n, values in others.items() if values[index:]}:
                yield changes

    def _chosen(self, name: str, value: str) -> Macro:
        reason, used = self._solver.reasons.get(name, ""), self._used.get(name)
        if name not in self.conditions.valued and value in (name, "1"):
            return Macro("flag", "1", is_known=True, reason=reason)
        if value == name:
            return used or by_name(name)
        is_forced = self._solver.is_forced(name, self._guards)
        return Macro("number", value, is_forced, used.choices if used else ())

    def _symbolic(self) -> dict[str, str]:
        kept = ("type", "function", "table")
        macros = self.macros
        return {n: n if macros[n].kind in kept else value for n, value in self.trial.items()}

    def _expansion(self, values: Mapping[str, str]) -> Expansion:
        drivers = {n: v for n, v in self._solver.values.items() if FROM_DRIVER.fullmatch(n)}
        defines = {**self.setting.fixed, **drivers, **values}
        if (key := frozenset(defines.items())) not in self._expansions:
            self._expansions[key] = Expansion(self.unit.text, defines)
        return self._expansions[key]

    def _find_more(self) -> bool:
        """A macro's value may switch on code that needs further macros."""
        unseen = {name: name for name, value in self._solver.values.items() if value == name}
        values = self._symbolic() | {n: n for n in unseen if n not in self._used}
        values |= {name: "1" for name, macro in self.macros.items() if macro.kind == "flag"}
        new = self._missing(values) or self._missing(self.trial)
        if any(map(self._solver.provide, new)):  # which may have defined the others too
            return True
        self._used |= new
        for name, macro in new.items():
            if macro.kind == "number" and self._solver.values.get(name, name) == name:
                self._solver.values[name] = macro.value
        if new:
            self._solver.solve()
        return bool(new)

    def _missing(self, values: Mapping[str, str]) -> dict[str, Macro]:
        conditions, expansion = self.conditions, self._expansion(values)
        own = {name for name in expansion.macros if values.get(name) != name}
        written = conditions.written - own
        found = missing_macros(expansion.words, written, self._suspects, conditions.bodies)
        # C takes an undefined name for 0, which is as much a guess as any other number.
        compared = (expansion.taken_for_zero & conditions.valued) - conditions.optional
        for name in sorted(compared & self.options.keys() - found.keys()):
            found[name] = Macro("number", "1")
        known = {*self._used, *conditions.definitions.keys() & own}
        return {name: macro for name, macro in found.items() if name not in known}

    def _learn_from(self, log: str) -> bool:
        """Whether the compiler misses a name that was not suspected yet."""
        new = undeclared_in(log) - self._suspects
        self._suspects |= new
        return bool(new) and self._find_more()

    def _built(self, values: Mapping[str, str]) -> Build:
        program = self.setting.program(self.unit, values)
        return self.setting.compiler.build(program, self.kernel(values))

    def _other_trials(self) -> Iterator[dict[str, str]]:
        seen, macros = [self.trial], self.macros
        for type_name, number in _OTHER_TRIALS:
            values = self.trial
            for name, macro in macros.items():
                if macro.kind in ("type", "function"):
                    values[name] = macro.value.replace("float", type_name)
                elif macro.kind == "number" and not macro.is_known and not macro.choices:
                    values[name] = macro.value if name in self._solver.reasons else number
            if values not in seen:
                seen.append(values)
                yield values
