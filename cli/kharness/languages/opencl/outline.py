"""What an OpenCL source declares at file scope, whichever of its `#if` branches are taken.

Batching renames these names. The scan gives up, rather than guess, on whatever could declare a
name unseen, change the compiler's state, or tell that it has been renamed.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from kharness.languages.entries import structure
from kharness.languages.lexer import (
    CONDITIONALS,
    Token,
    blank_comments,
    macro_bodies,
    names_in,
    reachable,
    words_of,
)

_RESERVED = re.compile(
    r"__\w+|(u?(char|short|int|long)|half|float|double)(2|3|4|8|16)?|void|bool|(un)?signed"
    r"|(size|ptrdiff|u?intptr|sampler|event|image[123]d\w*)_t|kernel|global|local|constant|private"
    r"|const|volatile|restrict|static|inline|extern|typedef|struct|union|enum"
)
_KNOWN_UNDERSCORED = re.compile(r"__(kernel|global|local|constant|private|attribute__|inline(__)?)")
_LOOP_PRAGMA = re.compile(r"(no)?unroll\b|clang\s+loop\b")
_OPAQUE = re.compile(
    r"\b(__(COUNTER|LINE|func|\w*FUNC[A-Z]*|asm)__|__builtin_(FUNCTION|LINE|COLUMN)|__is_identifier"
    r"|overloadable|asm|__asm|alias|weak|extern|main)\b"
    r'|\b_Pragma\b(?!\s*\(\s*"unroll)'
    r"|<%|%>|<:|%:|\?\?[=(/)'<!>-]|\w\\\n\w"  # digraphs, trigraphs, and a name over two lines
)
_TAGS = ("struct", "union", "enum")


@dataclass(frozen=True)
class Outline:
    names: tuple[str, ...]
    macros: tuple[str, ...]
    """Every macro that the source or the host defines or undefines."""
    pragma_inputs: frozenset[str]
    """Macros that may decide which pragmas take effect."""


class _Unsure(Exception):
    """The source does something that the scan cannot follow."""


@lru_cache(64)
def outline(text: str, given: frozenset[tuple[str, str]]) -> Outline | None:
    """None if unsure. `given` has each of the host's macros, and all that follows its name."""
    if (scanned := _scanned(text)) is None:
        return None
    found, code, own_macros = scanned
    bodies = dict(own_macros)
    for name, body in given:
        bodies[name] = f"{bodies.get(name, '')} {body}"
    used = [bodies[name] for name in reachable((word for word, _ in code), bodies)]
    if _OPAQUE.search(" ".join(used)):
        return None
    if any(body.count("{") != body.count("}") or "#" in words_of(body) for body in used):
        return None  # `#` would spell a renamed name out
    try:
        names = _Scanner(bodies).names(code)
        pragma_inputs = _pragma_inputs(found, bodies)
    except _Unsure:
        return None
    tested = names_in(t.operands for t in found if t.text in (*CONDITIONALS, "#pragma"))
    tested |= names_in(bodies[name] for name in reachable(tested, bodies))
    if names & tested:
        return None
    return Outline(tuple(sorted(names)), tuple(sorted(bodies)), pragma_inputs)


@lru_cache(16)
def _scanned(text: str) -> tuple[list[Token], list[tuple[str, int]], dict[str, str]] | None:
    """The tokens, each word of code with its depth in brackets, and the macros' bodies."""
    placed, is_certain = structure(text)
    if not is_certain or _OPAQUE.search(blank_comments(text)):
        return None
    found = [one.token for one in placed]
    code = [(one.token.text, one.depth) for one in placed if not one.token.is_directive]
    return found, code, macro_bodies(found)


def _pragma_inputs(found: list[Token], bodies: Mapping[str, str]) -> frozenset[str]:
    """A pragma outlives its variant, so all variants of a batch must begin with the same ones."""
    lasting = [
        index
        for index, token in enumerate(found)
        if token.text == "#pragma" and not _LOOP_PRAGMA.match(token.operands)
    ]
    before = found[: lasting[-1] + 1] if lasting else []
    if not all(token.is_directive for token in before):
        raise _Unsure
    if not all(found[index].operands.startswith("OPENCL") for index in lasting):
        raise _Unsure
    tested = names_in(token.operands for token in before if token.text != "#define")
    inputs = reachable(tested, bodies)
    return frozenset(bodies if any("##" in bodies[name] for name in inputs) else inputs)


class _Scanner:
    def __init__(self, bodies: Mapping[str, str]) -> None:
        self.bodies = bodies
        self.declared: set[str] = set()

    def names(self, code: list[tuple[str, int]]) -> set[str]:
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
