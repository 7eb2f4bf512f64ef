"""Additions to a shader that make visible what GL drivers hide.

Drivers drop accesses outside a buffer's bound range, so guard zones must lie inside it: the front
one as a leading member of each block, the rear one as extra elements of its last array.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from kharness.devices.protocol import Member, Parameter
from kharness.languages.language import Tripwire
from kharness.languages.lexer import Token, all_tokens, enclosed, replaced
from kharness.languages.macro_reach import can_paste
from kharness.tensors.allocation import GUARD_BYTES

GUARD_MEMBER = "kharness_guard_"
LOOP_BLOCK = "KharnessLoops"
LOOP_TRIPWIRE = Tripwire(
    np.array([3, 0], np.int32).tobytes(),
    "llvmpipe's loop cap cut the shader short (65,535 iterations per invocation, over all its "
    "loops), so its output means nothing; unless a loop is endless, use a GPU or a newer Mesa",
)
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
_NOT_TYPES = ("return", "else", "case", "do")

Edit = tuple[int, int, str]


class ShaderText:
    """The words of a shader before preprocessing, those of its macros among them."""

    def __init__(self, text: str) -> None:
        self.text = text
        found = list(all_tokens(text))
        self.tokens: list[Token] = [token for token, _ in found]
        self.in_macro = [in_directive for _, in_directive in found]
        self.words = [*(token.text for token in self.tokens), "", "", ""]

    def edited(self, edits: Sequence[Edit], loop_check: bool) -> str:
        if not loop_check:
            return replaced(self.text, edits)
        renames = [(t.start, t.end, "kharness_main") for t in self.tokens if t.text == "main"]
        return replaced(self.text, [*edits, *renames]) + _LOOP_CHECK

    def front_guards(self) -> list[Edit]:
        edits = []
        for at, opening in self._blocks():
            paste = "##" if self.in_macro[at] else ""
            name = GUARD_MEMBER + paste + "".join(self.words[at + 1 : opening])
            end = self.tokens[opening].end
            edits.append((end, end, f" highp uvec4 {name}[{GUARD_BYTES // 16}];"))
        return edits

    def true_lengths(self, blocks: Sequence[Parameter]) -> list[Edit] | None:
        """Takes the rear guard out of each `.length()`. None if macros may assemble one.

        The edits do not compile if the compiler reaches one that was not traced.
        """
        if self._may_assemble_length():
            return None
        edits = []
        for at, token in enumerate(self.tokens):
            if self.words[at : at + 3] != ["length", "(", ")"]:
                continue
            traced = self._traced(at - 2, blocks) if self.words[at - 1] == "." else None
            if traced is None:
                edits.append((token.start, token.end, "kharness_untraced"))
            elif traced[1]:
                first, stride = traced
                start, end = self.tokens[first].start, self.tokens[at + 2].end
                # With its guard a length is at least the guard's. A shorter one is that of a
                # sized array, which has the same name.
                length, guard = " ".join(self.words[first : at + 3]), GUARD_BYTES // stride
                rest = f" - ({length} < {guard} ? 0 : {guard}))"
                edits += [(start, start, "("), (end, end, rest)]
        return edits

    def _may_assemble_length(self) -> bool:
        """That takes the name without its brackets, and brackets that follow no fixed name."""
        words = self.words
        has_name = any(word == "length" and after != "(" for word, after in pairwise(words))
        if not (has_name or ("##" in words and can_paste("length", set(words)))):
            return False
        calls = {words[at + 1] for at in self._definitions() if self._has_parameters(at)}
        return any(
            words[at + 1 : at + 3] == ["(", ")"] and word not in calls and not self._is_literal(at)
            for at, word in enumerate(words)
        )

    def _definitions(self) -> Iterator[int]:
        return (at for at, word in enumerate(self.words) if word == "define" and self.in_macro[at])

    def _has_parameters(self, at: int) -> bool:
        """Of the macro whose `define` is word `at`."""
        return self.words[at + 2] == "(" and self.tokens[at + 1].end == self.tokens[at + 2].start

    def _blocks(self) -> Iterator[tuple[int, int]]:
        """The index of each storage block's keyword, and of its opening brace."""
        for at, word in enumerate(self.words):
            if word == "buffer" and self.words[at + 1].isidentifier():
                opening = at + 2
                while self.words[opening] == "##":
                    opening += 2
                if self.words[opening] == "{":
                    yield at, opening

    def _traced(self, last: int, blocks: Sequence[Parameter]) -> tuple[int, int] | None:
        """Where the array that ends at word `last` starts, and its stride if it is unsized."""
        words, name = self.words, self.words[last]
        if name == "]":  # only an array's outermost dimension can be unsized
            return last, 0
        first = self._before_index(last - 2) if words[last - 1] == "." else last
        if not (self._is_literal(first) and self._is_literal(last)):
            return None
        strides = {
            block.name.partition("[")[0]: member.stride
            for block in blocks
            for member in block.members
            if member.name == name
        }
        if not any(strides.values()):
            return last, 0
        owners = [self._block_at(at) for at in self._declarations(name)]
        if None in owners:  # a struct's member, or a variable, has the same name
            return None
        if len(owners) > 1:
            instance = words[first] if first < last else ";"
            named = {owner[0] for owner in owners if owner and owner[1] == instance}
            strides = {block: strides[block] for block in named & strides.keys()}
        found = set(strides.values())
        return (first, found.pop()) if len(found) == 1 else None

    def _before_index(self, at: int) -> int:
        depth = 0
        while at > 0 and (depth or self.words[at] == "]"):
            depth += {"]": 1, "[": -1}.get(self.words[at], 0)
            at -= 1
        return at

    def _is_literal(self, index: int) -> bool:
        """Whether the word is a name that no macro replaces."""
        words, name = self.words, self.words[index]
        for at in self._definitions():
            if name == words[at + 1] or (
                self._has_parameters(at)
                and self.in_macro[index]
                and name in enclosed(words, at + 2)
            ):
                return False
        return name.isidentifier() and words[index - 1] != "##"

    def _declarations(self, name: str) -> Iterator[int]:
        """Each place where the name may be declared."""
        for at, word in enumerate(self.words):
            if word == name:
                last, after = self.words[at - 1], at + 1
                while self.words[after] == "[":
                    after += len(enclosed(self.words, after)) + 2
                typed = last == "]" or (last.isidentifier() and last not in _NOT_TYPES)
                if (typed and self.words[after] in ("=", ";", ",", ")")) or (
                    last == "," and self.words[after] in ("=", ";")
                ):
                    yield at

    def _block_at(self, index: int) -> tuple[str, str] | None:
        """The name of the storage block round a word, and of its instance or else ';'."""
        for at, opening in self._blocks():
            closing = opening + len(enclosed(self.words, opening)) + 1
            if opening < index < closing:
                return "".join(self.words[at + 1 : opening]), self.words[closing + 1]
        return None


def is_moved_back(plain: Parameter, guarded: Parameter) -> bool | None:
    """Whether a block's members all lie one guard zone later. None if only some have moved."""
    before = {member.name: member for member in plain.members}
    after = [m for m in guarded.members if not m.name.startswith(GUARD_MEMBER)]
    for shift in (0, GUARD_BYTES):
        if all(before.get(m.name) == Member(m.name, m.offset - shift, m.stride) for m in after):
            return bool(shift)
    return None
