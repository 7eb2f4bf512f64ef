"""Tests run on real runtimes. Outside CI, those marked `needs` skip if theirs is missing."""

import os
import textwrap
from functools import cache
from pathlib import Path

import pytest

from kharness.execution.listing import devices_of
from kharness.execution.runner import Runner
from remote_support import SSHD, sanitized_agent, sanitizer_reports, ssh_board
from support import SAME_CACHE, Project

_devices = cache(lambda backend: devices_of([backend])[backend])


def pytest_runtest_setup(item):
    for backend in (name for mark in item.iter_markers("needs") for name in mark.args):
        if not os.environ.get("CI") and isinstance(reason := _devices(backend), str):
            pytest.skip(reason)


@pytest.fixture
def use(monkeypatch):
    """Set environment variables."""
    return lambda variables: [monkeypatch.setenv(*pair) for pair in variables.items()]


@pytest.fixture(scope="session")
def sshd():
    if not (os.environ.get("CI") or SSHD.exists()):
        pytest.skip("there is no sshd; ./dev test unpacks one")


@pytest.fixture(scope="module", params=["ssh://board", "local"])
def remote(request, tmp_path_factory):
    """An address and its environment. The local agent runs under AddressSanitizer."""
    folder = tmp_path_factory.mktemp("remote")
    if request.param == "local":
        yield request.param, sanitized_agent(folder) | SAME_CACHE
        assert sanitizer_reports(folder) == []
    else:
        request.getfixturevalue("sshd")
        yield request.param, ssh_board(folder)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KHARNESS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), os.pathsep)  # workers import `piped`
        patch.setenv("KHARNESS_MAX_OPINION_SECONDS", "900")  # a busy machine must not lose one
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


@pytest.fixture
def run_kernel(project):
    """Run one source on a one-case catalogue that maps `src` to `dst`; `keys` override it."""

    def run(source, keys="", file="k.cl", version=2, **options):
        project.write(file, source)
        backend, kernel = ("gl", "main") if file.endswith(".comp") else ("opencl", "k")
        case = textwrap.indent(textwrap.dedent(keys).strip("\n"), "    ")
        project.write(
            "t.yaml",
            _ONE_CASE.format(backend=backend, kernel=kernel, file=file, case=case, version=version),
        )
        return project.results("t.yaml", **options)

    return run


_ONE_CASE = """\
version: {version}
backend: {backend}
source: {file}
kernel: {kernel}
params: {{N: 8}}
tensors:
  src: {{shape: [N], dtype: float32}}
  dst: {{shape: [N], dtype: float32, role: output}}
global: [N]
expect: {{dst: src}}
cases:
  - name: c
{case}
"""
