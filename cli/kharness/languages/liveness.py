"""Which lines of a program the compiler sees and its entry point can reach."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pcpp import Preprocessor

from kharness.core.errors import Place
from kharness.languages.lexer import blank_comments
from kharness.languages.program import Program

_NOT_NAMES = ("layout", "__attribute__")
_FALSE_LINE_ENDS = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")  # pcpp splits lines at these


@dataclass
class _Definition:
    """One item at file scope. An item that has no name is always in use."""

    names: set[str] = field(default_factory=set)
    mentions: set[str] = field(default_factory=set)
    lines: set[int] = field(default_factory=set)


def live_lines(program: Program, entry: str, predefined: Mapping[str, str]) -> frozenset[Place]:
    """The lines in use from `entry`, with the bodies of the macros that they expand."""
    named: dict[str, list[_Definition]] = defaultdict(list)
    waiting = []
    for definition in _definitions(_Expander(program, predefined).words()):
        for name in definition.names:
            named[name].append(definition)
        if not definition.names or entry in definition.names:
            waiting.append(definition)
    lines: set[int] = set()
    while waiting:
        definition = waiting.pop()
        lines |= definition.lines
        for name in definition.mentions:
            waiting += named.pop(name, [])
    origins = program.unit.origins
    return frozenset(origins[line - 1] for line in lines if 0 < line <= len(origins))


class _Expander(Preprocessor):  # type: ignore[misc]
    def __init__(self, program: Program, predefined: Mapping[str, str]) -> None:
        super().__init__()
        given = [*predefined.items(), *((d.head, d.value) for d in program.defines)]
        for head, value in given:
            self.define(f"{head} {value}")
        self.text = _FALSE_LINE_ENDS.sub(" ", blank_comments(program.unit.text))

    def on_error(self, file: str, line: int, message: str) -> None:
        """The driver has accepted this text already."""

    def on_directive_unknown(self, *directive: Any) -> bool:
        return True

    def group_lines(self, text: str, source: str) -> Iterator[list[Any]]:
        for line in super().group_lines(text, source):
            for token in line:
                token.written_on = token.lineno  # expansion overwrites lineno
            yield line

    def words(self) -> Iterator[tuple[str, set[int]]]:
        """Each token of the expanded text, with the lines that had a part in it."""
        self.parse(self.text)
        while token := self.token():
            if token.type not in self.t_WS:
                bodies = (self.macros.get(name) for name in getattr(token, "expanded_from", ()))
                parts = [token, *(part for body in bodies if body for part in body.value)]
                yield (
                    str(token.value),
                    {token.lineno, *(getattr(p, "written_on", 0) for p in parts)},
                )


def _definitions(words: Iterable[tuple[str, set[int]]]) -> Iterator[_Definition]:
    current, depth, last, function, initialiser = _Definition(), 0, "", False, False
    for word, lines in words:
        current.mentions.add(word)
        current.lines |= lines
        if not depth:
            declares = word in ("(", "=") and not initialiser
            if declares and last.isidentifier() and last not in _NOT_NAMES:
                current.names.add(last)
            initialiser = word == "=" or (initialiser and word != ",")
            function = word == "{" and last == ")" and not initialiser
        depth += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
        if not depth and (word == ";" or function):
            yield current
            current, function, initialiser = _Definition(), False, False
        if not depth and word != "]":
            last = word
    yield current
