"""The small edits that make mutants, and their application to a unit in memory."""

import re
from bisect import bisect
from collections.abc import Callable, Container, Iterable, Iterator, Set
from dataclasses import dataclass, replace
from typing import NamedTuple

from kharness.core.errors import Place, shown
from kharness.languages.lexer import IDENTIFIER
from kharness.languages.program import Unit
from kharness.tools.mutate.editable import Stretch, editable

_COMPARISONS = {
    **{"<": ("<=", ">="), "<=": ("<", ">"), ">": (">=", "<="), ">=": (">", "<")},
    **{"==": ("!=",), "!=": ("==",)},
    **{"lessThan": ("lessThanEqual",), "lessThanEqual": ("lessThan",)},
    **{"greaterThan": ("greaterThanEqual",), "greaterThanEqual": ("greaterThan",)},
    **{"equal": ("notEqual",), "notEqual": ("equal",)},
}
_OPERATORS = {
    **{"+": "-", "-": "+", "*": "+", "/": "*", "%": "/", "&&": "||", "||": "&&"},
    **{"<<": ">>", ">>": "<<", "&": "|", "|": "&", "^": "|"},
    **{"+=": "-=", "-=": "+=", "*=": "+=", "/=": "*=", "<<=": ">>=", ">>=": "<<="},
    **{"&=": "|=", "|=": "&=", "^=": "|="},
}
_FUNCTION_PAIRS = (("min", "max"), ("fmin", "fmax"), ("floor", "ceil"), ("all", "any"))
_FUNCTIONS = {a: b for pair in _FUNCTION_PAIRS for a, b in (pair, pair[::-1])}
_LANES = {"x": "y", "y": "x", "z": "y", "w": "z", "xy": "yx", "yz": "zy", "s0": "s1", "s1": "s0"}
_AXIS_PAIRS = (("x", "y"), ("w", "h"), ("width", "height"), ("left", "top"), ("right", "bottom"))
_AXES = {a: b for pair in _AXIS_PAIRS for a, b in (pair, pair[::-1])} | {"z": "y"}
NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_DIMENSION_CALL = re.compile(r"get_(?:(?:global|local)_(?:id|size)|group_id|num_groups)")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0|[1-9][0-9]*)([uUlL]*)")
_FLOAT = re.compile(r"([0-9]{1,4}\.[0-9]*|\.[0-9]+)([fFhH]?)")
_BARRIER = re.compile(r"barrier|mem_fence", re.IGNORECASE)
EFFECT = re.compile(r"(?:[-+*/%&|^]|<<|>>)?=|\+\+|--")


class Change(NamedTuple):
    """One line, before and after."""

    place: Place
    before: str
    after: str


@dataclass(frozen=True)
class Mutant:
    kind: str
    changes: tuple[Change, ...]

    @property
    def place(self) -> Place:
        return self.changes[0].place

    def applied_to(self, unit: Unit) -> Unit:
        edited = {(change.place, change.before): change.after for change in self.changes}
        lines = zip(unit.origins, unit.text.split("\n"), strict=False)
        return replace(unit, text="".join(f"{edited.get(line, line[1])}\n" for line in lines))


class Edit(NamedTuple):
    kind: str
    first: int
    last: int
    """The tokens replaced, both included."""
    text: str


def mutants_of(
    unit: Unit,
    lines: Container[Place] | None = None,
    more: Callable[[Stretch], Iterable[Edit]] = lambda code: (),
) -> Iterator[Mutant]:
    """Every mutant of the unit's files, or of these `lines`. A prelude belongs to the catalogue.

    `more` gives edits beyond the usual ones.
    """
    files, names = set(map(shown, unit.hashes)), set(IDENTIFIER.findall(unit.text))
    line_ends = [match.start() for match in re.finditer("\n", unit.text)]

    def is_wanted(span: tuple[int, int]) -> bool:
        return lines is None or unit.origins[bisect(line_ends, span[0])] in lines

    for code in editable(unit.text):
        if not any(map(is_wanted, code.spans)):
            continue
        for edit in (*_edits(code, names), *more(code)):
            if not is_wanted(code.spans[edit.first]):
                continue
            changes = _changes(unit, code.spans[edit.first][0], code.spans[edit.last][1], edit.text)
            if changes and changes[0].place.file in files:
                yield Mutant(edit.kind, changes)


def _changes(unit: Unit, start: int, end: int, new: str) -> tuple[Change, ...]:
    """Line breaks inside the span are kept, so that every line keeps its origin."""
    text = unit.text
    left, right = text.rfind("\n", 0, start) + 1, text.index("\n", end)
    breaks = "".join(re.findall(r"\\?\n", text[start:end]))
    after = text[left:start] + new + breaks + text[end:right]
    lines = zip(
        unit.origins[text.count("\n", 0, left) :],
        text[left:right].split("\n"),
        after.split("\n"),
        strict=False,
    )
    return tuple(Change(*line) for line in lines if line[1] != line[2])


def _edits(code: Stretch, names: Set[str]) -> Iterator[Edit]:
    for index in range(len(code.words)):
        if index not in code.interface:
            for kind, text in (*_off_by_one(code, index), *_swaps(code, index, names)):
                yield Edit(kind, index, index, text)
    for first, end in code.statements():
        if is_action(code, first, end):
            kind = "barrier" if _BARRIER.search(code[first]) else "statement"
            yield Edit(kind, first, end, ";")


def _off_by_one(code: Stretch, index: int) -> Iterator[tuple[str, str]]:
    word = code[index]
    if number := _INTEGER.fullmatch(word):
        value, suffix = int(number[1], 0), number[2]
        if _DIMENSION_CALL.fullmatch(code[index - 2]):
            yield "axis", f"{abs(value - 1)}{suffix}"
            return
        spelled = hex if word[:2].lower() == "0x" else str
        for other in (value + 1, value - 1)[: 1 + bool(value)]:
            yield "off-by-one", spelled(other) + suffix
    elif number := _FLOAT.fullmatch(word):
        yield "off-by-one", f"{float(number[1]) + 1:.9}{number[2]}"
    elif word == "]" and code[index - 1] != "[" and not _INTEGER.fullmatch(code[index - 1]):
        yield "off-by-one", " + 1]"


def _swaps(code: Stretch, index: int, names: Set[str]) -> Iterator[tuple[str, str]]:
    word = code[index]
    if word in _COMPARISONS:
        yield from (("comparison", other) for other in _COMPARISONS[word])
    elif word in _OPERATORS and code.is_binary(index):
        yield "operator", _OPERATORS[word]
    elif word in ("-", "!", "~"):
        yield "operator", ""
    elif word in _FUNCTIONS and code[index + 1] == "(":
        yield "operator", _FUNCTIONS[word]
    elif word in _LANES and code[index - 1] == ".":
        yield "axis", _LANES[word]
    elif code.is_name(index) and not code.is_declared(index):
        yield from (("axis", twin) for twin in _twins(word) if twin in names)


def _twins(name: str) -> Iterator[str]:
    """The name with another axis in it: `stride_y` for `stride_x`, `oy` for `ox`."""
    parts = [match.span() for match in NAME_PART.finditer(name)]
    for start, end in [(1, 2)] if len(name) == 2 else parts:
        part = name[start:end]
        if other := _AXES.get(part.lower()):
            cased = other.upper() if part.isupper() else other.title() if part.istitle() else other
            yield name[:start] + cased + name[end:]


def is_action(code: Stretch, first: int, end: int) -> bool:
    """Whether the statement can go: it declares nothing and returns no value."""
    if code[first] in ("return", "break", "continue"):
        return end == first + 1
    index = first
    while index < end and not EFFECT.fullmatch(code[index]):
        if code.is_name(index) and index > first and code[index - 1] not in (".", "->", "*", "##"):
            return False
        if code.is_declared(index):
            return False
        index = max(index, code.partner.get(index, index)) + 1
    return index < end or code[end - 1] == ")"
