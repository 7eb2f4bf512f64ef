"""Why the preprocessor skips a part of a program: the parts of each `#if` that do not hold.

This only words advice, after a build has failed. The compiler's own macros are not known here,
so the conditions are worked out twice: with none of them defined, and with all.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from kharness.core.errors import Place
from kharness.languages.lexer import (
    OPENERS,
    Token,
    Words,
    is_bracketed,
    names_in,
    outer,
    split,
    tokens,
    words_of,
)
from kharness.languages.macro_history import may_be_built_in
from kharness.languages.preprocessor import Preprocessor
from kharness.languages.program import Program

_NEWEST = "999"  # above the version of any language
_FORMS = {"#ifdef": "defined({})", "#ifndef": "!defined({})"}


class Unmet(NamedTuple):
    place: Place
    """Of the `#if` or `#elif`."""
    need: str
    """What would have to be so, and what is so now."""
    is_sure: bool = True
    """False if it turns on a macro that the compiler may define."""


class _Directive(NamedTuple):
    token: Token
    line: int
    """In the unit, from 1."""


def unmet_conditions(program: Program, offset: int) -> list[Unmet]:
    """All that keeps the compiler from an offset of the unit. In doubt, all that may."""
    directives = list(_directives(program.unit.text, offset))
    named = names_in(one.token.operands for one in directives)
    built_in = dict.fromkeys(filter(may_be_built_in, named), _NEWEST)
    without = list(_Walk(program, directives, {}).unmet())
    with_all = list(_Walk(program, directives, built_in).unmet()) if built_in else without
    sure = [one for one in without if one in with_all]
    return sure or [one._replace(is_sure=False) for one in without or with_all]


def listed(needs: Iterable[str]) -> str:
    """Needs in one phrase, with the macros that only have to be defined first."""
    needs = list(needs)
    missing = [need for need in needs if re.fullmatch(r"\w+ defined", need)]
    others = [need for need in needs if need not in missing]
    if len(missing) > 1:
        names = ", ".join(need.removesuffix(" defined") for need in missing[:-1])
        missing = [f"{names} and {missing[-1]}"]
    return ", and ".join([*missing, *others])


def _directives(text: str, end: int) -> Iterator[_Directive]:
    line, counted = 1, 0
    for token in tokens(text[:end]):
        if token.is_directive:
            line, counted = line + text.count("\n", counted, token.start), token.start
            yield _Directive(token, line)


class _Walk:
    """Follows the directives in order, and enters each branch that is open at their end."""

    def __init__(
        self,
        program: Program,
        directives: list[_Directive],
        built_in: Mapping[str, str],
        traces: bool = True,
    ) -> None:
        """With `traces`, a missing macro is traced to the source's own definitions of it."""
        self.program, self.directives, self.built_in = program, directives, built_in
        self.traces = traces
        self.preprocessor = Preprocessor({**built_in, **program.macros})
        self.given = dict(self.preprocessor.macros)
        self.followed = 0

    def unmet(self) -> Iterator[Unmet]:
        for branches in self._open_conditionals():
            self._follow(branches[0])
            for index in branches:
                token, line = self.directives[index]
                if token.text != "#else":
                    condition = words_of(_FORMS.get(token.text, "{}").format(token.operands))
                    for need in self._needs(condition, wanted=index == branches[-1]):
                        yield Unmet(self.program.unit.origins[line - 1], need)
            self.followed = branches[-1] + 1

    def _open_conditionals(self) -> list[list[int]]:
        """Outermost first: the indices of its `#if`, and of each later branch so far."""
        found: list[list[int]] = []
        for index, (token, _) in enumerate(self.directives):
            if token.text in OPENERS:
                found.append([index])
            elif token.text in ("#elif", "#else") and found:
                found[-1].append(index)
            elif token.text == "#endif" and found:
                found.pop()
        return found

    def _follow(self, end: int) -> None:
        """Each directive goes in on its own line number, which a macro then remembers."""
        lines = [""] * self.directives[end].line
        for token, line in self.directives[self.followed : end]:
            lines[line - 1] = f"{token.text} {token.operands}"
        list(self.preprocessor.expand("\n".join(lines)))
        self.followed = end

    def _needs(self, words: Words, wanted: bool) -> list[str]:
        """What must change for a condition to come out as `wanted`."""
        if not words or self.preprocessor.holds([" ".join(words)], {}) == wanted:
            return []
        outside = outer(words)
        for operator in () if "?" in outside else ("||", "&&"):
            if operator in outside:
                parts = [self._needs(part, wanted) for part in split(words, operator)]
                return _all_of(parts) if (operator == "&&") == wanted else _one_of(parts)
        if is_bracketed(words):
            return self._needs(words[1:-1], wanted)
        if words[0] == "!" and (is_bracketed(words[1:]) or _is_single(words[1:])):
            return self._needs(words[1:], not wanted)
        if words[0] == "defined" and _is_single(words):
            return [self._definition(words[-2] if words[-1] == ")" else words[-1], wanted)]
        return [self._comparison(words, wanted)]

    def _definition(self, name: str, wanted: bool) -> str:
        if wanted:
            trace = self._trace(name)
            return f"{name} defined ({trace})" if trace else f"{name} defined"
        origin = self._origin(name)
        return f"{name} undefined (it is set {origin})" if origin else f"{name} undefined"

    def _comparison(self, words: Words, wanted: bool) -> str:
        text = (
            " ".join(words).replace("( ", "(").replace(" )", ")").replace("defined (", "defined(")
        )
        if len(words) == 1:
            text += " != 0" if wanted else " == 0"
        elif not wanted:
            text = f"!({text})"
        states = "; ".join(map(self._state, self._involved(words)))
        return f"{text} ({states})" if states else text

    def _involved(self, words: Words) -> list[str]:
        """The names in a condition, then those in their macros; built-in ones are left out."""
        names = list(dict.fromkeys(word for word in words if word.isidentifier()))
        for name in names:  # which grows
            if macro := self.preprocessor.macros.get(name):
                inner = names_in(str(part.value) for part in macro.value)
                names += sorted(inner - {*names, *(macro.arglist or ())})
        return [name for name in names if name != "defined" and not self._is_built_in(name)]

    def _is_built_in(self, name: str) -> bool:
        return may_be_built_in(name) and not self._origin(name)

    def _state(self, name: str) -> str:
        if macro := self.preprocessor.macros.get(name):
            value = "".join(str(part.value) for part in macro.value).strip() or "empty"
            return f"{name} is {value}, set {self._origin(name)}"
        trace = self._trace(name)
        return f"{name} is not defined; {trace}" if trace else f"{name} is not defined"

    def _origin(self, name: str) -> str | None:
        """None unless the catalogue or the source has defined the macro."""
        if (macro := self.preprocessor.macros.get(name)) is None:
            return None
        if macro is not self.given.get(name):
            return f"at {self.program.unit.origins[macro.lineno - 1]}"
        for define in self.program.defines:
            if define.name == name:
                return f"at {define.place}" if define.place.line else f"by {define.place}"
        return None if may_be_built_in(name) else "by the options"

    def _trace(self, name: str) -> str | None:
        """Why the source's own last word on a missing macro did not define it."""
        for index in reversed(range(self.followed) if self.traces else ()):
            token, line = self.directives[index]
            if token.text not in ("#define", "#undef") or token.macro != name:
                continue
            place = self.program.unit.origins[line - 1]
            walk = _Walk(self.program, self.directives[:index], self.built_in, traces=False)
            needs = listed(one.need for one in walk.unmet())
            if token.text == "#undef" and not needs:
                return f"{place} undefines it"
            if token.text == "#define" and needs:
                return f"{place} defines it given {needs}"
        return None


def _is_single(words: Words) -> bool:
    """A name, or a test for one."""
    if list(words[:1]) == ["defined"]:
        return len(words) == 2 or is_bracketed(words[1:])
    return len(words) == 1


def _all_of(parts: list[list[str]]) -> list[str]:
    """`defined(W) && W > 1` lacks one thing, not two."""
    needs = list(dict.fromkeys(need for part in parts for need in part))
    said = " ".join(needs)
    return [
        need for need in needs if f"({need.replace(' defined', ' is not defined')})" not in said
    ]


def _one_of(parts: list[list[str]]) -> list[str]:
    return ["either " + ", or ".join(map(listed, parts))]
