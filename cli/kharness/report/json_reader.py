"""Reads a `--json` file back. Unknown keys are ignored, so the format can grow within a version."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, NonNegativeInt, TypeAdapter, ValidationError

from kharness.core.errors import InputError, Place
from kharness.core.files import read_bounded
from kharness.core.results import Finding, Kind, Result, Run, Status, Suspect
from kharness.report.json_file import FORMAT_VERSION

_TIMES_A_SOURCE = 32  # a GiB, which is about a million results


class _Finding(BaseModel):
    model_config = ConfigDict(extra="allow")  # the details

    kind: str
    message: str
    tensor: str | None = None
    stage: str | None = None
    file: str | None = None
    line: int | None = None
    notes: tuple[str, ...] = ()
    diagnosis: tuple[str, ...] = ()

    def finding(self) -> Finding:
        place = None if self.file is None else Place(self.file, self.line or 0)
        fields = _fields(self, "kind", "file", "line")
        return Finding(Kind(self.kind), **fields, place=place, details=self.model_extra or {})


class _Result(BaseModel):
    id: str
    status: Status
    params: dict[str, Any]
    findings: list[_Finding]
    case: str = ""
    file: str = ""
    line: int = 0
    backend: str = ""
    let: dict[str, Any] = {}
    kernels: tuple[str, ...] = ()
    reason: str | None = None
    warnings: tuple[str, ...] = ()
    used: float | None = None
    device: str | None = None
    driver: str | None = None
    seed: int = 0
    seconds: float = 0.0
    sources: dict[str, str] = {}
    rerun: str = ""
    log: str = ""
    output: str = ""
    rules: dict[str, str] = {}
    catalogue_version: int = 1
    remote: str | None = None
    suspects: tuple[Suspect, ...] = ()

    def result(self) -> Result:
        return Result(
            **_fields(self, "case", "file", "line", "findings"),
            case=self.case or self.id.partition("[")[0],
            place=Place(self.file, self.line),
            findings=tuple(finding.finding() for finding in self.findings),
        )


@dataclass(frozen=True)
class _Run(Run):
    """The top level of the file has the fields of a run."""

    results: list[_Result]  # type: ignore[assignment]
    selected: NonNegativeInt = 0
    merged: bool | None = None

    def run(self) -> Run:
        results = tuple(result.result() for result in self.results)
        return replace(
            Run(**vars(self)), results=results, selected=max(self.selected, len(results))
        )


def _fields(model: BaseModel, *except_for: str) -> dict[str, Any]:
    return {n: getattr(model, n) for n in type(model).model_fields if n not in except_for}


def read_results(path: str | PathLike[str]) -> Run:
    """The run in a file that `--json` wrote. Raises InputError if it is damaged or too new."""
    place = Place(str(path))
    try:
        run = TypeAdapter(_Run).validate_python(_document(Path(path), place)).run()
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
        cause = "Input should be an object" if first["type"] == "model_type" else first["msg"]
        raise InputError(f"damaged results: {key[1:]}: {cause}", place) from None
    for id, count in Counter(result.id for result in run.results).items():
        if count > 1:
            raise InputError(f"damaged results: '{id}' is listed {count} times", place)
    if (shard := run.shard) and not 1 <= shard.index <= shard.count:
        raise InputError(f"damaged results: there is no shard {shard.index}/{shard.count}", place)
    return run


def _document(path: Path, place: Place) -> dict[str, Any]:
    try:
        document = json.loads(read_bounded(path, may_be_pipe=True, times=_TIMES_A_SOURCE))
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", place) from None
    except json.JSONDecodeError as error:
        message = f"not JSON, or cut short: {error.msg}"
        raise InputError(message, place._replace(line=error.lineno)) from None
    except (ValueError, RecursionError):
        raise InputError("not JSON text", place) from None
    version = document.get("version") if isinstance(document, dict) else None
    if type(version) is int and version > FORMAT_VERSION:
        message = f"format version {version} is newer than this kharness reads ({FORMAT_VERSION})"
        raise InputError(f"{message}; upgrade kharness", place)
    if version != FORMAT_VERSION or "results" not in document:
        raise InputError("not a file that 'kharness run --json' wrote", place)
    return dict(document)
