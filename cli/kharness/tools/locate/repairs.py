"""Edits that undo common slips. They add to those of `mutate`, which are chosen to make slips."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from kharness.tools.locate.scopes import Given, Scopes
from kharness.tools.mutate.editable import Stretch
from kharness.tools.mutate.mutants import EFFECT, NAME_PART, Edit

_OTHER_WORDS = {
    **{"round": ("rint",), "rint": ("round",), "floor": ("round",), "trunc": ("round",)},
    **{"uchar": ("uint",), "ushort": ("uint",), "char": ("int",), "short": ("int",)},
    **{"uint": ("int",), "half": ("float",), "mediump": ("highp",), "lowp": ("highp",)},
}
_CONVERSION = re.compile(r"(convert_u?(?:char|short|int|long)\d*)(_sat)?(_rt[ezpn])?")
_NUMBER = re.compile(r"\.?\d.*")
_FRACTION = re.compile(r"\d*\.\d*.*|\d+[eE].*")
_ENDS = ("(-1.0f / 0.0f)", "(1.0f / 0.0f)")  # GLSL has no name for infinity
_LANES = ("x", "y", "z", "w")
_NAMES_TRIED = 3


def repairs(code: Stretch, scopes: Scopes, given: Given) -> Iterator[Edit]:
    for first, end in code.statements():
        yield from _values(code, first, end)
        yield from _rounded(code, scopes, first, end)
    for index in range(len(code.words)):
        if index not in code.interface:
            yield from _dropped_term(code, index)
            yield from _conditions(code, index)
            yield from _other_words(code, index)
            yield from _swapped_arguments(code, index)
            for name in islice(_similar_names(code, index, scopes, given), _NAMES_TRIED):
                yield Edit("name", index, index, name)


def _values(code: Stretch, first: int, end: int) -> Iterator[Edit]:
    """Of an assignment or a `return`. Adding 1 shows which elements the value reaches."""
    assigns = (at for at in range(first, end - 1) if EFFECT.fullmatch(code[at]))
    at = first if code[first] == "return" and end > first + 1 else next(assigns, None)
    if at is None or code[at] in ("++", "--") or code[end - 1] == "}":
        return
    yield Edit("value", end, end, " + 1;")
    yield Edit("value", end, end, " - 1;")
    if code[at] == "=" and not code.is_declared(at - 1):
        yield Edit("accumulation", at, at, "+=")
    if code[at] == "+=":
        yield Edit("accumulation", at, at, "=")
    if code[at] == "=" and _FRACTION.fullmatch(code[end - 1]) and end - at <= 3:
        for start in _starts(code, code[at - 1], end):
            yield Edit("start", at + 1, end - 1, start)


def _rounded(code: Stretch, scopes: Scopes, first: int, end: int) -> Iterator[Edit]:
    """A whole number that is given a value which may have a fraction."""
    at = next((at for at in range(first, end) if code[at] == "="), end)
    value = code.words[at + 1 : end]
    may_be_float = code[at + 2] == "(" or any(word.endswith(("f", ".0")) for word in value)
    if may_be_float and code[at - 1] in scopes.counters(end):
        yield Edit("conversion", at + 1, end - 1, f"round({code.text(at + 1, end - 1)})")


def _starts(code: Stretch, name: str, after: int) -> Sequence[str]:
    """A variable that is set again later may hold a maximum or a minimum."""
    later = range(after, len(code.words))
    return _ENDS if any(code[at] == name and code[at + 1] == "=" for at in later) else ()


def _operand_end(code: Stretch, first: int) -> int | None:
    """The last token of a name, a number or a bracket, with its subscripts, calls and members."""
    if code[first] == "(":
        last = code.partner.get(first)
    else:
        last = first if code.is_name(first) or _NUMBER.fullmatch(code[first]) else None
    while last is not None and code[last + 1] in ("(", "[", ".", "->"):
        last = last + 2 if code[last + 1] in (".", "->") else code.partner.get(last + 1)
    return last


def _dropped_term(code: Stretch, index: int) -> Iterator[Edit]:
    if code[index] not in ("+", "-", "*", "/") or not code.is_binary(index):
        return
    last = _operand_end(code, index + 1)
    while last and code[index] in ("+", "-") and code[last + 1] in ("*", "/", "%"):
        last = _operand_end(code, last + 2)
    if last and last < len(code.words) and not code.is_name(last + 1):  # else it was a cast
        yield Edit("term", index, last, "")


def _conditions(code: Stretch, index: int) -> Iterator[Edit]:
    if code[index] == "if" and (closing := code.partner.get(index + 1)):
        yield Edit("condition", index + 1, closing, "(false)")
        yield Edit("condition", index + 1, closing, "(true)")
    elif code[index] == "?":
        yield Edit("condition", index, index, "|| true ?")
        yield Edit("condition", index, index, "&& false ?")


def _other_words(code: Stretch, index: int) -> Iterator[Edit]:
    """Another rounding, saturation, or a wider type."""
    word = code[index]
    others = list(_OTHER_WORDS.get(word, ()))
    if word in _LANES and code[index - 1] == ".":
        yield from (Edit("axis", index, index, lane) for lane in _LANES if lane != word)
    if code[index + 1] == "*":  # another type of pointer is another tensor
        return
    if conversion := _CONVERSION.fullmatch(word):
        plain, saturation, rounding = conversion.groups("")
        others.append(plain + ("" if saturation else "_sat") + rounding)
        others.append(plain + saturation + ("" if rounding else "_rte"))
    yield from (Edit("conversion", index, index, other) for other in others)


def _swapped_arguments(code: Stretch, index: int) -> Iterator[Edit]:
    """Neighbouring arguments that are one word each."""
    is_alone = code[index - 2] in ("(", ",") and code[index + 2] in (",", ")")
    if code[index] == "," and is_alone and code.is_name(index - 1) and code.is_name(index + 1):
        yield Edit("arguments", index - 1, index + 1, f"{code[index + 1]}, {code[index - 1]}")


def _similar_names(code: Stretch, index: int, scopes: Scopes, given: Given) -> Iterator[str]:
    is_member, is_called = code[index - 1] in (".", "->"), code[index + 1] == "("
    if not code.is_name(index) or code.is_declared(index) or is_member or is_called:
        return
    known = dict.fromkeys((*scopes.variables(index), *given.names))
    if code[index] in known:
        yield from (name for name in known if _are_alike(code[index], name))


def _are_alike(one: str, other: str) -> bool:
    """`in_width` and `out_width`, `x0` and `x1`, or `i` and `j`: they differ in one part."""
    ours, theirs = _parts(one), _parts(other)
    if len(ours) != len(theirs) or sum(a != b for a, b in zip(ours, theirs, strict=True)) != 1:
        return False
    return len(ours) > 1 or (len(one) == len(other) <= 2 and one.isupper() == other.isupper())


def _parts(name: str) -> list[str]:
    return re.findall(rf"{NAME_PART.pattern}|\d+", name)
