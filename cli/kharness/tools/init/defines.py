"""The `defines` of one case, and the parameters behind them."""

from collections.abc import Iterator

from kharness.catalogue.placeholders import PLACEHOLDER
from kharness.tools.init.analysis import Analysis
from kharness.tools.init.macros import Macro
from kharness.tools.init.names import Names
from kharness.tools.init.yaml_text import noted

_MOST_CHOICES = 8
_LONGEST_NOTE = 66
_WANTED = {
    "number": "a number",
    "type": "a type",
    "qualifier": 'a qualifier, or ""',
    "function": 'a function, or "" for none',
    "text": "text",
}


class Defines:
    def __init__(self, found: Analysis, names: Names) -> None:
        self.found = found
        held = {element.macro for element in found.reading.elements.values()}
        scalars = [n for n, m in found.macros.items() if n in held and not m.value[-1].isdigit()]
        self.dtypes: dict[str, str] = {}
        """The parameter for each macro that is the type of an argument."""
        self._params: dict[str, str] = {}
        for name, macro in found.macros.items():
            if name in scalars:
                note = f"the type {name}, such as {'int' if 'int' in macro.value else 'float'}32"
                wanted = "dtype" if len(scalars) == 1 and not self._is_in_name(name) else name
                self.dtypes[name] = names.parameter(wanted, note=note)
            elif macro.kind == "number" and macro.is_known:
                self._params[name] = names.parameter(name, macro.value, "as an #if demands")
            elif macro.kind == "number" or self._is_in_name(name):
                self._params[name] = names.parameter(name, note=self._wanted(name, macro))

    def kernel(self) -> str:
        text = self.found.kernel
        for name, parameter in self.dtypes.items():
            text = text.replace(f"${{{name}}}", f"$(ctype({parameter}))")
        return text

    def lines(self) -> Iterator[str]:
        for name, macro in self.found.macros.items():
            if name in self.dtypes:
                yield f"{name}: $(ctype({self.dtypes[name]}))"
            elif name in self._params:
                yield f"{name}: ${self._params[name]}"
            elif macro.kind == "flag":
                yield from noted(f"{name}: true", macro.reason and f"one choice: it {macro.reason}")
            elif macro.kind != "table":
                yield from noted(f"{name}: {PLACEHOLDER}", self._wanted(name, macro))
        for name, note in self.found.options.items():
            yield from noted(f"{name}: false", note[:_LONGEST_NOTE])

    def prelude(self) -> Iterator[str]:
        if tables := [name for name, macro in self.found.macros.items() if macro.kind == "table"]:
            note = f"code that declares {', '.join(tables)}, or an #include of it"
            yield from noted(f"prelude: {PLACEHOLDER}", note)

    def _is_in_name(self, name: str) -> bool:
        return f"${{{name}}}" in self.found.kernel

    def _wanted(self, name: str, macro: Macro) -> str:
        note = _WANTED[macro.kind]
        if macro.choices:
            more = ", ..." if len(macro.choices) > _MOST_CHOICES else ""
            note = f"such as {', '.join(macro.choices[:_MOST_CHOICES])}{more}"
        elif self._is_in_name(name) and macro.kind == "number":
            note = "a part of the kernel's name"
        elif macro.value not in ("", name):
            note += f", such as {macro.value}"
        elif macro.kind == "function":
            note += f"; or make the key {name}(a,b)"
        if name in self.found.deciding:
            note += f"; drafted for {macro.value}"
        return note
