"""A user's project that has every verdict, for the tests of the gate."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import psutil

SHADER = """
#version 430
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { float src[]; };
layout(std430, binding = 1) writeonly buffer Dst { float dst[]; };
void main() {
    dst[gl_GlobalInvocationID.x] = src[gl_GlobalInvocationID.x] * FACTOR;
}
"""
HEAD = """\
version: 1
backend: gl
source: scale.comp
references: {ref: refs/scale.py}
params: {N: 4}
defines: {FACTOR: 2.0}
tensors:
  src: {shape: [N], dtype: float32}
  dst: {shape: [N], dtype: float32, role: output}
global: [N]
expect: {dst: ref.twice(src)}
cases:
"""
CASES = {
    "good": "params: {N: [1, 2, 3]}",
    "wrong": "defines: {FACTOR: 3.0}",
    "broken": "defines: {FACTOR: undeclared}",
    "lacking": "requires: [GL_no_such_extension]",
    "expected": "defines: {FACTOR: 3.0}, xfail: a known defect",
    "mended": "xfail: a known defect",
    "raises": "expect: {dst: ref.divide(src)}",
    "stored": "tensors: {src: {data: {file: data/src.npy}}}",
    "waits": "expect: {dst: ref.wait(src)}",
    "wild": "backend: opencl, source: wild.cl, kernel: wild",
}
VERDICTS = {
    "k/good[N=1]": "pass",
    "k/good[N=2]": "pass",
    "k/good[N=3]": "pass",
    "k/wrong": "fail",
    "k/broken": "fail",
    "k/lacking": "skip",
    "k/expected": "xfail",
    "k/mended": "xpass",
    "k/raises": "error",
    "k/stored": "pass",
    "k/waits": "pass",
    "k/wild": "fail",
}
REFERENCE = """
import os
import time
from pathlib import Path

from helpers.factor import FACTOR

def divide(src):
    return 1 / 0

def twice(src):
    return src * FACTOR

def wait(src):
    "Says who runs it and hangs, the first time, if the test has asked for that."
    if (marker := os.environ.get("HANG_MARKER")) and not Path(marker).exists():
        Path(marker + "~").write_text(str(os.getpid()))
        Path(marker + "~").rename(marker)
        time.sleep(600)
    return twice(src)
"""


def fill(project, *names, **bodies):
    """Write k.yaml with these cases, by default all, and everything that it needs."""
    cases = {name: CASES[name] for name in names or ([] if bodies else CASES)} | bodies
    project.write("k.yaml", HEAD + "".join(f"  - {{name: {n}, {b}}}\n" for n, b in cases.items()))
    project.write("scale.comp", SHADER)
    project.write(
        "wild.cl", "kernel void wild(global float *src, global float *dst) { dst[1UL << 56] = 1; }"
    )
    project.write("refs/scale.py", REFERENCE)
    project.write("refs/helpers/factor.py", FACTOR_MODULE)
    project.write("refs/helpers/factor.txt", "2")
    (project.folder / "data").mkdir(exist_ok=True)
    np.save(project.folder / "data/src.npy", np.arange(4, dtype=np.float32))
    return project


FACTOR_MODULE = """
from pathlib import Path

FACTOR = int(Path(__file__).with_name("factor.txt").read_text())
"""


def outcomes(document):
    """All that a results file says about each variant, apart from its time."""
    return {r["id"]: {**r, "seconds": 0} for r in document["results"]}


def statuses(path):
    return {result["id"]: result["status"] for result in json.loads(path.read_text())["results"]}


@contextmanager
def started(project, *arguments, env=None):
    """The command line, running in the background."""
    with subprocess.Popen(
        [sys.executable, "-m", "kharness", *arguments],
        cwd=project.folder,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def until(condition, process=None):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        assert not process or process.poll() is None, process.stdout.read()
        time.sleep(0.05)


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
