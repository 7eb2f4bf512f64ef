"""The names that one variant's expressions see, each worked out when it is first needed."""

import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from kharness.catalogue.document import Document, KeyPath
from kharness.catalogue.expressions import evaluate, spell, substitute
from kharness.core.budget import spend
from kharness.core.errors import InputError, Place
from kharness.core.files import real_path
from kharness.tensors.layout import Shape

T = TypeVar("T")

_MOST_NESTED = 4  # definitions that are worked out inside one another, on Python's stack


class _PutOff(Exception):
    """Unwinds the stack, so that a long chain of definitions is worked out from its far end."""


class Locate:
    """Finds where the keys of one case or stage are written: in it, above it, or in a base."""

    def __init__(self, document: Document, *scopes: KeyPath) -> None:
        self._place = cache(lambda path: document.place(path, *scopes))
        self._holder = cache(lambda path: document.find(path, *scopes)[0])

    def __call__(self, path: KeyPath) -> Place:
        return self._place(path)

    def folder(self, path: KeyPath) -> Path:
        """Where a relative path under this key starts."""
        return self._holder(path).folder


class Scope(Mapping[str, Any]):
    """Every method takes the path of the catalogue key it evaluates, and blames that line."""

    def __init__(
        self, known: dict[str, Any], pending: Mapping[str, Callable[[], Any]], locate: Locate
    ) -> None:
        self.known, self.pending, self.locate = known, pending, locate
        self._resolving: dict[str, None] = {}
        """Each waits for the next."""
        self._put_off = 0

    def __getitem__(self, name: str) -> Any:
        if name not in self.known:
            if name in self._resolving:
                raise InputError(f"circular definition: {' -> '.join([*self._resolving, name])}")
            self._resolving[name] = None
            if len(self._resolving) == 1:
                self._resolve_all()
            elif len(self._resolving) > self._put_off + _MOST_NESTED:
                raise _PutOff
            else:
                self._resolve_last()
        return self.known[name]

    def _resolve_all(self) -> None:
        try:
            while self._resolving:
                self._put_off = len(self._resolving)
                try:
                    self._resolve_last()
                except _PutOff:
                    continue
        finally:
            self._resolving.clear()

    def _resolve_last(self) -> None:
        name = next(reversed(self._resolving))
        self.known[name] = self.pending[name]()
        self._resolving.popitem()

    def __contains__(self, name: object) -> bool:
        return name in self.known or name in self.pending

    def __iter__(self) -> Iterator[str]:
        return iter({**self.known, **self.pending})

    def __len__(self) -> int:
        return len({**self.known, **self.pending})

    def error(self, message: str, path: KeyPath) -> InputError:
        return InputError(message, self.locate(path))

    def at(self, path: KeyPath, function: Callable[..., T], *arguments: Any) -> T:
        """Call `function`, giving a place to any input error that has none."""
        try:
            return function(*arguments)
        except InputError as error:
            raise InputError(error.message, error.place or self.locate(path)) from None

    def value(self, raw: Any, path: KeyPath) -> Any:
        """Strings are expressions, at any depth of lists and mappings."""
        if isinstance(raw, list):
            return [self.value(item, (*path, index)) for index, item in enumerate(raw)]
        if isinstance(raw, dict):
            return {name: self.value(item, (*path, name)) for name, item in raw.items()}
        return self.at(path, evaluate, raw, self) if isinstance(raw, str) else raw

    def flag(self, raw: Any, path: KeyPath) -> bool:
        value = self.value(raw, path)
        if isinstance(value, str):
            raise self.error(f"'{raw}' is the text '{value}', not true or false", path)
        return bool(value)

    def number(self, raw: Any, path: KeyPath) -> float | None:
        value = self.value(raw, path)
        if value is not None and not isinstance(value, int | float):
            raise self.error(f"'{path[-1]}' must be a number, not {value!r}", path)
        if isinstance(value, int) and abs(value) > sys.float_info.max:
            raise self.error(f"'{path[-1]}' is too large for any type of number", path)
        return value

    def sizes(self, raw: Any, path: KeyPath, least: int = 1) -> Shape:
        return self.whole(self.value(raw, path), path, least)

    def whole(self, value: Any, path: KeyPath, least: int) -> Shape:
        """One or several whole numbers of at least `least`."""
        items = value if isinstance(value, list | tuple) else [value]
        for item in items:
            is_whole = isinstance(item, int) or (isinstance(item, float) and item.is_integer())
            if not is_whole or item < least:
                wanted = f"whole numbers of at least {least}"
                found = f"the text '{item}'" if isinstance(item, str) else spell(value)
                raise self.error(f"'{path[-1]}' needs {wanted}, not {found}", path)
        return tuple(map(int, items))

    def substituted(self, raw: str, path: KeyPath) -> Any:
        return self.at(path, substitute, raw, self) if "$" in raw else raw

    def text(self, raw: str, path: KeyPath) -> str:
        return spell(self.substituted(raw, path))

    def file(self, raw: str, path: KeyPath) -> Path:
        """The absolute path that a text names, from the catalogue that holds the key."""
        return self.at(path, resolved, self.locate.folder(path), self.text(raw, path))


@lru_cache(256)
def resolved(folder: Path, name: str) -> Path:
    spend(20 + len(name) * 4)
    return real_path(folder / name)
