"""A program with its macros expanded and every word traced to its lines, for line coverage.

This is the one text of the preprocessor's that a compiler gets, and no verdict rests on it. The
host's numbers stay macros wherever they can, so that a sweep of sizes is expanded once, and gives
one text that can be built in a batch.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from kharness.devices.protocol import Unsupported
from kharness.languages.lexer import NUMBER
from kharness.languages.preprocessor import Preprocessor, defined_among
from kharness.languages.program import Define, Program

_STAND_IN = re.compile(r"kharness_given_(\w+?)_itself")
_WHOLE = re.compile(r"-?(0|[1-9]\d*)")
_KEPT = re.compile(r"#extension\b|#pragma\s*(OPENCL\s+EXTENSION|clang\s+diagnostic|use_)")
_SHAPES_KEPT = 64


class Word(NamedTuple):
    text: str
    lines: frozenset[int]
    """Those of the unit that had a part in it."""
    written: tuple[int, int]
    """Its line, and its offset there. Line 0 if the host gave it."""
    used_on: int
    """The line that calls the macro which it came through, or else its own."""


@dataclass(frozen=True, eq=False)
class Expansion:
    directives: tuple[str, ...]
    """To stand before the words. Some have the compiler confirm what was assumed of its macros."""
    words: tuple[Word, ...]
    rests_on: Mapping[str, str]
    """Those of the host's numbers that shaped it."""


def stand_ins(program: Program) -> tuple[Define, ...]:
    """The macros that an expansion of the program leaves for the compiler."""
    place = program.origin(0)
    return tuple(Define(_stand_in(n), value, place) for n, value in _numbers(program).items())


def _stand_in(name: str) -> str:
    return f"kharness_given_{name}_itself"


def _numbers(program: Program) -> dict[str, str]:
    return {
        name: value
        for name, value in program.macros.items()
        if name.isidentifier() and NUMBER.fullmatch(value.removeprefix("-"))
    }


class Expander:
    """Remembers what one compiler has answered, and the latest expansions."""

    def __init__(self, log_of: Callable[[Program], str]) -> None:
        """`log_of` compiles a program."""
        self._log_of = log_of
        self._answers: dict[Hashable, dict[str, str | None]] = defaultdict(dict)
        self._needed: dict[str, set[str]] = defaultdict(set)
        """By source, the host's numbers that no stand-in will do for."""
        self._done: list[tuple[Hashable, Expansion]] = []

    def expansion(self, program: Program) -> Expansion:
        """Raises Unsupported."""
        numbers = _numbers(program)
        others = tuple((n, None if n in numbers else v) for n, v in program.macros.items())
        key = (program.unit.text, program.preamble, program.options, others)
        for known, expansion in self._done:
            if known == key and expansion.rests_on.items() <= numbers.items():
                return expansion
        expansion = self._expanded(program, numbers)
        self._done = [(key, expansion), *self._done[:_SHAPES_KEPT]]
        return expansion

    def _expanded(self, program: Program, numbers: Mapping[str, str]) -> Expansion:
        """Each pass may show that it took something for granted, which the next one knows."""
        answers = self._answers[program.preamble, program.options]
        if version := re.match(r"#version (\d+)", program.preamble):
            answers["__VERSION__"] = version[1]  # glslang expands it, but calls it undefined
        needed = self._needed[program.unit.text]
        while True:
            tracer = _Tracer(
                program, {n: v for n, v in numbers.items() if n not in needed}, answers
            )
            words = tracer.traced(program.unit.text)
            defined = {}
            if unasked := tracer.tested - answers.keys():
                defined = defined_among(unasked, program, self._log_of)
                answers |= dict.fromkeys(unasked) | defined
            if not (defined or tracer.needed - needed):
                break
            needed |= tracer.needed
        if tracer.problem:
            raise Unsupported(tracer.problem)
        rests_on = {n: v for n, v in numbers.items() if n in needed or n in tracer.compared}
        return Expansion(tuple(dict.fromkeys(tracer.directives)), tuple(words), rests_on)


class _Tracer(Preprocessor):
    def __init__(
        self, program: Program, numbers: Mapping[str, str], answers: Mapping[str, str | None]
    ) -> None:
        """`numbers` get stand-ins. `answers` are the compiler's own macros; None if undefined."""
        self.numbers, self.answers = numbers, answers
        self.tested: set[str] = set()
        """Names in conditions that neither the source nor the host defines."""
        self.undefined: set[str] = set()
        self.compared: set[str] = set()
        self.needed: set[str] = set()
        self.directives: list[str] = []
        self.problem = ""
        super().__init__(program.macros | {name: _stand_in(name) for name in numbers})

    def traced(self, text: str) -> list[Word]:
        found = list(self._expanded(text))
        written = {getattr(token, "written_on", 0) for token in found}

        @cache
        def silent_lines(name: str) -> set[int]:
            """Those of a macro that leave no word of their own, as they only call another."""
            body = self.macros[name].value if name in self.macros else ()
            return {getattr(part, "written_on", 0) for part in body} - written

        def words() -> Iterator[Word]:
            for token in found:
                line = getattr(token, "written_on", 0)
                through = map(silent_lines, set(getattr(token, "expanded_from", ())))
                lines = frozenset({token.lineno, line}.union(*through)) - {0}
                offset = getattr(token, "written_at", 0)
                yield Word(str(token.value), lines, (line, offset), token.lineno or line)

        if self.errors:
            self.problem = f"an #error seems to be reached: {self.errors[0][1]}"
        return list(words())

    def group_lines(self, text: str, source: str) -> Iterator[list[Any]]:
        for line in super().group_lines(text, source):
            for token in line:
                token.written_at = token.lexpos - line[0].lexpos
            yield line

    def macro_expand_args(self, macro: Any, args: Any) -> list[Any]:
        found = super().macro_expand_args(macro, args)
        for token in found:
            text = str(token.value)
            whole = _STAND_IN.fullmatch(text)
            if not (whole and whole[1] in self.numbers):  # any in it are pasted or quoted
                self.needed.update(_STAND_IN.findall(text))
        return found

    def undef(self, tokens: Any) -> None:
        self.undefined.add(tokens if isinstance(tokens, str) else tokens[0].value)
        super().undef(tokens)

    def _from_compiler(self, name: str) -> str | None:
        if name in self.undefined or _STAND_IN.search(name):
            return None
        self.tested.add(name)
        if (value := self.answers.get(name)) is None:
            self.directives.append(f"#ifdef {name}\n#error {name} is not known\n#endif")
        return value

    def on_unknown_macro_in_defined_expr(self, token: Any) -> bool:
        return self._from_compiler(token.value) is not None

    def on_unknown_macro_in_expr(self, name: str) -> int:
        if (given := _STAND_IN.fullmatch(name)) and given[1] in self.numbers:
            self.compared.add(given[1])
            if _WHOLE.fullmatch(self.numbers[given[1]]):
                return int(self.numbers[given[1]])
            self.needed.add(given[1])
        elif (value := self._from_compiler(name)) is not None:
            self.directives.append(f"#if {name} != {value}\n#error {name} is not known\n#endif")
            return int(value)
        return 0

    def on_unknown_macro_function_in_expr(self, name: str) -> Any:
        if not _STAND_IN.search(name):
            self.problem = f"only the compiler can tell what '{name}' gives in an #if"
        return lambda argument: 0

    def on_directive_unknown(self, directive: Any, operands: Any, *context: Any) -> bool:
        line = f"#{directive.value} {''.join(str(token.value) for token in operands)}"
        if re.match(r"#pragma\s*pop_macro", line):
            self.problem = "'#pragma pop_macro' cannot be followed"
        elif _KEPT.match(line) and not re.search(r"OPENCL.*disable|diagnostic\s+p", line):
            self.directives.append(line)
        return super().on_directive_unknown(directive, operands, *context)
