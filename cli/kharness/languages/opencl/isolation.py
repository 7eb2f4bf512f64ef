"""Leaves a source's other kernels out. One that the chosen kernel might need stays."""

from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from kharness.core.budget import spend
from kharness.languages.entries import EntryPoint, entries, structure
from kharness.languages.lexer import (
    Token,
    all_tokens,
    blanked,
    call_end,
    is_balanced,
    macro_bodies,
    outer,
    replaced,
    without_calls,
)
from kharness.languages.macro_reach import can_paste, leading_to, macro_words
from kharness.languages.program import Unit

_OUTLIVE_A_FUNCTION = ("OPENCL EXTENSION", "push_macro", "pop_macro", "clang diagnostic")
_ATTRIBUTE = "__attribute__"
_QUALIFIERS = frozenset((_ATTRIBUTE, "static", "extern", "inline", "__inline", "__inline__"))


@lru_cache(64)
def isolated(unit: Unit, kernel: str, from_host: frozenset[str]) -> Unit:
    """`from_host` are the names in the host's macros. Line numbers stay as they are."""
    text, found = unit.text, entries(unit.text)
    words = [token.text for token, _ in all_tokens(text)]
    if "__COUNTER__" in words:  # the other kernels' uses of it count
        return unit
    spend(len(found) * len(words) // 32)  # each kernel is sought among all the words
    known = {*words, *from_host}
    heads = [entry.name for entry in found]
    extents = _Extents(text, known, from_host)

    def is_needed(name: str) -> bool:
        pasted = "##" in known and can_paste(name, known)
        mentioned = words.count(name) > heads.count(name) or name in from_host
        return name == kernel or name in extents.macros or mentioned or pasted

    starts = {entry: None if is_needed(entry.name) else extents.start(entry) for entry in found}
    # Kernels with one end share a body, so all stay if one does.
    kept = {entry.end for entry, start in starts.items() if start is None}
    spans = [(starts[entry] or 0, entry.end) for entry in found if entry.end not in kept]
    is_spare = bytearray(len(text))
    for start, end in spans:
        is_spare[start:end] = b"\1" * (end - start)
    edits = [
        (token.start, token.end, blanked(text[token.start : token.end]))
        for token, depth, _ in structure(text).tokens
        if is_spare[token.start] and _goes(token, depth)
    ]
    return replace(unit, text=replaced(text, edits))


class _Extents:
    """Tells where a kernel starts, if it is sure that the text from there is the kernel alone."""

    def __init__(self, text: str, known: set[str], from_host: frozenset[str]) -> None:
        placed, self.doubts = structure(text)
        self.entries, self.size = entries(text), len(text)
        self.code = [one for one in placed if not one.token.is_directive]
        self.macros = macro_words(macro_bodies(one.token for one in placed), known)
        plain = {name: without_calls(words, _ATTRIBUTE) for name, words in self.macros.items()}
        # A host's macro may be anything that the names in its value allow.
        unseen = from_host - _QUALIFIERS - {"void"}
        self.expanded = {*self.macros, *unseen}
        self.attributes = {name for name, words in plain.items() if not outer(words)} - unseen
        self.attributes.add(_ATTRIBUTE)
        self.declaring = leading_to({"{", ";", "_Pragma", *unseen}, plain)
        qualifiers = _QUALIFIERS | unseen if from_host & _QUALIFIERS else _QUALIFIERS
        self.qualifying = leading_to(qualifiers, self.macros)
        lopsided = (name for name, words in self.macros.items() if not is_balanced(words))
        self.lopsided = leading_to(lopsided, self.macros)

    def start(self, entry: EntryPoint) -> int | None:
        """Attributes before a kernel go with it, or they would land on the next. Other macros
        stay. None if one may be both, or if the kernel may not end where it seems to."""
        if not self._is_whole(entry):
            return None
        first = entry.before[0].start if entry.before else entry.start
        before = [one.token for one in self.code if first <= one.token.start < entry.start]
        words, at = [token.text for token in before], 0
        start, is_qualified = None, False
        while at < len(words):
            end = call_end(words, at)
            is_qualified |= not self.qualifying.isdisjoint(words[at:end])
            if words[at] in self.attributes or self.declaring.isdisjoint(words[at:end]):
                start = before[at].start if start is None else start
            elif is_qualified:
                return None
            else:
                start = None
            at = end
        return entry.start if start is None else start

    def _is_whole(self, entry: EntryPoint) -> bool:
        """Whether its brackets are what they seem, and no branch makes it another function."""
        limit = next((one.start for one in self.entries if one.start >= entry.end), self.size + 1)
        if any(entry.start <= offset < limit for offset in self.doubts):
            return False
        outside = [token for token, depth, _ in self.code if depth <= 0]
        if any(entry.end <= t.start < limit and t.text in self.lopsided for t in outside):
            return False
        own = [token.text for token in outside if entry.start <= token.start < entry.end]
        functions = {word for word, after in pairwise(own) if after == "(" and word.isidentifier()}
        heads = {one.name for one in self.entries if one.end == entry.end}
        return functions <= heads | self.expanded | {_ATTRIBUTE}


def _goes(token: Token, depth: int) -> bool:
    if token.text == "#pragma":
        return depth > 0 and not " ".join(token.operands.split()).startswith(_OUTLIVE_A_FUNCTION)
    return not token.is_directive
