import signal

import pytest
from click.testing import CliRunner

from gate_support import VERDICTS, fill, statuses
from kharness.commands.main import cli
from support import Project


@pytest.fixture(scope="session")
def plain(tmp_path_factory, _private_cache):
    """The project with every verdict, after a plain run that wrote plain.json."""
    project = fill(Project(tmp_path_factory.mktemp("plain"), None))
    done = project.cli("run", "k.yaml", "-j", "1", "--json", "plain.json")
    assert statuses(project.folder / "plain.json") == VERDICTS, done.stdout + done.stderr
    return project


@pytest.fixture
def command(project, runner, monkeypatch):
    """The command line in this process and on the shared workers, in the project's folder."""
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr(runner.scheduler, "size", 1)
    monkeypatch.setattr(
        "kharness.commands.arguments.pool_of", lambda *sizes: _Kept(runner.scheduler)
    )
    return lambda *words, env=None: CliRunner().invoke(
        cli, list(map(str, words)), env=env, catch_exceptions=False
    )


@pytest.fixture
def interruptible():
    """A child inherits an ignored SIGINT, as a shell's background job has it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


class _Kept:
    """A pool that outlives the command."""

    def __init__(self, pool):
        self.pool = pool

    def __getattr__(self, name):
        return getattr(self.pool, name)

    def close(self):
        pass
