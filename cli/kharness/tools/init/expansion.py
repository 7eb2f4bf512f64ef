"""A source after preprocessing, with the macros that nothing defines left in place."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

from kharness.languages.lexer import CONDITIONALS
from kharness.languages.preprocessor import Preprocessor

_PREDEFINED = {"__OPENCL_VERSION__": "120", "__OPENCL_C_VERSION__": "120", "__VERSION__": "430"}


class Expansion(Preprocessor):
    macros: dict[str, Any]

    def __init__(self, text: str, defines: Mapping[str, str]) -> None:
        super().__init__({**_PREDEFINED, **defines})
        self.taken_for_zero: set[str] = set()
        """The undefined names in the conditions that were evaluated."""
        self._lines, self._states = [0], [dict(self.macros)]
        self.words = self.words_in(text)

    def defined_at(self, line: int) -> Mapping[str, Any]:
        """The macros as the last condition before a line saw them."""
        state: Mapping[str, Any] = self._states[bisect_right(self._lines, line) - 1]
        return state

    def holds_at(self, line: int, condition: str, more: Mapping[str, str]) -> bool:
        """Whether a condition would hold there, given more macros."""
        final = self.macros
        self.macros = {name: one for name, one in self.defined_at(line).items() if name not in more}
        try:
            return self.holds([condition], more)
        finally:
            self.macros = final

    def on_directive_handle(self, directive: Any, *context: Any) -> Any:
        if f"#{directive.value}" in (*CONDITIONALS, "#else"):
            self._lines.append(directive.lineno)
            self._states.append(dict(self.macros))
        return super().on_directive_handle(directive, *context)

    def on_unknown_macro_in_expr(self, name: str) -> Any:
        self.taken_for_zero.add(name)
        return super().on_unknown_macro_in_expr(name)
