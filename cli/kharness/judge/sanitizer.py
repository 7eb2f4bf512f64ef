"""Folds a sanitizing device's reports into findings: one per kind of fault, line and buffer."""

from collections import defaultdict
from collections.abc import Sequence

from kharness.catalogue.variant import Stage, Variant
from kharness.core.results import Finding, Kind
from kharness.devices.protocol import Report


def sanitizer_findings(reports: Sequence[tuple[int, Report]], variant: Variant) -> list[Finding]:
    """Of the first stage that has reports. Each report comes after the index of its stage."""
    first = min(index for index, _ in reports)
    groups: dict[object, list[Report]] = defaultdict(list)
    for index, report in reports:
        if index == first:
            buffer = report.address[0] if report.address else None
            groups[report.kind, buffer, *sorted(report.lines)].append(report)
    return [_finding(alike, variant.stages[first]) for alike in groups.values()]


def _finding(alike: list[Report], stage: Stage) -> Finding:
    first, items = alike[0], alike[0].work_items
    places = list(map(stage.program.origin, first.lines))
    notes = [f"work-item {item} at {place}" for item, place in zip(items, places, strict=False)]
    return Finding(
        Kind(first.kind),
        f"{first.message} ({len(alike)} times)" if len(alike) > 1 else first.message,
        stage=stage.name,
        place=places[0] if places else None,
        notes=tuple(notes or (f"at {place}" for place in places)),
        details={"count": len(alike), "work_item": list(items[0]) if items else None},
    )
