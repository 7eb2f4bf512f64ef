"""The macros that `#if` conditions test: which an entry point needs, and which are options."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations, islice, product

from kharness.core.errors import InputError
from kharness.languages.entries import EntryPoint, Guards, structure
from kharness.languages.lexer import FROM_DRIVER, IDENTIFIER, macro_bodies, reachable
from kharness.languages.preprocessor import Preprocessor
from kharness.languages.program import Unit

_PREDEFINED = {"__OPENCL_VERSION__": "120", "__OPENCL_C_VERSION__": "120", "__VERSION__": "430"}
_MAX_TRIES = 2000
_MAX_ERRORS = 32
_SPLICER_ERROR = re.compile(r"not found; add its folder|cannot tell which file|includes itself")


class Expansion(Preprocessor):
    """A source after preprocessing, with the macros that nothing defines left in place."""

    def __init__(self, text: str, defines: Mapping[str, str]) -> None:
        super().__init__({**_PREDEFINED, **defines})
        self.words = [word for word, _ in self.expand(text)]


class Conditions:
    def __init__(self, unit: Unit) -> None:
        self.unit, self.tokens = (
            unit,
            [(one.token, one.guards) for one in structure(unit.text).tokens],
        )
        self.bodies = macro_bodies(token for token, _ in self.tokens if token.text == "#define")
        """The source's own macros."""

    def needed(
        self, entry: EntryPoint, given: Mapping[str, str]
    ) -> tuple[dict[str, str], Expansion]:
        """`given`, and the macros that compile the entry point in and keep clear of `#error`.

        A macro that need only be defined has its own name for a value, so that it stays visible.
        """
        text, defines = self.unit.text, dict(given)
        required = [one for level in entry.guards for one in level if self._free(one)]
        expansion = Expansion(text, defines)
        more = self._solved(required, expansion)
        for _ in range(_MAX_ERRORS):
            if more:
                defines |= more
                expansion = Expansion(text, defines)
            escapes = (
                self._solved([*required, f"!({one})"], expansion)
                for line, message in expansion.errors
                for level in reversed(self._guards_of_error(line, message))
                for one in level
            )
            if not (more := next(filter(None, escapes), {})):
                break
        return defines, expansion

    def options(self, inside: range) -> dict[str, str]:
        """Each macro that selects code at these offsets or in what they use, with a condition."""
        used = reachable((t.text for t, _ in self.tokens if t.start in inside), self.bodies)
        found: dict[str, str] = {}
        for token, guards in self.tokens:
            if token.start in inside or (token.text == "#define" and token.macro in used):
                for one in (one for level in guards for one in level):
                    found = dict.fromkeys(self._free(one), one) | found
        return {name: one for name, one in sorted(found.items()) if not FROM_DRIVER.fullmatch(name)}

    def _free(self, condition: str) -> list[str]:
        names = dict.fromkeys(IDENTIFIER.findall(condition))
        return [name for name in names if name != "defined" and name not in self.bodies]

    def _guards_of_error(self, line: int, message: str) -> Guards:
        if _SPLICER_ERROR.search(message):
            advice = message.replace("to includes", "with -I").replace(
                "define it", "give it with -D"
            )
            raise InputError(advice, self.unit.origins[line - 1])
        for token, guards in self.tokens:
            if token.text == "#error" and self.unit.text.count("\n", 0, token.start) + 1 == line:
                return guards
        return ()

    def _solved(self, conditions: Sequence[str], expansion: Expansion) -> dict[str, str]:
        """The fewest further macros under which the conditions hold; none if there are none."""
        text = " ".join(conditions)
        names = [name for name in self._free(text) if name not in expansion.macros]
        bodies = " ".join(self.bodies[n] for n in reachable(IDENTIFIER.findall(text), self.bodies))
        numbers = [int(number) for number in re.findall(r"\b\d+\b", f"{text} {bodies}")]
        values = dict.fromkeys(map(str, [*numbers, *(n + 1 for n in numbers), 1]))
        compared = IDENTIFIER.findall(re.sub(r"defined\s*\(?\s*\w+", "", text))
        choices = {name: list(values) if name in compared else [name] for name in names}
        found = (
            a for a in islice(_assignments(choices), _MAX_TRIES) if expansion.holds(conditions, a)
        )
        return next(found, {})


def _assignments(choices: Mapping[str, Collection[str]]) -> Iterator[dict[str, str]]:
    for count in range(len(choices) + 1):
        for names in combinations(choices, count):
            for values in product(*(choices[name] for name in names)):
                yield dict(zip(names, values, strict=True))
