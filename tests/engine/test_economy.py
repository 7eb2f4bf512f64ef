"""What a run saves on, none of which may change a verdict."""

import gc
import weakref

import numpy as np
import pytest

from kharness.catalogue.case import Case
from kharness.catalogue.selection import Query, select
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.devices.opencl.fences import fenced
from kharness.execution.pacing import Pacing

COPY = "kernel void k(global const float *s, global float *d) { d[0] = s[0]; }"
CATALOGUE = """
version: 2
backend: opencl
source: k.cl
kernel: k
cases:
  - name: c
    params: {{n: {{min: 1, max: 40}}}}
    tensors:
      s: {{shape: [{size}], dtype: float32}}
      d: {{shape: [1], dtype: float32, role: output}}
    global: [1]
    expect: {{d: "s[:1]"}}
"""


def selection_of(project, size):
    project.write("k.cl", COPY)
    return select(Query([project.write("t.yaml", CATALOGUE.format(size=size))]))


def test_a_run_holds_few_variants_at_a_time(project, monkeypatch):
    monkeypatch.setattr("kharness.catalogue.resolved._KEPT", 2)
    monkeypatch.setattr("kharness.execution.runner._VARIANTS_PER_JOB", 1)
    resolve, made, alive = Case.variant, [], []

    def watched(case, params):
        made.append(weakref.ref(variant := resolve(case, params)))
        return variant

    def count(result):
        gc.collect(0)
        alive.append(sum(one() is not None for one in made))

    monkeypatch.setattr(Case, "variant", watched)
    run = project.runner.run(selection_of(project, "1"), Options(), count)
    assert (run.ok, len(run.results)) == (True, 40)
    assert max(alive) <= 2 * project.runner.scheduler.size + 4


def test_a_bad_last_variant_stops_the_run_before_the_first(project, monkeypatch):
    monkeypatch.setattr("kharness.catalogue.resolved._KEPT", 2)
    seen = []
    with pytest.raises(InputError, match=r"c\[n=40\]"):
        project.runner.run(selection_of(project, "40 - n"), Options(), seen.append)
    assert seen == []


def test_fenced_memory_is_reused_only_once_dropped_and_comes_back_blank():
    first = np.frombuffer(fenced(7 * 4096), np.uint8)
    first[:], address = 9, first.ctypes.data
    part = first[5:]
    del first
    other = np.frombuffer(fenced(7 * 4096), np.uint8)
    assert (other.ctypes.data != address, part.min()) == (True, 9)
    del part
    again = np.frombuffer(fenced(7 * 4096), np.uint8)
    assert (again.ctypes.data, again.max()) == (address, 0)


@pytest.mark.parametrize("later", ["1 / 0", "__import__('os').abort()"])
def test_a_reference_that_fails_on_a_later_pattern_does_not_hide_a_wrong_result(run_kernel, later):
    source = """
    kernel void k(global const float *src, global float *dst) {
        int i = get_global_id(0), negative = 1;
        for (int j = 0; j < 64; ++j) negative &= src[j] < 0;
        dst[i] = negative ? 0 : src[i];
    }"""
    keys = f'params: {{N: 64}}\nexpect: {{dst: "{later} if src.min() > 0 else src"}}'
    (result,) = run_kernel(source, keys)
    assert (result.status, result.findings[0].details["pattern"]) == ("fail", "negative")


def after(pacing, seconds, share):
    for _ in range(seconds * 10):
        workers = pacing.allowed("gpu")
        pacing.note(0.1 * workers, 0.1 * workers * share)
    return pacing.allowed("gpu")


def test_a_gpu_gets_more_workers_only_while_they_leave_it_idle():
    pacing = Pacing(12)
    pacing.opened("gpu", is_gpu=True)
    assert [after(pacing, 30, share) for share in (0.6, 0.1, 0.4, 0.9)] == [2, 12, 12, 2]


def test_a_cpu_device_gets_every_worker_at_once():
    pacing = Pacing(12)
    assert pacing.allowed("cpu") == 2
    pacing.opened("cpu", is_gpu=False)
    assert (pacing.allowed("cpu"), Pacing(1).allowed("gpu")) == (12, 1)


REMEMBERS = """
import numpy as np

last = {}

def kept(values):
    last["values"] = np.array(values)
    return values
"""


def test_a_check_sees_what_its_own_pattern_left_in_a_module(project, run_kernel):
    project.write("ref.py", REMEMBERS)
    source = "kernel void k(global const float *src, global float *dst) { dst[0] = src[0]; }"
    keys = """
    params: {N: 1}
    references: {ref: ref.py}
    expect: {dst: ref.kept(src)}
    check: {dst: "np.array_equal(dst, ref.last['values'], equal_nan=True)"}
    """
    [result] = run_kernel(source, keys)
    assert (result.status, result.findings) == ("pass", ())
