"""Leaves a source's other kernels out. One that the chosen kernel might need stays."""

from dataclasses import replace
from functools import lru_cache

from kharness.languages.entries import EntryPoint, entries, structure
from kharness.languages.lexer import (
    Token,
    all_tokens,
    blanked,
    macro_bodies,
    reachable,
    replaced,
)
from kharness.languages.program import Unit

_OUTLIVE_A_FUNCTION = ("OPENCL EXTENSION", "push_macro", "pop_macro", "clang diagnostic")


@lru_cache(64)
def isolated(unit: Unit, kernel: str, from_host: frozenset[str]) -> Unit:
    """`from_host` are the names in the host's macros. Line numbers stay as they are."""
    text, found = unit.text, entries(unit.text)
    placed = structure(text).tokens
    bodies = macro_bodies(one.token for one in placed)
    words = [token.text for token, _ in all_tokens(text)]
    if "__COUNTER__" in words:  # the other kernels' uses of it count
        return unit
    known = {*words, *from_host}
    heads = [entry.name for entry in found]

    def is_needed(name: str) -> bool:
        pasted = "##" in known and any(
            name[:at] in known and name[at:] in known for at in range(1, len(name))
        )
        mentioned = words.count(name) > heads.count(name) or name in from_host
        return name == kernel or name in bodies or mentioned or pasted

    needed = {entry.end for entry in found if is_needed(entry.name)}
    spans = [(_start(entry, bodies), entry.end) for entry in found if entry.end not in needed]
    edits = [
        (token.start, token.end, blanked(text[token.start : token.end]))
        for token, depth, _ in placed
        if any(start <= token.start < end for start, end in spans) and _goes(token, depth)
    ]
    return replace(unit, text=replaced(text, edits))


def _start(entry: EntryPoint, bodies: dict[str, str]) -> int:
    """Attributes before a kernel go with it, or they would land on the next. Other macros stay."""
    start = entry.start
    for token in reversed(entry.before):
        expansion = "".join(bodies[name] for name in reachable([token.text], bodies))
        if any(mark in expansion for mark in ("{", ";", "_Pragma")):
            break
        if token.text.isidentifier():
            start = token.start
    return start


def _goes(token: Token, depth: int) -> bool:
    if token.text == "#pragma":
        return depth > 0 and not " ".join(token.operands.split()).startswith(_OUTLIVE_A_FUNCTION)
    return not token.is_directive
