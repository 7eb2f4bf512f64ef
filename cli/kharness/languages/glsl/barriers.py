"""Additions to a shader that show whether all of a work-group reach each barrier.

At a barrier, an invocation adds a number to that barrier's word in a buffer: its own weight, times
a hash of the way it came, by the line that used a macro and the calls that led there. A group's
weights are random but sum to zero. So the word returns to zero if all come the same ways equally
often, and otherwise only by a 32-bit coincidence.

That takes no shared memory, of which there may be none left. Nor does it wait for invocations to
end, as llvmpipe abandons those that are left at a barrier. No line of the shader moves.
"""

from collections.abc import Iterator
from dataclasses import replace

from kharness.devices.protocol import Report
from kharness.languages.glsl.functions import Functions
from kharness.languages.glsl.guards import Edit, ShaderText
from kharness.languages.language import Kernel, Tripwire
from kharness.languages.lexer import OPENERS, nesting, replaced, tokens, words_of
from kharness.languages.program import Program

_BLOCK = "KharnessBarriers"
_NAMES = ("barrier", "controlBarrier")
_CALLS = (["barrier", "(", ")"], ["controlBarrier", "(", "gl_ScopeWorkgroup"])
_NARROWER = ["controlBarrier", "(", "gl_ScopeSubgroup"]
_DECLARATIONS = (
    "void kharness_pass(highp int kharness_site, highp uint kharness_way, highp int kharness_line);"
    " void kharness_call(highp uint kharness_way, highp int kharness_line);"
    " highp uint kharness_enter(); "
)
_PASS = "kharness_pass({site}, kharness_way, __LINE__)"
_CALL = "kharness_call(kharness_way + {number}u, __LINE__)"
_ENTER = " highp uint kharness_way = kharness_enter();"
_NO_WAY = "const highp uint kharness_way = 0u; "  # for a function that was not recognised
# `@` is the prefix that keeps these names clear of the user's macros.
_ENDING = """
layout(std430{binding}) buffer {block} {{ highp uint @diverged[{count}]; }};
highp uint @next = 0u;
highp uint @hash(highp uint @a, highp uint @b) {{
    highp uint @h = @a * 0x9e3779b1u + @b + 1u;
    @h = (@h ^ (@h >> 16)) * 0x85ebca6bu;
    @h = (@h ^ (@h >> 13)) * 0xc2b2ae35u;
    return @h ^ (@h >> 16);
}}
void @call(highp uint @way, highp int @line) {{ @next = @hash(@way, uint(@line)); }}
highp uint @enter() {{ highp uint @way = @next; @next = 0u; return @way; }}
void @pass(highp int @site, highp uint @way, highp int @line) {{
    highp uint @group = @hash(@hash(gl_WorkGroupID[0], gl_WorkGroupID[1]), gl_WorkGroupID[2]);
    highp uint @size = gl_WorkGroupSize[0] * gl_WorkGroupSize[1] * gl_WorkGroupSize[2];
    highp uint @own = gl_LocalInvocationIndex;
    highp uint @weight = @hash(@group, @own) - @hash(@group, (@own + 1u) % @size);
    atomicAdd(@diverged[@site], @weight * (@hash(@way, uint(@line)) | 1u));
}}
"""
_MESSAGE = "only some invocations of a work-group reach this barrier(), which hangs many GPUs"


class Barriers:
    """The work-group barriers in a program's text, whether or not they are compiled."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._shader = ShaderText(program.text)
        words = self._shader.words
        named = [at for at, word in enumerate(words) if word in _NAMES]
        named = [at for at in named if words[at : at + 3] != _NARROWER]
        self._sites = [at for at in named if words[at : at + 3] in _CALLS]
        in_options = any(word in _NAMES for word in words_of(" ".join(program.options)))
        self.exist = bool(self._sites)
        self.are_all_known = named == self._sites and not in_options

    def watched(self, binding: int | None) -> Program:
        """`binding` is a free one for the block of results, where the language needs that."""
        program, placed = self.program, "" if binding is None else f", binding = {binding}"
        ending = _ENDING.format(binding=placed, block=_BLOCK, count=len(self._sites))
        ending = ending.replace("@", "kharness_")
        # The defines may hold barriers, so they become part of the unit.
        text = replaced(program.text, self._edits()).removeprefix(program.preamble) + ending
        origins = (*(define.place for define in program.defines), *program.unit.origins)
        origins += origins[-1:] * ending.count("\n")
        return replace(program, defines=(), unit=replace(program.unit, text=text, origins=origins))

    def tripwires(self, kernel: Kernel) -> dict[str, Tripwire]:
        """For the watched program's block, which has a guard zone in front like any other."""
        if _BLOCK not in kernel.guard_zones:  # no barrier was compiled
            return {}
        shader = self._shader
        lines = (shader.text.count("\n", 0, shader.tokens[at].start) + 1 for at in self._sites)
        faults = tuple(Report("barrier-divergence", _MESSAGE, (line,), ()) for line in lines)
        nbytes = kernel.guard_zones[_BLOCK].front + 4 * len(faults)
        return {_BLOCK: Tripwire(bytes(nbytes), "", faults)}

    def _edits(self) -> Iterator[Edit]:
        found, functions = self._shader.tokens, Functions(self._shader)
        for start, is_conditional in _first_declarations(self._shader.text):
            yield start, start, _DECLARATIONS + ("" if is_conditional else _NO_WAY)
        helpers = functions.leading_to(_NAMES)
        for brace, name in functions.bodies.items():
            if name in helpers:
                yield found[brace].end, found[brace].end, _ENTER
        marks = {at: _PASS.format(site=site) for site, at in enumerate(self._sites)}
        marks |= {at: _CALL.format(number=at) for at in functions.calls(helpers)}
        for at, mark in marks.items():
            first, last = found[at], found[functions.call_end(at)]
            yield first.start, first.end, f"({mark}, {first.text}"
            yield last.start, last.end, f"{last.text})"


def _first_declarations(text: str) -> Iterator[tuple[int, bool]]:
    """Places for a prototype, and whether each is under an `#if`.

    One of them is compiled before any function is. It cannot open the text, since an `#extension`
    must come before all code.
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
            yield token.start, bool(conditionals)
            if not conditionals:
                return
            is_due = False
        brackets += nesting(token.text)
        last = token.text
