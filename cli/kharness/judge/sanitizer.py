"""Folds Oclgrind's log into findings: one per kind of fault and source line."""

import re
from collections import defaultdict

from kharness.catalogue.variant import Stage, Variant
from kharness.core.results import Finding
from kharness.devices.protocol import Unsupported

_FATAL = re.compile(r"OCLGRIND FATAL ERROR.*\n(.*)")
_KINDS = {
    "data race": "race",
    "divergence": "barrier-divergence",
    "Uninitiali": "uninitialised",
    "uninitiali": "uninitialised",
    "Invalid read": "stray-read",
    "Invalid write": "stray-write",
}
_LINE = re.compile(r"At line (\d+)")
_ENTITY = re.compile(r"[Ee]ntity:\s*Global\(([\d,]+)\)")
_ADDRESS = re.compile(r"( address)? 0x[0-9a-f]+")


def refuse_if_fatal(log: str) -> None:
    if fatal := _FATAL.search(log):
        raise Unsupported(f"Oclgrind cannot run this kernel: {fatal[1].strip()}")


def sanitizer_findings(log: str, stage: Stage, variant: Variant) -> list[Finding]:
    refuse_if_fatal(log)
    has_images = any(tensor.storage != "buffer" for tensor in variant.tensors.values())
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for record in re.split(r"\n(?=\S)", log.strip()):
        headline = record.partition("\n")[0]
        if not headline or "errors generated" in headline:
            continue
        kind = next((kind for words, kind in _KINDS.items() if words in headline), "invalid-access")
        # Oclgrind erratically takes values read from images for uninitialised.
        if not (kind == "uninitialised" and has_images):
            groups[kind, tuple(sorted(_LINE.findall(record)))].append(record)
    return [_finding(kind, records, stage) for (kind, _), records in groups.items()]


def _finding(kind: str, records: list[str], stage: Stage) -> Finding:
    first = records[0]
    places = [stage.program.origin(int(line)) for line in _LINE.findall(first)]
    items = [[int(part) for part in found.split(",")] for found in _ENTITY.findall(first)]
    notes = [
        f"work-item {tuple(item)} at {place}" for item, place in zip(items, places, strict=False)
    ]
    times = f" ({len(records)} times)" if len(records) > 1 else ""
    return Finding(
        kind,
        _ADDRESS.sub("", first.partition("\n")[0]) + times,
        stage=stage.name,
        place=places[0] if places else None,
        notes=tuple(notes or (f"at {place}" for place in places)),
        details={"count": len(records), "work_item": items[0] if items else None},
    )
