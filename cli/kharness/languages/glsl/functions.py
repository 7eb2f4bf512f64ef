"""A shader's functions and their calls, as far as they show before preprocessing."""

from collections.abc import Collection, Iterator

from kharness.languages.glsl.guards import ShaderText
from kharness.languages.lexer import enclosed, macro_bodies, reachable, tokens

_BEFORE_A_CALL = ("return", "else", "do")
_STATEMENTS = ("if", "for", "while", "switch")


class Functions:
    """Numbers are indices of the shader's words."""

    def __init__(self, shader: ShaderText) -> None:
        self._shader, words = shader, shader.words
        self._macros = macro_bodies(tokens(shader.text))
        self._named = [
            at
            for at, word in enumerate(words[:-1])
            if words[at + 1] == "(" and word.isidentifier() and word not in _STATEMENTS
            if word not in self._macros and words[at - 1] != "##"
        ]
        after = ((at, self.call_end(at) + 1) for at in self._named if self._has_type(at))
        self.bodies = {brace: words[at] for at, brace in after if words[brace] == "{"}
        """The name of the function that each of these braces opens."""

    def call_end(self, at: int) -> int:
        """The bracket that closes the one after a name. If none does, the last word."""
        end = at + 2 + len(enclosed(self._shader.words, at + 1))
        return min(end, len(self._shader.tokens) - 1)

    def calls(self, names: Collection[str]) -> Iterator[int]:
        words = self._shader.words
        return (at for at in self._named if words[at] in names and not self._has_type(at))

    def leading_to(self, names: Collection[str]) -> set[str]:
        """Those that may use one of the names, through any macros and calls."""
        words, starts = self._shader.words, list(self.bodies)
        uses = dict.fromkeys(names, "") | self._macros
        # Braces need not balance until `#if` has chosen, so a body is taken to last until the next.
        for start, end in zip(starts, [*starts[1:], len(words)], strict=False):
            name = self.bodies[start]
            own = (words[at] for at in range(start, end) if not self._has_type(at))
            uses[name] = " ".join({uses.get(name, ""), *own})
        return {one for one in self.bodies.values() if reachable([one], uses) & {*names}}

    def _has_type(self, at: int) -> bool:
        """Whether a word is being declared, and not used."""
        words, in_macro = self._shader.words, self._shader.in_macro
        if words[at + 1 : at + 2] != ["("] or in_macro[at - 1] != in_macro[at]:
            return False
        last = words[at - 1]
        is_type = last.isidentifier() and last not in _BEFORE_A_CALL and words[at - 2] != "define"
        return is_type or last == "]"
