"""One variant on one data pattern, as a folder that `kharness run` replays anywhere."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from kharness.catalogue.case import Case
from kharness.catalogue.expressions import parse
from kharness.catalogue.schema import Model, StageModel
from kharness.catalogue.scope import Scope
from kharness.catalogue.selection import Choice, Query, select
from kharness.catalogue.tensors import field_model
from kharness.catalogue.values import TensorSlice
from kharness.catalogue.variant import Variant
from kharness.core.arithmetic import Arithmetic
from kharness.core.errors import InputError, Place
from kharness.core.options import Options
from kharness.core.results import Result
from kharness.execution.runner import Runner
from kharness.languages.program import Program
from kharness.reference.host_files import HostFiles
from kharness.reference.oracle import Oracle
from kharness.tools.explain.saved_data import LOADER, Frozen, frozen_data
from kharness.tools.explain.saved_sources import Requests, copied_sources, literal

CATALOGUE = "repro.yaml"
_REFERENCES = Path("references")
_CASE_KEYS = {"name", "backend", "let", "requires", "deterministic", "checks", "check"}
_AMBIGUOUS = re.compile(r"[-+.0-9]|(true|false|null)$", re.IGNORECASE)


def claim(folder: Path, force: bool) -> None:
    """Refuse a folder whose files could be lost. An earlier reproduction may hold a fix."""
    try:
        if folder.exists() and any(folder.iterdir()) and not force:
            raise InputError("is not empty; give another, or --force", Place(str(folder)))
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", Place(str(folder))) from None


def reproduction(
    choice: Choice, seed: int, pattern: str, arithmetic: Arithmetic | None = None
) -> dict[str, bytes]:
    """The folder's files, by relative name. The catalogue comes last."""
    case, requests = choice.case, Requests(choice.case.files)
    variant = replace(case, files=requests).as_stated(choice.params)
    sources = copied_sources(variant, requests)
    taken = {*variant.values, *case.model.tensors, *case.model.references}
    alias = next(name for n in count() if (name := "saved" + "_" * n) not in taken)
    frozen = frozen_data(Oracle(variant, seed, lambda: arithmetic or Arithmetic()), pattern, alias)
    references, reference_files = _references(variant)
    absent = [key for key in case.model.expect if key.partition(".")[0] in variant.absent]
    stages = [
        _updated(_dumped(model), keys | _build_keys(case, stage.program))
        for model, stage, keys in zip(
            _live_stages(case, variant), variant.stages, sources.keys, strict=True
        )
    ]
    entry = {
        **_dumped(case.model, _CASE_KEYS),
        "description": f"{variant.id} on '{pattern}' data, seed {seed}",
        "params": {
            name: [value] if name in case.swept or isinstance(value, list | dict) else value
            for name, value in choice.params.items()
        },
        "tensors": _tensors(case, frozen),
        **({"stages": stages} if case.model.stages else stages[0]),
        "references": {**references, alias: LOADER},
        "expect": frozen.expect | dict.fromkeys(absent, "null"),
    }
    return sources.files | reference_files | frozen.files | {CATALOGUE: _yaml(entry, case.version)}


def _build_keys(case: Case, program: Program) -> dict[str, object]:
    """With -D and --options. If they set no macro, `defines` goes on following the parameters."""
    keys: dict[str, object] = {"options": [*map(literal, program.options)]}
    if case.flags.macros:
        keys["defines"] = {head: literal(value) for head, value, _ in program.defines}
    return keys


def _references(variant: Variant) -> tuple[dict[str, str], dict[str, bytes]]:
    """Those that a `check` needs, since its answer cannot be saved; and their files."""
    used = {name for code in variant.check.values() for name in parse(code.text).names}
    files = {alias: entry for alias, entry in variant.references.items() if alias in used}
    found = {alias: name for alias, (name, _) in variant.modules.items() if alias in used}
    needed = HostFiles().of(replace(variant, references=files, tensors={}, expect={}))
    top = os.path.commonpath([path.parent for path in needed] or [Path("/")])
    names = {path: (_REFERENCES / path.relative_to(top)).as_posix() for path in needed}
    found |= {alias: names[file] for alias, (file, _) in files.items()}
    return found, {names[path]: content for path, content in needed.items()}


def replay(folder: Path, runner: Runner, options: Options) -> Result:
    (choice,) = select(Query([folder.absolute() / CATALOGUE])).choices
    return runner.results([choice.variant()], options)[0]


def _live_stages(case: Case, variant: Variant) -> Iterator[StageModel]:
    views = {name: TensorSlice(tensor) for name, tensor in variant.tensors.items()}
    names = {**variant.values, **dict.fromkeys(variant.absent), **views}
    return (m for m, locate in case.stages if Scope(names, {}, locate).flag(m.when, ("when",)))


def _tensors(case: Case, frozen: Frozen) -> dict[str, Any]:
    """In their order, which decides each one's poison."""
    tensors = {name: _frozen(name, model, frozen) for name, model in case.model.tensors.items()}
    for name, model in case.model.tensors.items():
        for field, raw in model.fields.items():
            tensors[name]["fields"][field] = _frozen(f"{name}.{field}", field_model(raw), frozen)
    return tensors


def _frozen(name: str, model: Model, frozen: Frozen) -> dict[str, Any]:
    keys = dict(frozen.tensors.get(name, {"data": None, "prefill": None}))
    if all(name not in (key, key.partition(".")[0]) for key in frozen.expect):
        keys["tolerance"] = None
    return _updated(_dumped(model), keys)


def _dumped(model: Model, keys: set[str] | None = None) -> dict[str, Any]:
    return model.model_dump(include=keys, by_alias=True, exclude_unset=True)


def _updated(entry: dict[str, Any], keys: Mapping[str, object]) -> dict[str, Any]:
    """An empty value in `keys` removes the key."""
    return {key: value for key, value in (entry | dict(keys)).items() if keys.get(key, True)}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """PyYAML leaves the text 1e-5 unquoted, and a catalogue reads that as a number."""
        style = "'" if _AMBIGUOUS.match(data) else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        inline = not any(isinstance(item, dict) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, inline)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(list, _Dumper.represent_list)


def _yaml(entry: dict[str, Any], version: int) -> bytes:
    ordered = dict.fromkeys(("name", "description", "backend", "params")) | entry
    document = {"version": version, "cases": [ordered]}
    text = yaml.dump(
        document, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True
    )
    return text.encode()
