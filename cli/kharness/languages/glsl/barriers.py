"""Additions to a shader that show whether all of a work-group reach each `barrier()`.

Every invocation counts how often it passes each one. As it ends, it compares its counts with those
of the first in its group to have ended. That needs no further barrier, at which it could hang.
No line of the shader moves.
"""

from collections.abc import Iterator
from dataclasses import replace

from kharness.devices.protocol import Report
from kharness.languages.language import Kernel, Tripwire
from kharness.languages.lexer import OPENERS, all_tokens, nesting, replaced, tokens, words_of
from kharness.languages.program import Program

BLOCK = "KharnessBarriers"
_PROTOTYPE = "void kharness_barrier(highp int site); "
_ENDING = """
layout(std430{binding}) buffer {block} {{ highp uint kharness_diverged[{count}]; }};
highp uint kharness_passed[{count}];
shared highp uint kharness_agreed[{count}];
void kharness_barrier(highp int site) {{ ++kharness_passed[site]; barrier(); }}
void kharness_start(highp int site) {{
    kharness_passed[site] = 1u;
    if (gl_LocalInvocationIndex == 0u) kharness_agreed[site] = 0u;
}}
void kharness_compare(highp int site) {{
    highp uint first = atomicCompSwap(kharness_agreed[site], 0u, kharness_passed[site]);
    if (first != 0u && first != kharness_passed[site]) kharness_diverged[site] = 1u;
}}
void main() {{
    {starts} memoryBarrierShared(); barrier();
    kharness_watched();
    {comparisons}
}}
"""
_MESSAGE = "only some invocations of a work-group reach this barrier(), which hangs many GPUs"


class Barriers:
    """The calls of `barrier()` in a program's text, whether or not they are compiled."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._tokens = [token for token, _ in all_tokens(program.unit.text)]
        words = [token.text for token in self._tokens]
        self._calls = [
            (self._tokens[at], self._tokens[at + 1])
            for at in range(len(words))
            if words[at : at + 3] == ["barrier", "(", ")"]
        ]
        everything = " ".join([*words_of(program.header), *words])
        self.exist = bool(self._calls)
        self.are_all_known = (
            everything.split().count("barrier") == len(self._calls)
            and "controlBarrier ( gl_ScopeWorkgroup" not in everything
        )

    def watched(self, binding: int | None) -> Program:
        """`binding` is a free one for the block of results, where the language needs that."""
        unit, sites = self.program.unit, range(len(self._calls))
        edits = [(start, start, _PROTOTYPE) for start in _first_declarations(unit.text)]
        edits += [(t.start, t.end, "kharness_watched") for t in self._tokens if t.text == "main"]
        for site, (name, bracket) in enumerate(self._calls):
            edits += [
                (name.start, name.end, "kharness_barrier"),
                (bracket.end, bracket.end, str(site)),
            ]
        ending = _ENDING.format(
            binding="" if binding is None else f", binding = {binding}",
            block=BLOCK,
            count=len(sites),
            starts=" ".join(f"kharness_start({site});" for site in sites),
            comparisons=" ".join(f"kharness_compare({site});" for site in sites),
        )
        origins = unit.origins + unit.origins[-1:] * ending.count("\n")
        unit = replace(unit, text=replaced(unit.text, edits) + ending, origins=origins)
        return replace(self.program, unit=unit)

    def tripwire(self, kernel: Kernel) -> Tripwire:
        """For the watched program's block, which has a guard zone in front like any other."""
        text, before = self.program.unit.text, self.program.header.count("\n")
        lines = (before + text.count("\n", 0, name.start) + 1 for name, _ in self._calls)
        faults = tuple(Report("barrier-divergence", _MESSAGE, (line,), ()) for line in lines)
        return Tripwire(bytes(kernel.guard_zones[BLOCK].front + 4 * len(faults)), "", faults)


def _first_declarations(text: str) -> Iterator[int]:
    """Places for a prototype, one of which is compiled before any function is.

    It cannot open the text, since an `#extension` must come before all code.
    """
    conditionals = brackets = 0
    last = ";"
    is_due = True
    for token in tokens(text):
        if token.is_directive:
            conditionals += (token.text in OPENERS) - (token.text == "#endif")
            is_due |= token.text in (*OPENERS, "#elif", "#else", "#endif")
            continue
        if is_due and not brackets and last in (";", "}"):
            yield token.start
            if not conditionals:
                return
            is_due = False
        brackets += nesting(token.text)
        last = token.text
