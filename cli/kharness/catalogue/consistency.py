"""Checks a case's tensors and Python, as far as that needs no parameter values and runs nothing."""

import builtins
from collections.abc import Iterator

from kharness.catalogue.checks import CHECKS
from kharness.catalogue.document import KeyPath
from kharness.catalogue.expressions import CONSTANTS, parse
from kharness.catalogue.operations import HELPERS
from kharness.catalogue.schema import CaseModel, FieldModel, ToleranceModel, ValuesModel
from kharness.catalogue.scope import Locate
from kharness.core.budget import spend
from kharness.core.errors import InputError, Place, suggestion


def require(model: object, keys: tuple[str, ...], owner: str, place: Place) -> None:
    for key in keys:
        if getattr(model, key) in (None, "", {}):
            raise InputError(f"{owner} needs '{key}'", place)


def check_tensors(model: CaseModel, locate: Locate) -> None:
    roles: dict[str, str] = {}
    for name, tensor in model.tensors.items():
        path = ("tensors", name)
        require(
            tensor,
            ("shape",) if tensor.fields else ("shape", "dtype"),
            f"tensor '{name}'",
            locate(path),
        )
        if tensor.fields and tensor.dtype:
            raise InputError(
                "a struct has 'fields' in the place of 'dtype'", locate((*path, "dtype"))
            )
        if tensor.itemsize is not None and not tensor.fields:
            raise InputError(
                "'itemsize' is for a struct, with 'fields'", locate((*path, "itemsize"))
            )
        for field, raw in tensor.fields.items():
            place = locate((*path, "fields", field))
            if not field.isidentifier():
                raise InputError(f"'{field}' cannot name a field; write qs: int8[32]", place)
            if isinstance(raw, FieldModel):
                require(raw, ("dtype",), f"field '{field}'", place)
        roles |= dict.fromkeys([name, *(f"{name}.{field}" for field in tensor.fields)], tensor.role)
    for key, names in (("expect", model.expect), ("check", model.check)):
        for name in names:
            place = locate((key, name))
            if name not in roles:
                hint = suggestion(name, roles)
                if key == "check" and name in CHECKS:
                    hint = "; 'checks' turns checks off"
                raise InputError(f"'{name}' is not a tensor{hint}", place)
            if roles[name] == "input":
                raise InputError(f"'{name}' is an input; give it 'role: output' to check it", place)
    if not any(tensor.role in ("output", "inout") for tensor in model.tensors.values()):
        raise InputError("no tensor has 'role: output' or 'role: inout'", locate(("tensors",)))


def unjudged(model: CaseModel) -> Iterator[tuple[str, str]]:
    """The outputs, or their fields, that have no `expect` and no `check`; each after its tensor."""
    stated = {*model.expect, *model.check}
    for name, tensor in model.tensors.items():
        if tensor.role in ("output", "inout") and name not in stated:
            fields = [f"{name}.{field}" for field in tensor.fields]
            parts = [name] if stated.isdisjoint(fields) else fields
            yield from ((name, part) for part in parts if part not in stated)


def check_python(model: CaseModel, locate: Locate) -> None:
    """Find syntax errors and unknown names."""
    known = {*model.params, *model.let, *model.references, *CONSTANTS, *HELPERS, "np"}
    known |= {name for one in model.sets for name in one}
    for name, tensor in model.tensors.items():
        for path, values in _holders(model, name):
            if len(path) > 2 and tensor.role in ("input", "inout"):
                known.add(name)  # its earlier fields
            for key in ("data", "prefill"):
                if isinstance(text := getattr(values, key), str):
                    _check_names(text, known | {"rng", "shape"}, locate((*path, key)))
        if tensor.role in ("input", "inout"):
            known.add(name)
    for name, raw in model.expect.items():
        if isinstance(raw, str):
            _check_names(raw, known, locate(("expect", name)))
        known.add(name.partition(".")[0] if name not in model.tensors else name)
    for name, text in model.check.items():
        place = locate(("check", name))
        _check_names(text, known | {*model.tensors, "before"}, place)
        if (own := name if name in model.tensors else name.partition(".")[0]) not in parse(
            text
        ).names:
            raise InputError(f"the check of '{name}' never looks at '{own}'", place)
    for name in model.tensors:
        for path, values in _holders(model, name):
            if isinstance(values.tolerance, ToleranceModel) and values.tolerance.bound:
                place = locate((*path, "tolerance", "bound"))
                _check_names(values.tolerance.bound, known | {"expected", "eps"}, place)


def _holders(model: CaseModel, name: str) -> Iterator[tuple[KeyPath, ValuesModel]]:
    """A tensor, and those of its fields that have keys."""
    tensor, path = model.tensors[name], ("tensors", name)
    yield path, tensor
    for field, raw in tensor.fields.items():
        if isinstance(raw, FieldModel):
            yield (*path, "fields", field), raw


def _check_names(text: str, known: set[str], place: Place) -> None:
    spend(len(text) + len(known) // 16, place)
    try:
        unknown = sorted(parse(text).names - known - vars(builtins).keys())
    except InputError as error:
        raise InputError(error.message, place) from None
    if unknown:
        raise InputError(
            f"unknown name '{unknown[0]}'{suggestion(unknown[0], sorted(known))}", place
        )
