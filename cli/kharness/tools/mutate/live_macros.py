"""The macros that a driver defines by itself, found by asking its preprocessor."""

import re
from collections.abc import Hashable
from dataclasses import replace

from kharness.catalogue.variant import Stage, Variant
from kharness.core.options import Options
from kharness.execution.runner import Runner
from kharness.languages.lexer import IDENTIFIER, tokens

_CONDITIONALS = ("#if", "#ifdef", "#ifndef", "#elif")
_DRIVERS = re.compile(r"(?:cl|cles|CL|GL|FP_FAST)_\w+|__\w+")
_VALUES = (0, *range(100, 470, 10))  # language versions; any other value is taken for 1
_ANSWER = re.compile(r"kharness_macro (\w+) is (\d+)")
_NAMES_PER_BUILD = 16  # clang gives up after 20 errors


class PredefinedMacros:
    def __init__(self, runner: Runner, options: Options) -> None:
        self.runner, self.options = runner, replace(options, compile_only=True, batch=False)
        self._known: dict[Hashable, dict[str, str]] = {}

    def of(self, variant: Variant, stage: Stage) -> dict[str, str]:
        """Those that the stage's conditions test, and those from its -D options."""
        program = stage.program
        key = (program.unit, program.version, program.options)
        if key not in self._known:
            tested = (t.rest for t in tokens(program.unit.text) if t.text in _CONDITIONALS)
            names = sorted(set(filter(_DRIVERS.fullmatch, IDENTIFIER.findall(" ".join(tested)))))
            found: dict[str, str] = {}
            for at in range(0, len(names), _NAMES_PER_BUILD):
                found |= self._ask(variant, stage, names[at : at + _NAMES_PER_BUILD])
            for name, value in re.findall(r"(?:^| )-D ?(\w+)(=\S*)?", " ".join(program.options)):
                found[name] = value[1:] if value else "1"
            self._known[key] = found
        return self._known[key]

    def _ask(self, variant: Variant, stage: Stage, names: list[str]) -> dict[str, str]:
        """Each defined name stops the build with an #error that gives its value."""
        lines = []
        for name in names:
            lines.append(f"#if !defined({name})")
            for value in _VALUES:
                lines += [
                    f"#elif {name} + 0 == {value}",
                    f"#error kharness_macro {name} is {value}",
                ]
            lines += ["#else", f"#error kharness_macro {name} is 1", "#endif"]
        unit = replace(stage.program.unit, text="\n".join([*lines, "#error end", ""]))
        probe = replace(stage, program=replace(stage.program, unit=unit, defines=()))
        [result] = self.runner.results([replace(variant, stages=(probe,))], self.options)
        return dict(_ANSWER.findall(result.log))
