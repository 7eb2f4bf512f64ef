"""The text of a new catalogue for a source."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from kharness.catalogue.checks import FORMAT_VERSION
from kharness.catalogue.placeholders import PLACEHOLDER
from kharness.core.errors import InputError, Place, shown
from kharness.devices.protocol import DeviceRequest
from kharness.languages.includes import Request
from kharness.languages.program import Unit
from kharness.languages.registry import backend_for, language_of
from kharness.tools.init.analysis import analyse
from kharness.tools.init.choice import chosen_entries
from kharness.tools.init.compiler import Compiler
from kharness.tools.init.draft import Draft
from kharness.tools.init.settling import Setting
from kharness.tools.init.yaml_text import scalar, section


@dataclass(frozen=True)
class Order:
    """What the user has said."""

    request: Request
    defines: Mapping[str, str]
    options: tuple[str, ...]
    kernels: Sequence[str]
    devices: tuple[str, ...]


def draft_catalogue(order: Order, unit: Unit, folder: Path) -> str:
    """`folder` is where the catalogue will be: its paths are relative to that."""
    backend = backend_for(unit.text)
    language = language_of(backend)
    with closing(Compiler(DeviceRequest(backend, order.devices))) as compiler:
        setting = Setting(language, compiler, order.defines, {}, order.options).asked_about(unit)
        chosen = chosen_entries(setting, unit, order.kernels)
        analyses = [analyse(setting, unit, name, entry) for name, entry in chosen.items()]
    lines = [
        f"# Replace each {PLACEHOLDER}, look over the rest, then: kharness run <this file>",
        f"version: {FORMAT_VERSION}",
        f"backend: {backend}",
        *_sources(order, folder),
        *language.draft_source_keys(unit),
        "",
        "cases:",
    ]
    for found in analyses:
        draft = Draft(found, language)
        if not draft.tensors:
            message = f"'{found.name}' takes no buffer or image, so there is nothing to check"
            if found.doubt:
                message += f"\nno compiler has confirmed its arguments: {found.doubt}"
            raise InputError(message, Place(shown(order.request.path)))
        first, *rest = draft.lines()
        lines += [f"  - {first}", *(f"    {line}" for line in rest), ""]
    return "\n".join(lines)


def _sources(order: Order, folder: Path) -> Iterator[str]:
    def literal(text: str) -> str:
        return scalar(text.replace("$", "$$"))

    def listed(paths: Sequence[Path]) -> list[str]:
        return [f"- {literal(os.path.relpath(path, folder))}" for path in paths]

    request = order.request
    if request.before:
        yield from section("source", "", listed(request.paths))
    else:
        yield f"source: {literal(os.path.relpath(request.path, folder))}"
    if request.symbol:
        yield f"symbol: {literal(request.symbol)}"
    yield from section("includes", "", listed(request.folders))
    if order.options:
        yield f"options: {literal(shlex.join(order.options))}"
    defines = (f"{scalar(head)}: {literal(value)}" for head, value in order.defines.items())
    yield from section("defines", "", defines)
