"""The part of a program that the compiler sees and its entry point can reach."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from kharness.core.errors import Place
from kharness.languages.lexer import nesting
from kharness.languages.preprocessor import Preprocessor
from kharness.languages.program import Program

_NOT_NAMES = ("layout", "__attribute__")


@dataclass(eq=False)
class Definition:
    """One item at file scope, expanded. An item that has no name is always in use."""

    names: set[str] = field(default_factory=set)
    words: list[str] = field(default_factory=list)
    lines: set[int] = field(default_factory=set)


def live_definitions(
    program: Program, entry: str, predefined: Mapping[str, str]
) -> list[Definition]:
    """In the source's order. `predefined` are the compiler's own macros."""
    preprocessor = Preprocessor({**predefined, **program.macros})
    definitions = list(_definitions(preprocessor.expand(program.unit.text)))
    named: dict[str, list[Definition]] = defaultdict(list)
    for definition in definitions:
        for name in definition.names:
            named[name].append(definition)
    waiting = [one for one in definitions if not one.names or entry in one.names]
    live = set()
    while waiting:
        live.add(definition := waiting.pop())
        for word in definition.words:
            waiting += named.pop(word, [])
    return [one for one in definitions if one in live]


def live_lines(program: Program, entry: str, predefined: Mapping[str, str]) -> frozenset[Place]:
    """The lines in use from `entry`, with the bodies of the macros that they expand."""
    lines = {line for one in live_definitions(program, entry, predefined) for line in one.lines}
    origins = program.unit.origins
    return frozenset(origins[line - 1] for line in lines if 0 < line <= len(origins))


def _definitions(words: Iterable[tuple[str, set[int]]]) -> Iterator[Definition]:
    current, depth, last, function, initialiser = Definition(), 0, "", False, False
    for word, lines in words:
        current.words.append(word)
        current.lines |= lines
        if not depth:
            declares = word in ("(", "=") and not initialiser
            if declares and last.isidentifier() and last not in _NOT_NAMES:
                current.names.add(last)
            initialiser = word == "=" or (initialiser and word != ",")
            function = word == "{" and last == ")" and not initialiser
        depth += nesting(word)
        if not depth and (word == ";" or function):
            yield current
            current, function, initialiser = Definition(), False, False
        if not depth and word != "]":
            last = word
    yield current
