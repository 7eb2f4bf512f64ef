"""Tells a case's reference files from the modules that it imports."""

import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from kharness.catalogue.schema import CaseModel
from kharness.catalogue.scope import Locate, resolved
from kharness.core.budget import bounded
from kharness.core.errors import InputError, Place, shown
from kharness.core.files import is_file
from kharness.core.limits import Limit


def may_be_module(name: str) -> bool:
    """Whether a value under `references` reads as a module's name."""
    return not name.lower().endswith(".py") and all(map(str.isidentifier, name.split(".")))


def reference_files(model: CaseModel, locate: Locate) -> Iterator[tuple[str, tuple[Path, Place]]]:
    """By alias. The references that are left out are modules to import."""
    for alias, name in model.references.items():
        folder = locate.folder(("references", alias))
        place = locate(("references", alias))
        with bounded(place):
            file = resolved(folder, name)
        if is_file(file):
            Limit.MAX_FILE_BYTES.enforce(file.stat().st_size, f"'{name}' has {{}} bytes", place)
            yield alias, (file, place)
        elif not may_be_module(name):
            raise InputError(f"reference file '{shown(file)}' does not exist", place)
        elif (top := name.partition(".")[0]) not in sys.modules and not find_spec(top):
            hint = f"; the file is '{name}.py'" if is_file(folder / f"{name}.py") else ""
            raise InputError(f"'{name}' is neither a file nor an installed module{hint}", place)
