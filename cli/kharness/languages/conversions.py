"""Whether code may take the whole part of a float. If not, no rounding can change its indices."""

import re
from collections.abc import Iterator

from kharness.languages.lexer import Words, nesting

_ROUNDS = re.compile(
    r"floor|ceil|trunc|round\w*|rint|fract|modf|f?mod|remainder|remquo|read_image\w|texture\w*"
    r"|convert_u?(char|short|int|long)\w*"
)
_FLOAT_TYPE = re.compile(r"(float|double|half)\d*|d?vec\d|float\d+_t")
_INTEGER_TYPE = re.compile(r"u?(char|short|int|long)\d*|unsigned|size_t|[iu]vec\d")
_FLOAT_LITERAL = re.compile(r"\d*\.\d.*|\d+\..*|\d+[eE].*")
_ASSIGNS = ("=", "+=", "-=", "*=", "/=")


def may_take_whole_parts(words: Words) -> bool:
    """`words` are the expanded code in use. A cast or an assignment counts as `floor` does."""
    if any(map(_ROUNDS.fullmatch, words)) or "typedef" in words:  # which hides what a name holds
        return True
    floats = set(_declared(words, _FLOAT_TYPE))
    integers = set(_declared(words, _INTEGER_TYPE))
    for at, word in enumerate(words[:-1]):
        start = None
        if _INTEGER_TYPE.fullmatch(word) and words[at + 1] in ("(", ")"):
            start = at + 2
        elif word in _ASSIGNS and _target(words, at) in integers:
            start = at + 1
        if start and any(_is_float(one, floats) for one in _expression(words, start)):
            return True
    return False


def _is_float(word: str, floats: set[str]) -> bool:
    return word in floats or bool(_FLOAT_TYPE.fullmatch(word) or _FLOAT_LITERAL.fullmatch(word))


def _declared(words: Words, types: re.Pattern[str]) -> Iterator[str]:
    """Variables, parameters and functions of these types, or that point to them."""
    for at, word in enumerate(words):
        if not types.fullmatch(word):
            continue
        depth, expects_name = 0, True
        for other in words[at + 1 :]:
            depth += nesting(other)
            if depth < 0 or other in (";", "{"):
                break
            if not depth and (_FLOAT_TYPE.fullmatch(other) or _INTEGER_TYPE.fullmatch(other)):
                break  # the next parameter
            if not depth and other in (",", "="):
                expects_name = other == ","
            elif not depth and expects_name and other.isidentifier():
                yield other


def _target(words: Words, at: int) -> str:
    """The name that the assignment at `at` stores to, past its indices and members."""
    depth = 0
    for before in range(at - 1, 0, -1):
        depth += nesting(words[before])
        if not depth and words[before].isidentifier() and words[before - 1] != ".":
            return words[before]
    return ""


def _expression(words: Words, start: int) -> Iterator[str]:
    depth = 0
    for word in words[start:]:
        depth += nesting(word)
        if depth < 0 or word == ";" or (word == "," and not depth):
            return
        yield word
