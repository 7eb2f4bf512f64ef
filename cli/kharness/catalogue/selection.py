"""From command-line paths and filters to the variants that they select."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kharness.catalogue.case import Case
from kharness.catalogue.discovery import find_catalogues
from kharness.catalogue.reader import read_catalogue
from kharness.catalogue.variant import Params, Variant
from kharness.core.errors import InputError, shown, suggestion
from kharness.languages.files import SourceFiles


@dataclass(frozen=True)
class Choice:
    """One variant of a case, not yet resolved."""

    case: Case
    params: Params

    @property
    def id(self) -> str:
        return self.case.variant_id(self.params)

    def variant(self) -> Variant:
        return self.case.variant(self.params)


@dataclass(frozen=True)
class Query:
    paths: Sequence[str | Path]
    patterns: Sequence[str] = ()
    """Substrings, globs or whole ids; a variant must match one."""
    tags: Sequence[str] = ()
    settings: Params = field(default_factory=dict)
    source: Path | None = None


@dataclass(frozen=True)
class Selection:
    choices: list[Choice]
    left_out: int = 0
    """Variants that broke a `where` condition."""
    notes: tuple[str, ...] = ()
    """The cases and catalogues that have nothing to run, in words."""
    catalogues: tuple[Path, ...] = ()

    @property
    def cases(self) -> list[Case]:
        return list(dict.fromkeys(choice.case for choice in self.choices))


def _cases(paths: Iterable[Path], query: Query) -> list[Case]:
    """The cases of the catalogues, with the query's tags, settings and source applied."""
    files = SourceFiles()
    source = query.source and query.source.resolve()
    if source and files.read(source) is None:
        raise InputError(f"--source: '{shown(source)}' does not exist")
    cases: dict[str, Case] = {}
    for path in paths:
        for case in read_catalogue(path, files):
            if twin := cases.get(case.id):
                message = f"'{case.id}' is also the id of the case at {twin.place}; rename one"
                raise InputError(message, case.place)
            overrides = {n: v for n, v in query.settings.items() if n in case.parameters}
            cases[case.id] = replace(case, overrides=overrides, source=source)
    known = sorted({name for case in cases.values() for name in case.parameters})
    for name in query.settings:
        if name not in known:
            raise InputError(f"--set: no case has a parameter '{name}'{suggestion(name, known)}")
    return [c for c in cases.values() if not query.tags or set(query.tags) & set(c.model.tags)]


def select(query: Query) -> Selection:
    """Expand and filter the sweeps. Selecting nothing is an error."""
    paths, passed_over = find_catalogues(query.paths)
    swept = [Choice(case, params) for case in _cases(paths, query) for params in case.sweep()]
    if query.patterns:
        ids = [choice.id for choice in swept]
        tests = {pattern: _matcher(pattern, ids) for pattern in query.patterns}
        for pattern, test in tests.items():
            if not any(map(test, ids)):
                raise InputError(
                    f"no variant matches -k '{pattern}'; 'kharness list' shows the ids"
                )
        swept = [c for c, id in zip(swept, ids, strict=True) if any(t(id) for t in tests.values())]
    choices = [choice for choice in swept if choice.case.admits(choice.params)]
    if not choices:
        cause = "every variant breaks a 'where' condition" if swept else "no case has that --tag"
        raise InputError(f"nothing is selected: {cause}", swept[0].case.place if swept else None)
    running = {choice.case for choice in choices}
    emptied = dict.fromkeys(choice.case for choice in swept if choice.case not in running)
    notes = [
        f"{case.place}: {case.id} is not run: 'where' leaves it no variant" for case in emptied
    ]
    notes += passed_over
    return Selection(choices, len(swept) - len(choices), tuple(notes), tuple(paths))


def _matcher(pattern: str, ids: list[str]) -> Callable[[str], object]:
    """A whole id selects only itself. Brackets are literal in a glob, as ids are full of them."""
    if pattern in ids:
        return pattern.__eq__
    return re.compile(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")).search


def require_references(cases: Iterable[Case]) -> None:
    """An output that nothing judges must not be able to pass."""
    for case in cases:
        for name, tensor in case.model.tensors.items():
            if tensor.role in ("output", "inout") and name not in case.model.expect:
                message = f"output '{name}' of case '{case.name}' has no 'expect'"
                raise InputError(message, case.locate(("tensors", name)))
