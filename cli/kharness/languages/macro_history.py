"""What is known of the macros at one point of a text, as its directives go by in order.

The compiler can be asked which definition of a macro is in force: each is followed by a marker,
a macro that is defined if that line was reached.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from kharness.core.budget import spend
from kharness.languages.lexer import FROM_DRIVER, OPENERS, Token, names_in, reachable

if TYPE_CHECKING:
    from kharness.languages.preprocessor import Preprocessor

_MOST_COMBINATIONS = 1024
_STANDARD = re.compile(
    r"(M|FLT|DBL|HALF|FP|CLK|HUGE|ATOMIC)_\w+|[SU]?(CHAR|SHRT|INT|LONG)_(BIT|MIN|MAX)"
    r"|MAXFLOAT|INFINITY|NAN|NULL|kernel_exec|as_\w+"
)
"""The macros of OpenCL C's own header."""


def may_be_built_in(name: str) -> bool:
    return bool(_STANDARD.fullmatch(name) or FROM_DRIVER.fullmatch(name))


class _Definition(NamedTuple):
    text: str | None
    """All that follows `#define`; None for `#undef`."""
    marker: str


@dataclass
class _Conditional:
    known: int
    """How many macros were sure to be defined before it."""
    is_settled: bool
    """Whether no later branch can be taken."""
    is_live: bool = True
    macros: dict[str, object] | None = None
    """As they were before a branch that only the driver can decide."""


class MacroHistory:
    def __init__(self, macros: Mapping[str, str], evaluate: bool = False) -> None:
        """With `evaluate`, conditions are worked out, as far as the driver has no say."""
        self.given = {head.partition("(")[0]: f"{head} {value}" for head, value in macros.items()}
        self.evaluates = evaluate
        self.consulted = set(self.given) if evaluate else set()
        """The names for which it has mattered what the host defines them as."""
        self.tested: set[str] = set()
        """The markers that the text must define."""
        self._definitions: dict[str, list[_Definition]] = {}
        self._bodies = dict(self.given)
        self._defined: dict[str, None] = {}
        self._undefined: set[str] = set()
        self._open: list[_Conditional] = []
        self._state = _preprocessor(macros) if evaluate else None

    @property
    def depth(self) -> int:
        return len(self._open)

    @property
    def is_live(self) -> bool:
        """Whether the compiler may reach this point."""
        return not self._open or self._open[-1].is_live

    def is_defined(self, name: str) -> bool:
        """Whether that is sure. It never is for a name that some `#undef` has."""
        evaluated = self._state and self.is_live and name in self._state.macros
        return bool(evaluated or name in self._defined) and name not in self._undefined

    def note_defined(self, name: str) -> None:
        self._defined.setdefault(name)

    def follow(self, token: Token, is_guard: bool = False) -> str | None:
        """Take in a directive. Gives the marker of a `#define` or `#undef`."""
        if token.text in OPENERS:
            self._open.append(_Conditional(len(self._defined), is_settled=not self.is_live))
        if token.text in (*OPENERS, "#elif", "#else"):
            self._leave_branch()
            self._enter_branch(token, is_guard)
        elif token.text == "#endif":
            self._leave_branch()
            self._open.pop()
        elif token.text in ("#define", "#undef") and token.macro:
            return self._define(token)
        return None

    def _enter_branch(self, token: Token, is_guard: bool) -> None:
        if self._state is None:
            return
        conditional = self._open[-1]
        forms = {"#ifdef": "defined({})", "#ifndef": "!defined({})", "#else": "1"}
        condition = forms.get(token.text, "{}").format(token.operands)
        self.consulted |= (names := self._involved(condition))
        conditional.is_live = not conditional.is_settled
        if not is_guard and any(map(self._may_be_predefined, names)):
            conditional.macros = self._state.macros
        elif conditional.is_live:
            conditional.is_live = conditional.is_settled = self._state.holds([condition], {})
        if conditional.macros is not None:
            self._state.macros = dict(conditional.macros)

    def _may_be_predefined(self, name: str) -> bool:
        if _STANDARD.fullmatch(name):  # the text's own definition is often just a fallback
            return name not in self.given and name not in self._defined
        return name not in self._bodies and bool(FROM_DRIVER.fullmatch(name))

    def _leave_branch(self) -> None:
        conditional = self._open[-1]
        while len(self._defined) > conditional.known:
            self._defined.popitem()
        if self._state and conditional.macros is not None:
            self._state.macros = conditional.macros

    def _define(self, token: Token) -> str:
        name = token.macro
        earlier = self._definitions.setdefault(name, [])
        text = token.operands if token.text == "#define" else None
        earlier.append(_Definition(text, f"KHARNESS_{len(earlier)}_OF_{name}"))
        if text:
            self._bodies[name] = f"{self._bodies.get(name, '')} {text}"
            self.note_defined(name)
            if self._state and self.is_live:
                self._state.define(text)
        else:
            self._undefined.add(name)
            if self._state and self.is_live:
                self._state.undef(name)
        return earlier[-1].marker

    def may_expand_to(self, word: str, sought: str) -> bool:
        bodies = (self._bodies[name] for name in reachable([word], self._bodies))
        return sought in word or any(sought in body for body in bodies)

    def _involved(self, text: str) -> set[str]:
        """The names that expanding a text may look up."""
        names = names_in([text])
        while True:
            bodies = [self._bodies[name] for name in reachable(names, self._bodies)]
            found = names | names_in(bodies)
            if any("##" in body for body in bodies):  # pasting makes longer names of these
                found |= {name for name in self._bodies if name.startswith(tuple(found))}
            if found == names:
                return names
            names = found

    def expansions(self, text: str) -> dict[str, str]:
        """Each thing that a text may expand to here, with the `#if` condition for it."""
        self.consulted |= (involved := self._involved(text))
        choices = {name: self._choices(name) for name in sorted(involved & self._bodies.keys())}
        if prod(map(len, choices.values())) > _MOST_COMBINATIONS:
            return {}
        preprocessor = _preprocessor({})
        conditions: dict[str, list[str]] = {}
        for chosen in product(*choices.values()):
            for name, (definition, _) in zip(choices, chosen, strict=True):
                preprocessor.undef(name)
                if definition:
                    preprocessor.define(definition)
            tests = [test for _, own in chosen for test in own]
            found = conditions.setdefault(preprocessor.substitute(text), [])
            found.append(" && ".join(tests) or "1")
        return {expanded: " || ".join(found) for expanded, found in conditions.items()}

    def _choices(self, name: str) -> list[tuple[str | None, list[str]]]:
        """Each definition that may be in force, and its tests: it was reached, and no later one."""
        definitions = self._definitions.get(name, [])
        spend(len(definitions) ** 2 // 16)  # each is tested against all the later ones
        self.tested.update(one.marker for one in definitions)
        later = [f"!defined({one.marker})" for one in definitions]
        choices = [
            (one.text, [f"defined({one.marker})", *later[number + 1 :]])
            for number, one in enumerate(definitions)
        ]
        if any(self.is_defined(one.marker) for one in definitions):
            return choices
        return [(self.given.get(name), later), *choices]


def _preprocessor(macros: Mapping[str, str]) -> "Preprocessor":
    from kharness.languages.preprocessor import Preprocessor  # most sources never need it

    return Preprocessor(macros)
