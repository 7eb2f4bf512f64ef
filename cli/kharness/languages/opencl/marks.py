"""Hands the buffer for line coverage from a kernel to every function, as one more argument.

The macros have been expanded, and OpenCL C has no function pointers, so every call is in sight.
"""

from collections.abc import Sequence

from kharness.languages.lexer import Words, enclosed
from kharness.languages.marks import MARKS, Function

PARAMETER = f"__global uint *{MARKS}"


def with_marks(words: Words, functions: Sequence[Function]) -> list[str]:
    defined = {words[one.name] for one in functions if words[one.extent[-1]] == "}"}
    in_use = {words[one.name] for one in functions if one.is_live}
    heads = {one.name for one in functions}
    edited = list(words)
    for at, word in enumerate(words[:-1]):
        if word in defined and words[at + 1] == "(":
            inside = enclosed(words, at + 1)
            added = PARAMETER if at in heads else MARKS
            if inside == ["void"]:
                edited[at + 2] = added
            else:
                edited[at + 2 + len(inside)] = f", {added})" if inside else f"{added})"
    for function in functions:
        if words[function.name] not in in_use:  # the other kernels would only cost time
            edited[function.extent.start : function.extent.stop] = [""] * len(function.extent)
    return edited
