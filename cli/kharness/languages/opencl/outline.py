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
    CONTINUATION,
    Token,
    Words,
    blank_comments,
    call_end,
    is_balanced,
    macro_bodies,
    names_in,
    outer,
    reachable,
    words_of,
)
from kharness.languages.macro_reach import can_paste, leading_to, macro_words, passed_through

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
    r"|<%|%>|<:|%:|\?\?[=(/)'<!>-]"  # digraphs and trigraphs
    rf"|\w(?:{CONTINUATION.pattern})+\w"  # a name over two lines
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
    words = [word for word, _ in code]
    known = {*words, *words_of(" ".join(bodies.values()))}
    macros = macro_words(bodies, known)
    opaque = (name for name, body in bodies.items() if _is_opaque(body, macros[name]))
    if not leading_to(opaque, macros).isdisjoint(words):
        return None
    try:
        names = _Scanner(macros).names(code)
        pragma_inputs = _pragma_inputs(found, bodies)
    except _Unsure:
        return None
    if "##" in known and _may_paste(names, words, macros, known):
        return None
    tested = names_in(t.operands for t in found if t.text in (*CONDITIONALS, "#pragma"))
    tested |= names_in(bodies[name] for name in reachable(tested, bodies))
    if names & tested:
        return None
    return Outline(tuple(sorted(names)), tuple(sorted(bodies)), pragma_inputs)


def _is_opaque(body: str, words: Words) -> bool:
    """`#` would spell a renamed name out, and a tag is declared wherever its macro stands."""
    return bool(_OPAQUE.search(body) or {"#", *_TAGS} & set(words)) or not is_balanced(words)


def _may_paste(names: set[str], code: Words, macros: Mapping[str, Words], known: set[str]) -> bool:
    """Whether one of the names may be pasted into a word of the source, which its suffix would
    spoil. Any other word that is spoiled is not declared, and so the batch does not build."""
    pasted = [word for word in {*known, *macros} if can_paste(word, known)]
    parts = [name for name in names if any(name in word and name != word for word in pasted)]
    is_made = any(can_paste(name, known) for name in parts)
    naming = leading_to([*parts, "##"] if is_made else parts, macros)
    pasting = leading_to(["##"], macros)
    calls = (code[at : call_end(code, at)] for at, word in enumerate(code) if word in macros)
    return any(not pasting.isdisjoint(call) and not naming.isdisjoint(call) for call in calls)


@lru_cache(16)
def _scanned(text: str) -> tuple[list[Token], list[tuple[str, int]], dict[str, str]] | None:
    """The tokens, each word of code with its depth in brackets, and the macros' bodies."""
    placed, doubts = structure(text)
    if doubts or _OPAQUE.search(blank_comments(text)):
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
    def __init__(self, macros: Mapping[str, Words]) -> None:
        self.macros = macros
        # A comma outside brackets starts another declarator or enumerator.
        listing = (name for name, words in macros.items() if "," in outer(words))
        variadic = (name for name, words in macros.items() if "..." in "".join(words))
        self.ending = {";", *listing, *variadic}
        """What may end a declarator, and so start one that is not seen."""
        self.defining = {*self.ending, "{", "="}
        self.declared: set[str] = set()

    def names(self, code: list[tuple[str, int]]) -> set[str]:
        words, initialiser = [word for word, _ in code], False
        for index, (word, depth) in enumerate(code):
            if word in _TAGS:
                self._tag(words[index:])
            elif depth or word in ("=", ",", ";"):
                initialiser = initialiser if depth else word == "="
            elif initialiser:
                if word in self.macros and self._may_end(words[index : call_end(words, index)]):
                    raise _Unsure
            elif word in self.macros:
                self._macro(words, index)
            elif word == "(" and not _takes_arguments(code[index - 1][0]):
                raise _Unsure
            elif word.isidentifier() and not _RESERVED.fullmatch(word):
                self.declared.add(word)
            elif word.startswith("__") and not _KNOWN_UNDERSCORED.fullmatch(word):
                raise _Unsure
        return self.declared

    def _may_end(self, words: Words) -> bool:
        return bool(self.ending & passed_through(words, self.macros))

    def _tag(self, words: list[str]) -> None:
        """Tags and enumerators have file scope even inside another type's braces."""
        while words[1:2] == ["__attribute__"]:
            words = [words[0], *words[call_end(words, 1) :]]
        head = words[1:3]
        names = [word for word in head[:1] if word.isidentifier()]
        if words[0] == "enum" and "{" in head:
            body = words[words.index("{") : words.index("}")]
            names += [word for last, word in pairwise(body) if last in "{,"]
            if self._may_end(body):
                raise _Unsure
        elif words[0] == "enum" and (not names or ":" in head or self.macros.keys() & set(head)):
            raise _Unsure
        if self.macros.keys() & set(names) or any(name.startswith("__") for name in names):
            raise _Unsure
        self.declared.update(filter(str.isidentifier, names))

    def _macro(self, words: Words, at: int) -> None:
        """A macro at file scope is safe only as a type or qualifier before a visible name."""
        while at < len(words):
            word, end = words[at], call_end(words, at)
            if word in self.macros:
                if self.defining & passed_through(words[at:end], self.macros):
                    raise _Unsure
            elif word.isidentifier() and not _RESERVED.fullmatch(word):
                return
            elif word != "*" and not word.isidentifier():
                break
            at = end
        raise _Unsure


def _takes_arguments(word: str) -> bool:
    return word.isidentifier() and (word.startswith("__") or not _RESERVED.fullmatch(word))
