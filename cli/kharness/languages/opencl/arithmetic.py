"""How accurately OpenCL C lets a kernel compute."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from kharness.core.arithmetic import Allowance, Arithmetic, loosest
from kharness.languages.accuracy import TEN_BITS, TRIGONOMETRY, for_reference, may_have_floats
from kharness.languages.lexer import Words, enclosed, without_comments
from kharness.languages.program import Program

_RELAXED = {"-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations"}
_RELAXED_EXP = Allowance(2.0**-12)  # more than the standard allows: Intel's CPU runtime needs it
_FINITE = {"-cl-fast-relaxed-math", "-cl-finite-math-only"}
_FAST = re.compile(r"\b(?:native|half|fast)_([a-z]+\d*)\b")
_HALF = re.compile(r"half\d*")
_GIVES_HALF = re.compile(r"(convert|as)_half\w*|read_imageh|[\d.][\w.+-]*[hH]")
_WIDENS = re.compile(r"convert_(float|double)\w*")
_WIDE = re.compile(r"(float|double)\d*")
_STORES = re.compile(r"vstorea?\w*|write_imageh")
_QUALIFIERS = {"const", "restrict", "volatile", "global", "__global", "constant", "__constant"}


def arithmetic(
    program: Program, live: Callable[[], Words], may_be_half: Callable[[], bool]
) -> Arithmetic:
    """Both callables are slow, and are asked only if the text leaves the answer open."""
    live, options = cache(live), set(program.options)
    text = " ".join([without_comments(program.text), *options])
    loose: list[tuple[str, Allowance]] = []
    if _FAST.search(text) or re.search(r"\b(native|half)_\s*##", text):
        loose += _fast_functions(live())
    if options & _RELAXED:
        powers = dict.fromkeys(("pow", "powr"), Allowance(TEN_BITS))
        powers |= dict.fromkeys(("exp", "exp2", "exp10", "tanh", "erf"), _RELAXED_EXP)
        loose += [entry for entry in (TRIGONOMETRY | powers).items() if entry[0] in live()]
    half = may_be_half() and computes_in_half(live())
    return Arithmetic(
        half=half,
        half_only=half and not any(map(_WIDE.fullmatch, live())),
        has_floats=may_have_floats(text),
        allowances=loosest(for_reference(loose)),
        finite_only=bool(options & _FINITE),
    )


def _fast_functions(words: Words) -> Iterator[tuple[str, Allowance]]:
    for match in filter(None, map(_FAST.fullmatch, set(words))):
        crosses_zero = match[1].startswith(("sin", "cos", "tan", "log"))
        yield match[1], Allowance(TEN_BITS, TEN_BITS / 2 if crosses_zero else 0)


def computes_in_half(words: Words) -> bool:
    """False only if each half value is widened as it is loaded, and made as it is stored."""
    words = [";", ";", ";", *(word for word in words if word not in _QUALIFIERS), ";", ";"]
    pointers = set()
    for at, word in enumerate(words):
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


def _statement_end(words: Words, start: int) -> int:
    return next(at for at in range(start, len(words)) if words[at] in (";", "="))


def _is_passed_on(words: Words, start: int, end: int) -> bool:
    """Whether the half value in this span is only assigned to, assigned or widened."""
    before, after = words[start - 1], words[end]
    is_cast = before == ")" and _WIDE.fullmatch(words[start - 2])
    is_converted = (before, after) == ("(", ")") and _WIDENS.fullmatch(words[start - 2])
    is_assigned = after == "=" or (before == "=" and after in (";", ","))
    return bool(is_cast or is_converted or is_assigned or before == "&")


def _is_stored(words: Words, start: int) -> bool:
    """Whether a conversion to half opens the value of an assignment or of a store."""
    first = next(at for at in range(start, 0, -1) if words[at - 1] in (";", "{", "}"))
    in_store = words[start - 1] in ("(", ",") and any(map(_STORES.fullmatch, words[first:start]))
    return words[start - 1] == "=" or in_store
