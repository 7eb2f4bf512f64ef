"""Follows a pointer or an image through expanded code, to see what is done with it.

It goes through casts, sums, other variables and the source's own functions. Where it loses the
trail, it says so.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kharness.languages.declarations import Types, declared
from kharness.languages.lexer import Words, enclosed, nesting, split, without_calls

_UPDATES = ("+=", "-=", "*=", "/=", "%=", "|=", "&=", "^=", "<<=", ">>=", "++", "--")
_KEYWORDS = ("return", "else", "do")
_SPACES = ("global", "constant", "local", "const")
_TESTS = ("==", "!=", "<", ">", "<=", ">=", "&&", "||", "!")
_EDGES = (",", ";", "=", *_UPDATES[:-2], *_KEYWORDS)
_READS = re.compile(r"vload\w*|read_image\w+|imageLoad|texelFetch|texture\w*|\w+_block_read\w*")
_WRITES = re.compile(r"vstore\w*|write_image\w+|imageStore|\w+_block_write\w*")
_ATOMIC = re.compile(r"atom\w+|imageAtomic\w+")
_HARMLESS = re.compile(r"if|while|for|sizeof|prefetch|printf|get_image_\w+|imageSize")
_FIRST_OUTPUT = {"modf": 1, "frexp": 1} | dict.fromkeys(
    ("uaddCarry", "usubBorrow", "umulExtended", "imulExtended"), 2
)
_POINTER_MEMBER = re.compile("ptr|addr|data|base", re.IGNORECASE)


@dataclass
class Use:
    reads: bool = False
    writes: bool = False
    is_lost: bool = False
    """Whether it goes where it could not be followed."""
    types: list[str] = field(default_factory=list)
    """What it points to wherever it is read or written."""
    moves: list[tuple[str, Words]] = field(default_factory=list)
    """Each index or sum that moves it, with the type that is counted, or "" if that is unclear."""
    calls: set[str] = field(default_factory=set)
    """The built-in functions that it is passed to."""

    @property
    def is_idle(self) -> bool:
        return not (self.reads or self.writes or self.is_lost)


class Function(NamedTuple):
    parameters: list[str]
    body: Words
    outputs: set[int]
    """The positions of GLSL's `out` and `inout` parameters."""


class Scope(NamedTuple):
    functions: Mapping[str, Function]
    types: Types

    def is_array(self, type_name: str, member: str) -> bool:
        """Whether a struct, or perhaps one inside it, has an array of that name."""
        structs = self.types.structs
        members = (one for found in structs.values() for one in found if one.name == member)
        return self.types.resolved(type_name) in structs and any(one.is_array for one in members)


class _Alias(NamedTuple):
    type: str
    is_array: bool = False
    is_member: bool = False
    """Whether the variable is a struct that holds the pointer."""
    is_inner: bool = False
    """Whether it points into one element, so that its type says nothing of the tensor."""


def functions_in(source: Words) -> dict[str, Function]:
    words = without_calls(source, "__attribute__")
    found, at = {}, 0
    while at < len(words):
        inside = enclosed(words, at) if nesting(words[at]) > 0 else None
        end = at + 1 if inside is None else at + len(inside) + 2
        if inside is not None and words[at] == "(" and words[end : end + 1] == ["{"]:
            parts = list(split(inside, ","))
            names = [next((slot.name for slot in declared(part)), "") for part in parts]
            outputs = {i for i, part in enumerate(parts) if {"out", "inout"} & set(part[:-1])}
            found[words[at - 1]] = Function(names, enclosed(words, end), outputs)
        at = end
    return found


def use_of(name: str, type_name: str, code: Words, scope: Scope) -> Use:
    use = Use()
    _Trail(code, scope, use).follow(name, _Alias(type_name))
    return use


class _Trail:
    """In one function. An expression is known by its first index and the one after its last."""

    def __init__(self, code: Words, scope: Scope, use: Use) -> None:
        self.words, self.scope, self.use = [";", ";", *code, ";", ";"], scope, use
        self.followed: set[tuple[str, _Alias]] = set()
        self.waiting: list[tuple[str, _Alias]] = []
        self.returned: _Alias | None = None
        self.results: dict[tuple[str, int, _Alias], _Alias | None] = {}
        """What each function returns, given the pointer at a position."""

    def follow(self, name: str, alias: _Alias) -> None:
        """And then each variable that it is assigned to."""
        self.waiting.append((name, alias))
        while self.waiting:
            if (variable := self.waiting.pop(0)) not in self.followed:
                self.followed.add(variable)
                self._visit(*variable)

    def _visit(self, name: str, alias: _Alias) -> None:
        for at, word in enumerate(self.words):
            if word == name and not self._is_declaration(at):
                start = at - 2 if self.words[at - 1] == "." else at  # a member of a shader's block
                end = (
                    self._after(at + 1) if alias.is_array and self.words[at + 1] == "[" else at + 1
                )
                self._grow(start, end, alias._replace(is_array=False))

    def _is_declaration(self, at: int) -> bool:
        start = at
        while self.words[start - 1] == "*" or self._name_before(start):
            start -= 1
        if self.words[at - 1] != "*":
            return start < at
        return any(word.strip("_") in _SPACES for word in self.words[start:at])

    def _after(self, opening: int) -> int:
        return opening + len(enclosed(self.words, opening)) + 2

    def _opening(self, at: int) -> int:
        """The bracket that is open just before `at`."""
        depth = 0
        while at > 0 and depth <= 0:
            at -= 1
            depth += nesting(self.words[at])
        return at

    def _grow(self, start: int, end: int, alias: _Alias) -> None:
        """See what the code round a pointer expression does with it."""
        words = self.words
        before, after = words[start - 1], words[end]
        if alias.is_member and after in (".", "->"):
            if _POINTER_MEMBER.search(words[end + 1]):
                self._grow(start, end + 2, _Alias(alias.type))
        elif alias.is_member and before in ("&", "*"):
            self._grow(start - 1, end, alias)
        elif after in ("[", "->"):
            self._access(start, end, alias)
        elif after in ("++", "--"):
            self._grow(start, end + 1, alias)
        elif before == ")" and words[start - 2] == "*":
            opening = self._opening(start - 1)
            target = next(declared([*words[opening + 1 : start - 1], "_"]), None)
            self._grow(opening, end, _Alias(target.type if target else "", is_inner=alias.is_inner))
        elif before == "*":
            self._access(start - 1, end, alias)
        elif after in _UPDATES:
            self.use.moves.append((alias.type, next(split(words[end + 1 :], ";"), [])))
        elif after not in ("=", "."):
            self._in_sum(start, end, alias)

    def _access(self, start: int, end: int, alias: _Alias) -> None:
        words = self.words
        if words[end] == "[":
            self.use.moves.append((alias.type, enclosed(words, end)))
        while True:
            if words[end] in ("[", ".", "->"):
                end = self._after(end) if words[end] == "[" else end + 2
            elif (words[start - 1], words[end]) == ("(", ")") and not self._name_before(start - 1):
                start, end = start - 1, end + 1
            else:
                break
        is_operand = words[start - 2] == "]" or words[start - 2][-1].isalnum()
        if words[start - 1] == "&" and not is_operand:
            self._grow(start - 1, end, alias)
            return
        if words[end - 2] in (".", "->") and self.scope.is_array(alias.type, words[end - 1]):
            self._as_array(start, end, alias)
            return
        is_updated = words[end] in _UPDATES or words[start - 1] in ("++", "--")
        is_updated |= words[start - 1] == "(" and bool(_ATOMIC.fullmatch(words[start - 2]))
        self.use.is_lost |= self._is_out_argument(start, end)
        self._note(alias, reads=words[end] != "=", writes=is_updated or words[end] == "=")

    def _as_array(self, start: int, end: int, alias: _Alias) -> None:
        """A member that is an array is a pointer into its struct, whatever it is cast to."""
        self._note(alias, reads=False, writes=False)
        self._grow(start, end, alias._replace(is_inner=True))

    def _is_out_argument(self, start: int, end: int) -> bool:
        """GLSL hands results back through arguments."""
        if self.words[start - 1] not in ("(", ",") or self.words[end] not in (",", ")"):
            return False
        opening = self._opening(start)
        callee, index = self._name_before(opening), self._position(opening, start)
        if function := self.scope.functions.get(callee):
            return index in function.outputs
        return index >= _FIRST_OUTPUT.get(callee, len(self.words))

    def _position(self, opening: int, start: int) -> int:
        return len(list(split(self.words[opening + 1 : start], ",")))

    def _note(self, alias: _Alias, reads: bool, writes: bool) -> None:
        self.use.reads |= reads
        self.use.writes |= writes
        if alias.type not in self.use.types and not alias.is_inner:
            self.use.types.append(alias.type)

    def _name_before(self, at: int) -> str:
        word = self.words[at - 1]
        return word if word.isidentifier() and word not in _KEYWORDS else ""

    def _in_sum(self, start: int, end: int, alias: _Alias) -> None:
        words = self.words
        first, last = self._widened(start, end, (*_EDGES, *_TESTS, "?", ":"))
        self.use.moves.append((alias.type, [*words[first:start], *words[end:last]]))
        start, end = first, last
        if words[start - 1] in _TESTS or words[end] in (*_TESTS, "?"):
            return
        start, end = self._widened(start, end, _EDGES)  # over a choice between two pointers
        before = words[start - 1]
        if before == "return":
            self.returned = alias
        elif before == "=":
            self._assigned(start - 1, alias)
        elif before in ("(", ",") and words[opening := self._opening(start)] == "(":
            self._in_brackets(opening, start, alias)
        elif before != ";":
            self.use.is_lost = True

    def _widened(self, start: int, end: int, edges: Words) -> tuple[int, int]:
        """Up to one of these words, or to the brackets round it."""
        words = self.words
        while words[start - 1] not in (*edges, "(", "[", "{", "}"):
            start = max(self._opening(start - 1) if words[start - 1] in ")]" else start - 1, 1)
        while words[end] not in edges and nesting(words[end]) >= 0:
            end = min(self._after(end) if nesting(words[end]) else end + 1, len(words) - 1)
        return start, end

    def _assigned(self, equals: int, alias: _Alias) -> None:
        words, at = self.words, equals - 1
        if words[at] == "]":
            at, alias = self._opening(at) - 1, alias._replace(is_array=True)
        elif words[at - 1] in (".", "->") and words[at - 2].isidentifier():
            at, alias = at - 2, alias._replace(is_member=True)
        elif words[at - 1] == ".":  # in the braces that initialise a struct
            at, alias = self._opening(at) - 2, alias._replace(is_member=True)
        self.waiting.append((words[at], alias))

    def _called(self, callee: str, index: int, alias: _Alias) -> _Alias | None:
        """Follow it through a function, once, and give what that returns."""
        if (key := (callee, index, alias)) not in self.results:
            function, self.results[key] = self.scope.functions[callee], None
            inner = _Trail(function.body, self.scope, self.use)
            inner.results = self.results
            for parameter in function.parameters[index : index + 1]:
                inner.follow(parameter, alias)
            self.results[key] = inner.returned
        return self.results[key]

    def _in_brackets(self, opening: int, start: int, alias: _Alias) -> None:
        callee, end = self._name_before(opening), self._after(opening)
        if not callee:
            self._grow(opening, end, alias)
        elif callee in self.scope.functions:
            if returned := self._called(callee, self._position(opening, start), alias):
                self._grow(opening - 1, end, returned)
        elif any(pattern.fullmatch(callee) for pattern in (_READS, _WRITES, _ATOMIC)):
            self.use.calls.add(callee)
            if callee.startswith(("vload", "vstore")):  # the index stands before the pointer
                indices = list(split(self.words[opening + 1 : start], ","))[-1:]
                counted = "half" if callee.endswith("_half") else ""
                self.use.moves += [(counted, index) for index in indices]
            held = alias._replace(type="half") if "_half" in callee else alias
            self._note(held, not _WRITES.fullmatch(callee), not _READS.fullmatch(callee))
        elif not _HARMLESS.fullmatch(callee):
            self.use.is_lost = True
