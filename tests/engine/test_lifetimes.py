"""No process outlives the run that started it, and a run outlives any process that it started."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from gate_support import is_gone, started, until
from kharness.execution.runner import Runner

CATALOGUE = """
version: 2
backend: opencl
source: k.cl
kernel: k
references: {ref: ref.py}
cases:
  - name: c
    params: {mode: [0, 1, 2]}
    tensors: {dst: {shape: [1], dtype: int32, role: output}}
    global: [1]
    expect: {dst: ref.answer(mode)}
"""
HOLDS_THE_GIL = """
import ctypes, pathlib, subprocess

def answer(mode):
    subprocess.Popen(["sleep", "600"])
    pathlib.Path("marker").touch()
    ctypes.PyDLL(None).sleep(600)
"""


@pytest.fixture
def folder(project):
    project.write("k.cl", "kernel void k(global int *dst, int mode) { dst[0] = mode; }")
    project.write("t.yaml", CATALOGUE)
    return project


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
def test_nothing_outlives_a_killed_run(folder, number):
    folder.write("ref.py", HOLDS_THE_GIL)
    with started(folder, "run", "t.yaml", "-j", "1") as process:
        until((folder.folder / "marker").exists, process)
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        process.wait()
        assert len(family) == 3  # the server, the worker and the reference's own child
        until(lambda: all(map(is_gone, family)))


def test_a_run_goes_on_when_its_fork_server_is_killed(folder):
    reference = """
    import os, time

    def answer(mode):
        if mode == 1:
            os.kill(os.getppid(), 9)
            time.sleep(600)
        return mode
    """
    folder.write("ref.py", reference)
    done = folder.cli("run", "t.yaml", "-j", "1", "--json", "r.json")
    statuses = [result["status"] for result in folder.json("r.json")["results"]]
    assert (done.returncode, statuses) == (2, ["pass", "error", "pass"])
    assert "SIGKILL" in done.stdout


def test_a_new_worker_sees_the_environment_and_the_folder_of_the_moment(folder, monkeypatch):
    folder.write(
        "ref.py", "import os\nanswer = lambda mode: os._exit(int(open(os.environ['N']).read()))"
    )
    folder.write("one", "11"), folder.write("two", "22"), folder.write("sub/two", "33")
    with Runner() as folder.runner:
        for place, name, code in ((".", "one", 11), (".", "two", 22), ("sub", "two", 33)):
            monkeypatch.chdir(folder.folder / place)
            monkeypatch.setenv("N", name)
            assert f"exit status {code}" in folder.results("t.yaml")[0].findings[0].message


def test_a_broken_installation_is_named(folder):
    folder.write("ref.py", "answer = int")
    folder.write("broken/pyopencl.py", "raise RuntimeError('half installed')")
    path = os.pathsep.join([str(folder.folder / "broken"), os.environ["PYTHONPATH"]])
    done = folder.cli("run", "t.yaml", env={"PYTHONPATH": path})
    assert (done.returncode, "half installed" in done.stdout + done.stderr) == (2, True)


def test_a_launcher_that_ignores_its_children_hides_no_exit_status(folder):
    folder.write("ref.py", "import os\nanswer = lambda mode: os._exit(7) if mode == 1 else mode")
    usual = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        done = folder.cli("run", "t.yaml", "-j", "1", "--json", "r.json")
    finally:
        signal.signal(signal.SIGCHLD, usual)
    statuses = [result["status"] for result in folder.json("r.json")["results"]]
    assert (statuses, "exit status 7" in done.stdout) == (["pass", "error", "pass"], True)


def test_a_run_may_start_in_a_folder_that_is_closed_to_its_user(folder, monkeypatch):
    folder.write("ref.py", "answer = int")
    closed = folder.write("closed/file", "").parent
    as_user = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] * (os.getuid() == 0)
    command = [*as_user, sys.executable, "-m", "kharness", "run", folder.folder / "t.yaml"]
    monkeypatch.chdir(closed)
    closed.chmod(0)
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    finally:
        closed.chmod(0o700)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_removed_working_folder_is_named(tmp_path):
    script = 'mkdir gone; cd gone; rmdir ../gone; exec "$0" -m kharness run bundled:'
    done = subprocess.run(["sh", "-c", script, sys.executable], cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"folder has been removed" in done.stderr) == (2, True)
