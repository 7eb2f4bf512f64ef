"""What is wrong with each catalogue, for a command that goes on to the next one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kharness.core.errors import InputError


class Faults:
    def __init__(self, keeps_going: bool = False) -> None:
        self.keeps_going = keeps_going
        self.found: dict[Path, InputError] = {}
        """The first of each catalogue, by its absolute path."""

    @contextmanager
    def of(self, catalogue: Path) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not self.keeps_going:
                raise
            self.found.setdefault(catalogue.absolute(), error)
