"""Edits that add a missing bounds check. A fault of omission has no token to change."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

from kharness.tools.locate.scopes import Given, Scopes
from kharness.tools.mutate.editable import Stretch
from kharness.tools.mutate.mutants import NAME_PART, Edit, is_action

_AXES = ({"x", "w", "width", "col", "cols"}, {"y", "h", "height", "row", "rows"})
_BOUNDS_TRIED = 4


def guards(code: Stretch, scopes: Scopes, given: Given) -> Iterator[Edit]:
    for first, end in code.statements():
        if is_action(code, first, end):
            used = [name for name in scopes.counters(first) if name in code.words[first:end]]
            yield from _around(code, first, used, given.sizes)
        elif declared := [at for at in range(first, end) if scopes.is_counter(at)]:
            yield from _after(code, declared[-1], end, given.sizes)


def _around(code: Stretch, first: int, used: Sequence[str], sizes: Sequence[str]) -> Iterator[Edit]:
    """The statement runs only while its counters are in range."""
    pairs = _pairs(used, sizes)
    tests = [f"{name} >= 0 && {name} < {size}" for name, size in pairs]
    matched = {
        name: test
        for (name, size), test in zip(pairs, tests, strict=True)
        if _share_an_axis(name, size)
    }
    if len(matched) > 1:
        tests.insert(0, " && ".join(matched.values()))
    for test in tests:
        yield Edit("guard", first, first, f"if ({test}) {code[first]}")


def _after(code: Stretch, declared: int, end: int, sizes: Sequence[str]) -> Iterator[Edit]:
    """A new counter that is out of range ends the work-item, or is brought into range."""
    name = code[declared]
    if end == declared + 3:  # a copy or a constant
        return
    can_change = code[declared - 2] != "const"
    if can_change:
        yield Edit("guard", end, end, f"; if ({name} < 0) {name} = 0;")
    for _, size in _pairs([name], sizes):
        yield Edit("guard", end, end, f"; if ({name} >= {size}) return;")
        if can_change:
            yield Edit("guard", end, end, f"; if ({name} >= {size}) {name} = {size} - 1;")


def _pairs(names: Sequence[str], sizes: Sequence[str]) -> list[tuple[str, str]]:
    """Each counter with a size that may bound it, those of one axis first."""
    ranked = sorted(product(names, sizes), key=lambda pair: not _share_an_axis(*pair))
    return list(islice(ranked, _BOUNDS_TRIED))


def _share_an_axis(name: str, size: str) -> bool:
    ours, theirs = ({part.lower() for part in NAME_PART.findall(word)} for word in (name, size))
    return any(axis & ours and axis & theirs for axis in _AXES)
