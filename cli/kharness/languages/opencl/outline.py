"""What an OpenCL source declares at file scope, whichever of its `#if` branches are taken.

Batching renames these names. The scan gives up, rather than guess, on whatever could declare a
name or change compiler state unseen.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from kharness.languages.lexer import IDENTIFIER, Token, tokens

_RESERVED = re.compile(
    r"__\w+|(u?(char|short|int|long)|half|float|double)(2|3|4|8|16)?|void|bool|(un)?signed"
    r"|(size|ptrdiff|u?intptr|sampler|event|image\w+)_t|kernel|global|local|constant|private"
    r"|const|volatile|restrict|static|inline|extern|typedef|struct|union|enum"
)
_KNOWN_UNDERSCORED = re.compile(r"__(kernel|global|local|constant|private|attribute__|inline(__)?)")
_LOOP_PRAGMA = re.compile(r"(no)?unroll\b|clang\s+loop\b")
_OPAQUE = re.compile(
    r"\b(__COUNTER__|__LINE__|__has_include|overloadable|asm|__asm__)\b"
    r'|\b_Pragma\b(?!\s*\(\s*"unroll)'
)
_CONDITIONALS = ("#if", "#ifdef", "#ifndef", "#elif")
_TAGS = ("struct", "union", "enum")


@dataclass(frozen=True)
class Outline:
    names: tuple[str, ...]
    macros: tuple[str, ...]
    """Every macro that the source defines or undefines."""
    pragma_inputs: frozenset[str]
    """Macros that may decide which pragmas take effect."""


class _Unsure(Exception):
    """The source does something that the scan cannot follow."""


def is_plain(value: str) -> bool:
    """Whether a macro value from outside the source is unable to declare anything."""
    return not re.search(r"[;{}#]", value) and not _OPAQUE.search(value)


@lru_cache(64)
def outline(text: str, given: frozenset[str]) -> Outline | None:
    """The outline of `text`, where `given` names macros with plain values; None if unsure."""
    found = list(tokens(text))
    bodies = dict.fromkeys(given, "")
    own = set()
    for token in found:
        if token.text in ("#define", "#undef") and (name := IDENTIFIER.match(token.rest)):
            own.add(name[0])
            bodies[name[0]] = f"{bodies.get(name[0], '')} {token.rest[name.end() :]}"
    if _OPAQUE.search(text) or any(b.count("{") != b.count("}") for b in bodies.values()):
        return None
    try:
        names = _Scanner(found, bodies).names()
        pragma_inputs = _pragma_inputs(found)
    except _Unsure:
        return None
    if names & _words(token.rest for token in found if token.text in _CONDITIONALS):
        return None
    return Outline(tuple(sorted(names)), tuple(sorted(own)), pragma_inputs)


def reachable(names: Iterable[str], bodies: Mapping[str, str]) -> set[str]:
    """The macros among `names`, and those that their bodies lead to."""
    seen: set[str] = set()
    waiting = set(names)
    while waiting := (waiting & bodies.keys()) - seen:
        seen |= waiting
        waiting = _words(bodies[name] for name in waiting)
    return seen


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in IDENTIFIER.findall(text)}


def _pragma_inputs(found: list[Token]) -> frozenset[str]:
    """A pragma outlives its variant, so all variants of a batch must begin with the same ones."""
    lasting = [
        index
        for index, token in enumerate(found)
        if token.text == "#pragma" and not _LOOP_PRAGMA.match(token.rest)
    ]
    before = found[: lasting[-1] + 1] if lasting else []
    if any(not token.text.startswith("#") for token in before):
        raise _Unsure
    return frozenset(_words(token.rest for token in before))


class _Scanner:
    def __init__(self, found: list[Token], bodies: Mapping[str, str]) -> None:
        self.found, self.bodies = found, bodies
        self.declared: set[str] = set()

    def names(self) -> set[str]:
        code = self._nested()
        initialiser = False
        for index, (word, depth) in enumerate(code):
            if word in _TAGS:
                self._tag([text for text, _ in code[index:]])
            elif depth or word in ("=", ",", ";"):
                initialiser = initialiser if depth else word == "="
            elif initialiser:
                continue
            elif word in self.bodies:
                self._macro(word, code[index + 1 :])
            elif word == "(" and not _takes_arguments(code[index - 1][0]):
                raise _Unsure
            elif word.isidentifier() and not _RESERVED.fullmatch(word):
                self.declared.add(word)
            elif word.startswith("__") and not _KNOWN_UNDERSCORED.fullmatch(word):
                raise _Unsure
        return self.declared

    def _nested(self) -> list[tuple[str, int]]:
        """Each code token with its bracket depth; a bracket counts as outside its pair."""
        code, depth = [], 0
        branches: list[list[int]] = []
        for token in self.found:
            if token.text in ("#if", "#ifdef", "#ifndef"):
                branches.append([depth, -1, 0])
            elif token.text in ("#elif", "#else", "#endif"):
                if not branches or branches[-1][1] not in (-1, depth):
                    raise _Unsure
                start, _, exhaustive = branches[-1]
                if token.text != "#endif":
                    branches[-1], depth = [start, depth, token.text == "#else"], start
                elif branches.pop() and not exhaustive and depth != start and not depth * start:
                    raise _Unsure
            elif not token.text.startswith("#"):
                depth -= token.text in ("}", ")", "]")
                if depth < 0:
                    raise _Unsure
                code.append((token.text, depth))
                depth += token.text in ("{", "(", "[")
        if depth or branches:
            raise _Unsure
        return code

    def _tag(self, words: list[str]) -> None:
        """Tags and enumerators have file scope even inside another type's braces."""
        head = words[1:3]
        names = [word for word in head[:1] if word.isidentifier() and not word.startswith("__")]
        if words[0] == "enum" and "{" in head:
            body = words[words.index("{") : words.index("}")]
            names += [word for last, word in pairwise(body) if last in "{,"]
        elif words[0] == "enum" and not names:
            raise _Unsure
        if self.bodies.keys() & set(names):
            raise _Unsure
        self.declared.update(filter(str.isidentifier, names))

    def _macro(self, name: str, rest: list[tuple[str, int]]) -> None:
        """A macro at file scope is safe only as a type or qualifier before a visible name."""
        body = " ".join(self.bodies[macro] for macro in reachable([name], self.bodies))
        following = _next_outside(rest)
        if re.search(r"[;{=]", body) or not (following.isidentifier() or following == "*"):
            raise _Unsure
        if "##" in body and _RESERVED.fullmatch(following):
            raise _Unsure


def _takes_arguments(word: str) -> bool:
    return word.isidentifier() and (word.startswith("__") or not _RESERVED.fullmatch(word))


def _next_outside(rest: list[tuple[str, int]]) -> str:
    """The next token at file scope, after a macro's arguments."""
    for word, depth in rest:
        if depth and word in ";{":
            raise _Unsure
        if not depth and word not in "()":
            return word
    return ";"
