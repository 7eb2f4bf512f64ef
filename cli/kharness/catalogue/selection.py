"""From command-line paths and filters to the variants that they select."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kharness.catalogue.bases import NoCases, user_of
from kharness.catalogue.build_flags import BuildFlags
from kharness.catalogue.case import Case
from kharness.catalogue.consistency import unjudged
from kharness.catalogue.discovery import find_catalogues
from kharness.catalogue.faults import Faults
from kharness.catalogue.idle_flags import idle_flags
from kharness.catalogue.reader import read_catalogue
from kharness.catalogue.sweeps import admitted, combinations
from kharness.catalogue.variant import Params, Variant
from kharness.core.errors import InputError, Place, shown, suggestion
from kharness.core.files import real_path
from kharness.languages.files import SourceFiles


@dataclass
class Choice:
    """One variant of a case, not yet resolved."""

    case: Case
    params: Params
    allowance: int | None = field(default=None, compare=False)
    """If it has yet to be charged to its catalogue's budget."""

    @property
    def id(self) -> str:
        return self.case.variant_id(self.params)

    def variant(self) -> Variant:
        if self.allowance is None:
            return self.case.variant(self.params)
        with self.case.budget.at(self.case.place, self.allowance):
            variant = self.case.variant(self.params)
        self.allowance = None
        return variant


@dataclass(frozen=True)
class Query:
    paths: Sequence[str | Path]
    patterns: Sequence[str] = ()
    """Substrings, globs or whole ids; a variant must match one."""
    tags: Sequence[str] = ()
    settings: Params = field(default_factory=dict)
    source: Path | None = None
    flags: BuildFlags = field(default_factory=BuildFlags)
    project: Path = Path()
    """Where else to look for a catalogue that extends a file with no cases."""
    is_part: bool = False
    """Other queries have the same flags, so it cannot tell that nothing uses one."""


@dataclass(frozen=True)
class Selection:
    choices: list[Choice]
    left_out: int = 0
    """Variants that broke a `where` condition."""
    notes: tuple[str, ...] = ()
    """The cases and catalogues that have nothing to run, and flags that do nothing, in words."""
    catalogues: tuple[Path, ...] = ()
    """Every one that was read, with their bases."""

    @property
    def cases(self) -> list[Case]:
        return list(dict.fromkeys(choice.case for choice in self.choices))


class OnlyBases(InputError):
    """The files hold defaults for other catalogues, and nothing to run."""

    def __init__(self, base: Path, user: Path) -> None:
        message = f"this is a base, with no cases; {shown(user)} extends it"
        super().__init__(message, Place(shown(base)))


def _read(paths: Sequence[Path], query: Query, faults: Faults) -> tuple[list[Case], list[str]]:
    """The cases, and a note on each base that lies in a folder and is passed over."""
    files = SourceFiles()
    cases: list[Case] = []
    caseless: dict[Path, NoCases] = {}
    for path in paths:
        with faults.of(path):
            try:
                cases += read_catalogue(path, files)
            except NoCases as error:
                caseless[path] = error
    users = {base.resolve(): case.path for case in reversed(cases) for base in case.bases}
    named = {real_path(Path(given)) for given in query.paths}
    notes = []
    for path, refusal in caseless.items():
        with faults.of(path):
            user = users.get(path.resolve()) or user_of(path, [path.parent, query.project])
            if not user:
                raise InputError(
                    f"{refusal.message}, unless a catalogue extends this file; none here does",
                    refusal.place,
                )
            # A shell's *.yaml names a base along with its users, which may be the faulty ones.
            is_alone = path.resolve() in named - users.keys() or (not cases and path == paths[-1])
            if is_alone and not faults.found:
                raise OnlyBases(path, user)
            notes.append(f"{shown(path)} is not run, as it has no cases; {shown(user)} extends it")
    return cases, notes


def _adjusted(read: Iterable[Case], query: Query, faults: Faults) -> list[Case]:
    """The cases with the query's tags, settings, source and flags applied."""
    source = query.source and real_path(query.source)
    if source and SourceFiles().read(source) is None:
        raise InputError(f"--source: '{shown(source)}' does not exist")
    cases: dict[str, Case] = {}
    for case in read:
        if twin := cases.get(case.id):
            message = f"'{case.id}' is also the id of the case at {twin.place}; rename one"
            with faults.of(case.path):
                raise InputError(message, case.place)
            continue
        overrides = {n: v for n, v in query.settings.items() if n in case.parameters}
        cases[case.id] = replace(case, overrides=overrides, source=source, flags=query.flags)
    known = sorted({name for case in cases.values() for name in case.parameters})
    for name in query.settings:
        if name not in known and not faults.found:
            raise InputError(f"--set: no case has a parameter '{name}'{suggestion(name, known)}")
    return [c for c in cases.values() if not query.tags or set(query.tags) & set(c.model.tags)]


def select(query: Query, faults: Faults | None = None) -> Selection:
    """Expand and filter the sweeps. Selecting nothing is an error, unless `faults` explain it."""
    faults = faults or Faults()
    paths, passed_over = find_catalogues(query.paths, faults)
    read, bases = _read(paths, query, faults)
    swept = [Choice(*one) for one in combinations(_adjusted(read, query, faults), faults)]
    if query.patterns:
        ids = [choice.id for choice in swept]
        tests = {pattern: _matcher(pattern, ids) for pattern in query.patterns}
        for pattern, test in tests.items():
            if not any(map(test, ids)) and not faults.found:
                raise InputError(
                    f"no variant matches -k '{pattern}'; 'kharness list' shows the ids"
                )
        swept = [c for c, id in zip(swept, ids, strict=True) if any(t(id) for t in tests.values())]
    choices = admitted(swept, faults)
    if not choices and not faults.found:
        cause = "every variant breaks a 'where' condition" if swept else "no case has that --tag"
        raise InputError(f"nothing is selected: {cause}", swept[0].case.place if swept else None)
    running = {choice.case for choice in choices}
    emptied = dict.fromkeys(choice.case for choice in swept if choice.case not in running)
    notes = [
        f"{case.place}: {case.id} is not run: 'where' leaves it no variant" for case in emptied
    ]
    notes += [*passed_over, *bases]
    if not query.is_part:
        notes += idle_flags(choices)
    catalogues = dict.fromkeys([*paths, *(base for case in read for base in case.bases)])
    return Selection(choices, len(swept) - len(choices), tuple(notes), tuple(catalogues))


def _matcher(pattern: str, ids: list[str]) -> Callable[[str], object]:
    """A whole id selects only itself. Brackets are literal in a glob, as ids are full of them."""
    if pattern in ids:
        return pattern.__eq__
    return re.compile(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")).search


def require_references(cases: Iterable[Case]) -> None:
    """An output that nothing judges must not be able to pass."""
    for case in cases:
        for tensor, part in unjudged(case.model):
            message = f"output '{part}' of case '{case.name}' has no 'expect' or 'check'"
            raise InputError(message, case.locate(("tensors", tensor)))
