"""The entry points that a source spells out, in every `#if` branch, and what guards each."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from kharness.languages.lexer import OPENERS, Token, nesting, tokens

Guards = tuple[tuple[str, ...], ...]
"""Per enclosing `#if`, outermost first: the conditions that hold in the branch taken."""

_KEYWORDS = ("kernel", "__kernel")
_FORMS = {"#if": "{}", "#ifdef": "defined({})", "#ifndef": "!defined({})"}


class Placed(NamedTuple):
    token: Token
    depth: int
    """Of brackets. A bracket counts as outside its pair."""
    guards: Guards
    """An `#if` or `#elif` is inside the branch that it opens."""


class Structure(NamedTuple):
    tokens: tuple[Placed, ...]
    doubts: tuple[int, ...]
    """The offsets where brackets do not balance, or where file scope may depend on a branch."""


class EntryPoint(NamedTuple):
    name: str
    start: int
    """Its keyword `kernel`, or the `void` of a `main`."""
    end: int
    guards: Guards
    before: tuple[Token, ...] = ()
    """What stands between the previous item and `start`, outside brackets."""

    @property
    def condition(self) -> str:
        return " and ".join(one for level in self.guards for one in level)


@lru_cache(16)
def structure(text: str) -> Structure:
    placed, depth, doubts = [], 0, []
    guards: Guards = ()
    conditionals: list[list[int]] = []  # for each, the depth at its start and after each branch
    for token in tokens(text):
        if token.text in OPENERS:
            guards += ((_FORMS[token.text].format(token.rest),),)
            conditionals.append([depth])
        elif token.text in ("#elif", "#else") and guards:
            *passed, last = guards[-1]
            own = (token.operands,) if token.text == "#elif" else ()
            guards = (*guards[:-1], (*passed, f"!({last})", *own))
            conditionals[-1].append(depth)
            depth = conditionals[-1][0]
        elif token.text == "#endif" and guards:
            start, *ends = conditionals.pop()
            has_else = len(guards[-1]) == len(ends) > 0
            # Skipping every branch must not move what follows into or out of file scope.
            skippable = has_else or depth == start or min(depth, start) > 0
            if not skippable or any(end != depth for end in ends):
                doubts.append(token.start)
            guards = guards[:-1]
        change = 0 if token.is_directive else nesting(token.text)
        placed.append(Placed(token, min(depth, depth + change), guards))
        if depth + change < 0 or (depth and token.text in _KEYWORDS):
            doubts.append(token.start)
        depth = max(depth + change, 0)
    if depth or guards:
        doubts.append(len(text))
    return Structure(tuple(placed), tuple(doubts))


@lru_cache(16)
def entries(text: str) -> tuple[EntryPoint, ...]:
    """The OpenCL kernels and shader `main`s that `text` defines."""
    return tuple(entry for item in _items_with_braces(text) for entry in _heads(item))


def _items_with_braces(text: str) -> Iterator[list[Placed]]:
    """Each file-scope item that ends in braces, without what is inside any bracket."""
    item: list[Placed] = []
    for placed in structure(text).tokens:
        if placed.depth <= 0 and not placed.token.is_directive:
            item.append(placed)
            if placed.token.text == "}":
                yield item
            if placed.token.text in ("}", ";"):
                item = []


def _heads(item: list[Placed]) -> Iterator[EntryPoint]:
    """Several if the branches of an `#if` give one body different heads."""
    words = [placed.token.text for placed in item]
    start = None
    for at, word in enumerate(words):
        is_main = start is None and words[at : at + 2] == ["void", "main"]
        is_called = word.isidentifier() and words[at + 1 : at + 2] == ["("]
        if is_main or word in _KEYWORDS:
            start = at
        elif (
            start is not None
            and is_called
            and word != "__attribute__"
            and "void" in words[start:at]
        ):
            first, before = item[start], tuple(placed.token for placed in item[:start])
            # With a keyword in each branch of an #if, only the name's own guards are left.
            keywords = [one for one in item[:at] if one.token.text in _KEYWORDS]
            deciding = [item[at]] if len(keywords) > 1 else [first, item[at]]
            guards = max((one.guards for one in deciding), key=len)
            yield EntryPoint(word, first.token.start, item[-1].token.end, guards, before)
            start = None
