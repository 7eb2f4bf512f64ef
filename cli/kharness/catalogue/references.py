"""Tells a case's reference files from the modules that it imports."""

import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from kharness.catalogue.schema import CaseModel
from kharness.catalogue.scope import Locate
from kharness.core.errors import InputError, Place, shown


def may_be_module(name: str) -> bool:
    """Whether a value under `references` reads as a module's name."""
    return not name.lower().endswith(".py") and all(map(str.isidentifier, name.split(".")))


def reference_files(model: CaseModel, locate: Locate) -> Iterator[tuple[str, tuple[Path, Place]]]:
    """By alias. The references that are left out are modules to import."""
    for alias, name in model.references.items():
        folder = locate.folder(("references", alias))
        file, place = (folder / name).resolve(), locate(("references", alias))
        if file.is_file():
            yield alias, (file, place)
        elif not may_be_module(name):
            raise InputError(f"reference file '{shown(file)}' does not exist", place)
        elif (top := name.partition(".")[0]) not in sys.modules and not find_spec(top):
            hint = f"; the file is '{name}.py'" if (folder / f"{name}.py").is_file() else ""
            raise InputError(f"'{name}' is neither a file nor an installed module{hint}", place)
