"""The stretches of a source that may be edited, as tokens that know their neighbours.

The text is read before preprocessing, so every judgement here is local and may be wrong. A wrong
one costs a mutant that does not build.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from kharness.languages.lexer import (
    CONTINUATION,
    Token,
    enclosed,
    inner_tokens,
    tokens,
    without_comments,
)

_TYPE = re.compile(r"(?:u?(?:char|short|int|long)|half|float|double|bool)\d*|void|size_t|\w+_t")
_KEYWORDS = ("return", "else", "do", "case", "goto")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Stretch:
    """A macro's body, or all that lies outside directives. Indices past its ends give ""."""

    def __init__(self, found: list[Token], source: str) -> None:
        self.source = source
        self.words = [token.text for token in found]
        self.spans = [(token.start, token.end) for token in found]

    def __getitem__(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self.words) else ""

    def text(self, first: int, last: int) -> str:
        """These tokens as they are written, on one line."""
        written = without_comments(self.source[self.spans[first][0] : self.spans[last][1]])
        return " ".join(CONTINUATION.sub("", written).split())

    @cached_property
    def partner(self) -> dict[int, int]:
        """The index of each bracket's other half."""
        pairs: dict[int, int] = {}
        opened: dict[str, list[int]] = {closer: [] for closer in _CLOSERS.values()}
        for index, word in enumerate(self.words):
            if word in _CLOSERS:
                opened[_CLOSERS[word]].append(index)
            elif opened.get(word):
                pairs[index] = opened[word].pop()
                pairs[pairs[index]] = index
        return pairs

    @cached_property
    def interface(self) -> set[int]:
        """Tokens that say how the kernel is bound or stored, and not what it computes."""
        fixed: set[int] = set()
        for index, word in enumerate(self.words):
            qualifies = word in ("layout", "__attribute__", "_Pragma")
            sized = self[index + 1] == "[" and self.is_declared(index)
            declares = self[index + 1] == "(" and self.is_declared(index)
            if qualifies or sized or declares:
                fixed.update(range(index, self.partner.get(index + 1, index) + 1))
        return fixed

    def is_name(self, index: int) -> bool:
        return self[index].isidentifier() and self[index] not in _KEYWORDS

    def is_declared(self, index: int) -> bool:
        """Whether the token is a name that directly follows its type."""
        return self.is_name(index) and (self.is_name(index - 1) or self.is_pointer(index - 1))

    def is_pointer(self, index: int) -> bool:
        """Whether the token is the `*` of a pointer type."""
        if self[index] != "*":
            return False
        typed = self.is_name(index - 2) or self[index - 2] in (";", "{", "}")
        return self[index + 1] == ")" or (self.is_name(index - 1) and typed)

    def is_binary(self, index: int) -> bool:
        """Whether the operator has an operand on its left."""
        left = self[index - 1]
        if left == ")":
            opener = self.partner.get(index - 1, index)
            cast = opener == index - 3 and _TYPE.fullmatch(self[index - 2])
            return not cast and self[index - 2] != "*" and not self._controls(opener)
        if self.is_name(index - 1):
            return not _TYPE.fullmatch(left) and not self.is_pointer(index)
        return left == "]" or left.lstrip(".")[:1].isdigit()

    def _controls(self, opener: int) -> bool:
        return self[opener - 1] in ("if", "for", "while")

    def end_of(self, index: int, enders: tuple[str, ...]) -> int | None:
        """The first of `enders` from here on, outside brackets; None if a block comes first."""
        while self[index] not in enders:
            if self[index] in ("", "{", "}", ")", "]"):
                return None
            index = max(index, self.partner.get(index, index)) + 1
        return index

    def statements(self) -> Iterator[tuple[int, int]]:
        """The first token and the `;` of each simple statement, outside `for` headers."""
        index, begins = 0, True
        while self[index]:
            word = self[index]
            if word == "(" and self._controls(index):
                index, begins = self.partner.get(index, index) + 1, True
                continue
            simple = begins and word not in ("if", "for", "while", "else", "do", "case", "default")
            if simple and (end := self.end_of(index, (";",))):
                yield index, end
                index = end
            begins = self[index] in (";", "{", "}", ":", "else", "do")
            index += 1


def editable(text: str) -> Iterator[Stretch]:
    found = list(tokens(text))
    yield Stretch([token for token in found if not token.is_directive], text)
    for directive in found:
        if directive.text == "#define":
            body = inner_tokens(text, directive)[3:]  # after the #, the word and the name
            if directive.operands.startswith(f"{directive.macro}("):
                body = body[len(enclosed([token.text for token in body], 0)) + 2 :]
            yield Stretch(body, text)
