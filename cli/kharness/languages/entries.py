"""The entry points that a source spells out, in every `#if` branch, and what guards each."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from kharness.languages.files import Unit
from kharness.languages.lexer import IDENTIFIER, Token, blank_comments, tokens

Guards = tuple[tuple[str, ...], ...]
"""Per enclosing `#if`, outermost first: the conditions that hold in the branch taken."""

_OPENERS = {"#if": "{}", "#ifdef": "defined({})", "#ifndef": "!defined({})"}
_HEAD = re.compile(
    r"(?:__attribute__ .*?)?(?:\b(?:__)?kernel\b.*? void (?:__attribute__ .*?\) \) )?(\w+)"
    r"|\bvoid (main)) \("
)


class EntryPoint(NamedTuple):
    name: str
    start: int
    end: int
    guards: Guards


def guarded(text: str) -> Iterator[tuple[Token, Guards]]:
    """Each token with its guards. An `#if` or `#elif` is inside the branch that it opens."""
    guards: Guards = ()
    for token in tokens(text):
        if token.text in _OPENERS:
            guards += ((_OPENERS[token.text].format(token.rest),),)
        elif token.text == "#endif":
            guards = guards[:-1]
        elif token.text in ("#elif", "#else") and guards:
            *passed, last = guards[-1]
            own = (token.rest,) if token.text == "#elif" else ()
            guards = (*guards[:-1], (*passed, f"!({last})", *own))
        yield token, guards


@lru_cache(16)
def entries(text: str) -> tuple[EntryPoint, ...]:
    """The OpenCL kernels and shader `main`s that `text` defines."""
    return tuple(entry for item in _functions(text) if (entry := _entry(item)))


def _functions(text: str) -> Iterator[list[tuple[Token, Guards]]]:
    """Each file-scope item that ends in braces, without what is between them."""
    item: list[tuple[Token, Guards]] = []
    depth = 0
    depths: list[int] = []
    for token, guards in guarded(text):
        if token.text in _OPENERS:
            depths.append(depth)
        elif token.text in ("#elif", "#else", "#endif") and depths:
            depth = depth if token.text == "#endif" else depths[-1]
            del depths[len(guards) :]
        elif not token.text.startswith("#"):
            depth += (token.text == "{") - (token.text == "}")
            if not depth:
                item.append((token, guards))
                if token.text == "}":
                    yield item
                if token.text in ("}", ";"):
                    item = []


def _entry(item: list[tuple[Token, Guards]]) -> EntryPoint | None:
    words = " ".join(token.text for token, _ in item)
    if not (head := _HEAD.search(words)):
        return None
    first, guards = item[words.count(" ", 0, head.start())]
    return EntryPoint(head[1] or head[2], first.start, item[-1][0].start + 1, guards)


@lru_cache(64)
def isolated(unit: Unit, kernel: str) -> Unit:
    """The unit without the other kernels' code. Directives and line numbers stay as they are."""
    found = entries(unit.text)
    mentions = Counter(IDENTIFIER.findall(blank_comments(unit.text)))
    mentions.subtract(entry.name for entry in found)
    spare = [e for e in found if e.name != kernel and not mentions[e.name]]  # others are called
    letters = list(unit.text)
    for token in tokens(unit.text):
        if not token.text.startswith("#") and any(e.start <= token.start < e.end for e in spare):
            letters[token.start : token.start + len(token.text)] = " " * len(token.text)
    return replace(unit, text="".join(letters))
