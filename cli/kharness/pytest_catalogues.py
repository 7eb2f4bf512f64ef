"""Catalogues as pytest tests. A test that has no result yet runs its next neighbours too."""

import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import pytest

from kharness.api import describe
from kharness.catalogue.build_flags import BuildFlags
from kharness.catalogue.discovery import hidden_files, is_yaml, looks_like_catalogue
from kharness.catalogue.expressions import spell
from kharness.catalogue.idle_flags import idle_flags
from kharness.catalogue.selection import (
    Choice,
    OnlyBases,
    Query,
    Selection,
    require_references,
    select,
)
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.core.results import Result, Status
from kharness.execution.runner import Runner, checked_remote, pool_of, usual_jobs
from kharness.report.gate import one_line
from kharness.report.text import printable

_MOST_AT_ONCE = 256


class Catalogues:
    """The hooks, and the workers that the tests of one process share."""

    def __init__(self, config: pytest.Config) -> None:
        given = self.given = config.option
        timeout = Options.timeout if given.kharness_timeout is None else given.kharness_timeout
        if not timeout > 0 or (given.kharness_jobs is not None and given.kharness_jobs < 1):
            raise pytest.UsageError("--kharness-timeout and --kharness-jobs must be above 0")
        try:
            self.flags = BuildFlags.parse(given.kharness_define, given.kharness_options)
            remote = checked_remote(given.kharness_remote, given.kharness_sanitize)
        except InputError as error:
            raise pytest.UsageError(printable(str(error))) from None
        self.options = Options(
            seed=given.kharness_seed,
            devices=tuple(given.kharness_device),
            timeout=timeout,
            sanitize=given.kharness_sanitize,
            remote=remote,
        )
        self.distributed = hasattr(config, "workerinput")
        self.pool = pool_of(given.kharness_jobs, 1 if self.distributed else usual_jobs(remote))
        self._results: dict[VariantTest, Result] = {}
        self._places: dict[pytest.Item, int] = {}
        self._ran = self._skipped = False

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> "Catalogue | None":
        is_named = parent.session.isinitpath(file_path)
        if is_yaml(file_path) and (is_named or looks_like_catalogue(file_path)):
            return Catalogue.from_parent(parent, path=file_path, plugin=self)
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_ignore_collect(
        self, collection_path: Path, config: pytest.Config
    ) -> Generator[None, bool | None, bool | None]:
        """Name the catalogues in folders such as `build`, which pytest skips without a word."""
        ignored = yield
        if ignored and any(map(collection_path.match, config.getini("norecursedirs"))):
            with suppress(InputError):
                for file in filter(looks_like_catalogue, hidden_files(collection_path)):
                    _warn(f"{file} is not run, as its folder is in norecursedirs")
        return ignored

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Show a skip at the case's line, and not at this plugin's."""
        report = yield
        if isinstance(item, VariantTest) and isinstance(report.longrepr, tuple):
            report.longrepr = str(item.path), item.choice.case.place.line, report.longrepr[2]
        return report

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for warning in idle_flags([t.choice for t in session.items if isinstance(t, VariantTest)]):
            _warn(warning)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        skipped = report.skipped and not hasattr(report, "wasxfail")
        self._ran |= report.when == "call" and not skipped
        self._skipped |= skipped and ("kharness", "variant") in map(tuple, report.user_properties)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Skips alone are not green, as they are not on the command line."""
        if self._skipped and not self._ran and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_unconfigure(self) -> None:
        self.pool.close()

    def result_of(self, test: "VariantTest") -> Result:
        """Each result is handed out once, so a test that is run again runs its kernel again."""
        while test not in self._results:
            neighbours = takewhile(lambda item: item.parent is test.parent, self._after(test))
            waiting = (n for n in neighbours if isinstance(n, VariantTest))
            others = (n for n in waiting if n is not test and n not in self._results)
            self._run([test, *islice(others, _MOST_AT_ONCE - 1)])
        return self._results.pop(test)

    def _run(self, tests: Sequence["VariantTest"]) -> None:
        by_id = {test.choice.id: test for test in tests}
        first = tests[0].choice.id
        failed = answered = False

        def enough(result: Result) -> bool:
            nonlocal failed, answered
            failed |= result.status.is_red
            answered |= result.id == first
            return self.given.maxfail == 1 and failed and answered

        selection = Selection([test.choice for test in by_id.values()])
        # xdist hands out a few tests at a time, so each failure would be a group of its own.
        run = Runner(self.pool).run(
            selection, self.options, enough, asks_again=lambda result: not self.distributed
        )
        if run.interrupted:
            raise KeyboardInterrupt
        self._results |= {by_id[result.id]: result for result in run.results}

    def _after(self, test: pytest.Item) -> Iterator[pytest.Item]:
        """The tests that this process is going to run next."""
        items = test.session.items
        if self.distributed:
            return (items[index] for index in _assigned_by_xdist(test.config))
        if test not in self._places:
            self._places = {item: index for index, item in enumerate(items)}
        return islice(items, self._places[test] + 1, None)


def _warn(message: str) -> None:
    """As an error, which a project's filters may make of it, it would stop the collection."""
    with warnings.catch_warnings(action="always"):
        warnings.warn(printable(message), stacklevel=1)


def _assigned_by_xdist(config: pytest.Config) -> list[int]:
    """xdist has no hook for a worker's queue. If it cannot be read, variants run one by one."""
    plugins: list[Any] = list(config.pluginmanager.get_plugins())
    try:
        worker = next(plugin for plugin in plugins if type(plugin).__name__ == "WorkerInteractor")
        with worker.torun.lock() as queue:
            return [index for index in (worker.nextitem_index, *queue) if isinstance(index, int)]
    except (StopIteration, AttributeError):
        return []


class Catalogue(pytest.File):
    def __init__(self, *, plugin: Catalogues, **node: Any) -> None:
        super().__init__(**node)
        self.plugin = plugin

    def collect(self) -> Iterator["VariantTest"]:
        try:
            query = Query(
                [self.path], flags=self.plugin.flags, project=self.config.rootpath, is_part=True
            )
            selection = select(query)
            require_references(selection.cases)
            for choice in selection.choices:
                choice.variant()
        except OnlyBases as error:
            if self.session.isinitpath(self.path):
                raise self.CollectError(printable(str(error))) from None
            _warn(str(error))
            return
        except InputError as error:
            raise self.CollectError(printable(str(error))) from None
        for note in selection.notes:
            _warn(note)
        for choice in selection.choices:
            name = one_line(choice.id.partition("/")[2])
            yield VariantTest.from_parent(self, name=name, choice=choice, plugin=self.plugin)


class VariantTest(pytest.Item):
    def __init__(self, *, choice: Choice, plugin: Catalogues, **node: Any) -> None:
        super().__init__(**node)
        self.choice, self.plugin = choice, plugin
        self.user_properties.append(("kharness", "variant"))
        # pytest's -k cannot spell '=' or ','.
        self.extra_keyword_matches |= {f"[{n}:{spell(v)}]" for n, v in choice.params.items()}
        self.extra_keyword_matches |= set(choice.case.model.tags)

    def setup(self) -> None:
        """A wrong reference is an error, as a wrong fixture is."""
        self.result = self.plugin.result_of(self)
        if self.result.status is Status.ERROR:
            pytest.fail(describe(self.result), pytrace=False)

    def runtest(self) -> None:
        result, reason = self.result, printable(self.result.reason or "")
        for warning in result.warnings:
            self.warn(UserWarning(printable(warning)))
        if result.status is Status.XFAIL:
            pytest.xfail(reason)
        if result.status is Status.SKIP and not self.plugin.given.kharness_fail_on_skip:
            pytest.skip(reason)
        if result.status is not Status.PASS:
            pytest.fail(describe(result), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.choice.case.place.line - 1, one_line(self.choice.id)
