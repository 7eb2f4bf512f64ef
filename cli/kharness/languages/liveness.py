"""The part of a program that the compiler sees and its entry point can reach."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kharness.core.errors import Place
from kharness.languages.lexer import enclosed, nesting, outer, split
from kharness.languages.preprocessor import Preprocessor
from kharness.languages.program import Program
from kharness.languages.variables import declared_variables, may_fit, type_of

_NOT_NAMES = ("layout", "__attribute__")
_ALWAYS_IN_USE = {"precision", "typedef", "enum"}


class _Use(NamedTuple):
    name: str
    arguments: tuple[str, ...] | None = None
    """The types of a call's arguments."""


@dataclass(eq=False)
class Definition:
    """One item at file scope, expanded. An item that has no name is always in use."""

    words: list[str] = field(default_factory=list)
    lines: set[int] = field(default_factory=set)
    names: dict[str, str] = field(default_factory=dict)
    """With the types of those that are variables."""
    members: dict[str, str] = field(default_factory=dict)
    parameters: tuple[str, ...] | None = None
    """The types that a function takes."""


def live_definitions(
    program: Program, entry: str, predefined: Mapping[str, str]
) -> list[Definition]:
    """In the source's order, less unused members. `predefined` are the compiler's own macros."""
    preprocessor = Preprocessor({**predefined, **program.macros})
    definitions = definitions_in(preprocessor.expand(program.unit.text))
    live, uses = reached(definitions, entry)
    return [_less_unused_members(one, uses) for one in definitions if one in live]


def definitions_in(words: Iterable[tuple[str, set[int]]]) -> list[Definition]:
    """Each of the expanded words comes with its lines."""
    return [_named(one) for one in _definitions(words)]


def reached(definitions: list[Definition], entry: str) -> tuple[set[Definition], set[_Use]]:
    """Those in use, and all that they use."""
    named: dict[str, list[Definition]] = defaultdict(list)
    types: dict[str, str] = {}
    for definition in definitions:
        for name in definition.names:
            named[name].append(definition)
        members = {f".{name}": stated for name, stated in definition.members.items()}
        for name, stated in (definition.names | members).items():
            types[name] = stated if types.get(name, stated) == stated else ""
    waiting = [one for one in definitions if not one.names or entry in one.names]
    live: set[Definition] = set()
    uses: set[_Use] = set()
    while waiting:
        if (definition := waiting.pop()) not in live:
            live.add(definition)
            new = set(_uses(definition, types)) - uses
            uses |= new
            waiting += [one for use in new for one in _meant(use, named.get(use.name, []))]
    return live, uses


def live_lines(program: Program, entry: str, predefined: Mapping[str, str]) -> frozenset[Place]:
    """The lines in use from `entry`, with the bodies of the macros that they expand."""
    lines = {line for one in live_definitions(program, entry, predefined) for line in one.lines}
    origins = program.unit.origins
    return frozenset(origins[line - 1] for line in lines if 0 < line <= len(origins))


def _definitions(words: Iterable[tuple[str, set[int]]]) -> Iterator[Definition]:
    current, depth, last, function, initialiser = Definition(), 0, "", False, False
    for word, lines in words:
        current.words.append(word)
        current.lines |= lines
        if not depth:
            if word == "(" and not initialiser and last.isidentifier() and last not in _NOT_NAMES:
                current.names[last] = ""
            initialiser = word == "=" or (initialiser and word != ",")
            function = word == "{" and last == ")" and not initialiser
        depth += nesting(word)
        if not depth and (word == ";" or function):
            yield current
            current, function, initialiser = Definition(), False, False
        last = word
    yield current


def _named(definition: Definition) -> Definition:
    """With all that it declares. So far it has the names of functions."""
    return _as_function(definition) if definition.names else _as_data(definition)


def _as_function(definition: Definition) -> Definition:
    words = definition.words
    at = max(words.index(name) for name in definition.names)
    inside = enclosed(words, at + 1)
    if words[at + len(inside) + 3 :][:1] in (["("], ["["], ["="]):  # the name is in brackets
        return replace(definition, names={})
    parts = (part for part in split(inside, ",") if part != ["void"])
    stated = (next(iter(declared_variables([*part, ","]).values()), "") for part in parts)
    return replace(definition, parameters=tuple(stated))


def _as_data(definition: Definition) -> Definition:
    """Variables, a struct, or a shader's block."""
    words = definition.words
    if not _ALWAYS_IN_USE.isdisjoint(words):
        return definition
    declared, outside = declared_variables(words), outer(words)
    names = {words[at]: stated for at, stated in declared.items() if words[at] in outside}
    if "{" not in words or "=" in outer(words[: words.index("{")]):
        return replace(definition, names=names)
    opening = words.index("{")
    closing = opening + len(enclosed(words, opening)) + 1
    members = {words[at]: stated for at, stated in declared.items() if opening < at < closing}
    if "struct" in outside:
        names[words[opening - 1]] = ""
    elif words[closing + 1 :] == [";"]:  # a block whose members have file scope
        names = members
    return replace(definition, names=names, members=members)


def _uses(definition: Definition, types: dict[str, str]) -> Iterator[_Use]:
    """The names at file scope that it needs. A member's starts with a dot."""
    words, declared = definition.words, declared_variables(definition.words)
    scopes: list[dict[str, str]] = [{}]
    pending: dict[int, int] = {}  # by depth; a name is in scope only after its initialiser
    closed: dict[str, str] = {}
    for at, word in enumerate(words):
        if word in (";", ",", ")") and len(scopes) in pending:
            name = pending.pop(len(scopes))
            scopes[-1][words[name]] = declared[name]
        if nesting(word) > 0:  # parameters, and a loop's variables, belong to the body
            scopes.append(closed if words[at - 1 : at + 1] == [")", "{"] else {})
        elif nesting(word) < 0 and len(scopes) > 1:
            closed = scopes.pop()
        elif at in declared:
            pending[len(scopes)] = at
        elif not word.isidentifier() or (len(scopes) == 1 and word in definition.names):
            continue
        elif words[at - 1] in (".", "->"):
            yield _Use(f".{word}")
        elif any(word in scope for scope in scopes):
            continue
        elif words[at + 1 : at + 2] == ["("]:
            visible = ChainMap(*reversed(scopes), types)
            arguments = split(enclosed(words, at + 1), ",")
            yield _Use(word, tuple(type_of(argument, visible) for argument in arguments))
        else:
            yield _Use(word)


def _meant(use: _Use, candidates: list[Definition]) -> list[Definition]:
    """Of overloads, those that the call may choose."""
    if (given := use.arguments) is None:
        return candidates
    exact = [one for one in candidates if one.parameters == given and all(given)]
    fitting = [
        one
        for one in candidates
        if one.parameters is not None
        and len(one.parameters) == len(given)
        and all(map(may_fit, given, one.parameters))
    ]
    return exact or fitting or candidates


def _less_unused_members(definition: Definition, uses: set[_Use]) -> Definition:
    """A struct's constructor uses all of them."""
    if not definition.members:
        return definition
    if any(use.name in definition.names and use.arguments for use in uses):
        return definition
    used = {
        name
        for name in definition.members
        if _Use(f".{name}") in uses or (name in definition.names and _Use(name) in uses)
    }
    words, start = definition.words, definition.words.index("{") + 1
    inside = enclosed(words, start - 1)
    kept = [word for part in split(inside, ";") if used & set(part) for word in (*part, ";")]
    return replace(definition, words=[*words[:start], *kept, *words[start + len(inside) :]])
