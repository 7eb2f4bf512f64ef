"""The table of cases on the terminal: a row for each outcome, fitted to the width.

It is laid out by hand, as rich's tables take longer to print than a warm run takes to finish.
"""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from kharness.catalogue.expressions import spell
from kharness.report.text import by_case, limit_used, printable
from kharness.results import Result, Status

_HEADER = "  status  count  limit used  parameters"
_INDENT = _HEADER.index("parameters")
_VALUES_LISTED = 4
_NARROWEST = 24

Line = list[tuple[str, str]]
"""Pieces of text, each after its role. A status is a role too."""


def case_table(results: Sequence[Result], width: int, verbose: bool) -> Iterator[Line]:
    """With `verbose`, a row per variant and no parameter left out."""
    room = max(width - _INDENT, _NARROWEST)
    yield [("quiet", _HEADER)]
    for case, members in by_case(results).items():
        kernels = ", ".join(dict.fromkeys(k for result in members for k in result.kernels))
        yield title(case, "case", kernels, width)
        spelled = {id(r): {name: spell(v) for name, v in r.params.items()} for r in members}
        everywhere = _values([spelled[id(result)] for result in members])
        varying = [name for name, values in everywhere.items() if len(values) > 1]
        rows: dict[object, list[Result]] = {}
        for result in members:
            rows.setdefault(id(result) if verbose else result.status, []).append(result)
        for row in rows.values():
            status, here = row[0].status, _values([spelled[id(result)] for result in row])
            # What sets a row apart from the rest of its case comes first.
            names = [name for name in varying or everywhere if name in here]
            names.sort(key=lambda name: not verbose and len(here[name]) == len(everywhere[name]))
            words = [_word(name, here[name]) for name in names]
            most = None if verbose else 2 if status.is_red else 1
            first, *rest = _fitted(words, room, most)
            figures = f"{len(row):>7}{limit_used(row):>12}  "
            role = "quiet" if status is Status.PASS and not verbose else ""
            yield [(status, f"  {status:<6}"), ("", figures), (role, first)]
            yield from ([(role, " " * _INDENT + line)] for line in rest)


def title(text: str, role: str, kernels: str, width: int) -> Line:
    """A heading and its kernels, which get a line of their own if both do not fit."""
    gap = "  " if cell_len(text + kernels) + 4 <= width else "\n  "
    return [(role, text), ("quiet", f"{gap}({kernels})" if kernels else "")]


def _values(rows: Sequence[dict[str, str]]) -> dict[str, list[str]]:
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
        if len(lines) == most and cell_len(longer + f" +{left} more" * bool(left)) > room:
            lines[-1] = f"{lines[-1]} +{left + 1} more".lstrip()
            break
        lines[-1] = longer
    return lines
