"""Reads a catalogue file into cases, checking all that does not depend on the parameters."""

import builtins
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from kharness.catalogue.case import Case
from kharness.catalogue.checks import FORMAT_VERSION
from kharness.catalogue.document import Document, KeyPath, read_document
from kharness.catalogue.expressions import CONSTANTS, HELPERS, parse
from kharness.catalogue.placeholders import refuse_placeholders
from kharness.catalogue.schema import (
    CaseModel,
    LaunchModel,
    RangeModel,
    StageModel,
    ToleranceModel,
)
from kharness.catalogue.scope import Locate
from kharness.catalogue.validation import merge, validate
from kharness.core.errors import InputError, Place, shown, suggestion
from kharness.languages.files import SourceFiles
from kharness.languages.registry import LANGUAGES

_STAGE_KEYS = {field.alias or name for name, field in LaunchModel.model_fields.items()} - {"name"}


def read_catalogue(path: Path, files: SourceFiles | None = None) -> list[Case]:
    document = read_document(path)
    refuse_placeholders(document)
    defaults = _defaults(document)
    files = files or SourceFiles()
    cases: dict[str, Case] = {}
    for index, own in enumerate(document.data["cases"]):
        case = _case(path.absolute(), document, index, defaults, own, files)
        if twin := cases.get(case.name):
            message = f"duplicate case name '{case.name}', first used on line {twin.place.line}"
            raise InputError(message, case.place)
        cases[case.name] = case
    return list(cases.values())


def _defaults(document: Document) -> dict[str, Any]:
    data, top = document.data, Place(document.file, 1)
    if not isinstance(data, dict):
        found = "the file is empty" if data is None else "this is not a mapping"
        raise InputError(f"{found}; a catalogue has 'version: 2' and a list 'cases'", top)
    version, place = data.get("version"), document.place(("version",))
    if version is None:
        raise InputError(f"the catalogue needs 'version: {FORMAT_VERSION}'", top)
    if type(version) is int and version > FORMAT_VERSION:
        message = f"format version {version} is newer than this kharness reads ({FORMAT_VERSION})"
        raise InputError(f"{message}; upgrade kharness", place)
    if str(version) not in ("1", "1.0", "2", "2.0"):
        raise InputError(f"unknown format version {version!r}; write 'version: 2'", place)
    own = {k: v for k, v in data.items() if k not in ("version", "cases") and k[:2] != "x-"}
    if not isinstance(data.get("cases"), list) or not data["cases"]:
        raise InputError("'cases' must be a list of at least one case", document.place(("cases",)))
    defaults = merge({}, own)
    validate(CaseModel, defaults | {"stages": []}, document.place)
    return defaults


def _locator(document: Document, *scopes: KeyPath) -> Locate:
    return cache(lambda path: document.place(path, *scopes))


def _case(
    path: Path,
    document: Document,
    index: int,
    defaults: dict[str, Any],
    own: Any,
    files: SourceFiles,
) -> Case:
    here = ("cases", index)
    locate = _locator(document, here, ())
    if not isinstance(own, dict):
        raise InputError("a case must be a mapping with a 'name'", locate(()))
    data = merge(defaults, own)
    raw_stages = data.get("stages") or []
    if isinstance(raw_stages, list) and all(isinstance(stage, dict) for stage in raw_stages):
        data["stages"] = [merge({}, stage) for stage in raw_stages]
    model = validate(CaseModel, data, locate)
    _require(model, ("name", "backend", "tensors"), "the case", locate(()))
    shared = {key: value for key, value in data.items() if key in _STAGE_KEYS}
    stages = []
    for number, raw in enumerate(raw_stages or [{}]):
        stage_at = ("stages", number) if "stages" not in own else (*here, "stages", number)
        at = _locator(document, stage_at, here, ()) if raw_stages else locate
        named = {"name": f"stage {number + 1}"} if raw_stages else {}
        stages.append((validate(StageModel, merge(shared | named, raw), at), at))
        _check_stage(stages[-1][0], model, at)
    _check_parameters(model, locate)
    _check_tensors(model, locate)
    _check_python(model, locate)
    references, version = (
        dict(_references(model, path, locate)),
        int(float(document.data["version"])),
    )
    return Case(path, model, locate, stages, references, version, files=files)


def _require(model: object, keys: tuple[str, ...], owner: str, place: Place) -> None:
    for key in keys:
        if getattr(model, key) in (None, "", {}):
            raise InputError(f"{owner} needs '{key}'", place)


def _check_stage(stage: StageModel, case: CaseModel, locate: Locate) -> None:
    owner = f"'{stage.name or case.name}'"
    _require(stage, LANGUAGES[case.backend or ""].required_keys, owner, locate(()))
    if (stage.global_size is None) == (stage.groups is None):
        raise InputError(f"{owner} needs one launch size: 'global' or 'groups'", locate(()))


def _check_parameters(model: CaseModel, locate: Locate) -> None:
    entries: list[tuple[KeyPath, Any]] = [(("params", n), v) for n, v in model.params.items()]
    entries += [(("sets", i, n), v) for i, one in enumerate(model.sets) for n, v in one.items()]
    names = {str(path[-1]) for path, _ in entries}
    for index, one in enumerate(model.sets):
        if missing := sorted(names - {*one, *model.params}):
            message = f"this set has no '{missing[0]}'; give it here or a default in 'params'"
            raise InputError(message, locate(("sets", index)))
    for name, raw in model.domain.items():
        if name not in names:
            hint = suggestion(name, sorted(names))
            raise InputError(f"'{name}' is not a parameter{hint}", locate(("domain", name)))
        entries.append((("domain", name), raw))
    for path, raw in entries:
        if raw == [] or (isinstance(raw, RangeModel) and not _is_range(raw)):
            raise InputError(f"'{path[-1]}' has no values", locate(path))
    for key, group in (
        ("let", model.let),
        ("tensors", model.tensors),
        ("references", model.references),
    ):
        for name in group:
            if name in names or name == "np":
                raise InputError(f"the name '{name}' is already in use", locate((key, name)))
            names.add(name)


def _is_range(raw: RangeModel) -> bool:
    step = 1 if raw.step is None else raw.step
    return step > 0 and raw.min <= raw.max and math.isfinite((raw.max - raw.min) / step)


def _check_tensors(model: CaseModel, locate: Locate) -> None:
    for name, tensor in model.tensors.items():
        _require(tensor, ("shape", "dtype"), f"tensor '{name}'", locate(("tensors", name)))
    for name in model.expect:
        place = locate(("expect", name))
        if name not in model.tensors:
            raise InputError(f"'{name}' is not a tensor{suggestion(name, model.tensors)}", place)
        if model.tensors[name].role == "input":
            raise InputError(f"'{name}' is an input; give it 'role: output' to check it", place)
    if not any(tensor.role in ("output", "inout") for tensor in model.tensors.values()):
        raise InputError("no tensor has 'role: output' or 'role: inout'", locate(("tensors",)))


def _check_python(model: CaseModel, locate: Locate) -> None:
    """Find syntax errors and unknown names in the catalogue's Python, without running it."""
    known = {*model.params, *model.let, *model.references, *CONSTANTS, *HELPERS, "np"}
    known |= {name for one in model.sets for name in one}
    for name, tensor in model.tensors.items():
        for key in ("data", "prefill"):
            if isinstance(text := getattr(tensor, key), str):
                _check_names(text, known | {"rng", "shape"}, locate(("tensors", name, key)))
        if tensor.role in ("input", "inout"):
            known.add(name)
    for name, text in model.expect.items():
        _check_names(text, known, locate(("expect", name)))
        known.add(name)
    for name, tensor in model.tensors.items():
        if isinstance(tensor.tolerance, ToleranceModel) and tensor.tolerance.bound:
            place = locate(("tensors", name, "tolerance", "bound"))
            _check_names(tensor.tolerance.bound, known | {"expected", "eps"}, place)


def _check_names(text: str, known: set[str], place: Place) -> None:
    try:
        unknown = sorted(parse(text).names - known - vars(builtins).keys())
    except InputError as error:
        raise InputError(error.message, place) from None
    if unknown:
        raise InputError(
            f"unknown name '{unknown[0]}'{suggestion(unknown[0], sorted(known))}", place
        )


def _references(
    model: CaseModel, path: Path, locate: Locate
) -> Iterator[tuple[str, tuple[Path, Place]]]:
    for alias, name in model.references.items():
        file, place = (path.parent / name).resolve(), locate(("references", alias))
        if not file.is_file():
            raise InputError(f"reference file '{shown(file)}' does not exist", place)
        yield alias, (file, place)
