"""The JSON Schema for editors: the validating model, plus what the reader does before it."""

from typing import Any

from kharness.catalogue.schema import CatalogueModel

_NULL = {"type": "null"}
_NOTES = ("description", "default")


def editor_schema() -> dict[str, Any]:
    schema = CatalogueModel.model_json_schema()
    for name, model in (("", schema), *schema["$defs"].items()):
        model.pop("title", None)
        # A mapping may be partial, as a case and the defaults each give some of its keys.
        if name == "RangeModel":
            model.pop("required")
        required = model.get("required", ()) if name else ("version", "cases")  # null is no value
        model["properties"] = {
            key: _removable(field, key not in required)
            for key, field in model["properties"].items()
        }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "kharness catalogue",
        **schema,
        "dependentRequired": {"cases": ["version"]},
        "patternProperties": {"^x-": {}},
    }


def _removable(field: dict[str, Any], optional: bool) -> dict[str, Any]:
    """Null removes a default, both for a whole key and for one entry of a mapping."""
    choices = field.get("anyOf") or [
        {k: v for k, v in field.items() if k not in (*_NOTES, "title")}
    ]
    for choice in choices:
        if isinstance(entry := choice.get("additionalProperties"), dict):
            choice["additionalProperties"] = _removable(entry, True)
    if optional and _NULL not in choices:
        choices.append(_NULL)
    notes = {key: field[key] for key in _NOTES if field.get(key) is not None}
    return notes | ({"anyOf": choices} if len(choices) > 1 else choices[0])
