"""The macros that code uses and nothing defines, each with a first value guessed from its use.

By custom their names are upper case. The compiler's log points to any that this misses.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from kharness.catalogue.placeholders import PLACEHOLDER
from kharness.languages.lexer import Words, enclosed, split

BUILTIN_TYPE = re.compile(
    r"(u?(char|short|int|long)|half|float|double|bool)(2|3|4|8|16)?|void|(un)?signed|\w+_t"
    r"|[biud]?vec[234]|d?mat[234](x[234])?|[iu]?(image|sampler)(\dD|Cube|Buffer)\w*"
)
_UPPER = re.compile(r"[A-Z][A-Z\d_]*")
_BUILTIN = re.compile(
    r"(CLK?|GL|FLT|DBL|HALF|FP)_(?!TYPE)\w+|[US]?(CHAR|SHRT|INT|LONG)_(MIN|MAX|BIT)|INFINITY|NAN"
    r"|M_(E|LOG2E|LOG10E|LN2|LN10|PI|PI_[24]|[12]_PI|2_SQRTPI|SQRT2|SQRT1_2)(_[FH])?"
    r"|MAXFLOAT|HUGE_VALF?|NULL|ATOMIC_\w+_INIT"
)
_TYPE_NAME = re.compile(r"(\w+_)?(D?TYPE|DT|FLOAT|REAL|U?INT)\d*|\w*DATA_TYPE_(IN|OUT)\w*")
_QUALIFIER = re.compile(r"(__)?(global|local|constant|private|const|volatile)")
_NOT_TYPES = ("return", "else", "case", "do", "sizeof")
_FUNCTIONS = re.compile(
    r"(convert|as)_(u?(char|short|int|long)|float)\d*(_sat)?|v(load|store)\w*|(read|write)_image\w+"
)


class Macro(NamedTuple):
    kind: Literal["number", "type", "qualifier", "text"]
    value: str
    """For a type, the width of the vector, if it is one."""


def missing_macros(words: Words, written: Collection[str]) -> dict[str, Macro]:
    """`written` has the names in the source before expansion, which may paste them into others."""
    declared = set(_declared(words))
    candidates = {w for w in written if _UPPER.fullmatch(w) and not _BUILTIN.fullmatch(w)}
    candidates -= declared
    uses: dict[str, list[int]] = defaultdict(list)
    for index, word in enumerate(words):
        if word in candidates and words[index - 1] not in (".", "->"):
            uses[word].append(index)
        elif word.isidentifier() and word not in written and word not in declared:
            for name in sorted((n for n in candidates if len(n) > 1), key=len, reverse=True):
                if name in word:
                    word = word.replace(name, "")
                    uses[name].append(index)
    return {name: _guess(name, words, places) for name, places in uses.items()}


def _declared(words: Words) -> Iterator[str]:
    """Names that the code declares. Some more do no harm, as long as they are no macros."""
    brackets: list[str] = []
    padded = ["", "", "", *words, "", ""]
    for index, word in enumerate(words):
        third, second, last, _, following = padded[index : index + 5]
        if word in ("(", "[", "{"):
            in_list = last == "=" or brackets[-1:] == ["="]
            brackets.append("enum" if "enum" in (last, second) else "=" if in_list else word)
        elif word in (")", "]", "}") and brackets:
            brackets.pop()
        elif word.isidentifier() and following in ("=", ";", ",", ")", "[", "(", "{", "}"):
            inside = brackets[-1] if brackets else "{"
            pointer = last == "*" and any(
                BUILTIN_TYPE.fullmatch(one) or _QUALIFIER.fullmatch(one) for one in (second, third)
            )
            if (
                (last.isidentifier() and last not in _NOT_TYPES)
                or pointer
                or following == "="
                or (last == "," and inside == "{" and following != "(")
                or (last in ("{", ",") and inside == "enum")
                or (last == "}" and following in (";", "["))
            ):
                yield word


def _guess(name: str, words: Words, places: list[int]) -> Macro:
    for at in places:
        if words[at] == name and (found := _from_use(name, words, at)):
            return found
    if _TYPE_NAME.fullmatch(name):
        return _type(name)
    if any(f"{name}_" in words[at] or f"_{name}" in words[at] for at in places):
        return Macro("text", PLACEHOLDER)  # pasted into a name
    return Macro("number", "4")  # also a vector's width, which such macros often are


def _from_use(name: str, words: Words, at: int) -> Macro | None:
    last, following, then = ["", *words[at - 1 : at]][-1], *[*words[at + 1 : at + 3], "", ""][:2]
    if following == "(" and _FUNCTIONS.fullmatch(name.lower()):
        return Macro("text", name.lower())
    if following == "(" and (conversion := re.fullmatch(r"CONVERT_\D+(\d*)", name)):
        return Macro("text", f"convert_$(ctype(dtype)){conversion[1]}")
    if following == "(" and not _TYPE_NAME.fullmatch(name):
        return Macro("text", _image_function(words, at) or PLACEHOLDER)
    if BUILTIN_TYPE.fullmatch(following):
        return Macro("qualifier", "")
    if following.isidentifier() or _QUALIFIER.fullmatch(last) or (following, then) == ("*", ")"):
        return _type(name)
    if last == "=" and words[at - 2].startswith("local_size_"):
        return Macro("number", "1" if words[at - 2].endswith("z") else "4")
    opening = next((i for i in range(at, 0, -1) if words[i] in ("(", ";")), 0)
    if last in ("(", ",") and words[opening - 1] == "layout":
        return Macro("text", "rgba32f")
    return None


def _type(name: str) -> Macro:
    width = re.search(r"(?<!\d)(2|3|4|8|16)$", name)
    if integer := re.fullmatch(r"U?INT\d*", name):
        return Macro("text", integer[0].lower())
    return Macro("type", width[0] if width else "")


def _image_function(words: Words, at: int) -> str | None:
    """A macro called on an OpenCL image stands for the function that reads or writes it."""
    first = next(split(enclosed(words, at + 1), ","), [""])[0]
    for index in range(at, 1, -1):
        if words[index] == first and re.fullmatch(r"image\w+_t", words[index - 1]):
            return "write_imagef" if "write" in words[index - 2] else "read_imagef"
    return None
