"""In words, what was covered of a case that stayed green. It claims only what was seen."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kharness.catalogue.expressions import spell
from kharness.core.words import counted, first_few
from kharness.tools.fuzz.coverage import Coverage, Goals
from kharness.tools.fuzz.unexecuted import LineCoverage

_VALUES_LISTED = 6
_FAMILIES_LISTED = 3
_GOALS_LISTED = 3
_LINES_LISTED = 10
_WIDEST_SOURCE = 70
_TITLES = {
    "remainder": "remainders",
    "let": "values of 'let'",
    "pair": "pairs of values",
    "combination": "block counts and remainders under each choice",
}


def reach(coverage: Coverage) -> str:
    if coverage.exhausted:
        return ", the whole domain"
    return "" if coverage.missed or coverage.sampled else ", with every value of each parameter"


def details(coverage: Coverage, skipped: bool) -> Iterator[str]:
    """Once the whole domain is judged, only `where` stands behind the goals that are left."""
    if coverage.sampled and not coverage.exhausted:
        yield f"sampled: {', '.join(coverage.sampled)}"
    for name, values in coverage.missed.items():
        yield f"not run: {name}={first_few(list(map(spell, values)), _VALUES_LISTED, ',')}"
    for kind, title in _TITLES.items() if skipped or not coverage.exhausted else ():
        if families := [goals for goals in coverage.goals if goals.kind == kind]:
            yield from _goals(title, families)
    if coverage.lines:
        yield from _lines(coverage.lines)


def _goals(title: str, families: Sequence[Goals]) -> Iterator[str]:
    met, total = sum(one.met for one in families), sum(one.total for one in families)
    names = list(dict.fromkeys(one.of[-1] for one in families))
    is_named = families[0].kind in ("remainder", "let")
    listed = f" ({first_few(names, _VALUES_LISTED)})" if is_named else ""
    yield f"{title}: {met:,} of {total:,} ran{listed}"
    unfinished = [one for one in families if one.met < one.total]
    for goals in unfinished[:_FAMILIES_LISTED]:
        shown = "; ".join(map(_goal, goals.missed[:_GOALS_LISTED]))
        more = goals.total - goals.met - _GOALS_LISTED
        yield f"  not run: {shown} and {more:,} more" if more > 0 else f"  not run: {shown}"
    if rest := [" with ".join(goals.of) for goals in unfinished[_FAMILIES_LISTED:]]:
        yield f"  also incomplete: {first_few(rest, _FAMILIES_LISTED)}"


def _goal(parts: Mapping[str, Any]) -> str:
    return ", ".join(f"{n} = {v}" if " " in n else f"{n}={v}" for n, v in parts.items())


def _lines(lines: LineCoverage) -> Iterator[str]:
    if lines.traced:
        live = lines.executed + sum(not line.in_part for line in lines.missed)
        among = (
            ""
            if lines.traced == lines.passed
            else (
                f" in the {lines.traced:,} of {counted(lines.passed, 'variant')} that were traced"
            )
        )
        is_cut = lines.traced + sum(lines.unknown.values()) < lines.passed
        hint = "; --lines traces all" if is_cut else ""
        yield f"live source lines: {lines.executed:,} of {live:,} ran{among}{hint}"
    for line in lines.missed[:_LINES_LISTED]:
        text = line.text if len(line.text) <= _WIDEST_SOURCE else f"{line.text[:_WIDEST_SOURCE]}..."
        yield f"  {'only in part' if line.in_part else 'not run'}: {line.file}:{line.line}: {text}"
    if len(lines.missed) > _LINES_LISTED:
        yield f"  and {len(lines.missed) - _LINES_LISTED:,} more, which --json lists"
    for reason, count in list(lines.unknown.items())[:_FAMILIES_LISTED]:
        yield f"source lines unknown for {counted(count, 'variant')}: {reason}"
