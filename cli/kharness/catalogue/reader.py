"""Reads a catalogue file into cases, checking all that does not depend on the parameters."""

import math
from pathlib import Path
from typing import Any

from kharness.catalogue.bases import NoCases, defaults_of, read_with_bases, version_of
from kharness.catalogue.case import Case
from kharness.catalogue.consistency import check_python, check_tensors, require
from kharness.catalogue.document import Document, KeyPath
from kharness.catalogue.placeholders import refuse_placeholders
from kharness.catalogue.references import reference_files
from kharness.catalogue.schema import (
    CaseModel,
    LaunchModel,
    RangeModel,
    StageModel,
)
from kharness.catalogue.scope import Locate
from kharness.catalogue.validation import merge, validate
from kharness.core.budget import Budget, spend, weight
from kharness.core.errors import InputError, Place, shown, suggestion
from kharness.languages.files import SourceFiles
from kharness.languages.registry import language_of

_STAGE_KEYS = {field.alias or name for name, field in LaunchModel.model_fields.items()} - {"name"}


def read_catalogue(path: Path, files: SourceFiles | None = None) -> list[Case]:
    budget = Budget()
    with budget.at(Place(shown(path), 1)):
        return _cases(path, files or SourceFiles(), budget)


def _cases(path: Path, files: SourceFiles, budget: Budget) -> list[Case]:
    document = read_with_bases(path)
    refuse_placeholders(document)
    _require_cases(document)
    defaults = defaults_of(document)
    cases: dict[str, Case] = {}
    for index, own in enumerate(document.data["cases"]):
        case = _case(document, index, defaults, own, files, budget)
        if twin := cases.get(case.name):
            message = f"duplicate case name '{case.name}', first used on line {twin.place.line}"
            raise InputError(message, case.place)
        cases[case.name] = case
    return list(cases.values())


def _require_cases(document: Document) -> None:
    data = document.data
    place = Place(document.file, document.lines.get(("cases",), 1))
    if not isinstance(data, dict):
        found = "the file is empty" if data is None else "this is not a mapping"
        raise InputError(f"{found}; a catalogue has 'version: 2' and a list 'cases'", place)
    message = "'cases' must be a list of at least one case"
    if data.get("version") is not None or data.get("cases"):
        version_of(document)
    if data.get("cases", []) == []:
        defaults_of(document)  # a misspelt 'cases' is no base
        raise NoCases(message, place)
    if not isinstance(data["cases"], list):
        raise InputError(message, place)


def _case(
    document: Document,
    index: int,
    defaults: dict[str, Any],
    own: Any,
    files: SourceFiles,
    budget: Budget,
) -> Case:
    here = ("cases", index)
    locate = Locate(document, here, ())
    if not isinstance(own, dict):
        raise InputError("a case must be a mapping with a 'name'", locate(()))
    data = merge(defaults, own)
    spend(200 + 2 * weight(data), locate(()))
    raw_stages = data.get("stages") or []
    if isinstance(raw_stages, list) and all(isinstance(stage, dict) for stage in raw_stages):
        data["stages"] = [merge({}, stage) for stage in raw_stages]
    model = validate(CaseModel, data, locate)
    require(model, ("name", "backend", "tensors"), "the case", locate(()))
    shared = {key: value for key, value in data.items() if key in _STAGE_KEYS}
    stages = []
    spend(len(raw_stages) * (100 + 2 * weight(shared)), locate(()))
    for number, raw in enumerate(raw_stages or [{}]):
        stage_at = ("stages", number) if "stages" not in own else (*here, "stages", number)
        at = Locate(document, stage_at, here, ()) if raw_stages else locate
        named = {"name": f"stage {number + 1}"} if raw_stages else {}
        stages.append((validate(StageModel, merge(shared | named, raw), at), at))
        _check_stage(stages[-1][0], model, at)
    parts = sum(1 + len(tensor.fields) for tensor in model.tensors.values())
    # Each stage has the shared keys, and tensors are compared in pairs.
    steps = weight(data) + len(stages) * (40 + weight(shared)) + 40 * parts + parts**2 // 8
    # The line of each key is sought in each base.
    spend(steps * len(document.chain) + len(model.sets) * len(model.params), locate(()))
    _check_parameters(model, locate)
    check_tensors(model, locate)
    check_python(model, locate)
    references, version = dict(reference_files(model, locate)), version_of(document)
    bases = tuple(base.path for base in document.chain[1:])
    return Case(
        document.path,
        model,
        locate,
        stages,
        references,
        version,
        files=files,
        bases=bases,
        budget=budget,
        steps=steps,
    )


def _check_stage(stage: StageModel, case: CaseModel, locate: Locate) -> None:
    owner = f"'{stage.name or case.name}'"
    if not (stage.source and all(stage.source)):
        raise InputError(f"{owner} needs 'source'", locate(("source",)))
    require(stage, language_of(case.backend or "").required_keys, owner, locate(()))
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
