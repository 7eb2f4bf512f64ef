"""Keys that a case states, and that have no effect on its back end."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from kharness.catalogue.schema import CaseModel, StageModel
from kharness.catalogue.scope import Locate
from kharness.languages.embedded import is_host_file
from kharness.languages.language import Language


def ignored_keys(
    case: CaseModel, stages: Sequence[tuple[StageModel, Locate]], locate: Locate, language: Language
) -> Iterator[str]:
    """A warning for each. A case drops a default that is meant for others with `null`."""
    on_backend = f"has no effect with 'backend: {case.backend}'"
    for stage, at in stages:
        for key in language.ignored_keys:
            if key in stage.model_fields_set and _has_a_say(stage, key, language):
                yield f"{at((key,))}: '{key}' {on_backend}"
        may_be_host = ("$" in name or is_host_file(Path(name)) for name in stage.source)
        if stage.symbol and not any(may_be_host):
            yield f"{at(('symbol',))}: 'symbol' has no effect, as the source is no C or C++ file"
    for name, tensor in case.tensors.items():
        if tensor.filter != "nearest" and ("filter" in language.ignored_keys):
            yield f"{locate(('tensors', name, 'filter'))}: 'filter' {on_backend}; use sampler(...)"
        elif tensor.filter != "nearest" and tensor.storage == "buffer":
            yield f"{locate(('tensors', name, 'filter'))}: 'filter' has no effect on a buffer"


def _has_a_say(stage: StageModel, key: str, language: Language) -> bool:
    if key == "kernel":
        return stage.kernel != language.entry(stage.kernel or "")
    if key == "options":  # -I names a folder for any back end
        words = re.findall(
            r"""(?:"[^"]*"|'[^']*'|\S)+""", " ".join(stage.options).replace("-I ", "-I")
        )
        return not all(word.startswith("-I") for word in words)
    return bool(getattr(stage, key))
