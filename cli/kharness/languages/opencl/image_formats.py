"""Whether an image's format suits the functions that a kernel applies to it.

No driver checks this. The result of a misfit is undefined, so it may fail or pass by chance.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

from kharness.devices.protocol import Sampler
from kharness.languages.language import Misfit
from kharness.languages.lexer import names_in, reachable, without_comments
from kharness.languages.opencl.image_uses import ACCESS, LINEAR, Use
from kharness.languages.program import Program

_NORMALISED = ("unorm8", "snorm8", "unorm16", "snorm16")
# By the end of the function's name, the formats for which OpenCL defines it.
_FORMATS = {
    "f": ("float32", "float16", *_NORMALISED),
    "h": ("float16", *_NORMALISED),
    "i": ("int8", "int16", "int32"),
    "ui": ("uint8", "uint16", "uint32"),
}
_INTEGERS = (*_FORMATS["i"], *_FORMATS["ui"])
_PIECE_OF_A_NAME = re.compile(r"(read|write)(_|_imageu?)?|_?image(f|h|i|ui)")


def misfits(
    program: Program,
    elements: Mapping[str, str],
    samplers: Mapping[str, Sampler],
    uses: Callable[[], Sequence[Use]],
) -> Iterator[Misfit]:
    """At most one for each image. `uses` is slow, and asked only if there is a doubt."""
    named = _named(program)
    linear = {LINEAR, *(name for name, one in samplers.items() if one.filter == "linear")}
    may_be_linear = LINEAR in named or len(linear) > 1
    for name, element in elements.items():
        all_fit = all(element in _FORMATS[end] for end in named - {LINEAR})
        if all_fit and not (may_be_linear and element in _INTEGERS):
            continue
        own = [use for use in uses() if use.image == name]
        faults = {use: fault for use in own if (fault := _fault(use, element, linear))}
        if faults:
            surest = max(faults, key=lambda use: use.always)
            has_no_fit = all(use in faults for use in own)
            yield Misfit(name, faults[surest], has_no_fit, surest.always)


def _named(program: Program) -> set[str]:
    """The ends of the image functions that a program may call, and LINEAR if it may use that."""
    macros = {head.partition("(")[0]: value for head, value in program.macros.items()}
    names, pastes = _scanned(program.unit.text)
    pastes = pastes or any("##" in value for value in macros.values())
    used = macros if pastes else reachable(names, macros)
    telling = _telling(names) | _telling(frozenset(names_in(macros[name] for name in used)))
    ends = {match[1] for match in map(ACCESS.fullmatch, telling) if match}
    if pastes and any(map(_PIECE_OF_A_NAME.fullmatch, telling)):
        ends = set(_FORMATS)
    return ends | (telling & {LINEAR})


@lru_cache(64)
def _scanned(text: str) -> tuple[frozenset[str], bool]:
    """Its names, and whether it pastes others together."""
    code = without_comments(text)
    return frozenset(names_in([code])), "##" in code


@lru_cache(256)
def _telling(names: frozenset[str]) -> set[str]:
    return {n for n in names if n == LINEAR or ACCESS.fullmatch(n) or _PIECE_OF_A_NAME.fullmatch(n)}


def _fault(use: Use, element: str, linear: set[str]) -> str | None:
    *others, last = allowed = _FORMATS[use.function.partition("_image")[2]]
    if element not in allowed:
        return f"the kernel applies {use.function} to it, which needs {', '.join(others)} or {last}"
    if element in _INTEGERS and use.sampler in linear:
        sampler = "a linear sampler" if use.sampler == LINEAR else f"the linear '{use.sampler}'"
        return f"the kernel reads it through {sampler}, and integers cannot be filtered"
    return None
