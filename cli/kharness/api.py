"""The Python API. Import its names from `kharness`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from kharness.catalogue.build_flags import BuildFlags
from kharness.catalogue.selection import Query, require_references, select
from kharness.catalogue.settings import parse_setting, setting
from kharness.core.errors import InputError as InputError
from kharness.core.errors import Place as Place
from kharness.core.options import Options
from kharness.core.results import Exit as Exit
from kharness.core.results import Finding as Finding
from kharness.core.results import Kind as Kind
from kharness.core.results import Result as Result
from kharness.core.results import Run as Run
from kharness.core.results import Status as Status
from kharness.execution.runner import Runner, checked_remote, pool_of, usual_jobs
from kharness.report.formats import render as render
from kharness.report.gate import account, one_line
from kharness.report.json_reader import read_results as read_results

Location = str | PathLike[str]
Words = str | Sequence[str]


def run(
    *paths: Location,
    k: Words = (),
    tags: Words = (),
    params: Mapping[str, Any] | None = None,
    source: Location | None = None,
    defines: Words = (),
    options: Words = (),
    devices: Words = (),
    seed: int = Options.seed,
    timeout: float = Options.timeout,
    sanitize: bool = False,
    jobs: int | None = None,
    fail_on_skip: bool = False,
    remote: str | None = None,
) -> Run:
    """Run catalogues as `kharness run` does, printing nothing. `params` is its `--set`.

    Each of `defines` is `NAME` or `NAME=VALUE`, as after -D.
    A wrong kernel is a result; a wrong catalogue or an empty selection raises InputError.
    """
    if not timeout > 0 or (jobs is not None and jobs < 1):
        raise InputError("'timeout' and 'jobs' must be above 0")
    flags = BuildFlags.parse(_words(defines), _words(options))
    selection = select(replace(_query(paths, k, tags, params, source), flags=flags))
    require_references(selection.cases)
    terms = Options(seed=seed, devices=_words(devices), timeout=timeout, sanitize=sanitize)
    terms = replace(terms, remote=checked_remote(remote, sanitize))
    with Runner(pool_of(jobs, usual_jobs(terms.remote))) as runner:
        finished = runner.run(selection, terms)
    if finished.interrupted:
        raise KeyboardInterrupt
    return replace(finished, fail_on_skip=fail_on_skip)


def variant_ids(
    *paths: Location, k: Words = (), tags: Words = (), params: Mapping[str, Any] | None = None
) -> list[str]:
    """The ids that `kharness list` prints. No device is opened and no reference is run."""
    return [choice.id for choice in select(_query(paths, k, tags, params, None)).choices]


def describe(result: Result) -> str:
    """A result in words: its findings, their diagnosis and the command that repeats it."""
    lines = [f"{result.status.upper()} {one_line(result.id)}", *account(result).split("\n")]
    return "\n  ".join(lines)


def _query(
    paths: Sequence[Location],
    k: Words,
    tags: Words,
    params: Mapping[str, Any] | None,
    source: Location | None,
) -> Query:
    if not paths:
        raise InputError("give at least one catalogue or folder")
    settings = {name: _checked(name, value) for name, value in (params or {}).items()}
    file = None if source is None else Path(source)
    return Query(list(map(Path, paths)), _words(k), _words(tags), settings, file)


def _checked(name: str, value: Any) -> Any:
    """Through the text of `--set`, so that a result's rerun command means the same."""
    sweep = list(value) if isinstance(value, list | tuple | range) else [value]
    if not sweep:
        raise InputError(f"parameter '{name}' needs at least one value")
    return [one for item in sweep for one in _as_list(parse_setting(setting(name, item))[1])]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _words(given: Words) -> tuple[str, ...]:
    if isinstance(given, Mapping):  # its values would be lost
        raise InputError(f"give one string or several, not a mapping: {given}")
    return (given,) if isinstance(given, str) else tuple(given)
