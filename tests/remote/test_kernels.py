"""Kernels on a remote device: what they print, their signatures, and runs that are sent ahead."""

import os
from unittest.mock import patch

import pytest

from kharness.core.options import Options
from kharness.execution.pool import Pool
from kharness.execution.runner import Runner
from remote_support import NotingFlights, library
from support import ROOT, Project

# An installable driver that is PoCL, except that the function at PLACE in its table gives CODE.
FAILING = """
#include <dlfcn.h>
#include <string.h>
static void *table[160], **platform_table = table;
static int fail(void) { return CODE; }
static void *fail_to_allocate(void *context, long flags, long size, void *host, int *status) {
    return *status = CODE, NULL;
}
static int (*real_platforms)(unsigned, void ****, unsigned *);
static int platforms(unsigned room, void ****found, unsigned *count) {
    int status = real_platforms(room, found, count);
    if (**found != table) memcpy(table, **found, 143 * sizeof *table);
    table[PLACE] = PLACE == 14 ? (void *)fail_to_allocate : fail;
    **found = platform_table;
    return status;
}
void *clGetExtensionFunctionAddress(const char *name) {
    void *pocl = dlopen("libpocl.so.2", RTLD_NOW);
    void *(*real)(const char *) = dlsym(pocl, "clGetExtensionFunctionAddress");
    real_platforms = real(name);
    return platforms;
}
"""


@pytest.fixture(scope="module")
def own_runner(sanitized):
    with patch.dict(os.environ, sanitized), Runner(Pool(1)) as runner:
        yield runner


@pytest.fixture
def project(tmp_path, own_runner):
    return Project(tmp_path, own_runner)


def copy(extra, value="src[x]"):
    head = "kernel void k(global const float *src, global float *dst)"
    return f"{head} {{ const int x = get_global_id(0); {extra}; dst[x] = {value}; }}"


def test_what_a_failing_kernel_prints_comes_back(run_kernel):
    (result,) = run_kernel(copy('if (x == 3) printf("at %d\\n", x)', "0"), remote="local")
    assert (result.status, set(result.output.splitlines())) == ("fail", {"at 3"})


@pytest.mark.parametrize(
    ("source", "keys"),
    [
        (copy("oops"), ""),
        (copy(""), "local: [3]"),
        (copy(""), "signature: [global float* src, char dst]\nargs: {dst: 1}"),
        (
            copy("").replace("dst)", "dst, local char *room)"),
            "args: {room: 'local(2**40, \"int8\")'}",
        ),
    ],
    ids=["build", "group", "argument", "local memory"],
)
def test_a_refusal_is_told_as_it_is_here(run_kernel, source, keys):
    here, there = (run_kernel(source, keys, remote=remote)[0] for remote in (None, "local"))
    assert here.status.is_red
    assert (there.status, there.findings[0].place) == (here.status, here.findings[0].place)
    assert there.findings[0].message[:28] == here.findings[0].message[:28]


def test_later_patterns_are_in_flight_together(run_kernel, tmp_path):
    opener = NotingFlights(tmp_path / "flights")
    (result,) = run_kernel(
        copy("", "2 * src[x]"), "expect: {dst: 2 * src}", remote="local", opener=opener
    )
    in_flight = list(map(int, opener.file.read_text().split()))
    assert (result.status, len(in_flight) > 10, in_flight.count(1)) == ("pass", True, 2)


CRASH = "dst[1L << 56] = 0"


@pytest.mark.parametrize(
    ("extra", "status", "pattern"),
    [
        (f"if (src[x] > 20) {CRASH}", "fail", "large"),
        (f"if (isnan(src[x])) {CRASH}", "pass", None),
    ],
    ids=["that can fail", "that can only warn"],
)
def test_a_crash_in_a_run_sent_ahead_belongs_to_its_pattern(run_kernel, extra, status, pattern):
    here, there = (run_kernel(copy(extra), remote=remote)[0] for remote in (None, "local"))
    assert (there.status, there.warnings) == (status, here.warnings)
    assert next((one.details["pattern"] for one in there.findings), None) == pattern


@pytest.mark.parametrize("version", [1, 2], ids=["that can only warn", "that can fail"])
def test_a_crash_in_a_run_sent_ahead_hides_no_earlier_failure(run_kernel, version):
    source = copy(
        f"if (FAULT && src[x] > 20) {CRASH}",
        "FAULT && src[0] == 0 && src[1] == 0 && src[2] == 0 ? 7 : 2 * src[x]",
    )
    keys = "params: {fault: [1, 0]}\ndefines: {FAULT: $fault}\nexpect: {dst: 2 * src}"
    faulty, twin = run_kernel(source, keys, version=version, remote="local")
    assert (faulty.kinds, twin.status) == ({"mismatch"}, "pass")


def failing(folder, function, code):
    place = {"clCreateBuffer": 14, "clGetEventProfilingInfo": 45, "clGetKernelArgInfo": 101}
    flags = f"-DPLACE={place[function]}", f"-DCODE={code}", "-ldl"
    return {"KHARNESS_OPENCL": str(library(folder, "driver.so", FAILING, *flags))}


@pytest.mark.parametrize(
    ("function", "code", "timings", "status", "reason"),
    [
        ("clCreateBuffer", -5, 0, "skip", "the device cannot hold the tensors: OUT_OF_RESOURCES"),
        ("clGetEventProfilingInfo", -7, 1, "skip", "the driver does not time its launches"),
        ("clGetEventProfilingInfo", -7, 0, "pass", None),
    ],
)
def test_what_the_driver_refuses_is_no_fault_of_the_kernel(
    copying, use, function, code, timings, status, reason
):
    use(failing(copying.folder, function, code))
    with Runner(Pool(1)) as runner:
        options = Options(remote="local", timings=timings)
        (result,) = runner.results(copying.variants("c.yaml")[:1], options)
    assert (result.status, result.reason) == (status, reason)


@pytest.fixture(scope="module")
def secretive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secretive")
    return {**failing(folder, "clGetKernelArgInfo", -19), "KHARNESS_CACHE_DIR": str(folder)}


def test_the_host_supplies_signatures_that_the_driver_keeps_to_itself(project, secretive):
    project.write(
        "k.cl",
        """
        typedef global const float *input;
        #define TENSOR(name) global float *restrict name##_data, unsigned int name##_step
        #ifdef __OPENCL_VERSION__
        #define GAIN float2 gain
        #else
        #define GAIN int2 gain
        #endif
        __attribute__((reqd_work_group_size(4, 1, 1)))
        kernel void k(input src, TENSOR(dst), GAIN, local float *room, constant int *table,
                      read_only image2d_t picture, sampler_t how) {
            const int x = get_global_id(0);
            const float texel = read_imagef(picture, how, (int2)0).x;
            dst_data[x * dst_step] = src[x] * gain.y + V * table[0] + texel;
        }""",
    )
    project.write(
        "c.yaml",
        """
        version: 2
        backend: opencl
        source: k.cl
        kernel: k
        defines: {V: $v}
        tensors:
          src: {shape: [4], dtype: float32}
          table: {shape: [1], dtype: int32, data: 3}
          picture: {shape: [1, 1, 4], dtype: float32, storage: image2d}
          dst: {shape: [4], dtype: float32, role: output}
        args: {dst_data: dst, dst_step: 1, gain: [1, 2],
               room: "local(4, 'float32')", how: "sampler('clamp')"}
        global: [4]
        checks: {races: false}
        expect: {dst: "2 * src + 3 * v + picture[0, 0, 0]"}
        cases: [{name: c, params: {v: [1, 2]}}]""",
    )
    variants = project.variants("c.yaml") + project.variants(ROOT / "cases" / "im2col.yaml")[:4]
    for batch in (True, True, False):
        with patch.dict(os.environ, secretive), Runner(Pool(1)) as runner:
            results = runner.results(variants, Options(remote="local", batch=batch))
        assert [(one.status, one.findings) for one in results] == [("pass", ())] * 6


@pytest.mark.parametrize(("ending", "status"), [("", "pass"), ("#define value 1", "error")])
def test_only_what_the_compiler_confirms_is_used(project, secretive, ending, status):
    """PoCL makes a macro of `fmax`. The ending spoils the declaration that would be confirmed."""
    project.write(
        "k.cl",
        f"""
        #ifdef fmax
        kernel void k(global float *dst, float value, float other)
        #else
        kernel void k(global float *dst, float other, float value)
        #endif
        {{ dst[0] = value; }}
        {ending}""",
    )
    project.write(
        "c.yaml",
        """
        version: 2
        backend: opencl
        source: k.cl
        kernel: k
        tensors: {dst: {shape: [1], dtype: float32, role: output}}
        args: {value: 2, other: 3}
        global: [1]
        expect: {dst: "np.full(1, 2)"}
        cases:
          - {name: read}
          - {name: given, signature: [global float* dst, float value, float other]}""",
    )
    with patch.dict(os.environ, secretive), Runner(Pool(1)) as runner:
        read, given = runner.results(project.variants("c.yaml"), Options(remote="local"))
    assert (read.status, given.status) == (status, "pass")
    assert all("give a 'signature'" in finding.message for finding in read.findings)
