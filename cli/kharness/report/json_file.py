"""Results as JSON, format version 1."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from kharness.core.errors import Place
from kharness.core.results import Finding, Result, Run

FORMAT_VERSION = 1
_COPIED = (
    *("id", "status", "params", "case", "backend", "kernels", "reason", "warnings", "used"),
    *("device", "driver", "seed", "seconds", "sources", "rerun", "log", "output"),
    *("rules", "catalogue_version", "remote", "let"),
)


def encode(document: Mapping[str, Any]) -> bytes:
    """A versioned document in strict JSON, where NaN and the infinities are strings."""
    return json.dumps(_strict({"version": FORMAT_VERSION, **document}), indent=1).encode() + b"\n"


def run_to_json(run: Run) -> dict[str, Any]:
    return {
        "exit_code": run.exit_code,
        "interrupted": run.interrupted,
        "merged": run.merged,
        "selected": run.selected,
        "left_out": run.left_out,
        "seed": run.seed,
        "seconds": run.seconds,
        "counts": dict(run.counts),
        "deselected": run.deselected,
        "notes": run.notes,
        "shard": run.shard and asdict(run.shard),
        "fail_on_skip": run.fail_on_skip,
        "baseline": run.baseline and asdict(run.baseline),
        "results": list(map(result_to_json, run.results)),
    }


def result_to_json(result: Result) -> dict[str, Any]:
    findings = list(map(_finding_to_json, result.findings))
    return (
        {key: getattr(result, key) for key in _COPIED}
        | _place(result.place)
        | {"findings": findings, "suspects": list(map(asdict, result.suspects))}
    )


def _finding_to_json(finding: Finding) -> dict[str, Any]:
    keys = ("kind", "tensor", "message", "stage", "notes", "diagnosis")
    return (
        {key: getattr(finding, key) for key in keys} | _place(finding.place) | {**finding.details}
    )


def _place(place: Place | None) -> dict[str, Any]:
    return {"file": place and place.file, "line": place and place.line}


def _strict(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_strict, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
