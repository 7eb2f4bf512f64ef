"""Whether OpenCL C computes in half precision, or only loads and stores halves."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from kharness.languages.lexer import Words, enclosed

_HALF = re.compile(r"half\d*")
_GIVES_HALF = re.compile(r"(convert|as)_half\w*|read_imageh|[\d.][\w.+-]*[hH]")
_WIDENS = re.compile(r"convert_(float|double)\w*")
WIDE = re.compile(r"(float|double)\d*")
_STORES = re.compile(r"vstorea?\w*|write_imageh")
_TYPE = re.compile(r"(u?(char|short|int|long)|half|float|double)\d*|unsigned|\w+_t")
_TO_INTEGER = re.compile(r"(convert_|as_)?u?(char|short|int|long)\d*(_\w+)?")
_FLOAT_LITERAL = re.compile(r"[\d.]+(e[-+]?\d+)?f", re.IGNORECASE)
_QUALIFIERS = {"const", "restrict", "volatile", "global", "__global", "constant", "__constant"}


def computes_in_half(words: Words) -> bool:
    """False only if each half value is widened as it is loaded, and made as it is stored."""
    words = [";", ";", ";", *(word for word in words if word not in _QUALIFIERS), ";", ";"]
    pointers = set()
    fields = {at: words[at + 1] for at in _half_fields(words)}
    if _computes_with_fields(words, set(fields.values())):
        return True
    for at, word in enumerate(words):
        if at in fields:
            continue
        if _HALF.fullmatch(word) and words[at + 1] == "*":
            if words[at + 2] != ")":
                pointers.add(words[at + 2])
            elif words[at - 2] == "*" and not _is_passed_on(
                words, at - 2, _statement_end(words, at)
            ):
                return True  # *(half *)p
        elif _HALF.fullmatch(word):
            is_cast = words[at - 1] == "(" and words[at + 1] == ")"
            is_harmless = words[at - 2] == "sizeof" or _is_stored(words, at - 1)
            if not (is_cast and is_harmless):
                return True  # a variable, a typedef, or a value that is used further
        elif _GIVES_HALF.fullmatch(word) or re.fullmatch(r"vload\d+", word):
            end = at + len(enclosed(words, at + 1)) + 3
            is_half = not word.startswith("vload") or pointers & {*words[at:end]}
            if is_half and not (_is_stored(words, at) or _is_passed_on(words, at, end)):
                return True
        elif word in pointers and words[at + 1] == "[":
            if not _is_passed_on(words, at, at + len(enclosed(words, at + 1)) + 3):
                return True
        elif word in pointers and words[at - 1] == "*":
            is_declared = _HALF.fullmatch(words[at - 2])
            if not (is_declared or _is_passed_on(words, at - 1, at + 1)):
                return True
    return False


def _half_fields(words: Words) -> Iterator[int]:
    """Where a struct declares one field of a half type, such as a quantised block's scale."""
    for at, word in enumerate(words):
        if word == "struct" and "{" in words[at + 1 : at + 3]:
            opening = words.index("{", at)
            for inner in range(opening + 1, opening + 1 + len(enclosed(words, opening))):
                is_half = _HALF.fullmatch(words[inner]) and words[inner + 1] != "*"
                if is_half and "," not in words[inner : _statement_end(words, inner)]:
                    yield inner


def _computes_with_fields(words: Words, names: set[str]) -> bool:
    """A field that is both written and read may keep a value between two steps."""
    stored, loaded = set[str](), set[str]()
    for at, word in enumerate(words):
        if word in names and words[at - 1] in (".", "->"):
            start, end = _operand_start(words, at + 1), at + 1
            while words[end] in (".", "["):
                end += 2 if words[end] == "." else len(enclosed(words, end)) + 2
            if not _is_widened(words, start, end):
                return True
            (stored if words[end] == "=" else loaded).add(word)
    return bool(stored & loaded)


def _is_widened(words: Words, start: int, end: int) -> bool:
    """C widens a half that is multiplied by a float, so `sum * block.d` is no half arithmetic."""
    if words[start - 1] in ("*", "/"):
        return _has_float(words, _factors(words, start - 2, -1, ("*", "/")))
    if words[end] in ("*", "/") and words[start - 1] != ")":
        return _has_float(words, _factors(words, end + 1, 1, ()))
    return _is_passed_on(words, start, end)


def _factors(words: Words, at: int, step: int, operators: tuple[str, ...]) -> list[str]:
    """From word `at` to the next operator but these, in one direction, less indices and fields."""
    found, brackets, indices = list[str](), 0, 0
    while True:
        word = words[at]
        brackets += step * {"(": 1, ")": -1}.get(word, 0)
        indices += step * {"[": 1, "]": -1}.get(word, 0)
        goes_on = word[-1].isalnum() or word in ("(", ")", "[", "]", ".", "->", *operators)
        if word == ";" or min(brackets, indices) < 0 or not (goes_on or brackets or indices):
            return found
        if not indices and words[at - 1] not in (".", "->"):
            found.append(word)
        at += step


def _has_float(words: Words, factors: list[str]) -> bool:
    """A cast or a literal says so, or a variable that is only ever declared a float."""
    if any(WIDE.fullmatch(word) or _WIDENS.fullmatch(word) for word in factors):
        return True
    if any(map(_TO_INTEGER.fullmatch, factors)):
        return False
    types = defaultdict(set)
    for word, name in pairwise(word for word in words if word != "*"):
        if _TYPE.fullmatch(word):
            types[name].add(word)
    return any(
        _FLOAT_LITERAL.fullmatch(word) or (word in types and all(map(WIDE.fullmatch, types[word])))
        for word in factors
    )


def _operand_start(words: Words, end: int) -> int:
    """Of the name, with its indices and fields, that ends before `end`."""
    at, depth = end - 1, 0
    while at > 0 and (depth or words[at] == "]" or words[at - 1] in (".", "->")):
        depth += {"]": 1, "[": -1}.get(words[at], 0)
        at -= 1 if depth or words[at] == "[" else 2
    return at


def _statement_end(words: Words, start: int) -> int:
    return next(at for at in range(start, len(words)) if words[at] in (";", "="))


def _is_passed_on(words: Words, start: int, end: int) -> bool:
    """Whether the half value in this span is only assigned to, assigned or widened."""
    before, after = words[start - 1], words[end]
    is_cast = before == ")" and WIDE.fullmatch(words[start - 2])
    is_converted = (before, after) == ("(", ")") and _WIDENS.fullmatch(words[start - 2])
    is_assigned = after == "=" or (before == "=" and after in (";", ","))
    return bool(is_cast or is_converted or is_assigned or before == "&")


def _is_stored(words: Words, start: int) -> bool:
    """Whether a conversion to half opens the value of an assignment or of a store."""
    first = next(at for at in range(start, 0, -1) if words[at - 1] in (";", "{", "}"))
    in_store = words[start - 1] in ("(", ",") and any(map(_STORES.fullmatch, words[first:start]))
    return words[start - 1] == "=" or in_store
