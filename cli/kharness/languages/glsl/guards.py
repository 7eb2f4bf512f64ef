"""Additions to a shader that make visible what GL drivers hide. None moves a line of the source.

Drivers drop accesses outside a buffer's bound range, so guard zones must lie inside it: the front
one as a leading member of each block, the rear one as extra elements of its last array.
"""

import re
from collections.abc import Callable, Mapping

from kharness.devices.protocol import GUARD_BYTES
from kharness.languages.lexer import blank_comments

GUARD_MEMBER = "kharness_guard_"
LOOP_BLOCK = "KharnessLoops"
LOOP_ROUNDS = 3

_GAP = r"(?:\s|\\\n)"
_BLOCK = re.compile(rf"\bbuffer{_GAP}+(\w+(?:\s*##\s*\w+)*){_GAP}*\{{")
_LENGTH = re.compile(r"(?:\w+(?:\[\w+\])?\s*\.\s*)?(\w+)\s*\.\s*length\s*\(\s*\)")
_MAIN = re.compile(r"\bvoid\s+main\b")
# llvmpipe 22 gives an invocation one budget for all its loops. This loop ends early if it is spent.
_LOOP_CHECK = f"""
layout(std430) buffer {LOOP_BLOCK} {{ highp int kharness_rounds; highp int kharness_cut; }};
void main() {{
    kharness_main();
    highp int kharness_done = 0;
    while (kharness_done < kharness_rounds) ++kharness_done;
    if (kharness_done != kharness_rounds) kharness_cut = 1;
}}
"""


def _rewrite(text: str, pattern: re.Pattern[str], new: Callable[[re.Match[str]], str]) -> str:
    for match in reversed(list(pattern.finditer(blank_comments(text)))):
        text = text[: match.start()] + new(match) + text[match.end() :]
    return text


def _in_macro(match: re.Match[str]) -> bool:
    line = match.string[: match.start()].replace("\\\n", " ").rpartition("\n")[2]
    return line.lstrip().startswith("#")


def with_front_guards(text: str) -> str:
    def guarded(match: re.Match[str]) -> str:
        name = GUARD_MEMBER + "##" * _in_macro(match) + match[1]
        return f"{match[0]} highp uvec4 {name}[{GUARD_BYTES // 16}];"

    return _rewrite(text, _BLOCK, guarded)


def with_true_lengths(text: str, strides: Mapping[str, set[int]]) -> str | None:
    """Take the rear guard out of each `.length()`. None if one cannot be traced to its array.

    `strides` has the element sizes of the unsized arrays, by member name.
    """
    for match in _LENGTH.finditer(blank_comments(text)):
        if len(strides.get(match[1], ())) > 1 or (match[1] not in strides and _in_macro(match)):
            return None

    def shortened(match: re.Match[str]) -> str:
        sizes = strides.get(match[1])
        return f"({match[0]} - {GUARD_BYTES // min(sizes)})" if sizes else match[0]

    return _rewrite(text, _LENGTH, shortened)


def with_loop_check(text: str) -> str:
    if not re.search(r"\b(for|while)\b", blank_comments(text)):
        return text
    return _rewrite(text, _MAIN, lambda m: m[0].replace("main", "kharness_main")) + _LOOP_CHECK
