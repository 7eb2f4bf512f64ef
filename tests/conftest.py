"""Tests run on real runtimes. A missing one fails them: nothing here skips."""

import pytest
from support import Project

from kharness.runner import Runner


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KHARNESS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "FORCE_COLOR"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def runner(_private_cache):
    """One set of workers for all the tests that need no command line."""
    with Runner() as shared:
        yield shared


@pytest.fixture
def project(tmp_path, runner):
    return Project(tmp_path, runner)
