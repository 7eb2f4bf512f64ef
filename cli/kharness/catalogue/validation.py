"""Applies defaults to a case and turns what the schema rejects into one clear message."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from kharness.catalogue import schema
from kharness.catalogue.document import KeyPath
from kharness.core.errors import InputError, Place, suggestion

M = TypeVar("M", bound=schema.Model)

_KEEPS_NULL = ("params", "args", "let")
_MODEL_UNDER: dict[object, type[schema.Model]] = {
    "tensors": schema.TensorModel,
    "stages": schema.StageModel,
    "xfail": schema.XfailModel,
    "params": schema.RangeModel,
    "domain": schema.RangeModel,
    "sets": schema.RangeModel,
    "data": schema.DataModel,
    "expect": schema.FileModel,
    "fields": schema.FieldModel,
    "tolerance": schema.ToleranceModel,
}
_WANTED = {
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "list_type": "a list",
    "string_type": "text",
    "int_type": "a number",
    "float_type": "a number",
    "bool_type": "true or false",
}


def merge(defaults: dict[str, Any], own: dict[str, Any], parent: str = "") -> dict[str, Any]:
    """Mappings merge key by key, null removes a key, and anything else replaces the default."""
    merged = dict(defaults)
    if not parent and (own.get("global") or own.get("groups")):
        merged.pop("global", None)
        merged.pop("groups", None)
    for name, value in own.items():
        if isinstance(value, dict):
            below = merged.get(name)
            merged[name] = merge(below if isinstance(below, dict) else {}, value, name)
        elif value is None and parent not in _KEEPS_NULL:
            merged.pop(name, None)
        else:
            merged[name] = value
    return merged


def validate(
    model: type[M],
    data: dict[str, Any],
    locate: Callable[[KeyPath], Place],
    beside: Sequence[str] = (),
) -> M:
    """`beside` are keys that may stand with the model's own, and have been taken out."""
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        errors = [(_path(error, data), error) for error in failure.errors()]
    # Each branch of a union complains; the one that got furthest is the one the user meant.
    path, error = max(errors, key=lambda e: (e[1]["type"] == "extra_forbidden", len(e[0])))
    if error["type"] == "extra_forbidden":
        raise InputError(_unknown_key(path, model, beside), locate(path))
    where = ".".join(str(part) for part in path if isinstance(part, str))
    if missing := [e["loc"][-1] for at, e in errors if at == path and e["type"] == "missing"]:
        raise InputError(f"'{where}' needs the key '{missing[0]}'", locate(path))
    wanted = dict.fromkeys(
        _WANTED.get(e["type"]) or e.get("ctx", {}).get("expected") or e["msg"]
        for at, e in errors
        if at == path
    )
    found = "empty" if error["input"] is None else f"{error['input']!r:.60}"
    raise InputError(f"'{where}' must be {' or '.join(wanted)}, not {found}", locate(path))


def _path(error: ErrorDetails, data: Any) -> KeyPath:
    """The error's location, without the names that pydantic gives to union branches."""
    path = []
    for part in error["loc"]:
        in_list = isinstance(data, list) and isinstance(part, int)
        if in_list or (isinstance(data, dict) and part in data):
            path.append(part)
            data = data[part]
    return tuple(path)


def _unknown_key(path: KeyPath, top: type[schema.Model], beside: Sequence[str]) -> str:
    name = str(path[-1])
    owner = path[2] if path[0] == "tensors" and len(path) > 3 else path[0]
    if owner == "fields" and len(path) > 5:
        owner = path[4]
    model = _MODEL_UNDER.get(owner, top) if len(path) > 1 else top
    if name.count(")") > name.count("("):
        return f"unknown key '{name}'; inside {{...}}, quote a value that holds a comma"
    known = [field.alias or key for key, field in model.model_fields.items()]
    if len(path) == 1:
        known += beside
    return f"unknown key '{name}'{suggestion(name, known)}"
