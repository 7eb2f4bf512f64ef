"""From command-line paths and filters to the variants that they select."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kharness.catalogue.case import Case
from kharness.catalogue.reader import read_catalogue
from kharness.catalogue.variant import Params, Variant
from kharness.core.errors import InputError, Place, shown, suggestion
from kharness.languages.files import SourceFiles

_PACKAGE = Path(__file__).resolve().parents[1]
BUNDLED_PREFIX = "bundled:"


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

    @property
    def cases(self) -> list[Case]:
        return list(dict.fromkeys(choice.case for choice in self.choices))


def bundled_cases() -> Path:
    """The folder of catalogues that ship with kharness, installed or in a checkout."""
    installed = _PACKAGE / "bundled" / "cases"
    return installed if installed.is_dir() else _PACKAGE.parents[1] / "cases"


def find_catalogues(paths: Iterable[str | Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for given in map(str, paths):
        path = Path(given)
        if given.startswith(BUNDLED_PREFIX):
            name = given.removeprefix(BUNDLED_PREFIX).removesuffix(".yaml")
            path = bundled_cases() / (f"{name}.yaml" if name else "")
        if not path.exists():
            bundled = [file.stem for file in bundled_cases().glob("*.yaml")]
            hint = f"; the bundled one is '{BUNDLED_PREFIX}{path.stem}'" * (path.stem in bundled)
            raise InputError(f"no such file or folder{hint}", Place(given))
        files = _below(path) if path.is_dir() else [path]
        if not files:
            raise InputError("the folder holds no .yaml or .yml file", Place(given))
        found.update({file.resolve(): file for file in files})
    return list(found.values())


def _below(folder: Path) -> list[Path]:
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".yaml", ".yml")
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )


def load_cases(query: Query, files: SourceFiles | None = None) -> list[Case]:
    """The cases of the query's catalogues, with its tags, settings and source applied."""
    files = files or SourceFiles()
    source = query.source and query.source.resolve()
    if source and files.read(source) is None:
        raise InputError(f"--source: '{shown(source)}' does not exist")
    cases: dict[str, Case] = {}
    for path in find_catalogues(query.paths):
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


def select(query: Query, files: SourceFiles | None = None) -> Selection:
    """Expand and filter the sweeps. Selecting nothing is an error."""
    swept = [Choice(case, params) for case in load_cases(query, files) for params in case.sweep()]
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
    return Selection(choices, len(swept) - len(choices))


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
