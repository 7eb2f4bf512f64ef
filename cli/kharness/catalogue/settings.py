"""`NAME=VALUE`, as `--set` takes it and as rerun commands print it."""

import json
from typing import Any

from kharness.catalogue.document import parse_document
from kharness.catalogue.expressions import spell
from kharness.core.errors import InputError


def parse_setting(text: str) -> tuple[str, Any]:
    """The value is YAML, so a list is a sweep."""
    name, _, raw = text.partition("=")
    if not name or not raw:
        raise InputError(f"--set needs NAME=VALUE, not '{text}'")
    try:
        value = parse_document(raw, "--set").data
    except InputError as error:
        raise InputError(f"--set {text}: {error.message}") from None
    if isinstance(value, dict) or value == []:
        raise InputError(f"--set {text}: give one value, or a list such as {name}=[1,2]")
    return name.strip(), value


def setting(name: str, value: Any) -> str:
    """The text that `parse_setting` reads as this one value."""
    return f"{name}={_yaml([value] if isinstance(value, list) else value)}"


def _yaml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, str):
        plain = value.isidentifier() and value.lower() not in ("true", "false", "null")
        return value if plain else json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return spell(value).replace("inf", ".inf").replace("nan", ".nan")
