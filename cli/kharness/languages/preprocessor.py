"""A source after preprocessing, as words, with the macros that nothing defines left in place."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pcpp import Preprocessor

from kharness.languages.lexer import blank_comments

Words = Sequence[str]

_PREDEFINED = {"__OPENCL_VERSION__": "120", "__OPENCL_C_VERSION__": "120", "__VERSION__": "430"}


class Expansion(Preprocessor):  # type: ignore[misc]
    def __init__(self, text: str, defines: Mapping[str, str]) -> None:
        super().__init__()
        self.errors: list[tuple[int, str]] = []
        """The line and the text of each `#error` that was reached."""
        for head, value in {**_PREDEFINED, **defines}.items():
            self.define(f"{head} {value}")
        self.parse("\n".join(" ".join(line.split()) for line in blank_comments(text).split("\n")))
        self.words = [str(t.value) for t in iter(self.token, None) if t.type not in self.t_WS]

    def on_error(self, file: str, line: int, message: str) -> None:
        """Faults in the source are for the real compiler to report."""

    def on_directive_unknown(self, directive: Any, operands: Any, *context: Any) -> bool:
        if directive.value == "error":
            self.errors.append((directive.lineno, "".join(str(t.value) for t in operands)))
        return True

    def holds(self, conditions: Iterable[str], more: Mapping[str, str]) -> bool:
        """Whether `#if` conditions would hold at the end of the text, given more macros."""
        for name, value in more.items():
            self.define(f"{name} {value}")
        try:
            return all(self.evalexpr(self.tokenize(one))[0] for one in conditions)
        finally:
            for name in more:
                self.undef(name)


def enclosed(words: Words, opening: int) -> Words:
    """The words between the bracket at `opening` and its partner."""
    depth = 0
    for index in range(opening, len(words)):
        if not (depth := depth + _nesting(words[index])):
            return words[opening + 1 : index]
    return words[opening + 1 :]


def split(words: Words, separator: str) -> Iterator[Words]:
    """The parts between the separators that stand outside all brackets."""
    start, depth = 0, 0
    for index, word in enumerate([*words, separator]):
        depth += _nesting(word)
        if word == separator and not depth:
            if index > start:
                yield words[start:index]
            start = index + 1


def without_calls(words: Words, name: str) -> list[str]:
    """The words less each `name(...)`."""
    kept = list(words)
    while name in kept:
        at = kept.index(name)
        del kept[at : at + len(enclosed(kept, at + 1)) + 3]
    return kept


def _nesting(word: str) -> int:
    return (word in ("(", "[", "{")) - (word in (")", "]", "}"))
