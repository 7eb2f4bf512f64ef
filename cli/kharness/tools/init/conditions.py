"""What a source's text says of its macros, whichever `#if` branches are taken."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from kharness.languages.entries import Placed, structure
from kharness.languages.lexer import (
    CONDITIONALS,
    FROM_DRIVER,
    IDENTIFIER,
    Token,
    macro_bodies,
    names_in,
    reachable,
)
from kharness.languages.program import Unit

_DEFINED = re.compile(r"\bdefined\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_COMPARED = re.compile(
    r"(\w+)[\s)]*(?:[-+*/%<>^]|[=!]=|&(?!&)|\|(?!\|))|(?:[-+*/%<>^=]|(?<!&)&|(?<!\|)\|)[\s(]*(\w+)"
)


class Conditions:
    def __init__(self, unit: Unit) -> None:
        self.unit, self.tokens = unit, structure(unit.text).tokens
        directives = [one.token for one in self.tokens if one.token.is_directive]
        self.definitions: dict[str, list[Placed]] = defaultdict(list)
        for one in self.tokens:
            if one.token.text == "#define":
                self.definitions[one.token.macro].append(one)
        self.bodies = macro_bodies(token for token in directives if token.text == "#define")
        """The source's own macros."""
        self.defaults = {
            name: body_of(one.token)
            for name, found in self.definitions.items()
            for one in found
            if one.guards and _tests_absence(one.guards[-1][-1], name)
        }
        """Those that it defines only if the host does not. Include guards are among them."""
        tests = [token for token in directives if token.text in CONDITIONALS]
        self.tested = names_in(token.operands for token in tests) - {"defined"}
        sums = [_DEFINED.sub("0", t.operands) for t in tests if t.text in ("#if", "#elif")]
        self.evaluated = names_in(sums)
        """Names whose value a condition takes."""
        self.optional = {token.macro for token in tests if token.text in ("#ifdef", "#ifndef")}
        self.optional |= {a or b for t in tests for a, b in _DEFINED.findall(t.operands)}
        """Names of which a condition asks whether they are defined."""
        self.written = {name for one in self.tokens for name in _names_used(one.token)}
        """Names in code and in the bodies of macros."""
        operands = (match[0] for text in sums for match in _matches_overlapping(text))
        self.valued = self.written | names_in(operands)
        """Names whose value matters beyond being true or false."""

    def deciding_text(self) -> str:
        """Only the directives that can have a say in a condition, each on its own line number."""
        macros = reachable(self.tested, self.bodies)
        can_paste = any("##" in self.bodies[name] for name in macros)
        parts, at = [], 0
        for token in (one.token for one in self.tokens if one.token.is_directive):
            if token.text != "#define" or can_paste or token.macro in macros:
                parts += ["\n" * self.unit.text.count("\n", at, token.start)]
                parts += [f"{token.text} {token.operands}"]
                at = token.start
        return "".join(parts)

    def numbers_beside(self, name: str) -> list[int]:
        """The numbers in the conditions that test a name."""
        tests = (one.token for one in self.tokens if one.token.text in ("#if", "#elif"))
        return self.numbers_in([t.operands for t in tests if name in names_in([t.operands])])

    def numbers_in(self, conditions: Sequence[str]) -> list[int]:
        bodies = (self.bodies[name] for name in reachable(names_in(conditions), self.bodies))
        found = re.findall(r"\b(0x[\da-f]+|\d+)[ul]*\b", " ".join([*conditions, *bodies]).lower())
        return list(dict.fromkeys(int(text, 16 if "x" in text else 10) for text in found))

    def options(self, inside: range) -> dict[str, str]:
        """Each macro that selects code at these offsets or in what they use, with a condition."""
        items = list(self._items())
        bodies = dict(self.bodies)
        for names, item in items:
            text = " ".join(one.token.text for one in item)
            bodies |= {name: f"{bodies.get(name, '')} {text}" for name in names}
        own = [one for one in self.tokens if one.token.start in inside]
        used = reachable((one.token.text for one in own), bodies)
        placed = [*own, *(one for names, item in items if names & used for one in item)]
        placed += [one for name in sorted(used) for one in self.definitions.get(name, ())]
        found: dict[str, str] = {}
        for guards in dict.fromkeys(one.guards for one in placed):
            for condition in (one for level in guards for one in level):
                found = dict.fromkeys(IDENTIFIER.findall(condition), condition) | found
        return {name: one for name, one in sorted(found.items()) if self._is_for_the_host(name)}

    def _is_for_the_host(self, name: str) -> bool:
        is_own = name in self.bodies and not self.defaults.get(name)
        return not (is_own or name == "defined" or FROM_DRIVER.fullmatch(name))

    def _items(self) -> Iterator[tuple[set[str], list[Placed]]]:
        """Each function or declaration at file scope, with the names that it may declare."""
        item: list[Placed] = []
        for one in self.tokens:
            if not one.token.is_directive:
                item.append(one)
            if not one.depth and one.token.text in ("}", ";"):
                outside = [each.token.text for each in item if not each.depth]
                names = {name for name, after in pairwise(outside) if after in "(;=["}
                yield {n for n in names if n.isidentifier()} - {"__attribute__"}, item
                item = []


def body_of(definition: Token) -> str:
    """With the parameter list, if the macro has one."""
    return definition.operands[len(definition.macro) :].strip()


def _tests_absence(condition: str, name: str) -> bool:
    return re.sub(r"[\s()]", "", condition) == f"!defined{name}"


def _matches_overlapping(text: str) -> Iterator[re.Match[str]]:
    """An operator has an operand on either side."""
    starts = (match.start() for match in re.finditer(r"\w+|\S", text))
    return filter(None, (_COMPARED.match(text, start) for start in starts))


def _names_used(token: Token) -> set[str]:
    if token.text == "#define":
        body = token.operands[len(token.macro) :]
        parameters = body.partition(")")[0] if body.startswith("(") else ""
        whole_names = re.sub(r"\w*(\s*##\s*\w*)+", " ", body)  # what ## joins is not expanded
        return names_in([whole_names]) - names_in([parameters])
    return {token.text} if token.text.isidentifier() else set()
