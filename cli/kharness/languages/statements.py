"""Puts a mark before each run of statements in a function whose macros have been expanded."""

from collections import defaultdict
from collections.abc import Callable

from kharness.devices.protocol import Unsupported
from kharness.languages.lexer import Words, enclosed, nesting

_JUMPS = {"return", "break", "continue", "goto", "discard"}

Span = tuple[int, int]
"""The indices of a statement's first and last word. Of an `if` or a loop, those of its head."""


class Marker:
    """Numbers are indices of `words`."""

    def __init__(self, words: Words, mark: Callable[[int], str]) -> None:
        """`mark` gives the expression that records a run by its number."""
        self._words, self._mark = words, mark
        self.runs: list[list[Span]] = []
        """In each, all statements are executed if the first is."""
        self.before: dict[int, str] = defaultdict(str)
        """Text to go in front of a word."""

    def block(self, opening: int) -> int:
        """Marks from a `{` on, and gives the index after its `}`. Raises Unsupported."""
        at, run = opening + 1, None
        while self._word(at) != "}":
            at, run = self._statement(at, run)
        return at + 1

    def _word(self, at: int) -> str:
        if at >= len(self._words):
            raise Unsupported("its statements could not be told apart")
        return self._words[at]

    def _after_brackets(self, opening: int) -> int:
        return opening + len(enclosed(self._words, opening)) + 2

    def _new_run(self, at: int, separator: str = ";") -> list[Span]:
        self.before[at] += f"{self._mark(len(self.runs))}{separator} "
        self.runs.append([])
        return self.runs[-1]

    def _statement(self, start: int, run: list[Span] | None) -> tuple[int, list[Span] | None]:
        """The index after it, and the run that the next statement belongs to, if any yet."""
        at = self._after_attributes(start)
        word = self._word(at)
        if word == "{":
            return self.block(at), None
        if word == ";":
            return at + 1, run
        if word == "case" or self._word(at + 1) == ":":
            return self._end(at, ":") + 1, None
        if word == "do":
            return self._do(at), None
        run = self._new_run(start) if run is None else run
        if word in ("if", "for", "while", "switch"):
            end = self._after_brackets(at + 1)
            run.append((at, end - 1))
            self._inner_blocks(at, end)
            end = self._body(end)
            if word == "if" and self._word(end) == "else":
                end = self._body(end + 1)
            return end, None
        end = self._end(at, ";")
        run.append((at, end))
        self._inner_blocks(at, end)
        return end + 1, run if _JUMPS.isdisjoint(self._words[at:end]) else None

    def _after_attributes(self, at: int) -> int:
        while True:
            if self._word(at) == "__attribute__":
                at = self._after_brackets(at + 1)
            elif self._word(at) == "[":
                at = self._after_brackets(at)
            else:
                return at

    def _body(self, start: int) -> int:
        """Of an `if`, an `else` or a loop. A lone statement needs braces to share with its mark."""
        if self._word(at := self._after_attributes(start)) == "{":
            return self.block(at)
        self.before[start] += "{ "
        end, _ = self._statement(start, None)
        while self._word(end - 1) == ":":  # that was only a label
            end, _ = self._statement(end, None)
        self.before[end] += "} "
        return end

    def _do(self, at: int) -> int:
        condition = self._body(at + 1)
        end = self._end(condition, ";")
        if self._words[condition + 2 : end - 1] not in (["0"], ["false"]):  # a macro's wrapping
            self._new_run(condition + 2, ",").append((condition, end))
        return end + 1

    def _end(self, at: int, last: str) -> int:
        while self._word(at) != last:
            at = self._after_brackets(at) if nesting(self._words[at]) > 0 else at + 1
        return at

    def _inner_blocks(self, at: int, end: int) -> None:
        """Those of GNU C's `({ ... })`. What one holds is not of the statement around it."""
        while at < end:
            at = self.block(at + 1) if self._words[at : at + 2] == ["(", "{"] else at + 1


def own_words(words: Words, span: Span) -> list[int]:
    """Those of a statement that are outside the blocks in it."""
    at, last = span
    found = []
    while at <= last:
        found.append(at)
        if words[at : at + 2] == ["(", "{"]:
            at += len(enclosed(words, at + 1)) + 2
        at += 1
    return found
