"""A variant runs only at the subgroup size that it needs."""

import shutil
import sys
from pathlib import Path

import pytest

from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.devices.opencl.facts import Facts
from kharness.devices.opencl.programs import sure_subgroup_size
from kharness.execution.listing import devices_of
from kharness.execution.pool import Pool
from kharness.execution.runner import Runner
from kharness.tools.explain.explanation import explain
from kharness.tools.explain.report import explanation_to_json
from piped import Through

STUB = ("env", "STUB_SUBGROUPS=8 16 32", sys.executable, str(Path(__file__).with_name("stub.py")))
SCALE = """
version: 2
backend: opencl
source: k.cl
kernel: k
params: {gain: 2, forced: [false, 16, 32]}
defines: {FORCED: $forced}
tensors:
  src: {shape: [4], dtype: float32}
  dst: {shape: [4], dtype: float32, role: output}
global: [4]
expect: {dst: gain * src}
cases: [{name: c, requires: %s}]
"""
ROW_SUM = """
version: 2
backend: opencl
source: subgroups.cl
kernel: row_sum
params: {forced: [4, 16, 32]}
defines: {FORCED: $forced}
tensors:
  src: {shape: [3, 16], dtype: int32, data: {min: -99, max: 99}}
  dst: {shape: [3], dtype: int32, role: output}
groups: [3]
local: [16]
expect: {dst: src.sum(axis=1)}
cases: [{name: c, requires: %s}]
"""


@pytest.fixture(scope="module")
def own_runner():
    with Runner(Pool(1)) as runner:
        yield runner


@pytest.fixture
def scale(project):
    def variants(requires, script=""):
        source = "kernel void k(global float *src, global float *dst, float gain) {}\n"
        project.write("k.cl", source + script)
        project.write("c.yaml", SCALE % requires)
        return project.variants("c.yaml")

    return variants


@pytest.fixture
def row_sum(project):
    def results(requires):
        shutil.copy(Path(__file__).with_name("subgroups.cl"), project.folder)
        project.write("c.yaml", ROW_SUM % requires)
        return project.results("c.yaml")

    return results


@pytest.fixture(scope="module")
def real_sizes():
    return devices_of(["opencl"])["opencl"][0].subgroup_sizes


@pytest.mark.parametrize("batch", [True, False])
def test_another_size_is_a_skip_that_says_both(scale, project, monkeypatch, batch):
    monkeypatch.setenv("KHARNESS_CACHE_DIR", str(project.folder / "cache"))
    for _ in ("built", "cached"):
        with Runner(Pool(1)) as runner:
            found = runner.results(
                scale("{subgroup_size: 16}"), Options(opener=Through(STUB), batch=batch)
            )
        assert [(result.status, result.reason) for result in found] == [
            ("skip", "it needs subgroups of 16, and k would run with subgroups of 8"),
            ("pass", None),
            ("skip", "it needs subgroups of 16, and k would run with subgroups of 32"),
        ]
        assert any(project.folder.rglob("*.bin"))


@pytest.mark.parametrize(
    ("requires", "script", "reason"),
    [
        ("[subgroups]", "", None),
        ("{subgroup_size: 16}", "// stub: chooses", None),
        ("{subgroup_size: 16}", "// stub: silent", "the driver does not tell their size"),
        ("{subgroup_size: 64}", "oops", "subgroups of 64, and the device's sizes are 8, 16, 32"),
    ],
)
def test_a_device_may_choose_the_size_hide_it_or_lack_it(
    scale, own_runner, requires, script, reason
):
    for result in own_runner.results(scale(requires, script), Options(opener=Through(STUB))):
        assert result.status == ("skip" if reason else "pass")
        assert reason is None or reason in result.reason


def test_explain_gives_the_size_that_the_kernel_runs_at(scale, own_runner):
    found = explain(scale("[subgroups]")[2], own_runner, Options(opener=Through(STUB)))
    assert explanation_to_json(found)["stages"][0]["subgroup_size"] == 32


@pytest.mark.parametrize("requires", ["[subgroups]", "{subgroup_size: 16}"])
def test_a_device_without_subgroups_skips(row_sum, real_sizes, requires):
    if real_sizes:
        pytest.skip("the device has subgroups")
    assert {result.reason for result in row_sum(requires)} == {"the device lacks subgroups"}


def test_a_build_that_fails_for_want_of_subgroups_is_told_of_requires(
    row_sum, real_sizes, run_kernel
):
    (other,) = run_kernel("kernel void k() { oops(); }", file="subgroups_too.cl")
    assert "requires" not in " ".join(other.findings[0].diagnosis)
    (finding, *_) = row_sum("[]")[0].findings
    assert ("'requires: [subgroups]'" in " ".join(finding.diagnosis)) == (not real_sizes)


def test_on_a_real_device_the_size_is_that_of_each_kernel(row_sum, real_sizes):
    if not {4, 16, 32} <= set(real_sizes):
        pytest.skip("it needs a runtime with cl_intel_required_subgroup_size")
    assert [result.status for result in row_sum("[subgroups]")] == ["fail", "pass", "pass"]
    assert [result.status for result in row_sum("{subgroup_size: 16}")] == ["skip", "pass", "skip"]


@pytest.mark.parametrize(
    ("version", "extensions", "most", "has"),
    [
        ("1.2", "cl_intel_subgroups", None, True),
        ("2.0", "cl_khr_subgroups", None, True),
        ("2.0", "cl_khr_fp16", None, False),
        ("3.0", "", 64, True),
        ("3.0", "", 0, False),
    ],
)
def test_subgroups_come_from_an_extension_or_the_core(version, extensions, most, has):
    device = Facts(
        version=f"OpenCL {version} Vendor", extensions=extensions, max_num_sub_groups=most or 0
    )
    assert device.has_subgroups == has


def test_a_size_that_follows_the_group_is_unknown_if_the_driver_chooses_the_group():
    found = [sure_subgroup_size(lambda group: group[0], one, 256) for one in ((24, 2), None)]
    assert found == [24, None]


def test_a_size_under_subgroups_is_refused(scale):
    assert scale("{subgroups: 1, fp64: 64}")[0].requires == ("subgroups", "fp64")
    with pytest.raises(InputError, match="write subgroup_size: 32"):
        scale("{subgroups: 32}")


def test_a_misspelt_need_is_a_skip_with_a_suggestion(row_sum):
    reason = "the device lacks sub_group_size; did you mean 'subgroup_size'?"
    assert {result.reason for result in row_sum("{sub_group_size: 16}")} == {reason}
