"""Where a unit defines a kernel of some name, in any branch of any `#if`."""

import re

from kharness.languages.entries import entries
from kharness.languages.lexer import CONDITIONALS, blank_comments, blanked, tokens
from kharness.languages.preprocessor import Preprocessor
from kharness.languages.program import Program


def spelled_out(program: Program, kernel: str) -> list[int]:
    """The offsets of its name, as the branches of an `#if` may each give it another head."""
    text, own = blank_comments(program.unit.text), re.compile(rf"\b{re.escape(kernel)}\s*\(")
    names = (own.search(text, e.start) for e in entries(program.unit.text) if e.name == kernel)
    return [name.start() for name in names if name]


def made_by_macros(program: Program, kernel: str) -> list[int]:
    """The offsets of the lines that expand to its head if every branch is taken. It is a guess."""
    text = program.unit.text
    for token in tokens(program.unit.text):
        if token.text in (*CONDITIONALS, "#else", "#endif"):
            blank = blanked(text[token.start : token.end])
            text = text[: token.start] + blank + text[token.end :]
    starts = [0, *(match.end() for match in re.finditer("\n", text))]
    found = list(Preprocessor(program.macros).expand(text))
    words = [word for word, _ in found]
    # A macro is used on a later line than those that define it.
    return [
        starts[max(lines) - 1]
        for at, (_, lines) in enumerate(found)
        if words[at : at + 3] == ["void", kernel, "("]
    ]
