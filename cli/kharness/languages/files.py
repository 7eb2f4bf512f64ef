"""Reads source files, and keeps the units that were made of them."""

from collections.abc import Hashable, Mapping
from pathlib import Path

from kharness.core.budget import bounded
from kharness.core.errors import InputError, Place, shown
from kharness.core.files import read_bounded
from kharness.languages.includes import Request, splice
from kharness.languages.program import Unit


class SourceFiles:
    """The files on disk. Override `read` to take sources from elsewhere."""

    def __init__(self) -> None:
        self._units: dict[Hashable, Unit] = {}
        self._deciding: dict[Request, set[str]] = {}
        """The macros that have had a say in which files a request includes."""

    def read(self, path: Path) -> bytes | None:
        """The content of an absolute path, or None if there is no such file."""
        try:
            return read_bounded(path)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except OSError as error:
            raise InputError(f"cannot read: {error.strerror}", Place(shown(path))) from None

    def located(self, request: Request) -> Request:
        """The request, with the names that its files and folders have here."""
        return request

    def unit(self, request: Request, macros: Mapping[str, str]) -> Unit:
        """`macros` are those from the host. Variants share a unit unless one of them matters."""
        request = self.located(request)
        deciding = self._deciding.setdefault(request, set())

        def key() -> Hashable:
            relevant = (
                (head, value)
                for head, value in macros.items()
                if head.partition("(")[0] in deciding or "__has_include" in value or "once" in value
            )
            return request, frozenset(relevant)

        if key() not in self._units:
            with bounded(None):
                unit, consulted = splice(request, macros, self.read)
            deciding |= consulted
            self._units[key()] = unit
        return self._units[key()]
