"""A program that also records, in a buffer of its own, which of its statements have run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from kharness.core.errors import Place
from kharness.core.lines import Lines, Statement
from kharness.devices.protocol import Unsupported
from kharness.languages.expansion import Expansion, Word, stand_ins
from kharness.languages.language import Language
from kharness.languages.lexer import enclosed
from kharness.languages.liveness import definitions_in, reached
from kharness.languages.marks import MARKS, Function
from kharness.languages.program import Program, Unit
from kharness.languages.statements import Marker, Span, own_words


class _Run(NamedTuple):
    """Statements that share a mark, by the lines of the unit."""

    lines: frozenset[int]
    ends: frozenset[tuple[int, int, int]]
    """Of each last word: its line, its offset there, and the line that uses it."""


@dataclass(frozen=True)
class Marked:
    program: Program
    runs: Sequence[_Run]
    """One for each word of the buffer."""
    original: Unit

    def lines(self, have_run: Sequence[bool]) -> Lines:
        run = [one for one, has_run in zip(self.runs, have_run, strict=True) if has_run]
        executed, statements = self._places(run), self._statements(run)
        missed = self._places(self.runs) - executed
        return Lines(executed, missed, statements, self._statements(self.runs) - statements)

    def has_more_than(self, known: Lines) -> bool:
        """Whether it has a statement or a line that has not run yet."""
        lines, statements = self._places(self.runs), self._statements(self.runs)
        return not (lines <= known.executed and statements <= known.statements_run)

    def _places(self, runs: Sequence[_Run]) -> frozenset[Place]:
        return frozenset(self.original.origins[line - 1] for run in runs for line in run.lines)

    def _statements(self, runs: Sequence[_Run]) -> frozenset[Statement]:
        ends = (end for run in runs for end in run.ends)
        origins = self.original.origins
        return frozenset(
            Statement(origins[line - 1], at, origins[use - 1]) for line, at, use in ends if line
        )


def marked(program: Program, entry: str, expansion: Expansion) -> Marked:
    """Raises Unsupported."""
    text, runs = _marked_text(program.language, expansion, entry)
    origins = (program.origin(0),) * text.count("\n")
    unit = replace(program.unit, text=text, origins=origins)
    options = _without_macros(program.options)
    edited = replace(program, unit=unit, defines=stand_ins(program), options=options)
    return Marked(edited, runs, program.unit)


def _without_macros(options: Sequence[str]) -> tuple[str, ...]:
    """They have been expanded, and must not be again."""
    pairs = zip(["", *options], options, strict=False)
    return tuple(
        o for last, o in pairs if not o.startswith(("-D", "-U")) and last not in ("-D", "-U")
    )


@lru_cache(64)
def _marked_text(language: Language, expansion: Expansion, entry: str) -> tuple[str, list[_Run]]:
    found = _cleaned(expansion.words)
    words = [word.text for word in found]
    definitions = definitions_in((word, {at}) for at, word in enumerate(words))
    live = reached(definitions, entry)[0]
    marker = Marker(words, lambda number: f"{MARKS}[{number}] = 1u")
    functions = []
    for definition in definitions:
        if definition.parameters is None:
            continue
        start, end = min(definition.lines), max(definition.lines) + 1
        name = max(words.index(name, start) for name in definition.names)
        function = Function(name, range(start, end), definition in live)
        functions.append(function)
        if function.is_live and words[end - 1] == "}":
            marker.block(words.index("{", name))
    if not any(words[one.name] == entry for one in functions):
        raise Unsupported(f"'{entry}' was not found in its text")
    edited = language.with_marks(words, functions, len(marker.runs) or 1)
    # A line for each statement, as some compilers limit a line's length.
    parts = (
        f"{marker.before.get(at, '')}{word}{chr(10) if word.endswith(';') else ' '}"
        for at, word in enumerate(edited)
        if word
    )
    text = "".join(f"{line}\n" for line in (*expansion.directives, "".join(parts)))
    return text, [_run(found, words, spans) for spans in marker.runs]


def _run(found: Sequence[Word], words: Sequence[str], spans: Sequence[Span]) -> _Run:
    own = (at for span in spans for at in own_words(words, span))
    lines = frozenset(line for at in own for line in found[at].lines)
    return _Run(lines, frozenset((*found[at].written, found[at].used_on) for _, at in spans))


def _cleaned(found: Sequence[Word]) -> list[Word]:
    """Without `_Pragma`, whose hints a mark would part from their loops; and with `^^` whole."""
    words, kept, at = [word.text for word in found], list[Word](), 0
    while at < len(words):
        if words[at] == "_Pragma" and "EXTENSION" not in "".join(words[at + 2 : at + 3]):
            at += len(enclosed(words, at + 1)) + 3
        elif words[at : at + 2] == ["^", "^"]:
            kept.append(found[at]._replace(text="^^"))
            at += 2
        else:
            kept.append(found[at])
            at += 1
    return kept
