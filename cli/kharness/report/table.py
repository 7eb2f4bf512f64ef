"""The table of cases on the terminal: a row for each outcome, fitted to the width.

It is laid out by hand, as rich's tables take longer to print than a warm run takes to finish.
"""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from kharness.catalogue.expressions import spell
from kharness.core.results import Result, Status
from kharness.report.text import by_case, limit_used, printable

_HEADER = "  status  count  limit used  parameters"
_INDENT = _HEADER.index("parameters")
_VALUES_LISTED = 4
_NARROWEST = 24

_Values = dict[str, list[str]]
Line = list[tuple[str, str]]
"""Pieces of text, each after its role. A status is a role too."""


def case_table(results: Sequence[Result], width: int, verbose: bool) -> Iterator[Line]:
    """With `verbose`, a row per variant and no parameter left out."""
    room = max(width - _INDENT, _NARROWEST)
    yield [("quiet", _HEADER)]
    for case, members in by_case(results).items():
        kernels = ", ".join(dict.fromkeys(k for result in members for k in result.kernels))
        yield title(case, "case", kernels, width)
        spelled = [{name: spell(v) for name, v in result.params.items()} for result in members]
        everywhere = _values(spelled)
        names = [name for name, values in everywhere.items() if len(values) > 1] or [*everywhere]
        if verbose:
            for result, own in zip(members, spelled, strict=True):
                words = [_word(name, [own.get(name, "")]) for name in names]
                yield from _row([result], _fitted(words, room, None))
            continue
        values = {
            status: _values(rows)
            for status in Status
            if (rows := [s for s, r in zip(spelled, members, strict=True) if r.status is status])
        }
        for status, own_values in values.items():
            apart = _telling_first(names, own_values, values.get(Status.PASS, own_values))
            words = [_word(name, own_values[name]) for name in apart]
            row = [result for result in members if result.status is status]
            yield from _row(row, _fitted(words, room, 2 if status.is_red else 1))


def _row(results: Sequence[Result], parameters: Sequence[str]) -> Iterator[Line]:
    status = results[0].status
    role = "" if status.is_red else "quiet"
    figures = f"{len(results):>7}{limit_used(results):>12}  "
    yield [(status, f"  {status:<6}"), ("", figures), (role, parameters[0])]
    yield from ([(role, " " * _INDENT + line)] for line in parameters[1:])


def _telling_first(names: Sequence[str], own: _Values, passing: _Values) -> list[str]:
    """The parameters whose values the passes least share come first."""

    def shared(name: str) -> float:
        return len(set(own[name]) & set(passing.get(name, ()))) / len(own[name])

    return sorted((name for name in names if name in own), key=shared)


def title(text: str, role: str, kernels: str, width: int) -> Line:
    """A heading and its kernels, which get a line of their own if both do not fit."""
    gap = "  " if cell_len(text + kernels) + 4 <= width else "\n  "
    return [(role, text), ("quiet", f"{gap}({kernels})" if kernels else "")]


def _values(rows: Sequence[dict[str, str]]) -> _Values:
    return {name: list(dict.fromkeys(row.get(name, "") for row in rows)) for name in rows[0]}


def _word(name: str, values: list[str]) -> str:
    if all(value.removeprefix("-").isdecimal() for value in values):
        values = sorted(values, key=int)
        if len(values) > 2 and int(values[-1]) - int(values[0]) == len(values) - 1:
            values = [f"{values[0]}..{values[-1]}"]
    if len(values) > _VALUES_LISTED:
        values = [*values[: _VALUES_LISTED - 2], "...", values[-1]]
    return printable(f"{name}={','.join(values)}").replace("\n", r"\n")


def _fitted(words: Sequence[str], room: int, most: int | None) -> list[str]:
    """Words in at most `most` lines, ending with a count of those that were left out."""
    lines = [""]
    for at, word in enumerate(words):
        left = len(words) - at - 1
        if lines[-1] and cell_len(f"{lines[-1]} {word}") > room and len(lines) != most:
            lines.append("")
        longer = f"{lines[-1]} {word}".lstrip()
        with_count = f"{longer} +{left} more" if left else longer
        if len(lines) == most and cell_len(with_count) > room:
            lines[-1] = f"{lines[-1]} +{left + 1} more".lstrip()
            break
        lines[-1] = longer
    return lines
