"""The text of a new catalogue for a source file."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kharness.catalogue.checks import FORMAT_VERSION
from kharness.catalogue.placeholders import PLACEHOLDER
from kharness.core.errors import InputError, Place, shown
from kharness.languages.includes import Request
from kharness.languages.program import Unit
from kharness.languages.registry import LANGUAGES, backend_for
from kharness.tools.init.analysis import analyse
from kharness.tools.init.draft import Draft, scalar


def draft_catalogue(
    request: Request, unit: Unit, defines: Mapping[str, str], kernels: Sequence[str], folder: Path
) -> str:
    """`folder` is where the catalogue will be: its paths are relative to that."""
    backend = backend_for(unit.text)
    language = LANGUAGES[backend]
    analyses = analyse(language, unit, defines, kernels)
    lines = [
        f"# Replace each {PLACEHOLDER}, look over the guesses, then: kharness run <this file>",
        f"version: {FORMAT_VERSION}",
        f"backend: {backend}",
        *_sources(request, defines, folder),
        *language.draft_source_keys(unit),
        "",
        "cases:",
    ]
    for found in analyses:
        draft = Draft(found, language)
        if not draft.tensors:
            message = f"'{found.name}' takes no buffer or image, so there is nothing to check"
            raise InputError(message, Place(shown(request.path)))
        first, *rest = draft.lines()
        lines += [f"  - {first}", *(f"    {line}" for line in rest), ""]
    return "\n".join(lines)


def _sources(request: Request, defines: Mapping[str, str], folder: Path) -> Iterator[str]:
    def literal(text: str) -> str:
        return scalar(text.replace("$", "$$"))

    yield f"source: {literal(os.path.relpath(request.path, folder))}"
    if request.symbol:
        yield f"symbol: {literal(request.symbol)}"
    if request.folders:
        yield "includes:"
        yield from (f"  - {literal(os.path.relpath(one, folder))}" for one in request.folders)
    if defines:
        yield "defines:"
        yield from (f"  {scalar(head)}: {literal(value)}" for head, value in defines.items())
