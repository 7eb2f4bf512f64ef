"""The user's files that a worker opens for a variant. Kernels and headers are not among them."""

import os
import re
from pathlib import Path

from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError, Place, shown
from kharness.reference.needs import python_needs

_FILE_NAME = re.compile(rb"""["']([\w./-]+\.\w+)["']""")


class HostFiles:
    """Reads each file once."""

    def __init__(self) -> None:
        self._contents: dict[Path, bytes] = {}
        self._python: dict[tuple[Path, ...], list[Path]] = {}

    def of(self, variant: Variant) -> dict[Path, bytes]:
        """References, the modules that they import, files that those name beside them, and data."""
        references = tuple(file for file, _ in variant.references.values())
        if references not in self._python:
            self._python[references] = self._needed_by(references)
        return {file: self.read(file) for file in (*self._python[references], *variant.data_files)}

    def read(self, file: Path) -> bytes:
        if file not in self._contents:
            try:
                self._contents[file] = file.read_bytes()
            except OSError as error:
                raise InputError(f"cannot read: {error.strerror}", Place(shown(file))) from None
        return self._contents[file]

    def _needed_by(self, references: tuple[Path, ...]) -> list[Path]:
        for file in references:
            self.read(file)
        modules = python_needs(references, ()).modules
        named = {
            Path(os.path.normpath(module.parent / name.decode()))
            for module in modules
            for name in _FILE_NAME.findall(self.read(module))
            if not name.startswith(b"/")
        }
        return sorted({*modules, *filter(os.path.isfile, named)})
