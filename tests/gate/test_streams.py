"""Whatever has become of standard output and error, the verdict and the files stand."""

import fcntl
import json
import os
import select
import subprocess
import sys
from contextlib import contextmanager

import pytest

from gate_support import fill, statuses, until

pytestmark = pytest.mark.needs("gl")

COMMAND = (sys.executable, "-m", "kharness")
FULL = "error: cannot write: No space left on device\n"


@contextmanager
def pipe_with_no_reader():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def run(project, words, redirection):
    """Standard output is a pipe whose reader has left, unless the redirection says otherwise."""
    with pipe_with_no_reader() as pipe:
        done = subprocess.run(
            ["sh", "-c", f'exec "$@" {redirection}', "-", *COMMAND, *words.split()],
            cwd=project.folder,
            stdout=pipe,
            stderr=subprocess.PIPE,
            text=True,
            timeout=600,
        )
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    ("redirection", "case", "code", "said"),
    [
        ("", "stored", 0, ""),
        ("2>&1", "broken", 1, ""),
        ("<&- >&- 2>&-", "stored", 0, ""),
        (">/dev/full", "stored", 2, FULL),
        (">/dev/full", "broken", 1, FULL),
    ],
)
def test_a_run_keeps_its_verdict_and_its_report(project, redirection, case, code, said):
    fill(project, case)
    assert run(project, "run k.yaml -j1 --github --json r.json", redirection) == (code, said)
    assert statuses(project.folder / "r.json") == {f"k/{case}": "fail" if code == 1 else "pass"}


@pytest.mark.parametrize(("redirection", "code"), [("", 0), (">/dev/full", 2)])
def test_a_report_on_standard_output_costs_no_other(project, redirection, code):
    fill(project, "stored")
    assert run(project, "run k.yaml -j1 --json /dev/stdout --junit r.xml", redirection)[0] == code
    assert 'name="k/stored"' in (project.folder / "r.xml").read_text()


def test_a_command_that_prints_first_still_writes_its_files(project):
    fill(project, "stored")
    assert run(project, "explain k.yaml -j1 --json r.json --save repro", "") == (0, "")
    assert project.json("r.json")["exit_code"] == 0
    assert any((project.folder / "repro").glob("*.yaml"))


@pytest.mark.parametrize(
    ("words", "redirection", "outcome"),
    [
        ("--version", "", (0, "")),
        ("--version", ">&-", (0, "")),
        ("--version", ">/dev/full 2>&1", (2, "")),
        ("schema", ">/dev/full", (2, FULL)),
        ("list k.yaml", ">/dev/null 2>/dev/full", (0, "")),
        ("list missing.yaml", "2>&1", (2, "")),
        ("unknown", "2>/dev/full", (2, "")),
    ],
)
def test_other_commands_and_errors_keep_their_status(project, words, redirection, outcome):
    assert run(fill(project, "good"), words, redirection) == outcome


def test_a_full_pipe_that_does_not_block_is_waited_for():
    reader, writer = os.pipe()
    capacity = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    os.set_blocking(writer, False)
    with subprocess.Popen([*COMMAND, "schema"], stdout=writer) as process:
        os.close(writer)
        until(lambda: select.select([reader], [], [], 0)[0])
        with os.fdopen(reader) as pipe:
            text = pipe.read()
    assert (process.returncode, len(text) > capacity) == (0, True)
    assert json.loads(text)["title"] == "kharness catalogue"
