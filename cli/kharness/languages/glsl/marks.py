"""Declares the buffer for line coverage in a shader."""

from collections.abc import Sequence
from itertools import count

from kharness.languages.lexer import Words
from kharness.languages.marks import MARKS, Function

BLOCK = "KharnessMarks"
# Past what a shader's own bindings are likely to be, even those that it computes. Vulkan limits
# how many there are, and not their numbers.
_HIGH_BINDING = 197


def unused_binding(words: Words) -> int:
    return next(number for number in count(_HIGH_BINDING) if str(number) not in words)


def with_marks(words: Words, functions: Sequence[Function], size: int, layout: str) -> list[str]:
    """No function is left out, as the blocks that a shader has may depend on it."""
    edited, first = list(words), functions[0].extent.start
    edited[first] = (
        f"layout({layout}) buffer {BLOCK} {{ highp uint {MARKS}[{size}]; }}; {words[first]}"
    )
    return edited
