"""Line coverage, on the real runtimes. A comment in each source says what a line should get."""

import pytest

from kharness.core.lines import combined
from kharness.core.options import Options
from kharness.execution.lines import traced_lines

CATALOGUE = """
    version: 2
    backend: %s
    source: %s
    params: {N: [5, 8]}
    defines: {N: $N, WIDTH: 2}
    tensors:
      src: {shape: [N], dtype: float32}
      dst: {shape: [N], dtype: float32, role: output}
    global: [N]
    expect: {dst: src}
    cases:
    - {name: c, %s}
"""
HEADER = """\
#define PASTE(a, b) a##b // run
#define VECTOR(n) PASTE(float, n) // run
#define PUT(at, v) \\
    if (at < N) { /* run */ \\
        dst[at] = v; /* run */ \\
    } else { \\
        dst[0] = 1; /* missed */ \\
    }
float unused(float x) { return -x; }
int one(void) { return 1; } // run
"""
KERNEL = """\
#include "k.h"
#ifndef M_PI_F
#error the compiler has it
#endif
float load(global const float *p, int i);
kernel void k(global const float *src, global float *dst) {
    int i = get_global_id(0); // run
    VECTOR(WIDTH) v = load(src, i); // run
#if N % 4
    v *= one(); // run if 5
#elif __OPENCL_VERSION__ < 100
    v = 0;
#else
    v += one() - 1; // run if 8
#endif
    if (N == 8) // run
        v = v.yx; // missed if 5, run if 8
    else if (i > 100) return; // run if 5, missed if 8
    #pragma unroll
    for (int j = 0; j < 2; j++) // run
        switch (j) { // run
        case 0: break; // run
        case 7:
            v = 0; // missed
        default: continue; // run
        }
    do {
        if (i >= 0) break; // run
        v = 0; // missed
    } while (i); // missed
    ({ if (i < 0) // run
        v = 1; // missed
    }); // run
    PUT(i, v.x) // run
}
float load(global const float *p, int i) {
    if (p[i] > 50) // run
        return p[i] * one(); // run
    return p[i]; // run
}
kernel void other(global float *dst) { dst[0] = load(dst, 1); }
"""
SHADER = """\
#version %s
layout(local_size_x = 4) in;
layout(std430, binding = 0) buffer Src { float src[]; };
layout(std430, binding = 1) buffer Dst { float dst[]; };
#define PUT(at, v) dst[at] = v // run
float same(int x) { return 0.0; }
float same(float x) {
    if (x != x ^^ true) // run
        return x; // run
    return 0.0; // missed
}
void main() {
    int i = int(gl_GlobalInvocationID.x); // run
    if (i >= N) // run
        return; // run if 5, missed if 8
#if __VERSION__ < 300
    i = 0;
#endif
    float v = src[i]; // run
    PUT(i, same(v)); // run
}
"""


def noted(files, state, size):
    return {
        (name, number)
        for name, text in files.items()
        for number, line in enumerate(text.splitlines(), 1)
        if f"{state} if {size}" in line or line.rstrip(" */\\").endswith(f" {state}")
    }


def traced(project, files, backend="opencl", keys="kernel: k", **options):
    for name, text in files.items():
        project.write(name, text)
    project.write("k.yaml", CATALOGUE % (backend, next(iter(files)), keys))
    return traced_lines(project.runner, project.variants("k.yaml"), Options(**options))


def named(places):
    return {(place.file.rpartition("/")[2], place.line) for place in places}


@pytest.mark.parametrize(
    ("backend", "files", "keys"),
    [
        ("opencl", {"k.cl": KERNEL, "k.h": HEADER}, "kernel: k"),
        ("gl", {"k.comp": SHADER % "310 es"}, ""),
        ("vulkan", {"k.comp": SHADER % "450"}, ""),
    ],
    ids=["opencl", "gl", "vulkan"],
)
def test_each_line_is_executed_missed_or_not_live(project, backend, files, keys):
    found = traced(project, files, backend, keys)
    for lines, size in zip(found, (5, 8), strict=True):
        assert lines.unknown is None
        assert named(lines.executed) == noted(files, "run", size)
        assert named(lines.missed) == noted(files, "missed", size)
    together = combined(found)
    assert named(together.missed) == noted(files, "missed", None)
    assert named(together.in_part) == ({("k.cl", 18)} if "k.cl" in files else set())


def test_each_use_of_a_macro_has_its_own_statements(project):
    source = """\
#define STORE(v) do { dst[get_global_id(0)] = (v); } while (0)
kernel void k(global const float *src, global float *dst) {
    STORE(src[get_global_id(0)]);
    if (N > 1000) STORE(1.0f);
}
"""
    assert named(combined(traced(project, {"k.cl": source})).in_part) == {("k.cl", 4)}


def test_the_data_can_be_chosen_and_stages_add_up(project):
    source = """\
kernel void k(global const float *src, global float *dst) {
    if (src[get_global_id(0)] > 50)
        dst[0] = 0;
}
kernel void last(global float *dst) { dst[0] = 1; }
"""
    keys = "stages: [{kernel: k}, {kernel: last, signature: ['global float *dst']}]"
    lines = traced(project, {"k.cl": source}, keys=keys, patterns=("mixed",))[0]
    assert (named(lines.executed), named(lines.missed)) == (
        {("k.cl", 2), ("k.cl", 5)},
        {("k.cl", 3)},
    )


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("int kharness_marks = 0;", "the instrumented source does not build"),
        ("#if __has_builtin(x)\n#endif", "only the compiler can tell"),
        ("if (dst) {", "cannot be instrumented"),
    ],
)
def test_what_cannot_be_traced_is_unknown(project, body, reason):
    source = f"kernel void k(global float *dst) {{\n{body}\ndst[0] = 1;\n}}"
    for lines in traced(project, {"k.cl": source}):
        assert reason in lines.unknown
        assert not (lines.executed or lines.missed)


def test_a_run_that_dies_is_unknown(project):
    source = "kernel void k(global float *dst) { if (N == 5) dst[1L << 44] = 1; }"
    died, lived = traced(project, {"k.cl": source}, batch=False, cache=False)
    assert "the instrumented run failed" in died.unknown
    assert named(lived.in_part) == {("k.cl", 1)}
