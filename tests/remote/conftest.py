import os
import subprocess
import sys
import time

import pytest

from remote_support import sanitized_agent, sanitizer_reports

SOURCE = """
kernel void k(global const float *src, global volatile float *dst) {
    const int x = get_global_id(0);
    while (HANGS) dst[x] = 0;
    dst[x] = src[x];
}"""
CATALOGUE = """
version: 2
backend: opencl
source: k.cl
kernel: k
defines: {HANGS: $hangs}
tensors:
  src: {shape: [8], dtype: float32}
  dst: {shape: [8], dtype: float32, role: output}
global: [8]
expect: {dst: r.copy(src)}
references: {r: r.py}
cases:
  - {name: before, params: {hangs: 0}}
  - {name: hang, params: {hangs: 1}}
  - {name: after, params: {hangs: 0}, defines: {ANOTHER_PROGRAM: 1}}
"""


@pytest.fixture
def copying(project):
    """A project with three variants, of which the second never ends."""
    project.write("k.cl", SOURCE)
    project.write("c.yaml", CATALOGUE)
    project.write("r.py", "def copy(values):\n    return values\n")
    return project


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    """The environment for a local agent under AddressSanitizer."""
    folder = tmp_path_factory.mktemp("asan")
    yield sanitized_agent(folder)
    assert sanitizer_reports(folder) == []


@pytest.fixture
def start(copying):
    """Start `kharness run` on the project, without waiting for it."""
    started = []

    def started_run(env, *arguments):
        command = [
            sys.executable,
            "-m",
            "kharness",
            "run",
            "c.yaml",
            "--json",
            "r.json",
            *arguments,
        ]
        where = {"cwd": copying.folder, "env": os.environ | env, "stdout": subprocess.DEVNULL}
        started.append(subprocess.Popen(command, **where))
        return started[-1]

    yield started_run
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return found

    return wait
