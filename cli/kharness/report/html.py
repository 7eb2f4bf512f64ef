"""A run as one self-contained page. Everything from a result is escaped, and nothing is fetched."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from kharness.core.results import Result, Run, Status
from kharness.report.gate import gate_remarks, shortfall
from kharness.report.grouping import Group, group_failures, overview
from kharness.report.heatmap import cell_count, heat_map
from kharness.report.text import (
    by_case,
    devices,
    explanation,
    headline,
    limit_used,
    printable,
    remarks,
    summary,
)

_MOST_CELLS = 120_000  # about 3 MB
_MOST_DRAWN = 200
_MOST_EXPLAINED = 500
_MOST_ROWS = 5_000
_MOST_REMARKS = 100
_MOST_LOG_LINES = 200
_LONGEST_TEXT = 4_000


def render_html(run: Run) -> str:
    """Heat maps are drawn for the failures that carry evidence."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("kharness.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_plain_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    groups = group_failures(run.results, run.known)
    # Every group's example comes before any group's second variant.
    turns = zip_longest(*(group.results for group in groups))
    explained = [result for turn in turns for result in turn if result][:_MOST_EXPLAINED]
    anchors = {id(result): f"v{number}" for number, result in enumerate(explained)}
    return environment.get_template("report.html").render(
        run=run,
        summary=summary(run),
        counts={status: run.counts[status] for status in Status if run.counts[status]},
        devices=devices(run),
        remarks=[*filter(None, [shortfall(run)]), *remarks(run.results)][:_MOST_REMARKS],
        gate=[(text, ids[:_MOST_REMARKS], len(ids)) for text, ids in gate_remarks(run)],
        cases=list(by_case(run.results)),
        kinds=sorted({kind for result in run.results for kind in result.kinds}),
        groups=[_section(group, anchors) for group in groups if id(group.example) in anchors],
        unexplained=sum(len(group.results) for group in groups) - len(explained),
        rows=_listed(run.results),
        maps=_maps(explained),
        anchor=lambda result: anchors.get(id(result)),
        lines=_lines,
        headline=headline,
        limit_used=limit_used,
    )


def _plain_text(value: Any) -> Any:
    if not isinstance(value, str) or hasattr(value, "__html__"):
        return value
    return printable(f"{value[:_LONGEST_TEXT]}..." if len(value) > _LONGEST_TEXT else value)


def _section(group: Group, anchors: dict[int, str]) -> dict[str, Any]:
    members = [result for result in group.results if id(result) in anchors]
    return {"overview": list(overview(group)), "members": members}


def _lines(result: Result) -> list[tuple[str, str]]:
    lines, logged = [], 0
    for role, text in explanation(result):
        logged = logged + 1 if role == "log" else 0
        if logged <= _MOST_LOG_LINES:
            lines.append((role, text))
        elif logged == _MOST_LOG_LINES + 1:
            lines.append((role, "  ... the rerun command prints the rest"))
    return lines


def _listed(results: Sequence[Result]) -> list[Result]:
    """In the run's order; if some must go, the passes go first."""
    ranked = sorted(results, key=lambda r: (not r.status.is_red, r.status is Status.PASS))
    kept = set(map(id, ranked[:_MOST_ROWS]))
    return [result for result in results if id(result) in kept]


def _maps(explained: Sequence[Result]) -> dict[str, list[dict[str, Any]]]:
    maps: dict[str, list[dict[str, Any]]] = {}
    cells = 0
    for number, result in enumerate(explained):
        if cells >= _MOST_CELLS or len(maps) >= _MOST_DRAWN:
            break
        if evidence := result.evidence:
            blamed = {finding.tensor for finding in result.findings}
            if drawings := [heat_map(evidence, n) for n in evidence.outputs if n in blamed]:
                maps[f"v{number}"] = drawings
                cells += sum(map(cell_count, drawings))
    return maps
