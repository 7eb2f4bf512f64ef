"""How accurately OpenCL C lets a kernel compute."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

from kharness.core.arithmetic import Allowance, Arithmetic, loosest
from kharness.languages.accuracy import TEN_BITS, TRIGONOMETRY, for_reference, may_have_floats
from kharness.languages.lexer import Words, without_comments
from kharness.languages.opencl.halves import WIDE, computes_in_half
from kharness.languages.program import Program

_RELAXED = {"-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations"}
_RELAXED_EXP = Allowance(2.0**-12)  # more than the standard allows: Intel's CPU runtime needs it
_FINITE = {"-cl-fast-relaxed-math", "-cl-finite-math-only"}
_FAST = re.compile(r"\b(?:native|half|fast)_([a-z]+\d*)\b")


def arithmetic(
    program: Program, live: Callable[[], Words], may_be_half: Callable[[], bool]
) -> Arithmetic:
    """Both callables are slow, and are asked only if the text leaves the answer open."""
    live, options = cache(live), set(program.options)
    texts = (program.header, program.unit.text, " ".join(options))
    loose: list[tuple[str, Allowance]] = []
    if any(map(_may_be_fast, texts)):
        loose += _fast_functions(live())
    if options & _RELAXED:
        powers = dict.fromkeys(("pow", "powr"), Allowance(TEN_BITS))
        powers |= dict.fromkeys(("exp", "exp2", "exp10", "tanh", "erf"), _RELAXED_EXP)
        loose += [entry for entry in (TRIGONOMETRY | powers).items() if entry[0] in live()]
    half = may_be_half() and computes_in_half(live())
    return Arithmetic(
        half=half,
        half_only=half and not any(map(WIDE.fullmatch, live())),
        has_floats=any(map(_may_have_floats, texts)),
        allowances=loosest(for_reference(loose)),
        finite_only=bool(options & _FINITE),
    )


@lru_cache(16)
def _may_be_fast(text: str) -> bool:
    code = without_comments(text)
    return bool(_FAST.search(code) or re.search(r"\b(native|half)_\s*##", code))


@lru_cache(16)
def _may_have_floats(text: str) -> bool:
    return may_have_floats(without_comments(text))


def _fast_functions(words: Words) -> Iterator[tuple[str, Allowance]]:
    for match in filter(None, map(_FAST.fullmatch, set(words))):
        crosses_zero = match[1].startswith(("sin", "cos", "tan", "log"))
        yield match[1], Allowance(TEN_BITS, TEN_BITS / 2 if crosses_zero else 0)
