"""Sources, arguments and launches on a real OpenCL device."""

import numpy as np
import pytest

from kharness.tensors.dtypes import C_NAMES


def kernel(body, extra="", before=""):
    head = f"kernel void k(global const float *src, global float *dst{extra})"
    return f"{before}{head} {{\n    int i = get_global_id(0);\n    {body}\n}}\n"


COPY = kernel("dst[i] = src[i];")


def statuses(results):
    return [result.status for result in results]


def test_every_dtype_moves_through_padded_transposed_tensors(run_kernel):
    source = """
        kernel void k(global const T *src, global T *dst, int first, int2 step) {
            int y = get_global_id(0), x = get_global_id(1);
            dst[y * 3 + x] = src[first + y * step.x + x * step.y];
        }"""
    keys = f"""
        params: {{dtype: [{", ".join(C_NAMES)}]}}
        defines: {{T: "$('ushort' if dtype == 'float16' else ctype(dtype))"}}
        tensors:
          src: {{shape: [2, 3], dtype: $dtype, axes: [h, w], layout: w h,
                 padding: [[1, 2], [3, 0]]}}
          dst: {{shape: [2, 3], dtype: $dtype, tolerance: exact}}
        args: {{first: src.offset, step: src.stride}}
        global: [2, 3]"""
    assert statuses(run_kernel(source, keys)) == ["pass"] * len(C_NAMES)


def test_typedefs_structs_and_local_memory_bind(run_kernel):
    types = "typedef float real;\ntypedef struct { char c; float3 v; short s; } Params;\n"
    body = "t[i] = src[i]; barrier(CLK_LOCAL_MEM_FENCE); dst[i] = t[7 - i] * r + p.c + p.v.z + p.s;"
    source = kernel(body, ", real r, Params p, local float *t, global int *none", types)
    keys = """
        args: {r: 2, p: [3, [0, 0, 0.5], -9], t: "local(N, 'float32')", none: null}
        local: [N]
        expect: {dst: "src[::-1] * 2 - 5.5"}
    """
    (unknown,) = run_kernel(source, keys)
    assert "types: {real: int}" in unknown.findings[0].message
    typed = keys + '    types: {real: float, Params: "char, float3, short"}'
    assert statuses(run_kernel(source, typed)) == ["pass"]


def test_a_stated_signature_replaces_the_drivers(run_kernel):
    keys = """
        signature: ["__global const float *src", "global float* out", "unsigned int N"]
        args: {out: dst}
        expect: {dst: src + N}"""
    assert statuses(run_kernel(kernel("dst[i] = src[i] + n;", ", uint n"), keys)) == ["pass"]


def test_images_take_a_sampler_argument(run_kernel):
    source = """
        kernel void k(read_only image2d_t src, sampler_t s, global float *dst) {
            dst[get_global_id(0)] = read_imagef(src, s, (int2)(get_global_id(0) + 1, 0)).x;
        }"""
    keys = """
        tensors: {src: {axes: [w], layout: 1 w, storage: image2d}}
        args: {s: sampler(address='clamp')}
        expect: {dst: "np.append(src[1:], 0)"}"""
    assert statuses(run_kernel(source, keys)) == ["pass"]


def test_the_arm_convention_binds_slices_and_steps(run_kernel):
    source = """
        #define VECTOR(n) global uchar *n##_ptr, uint n##_stride_x, uint n##_step_x, \\
            uint n##_offset_first_element_in_bytes
        #define AT(n) (global float *)(n##_ptr + n##_offset_first_element_in_bytes \\
            + get_global_id(0) * n##_step_x)
        kernel void k(VECTOR(in), VECTOR(out), int row) {
            vstore2(vload2(0, AT(in)) + row, 0, AT(out));
        }"""
    keys = """
        tensors:
          src: {shape: [3, N], padding: [[1, 0], [2, 1]]}
          dst: {shape: [3, N]}
        convention: arm
        repeat: {row: 3}
        args: {in: "src[row].step(x=2)", out: "dst[row].step(x=2)"}
        global: [N // 2]
        expect: {dst: "src + np.arange(3)[:, None]"}"""
    assert statuses(run_kernel(source, keys)) == ["pass"]


@pytest.mark.parametrize(
    ("extra", "keys", "line", "words"),
    [
        (", int count", "", 12, "'int count': is not bound"),
        (", uchar n", "args: {n: 256}", 13, "256 does not fit uint8"),
        (", uint n", "args: {n: -1}", 13, "-1 does not fit uint32"),
        (", int n", "args: {n: 0.5}", 13, "0.5 does not fit int32"),
        (", float n", "args: {n: 1e39}", 13, "does not fit float32"),
        (", int2 n", "args: {n: 1}", 13, "needs 2 values, not 1"),
        (", int n", "args: {n: src}", 13, "'src' is a tensor"),
        (", global int *n", "args: {n: 1}", 13, "needs a tensor"),
        ("", "local: [3]", 9, "local must divide global"),
        ("", "expect: {dst: 'src[1:]'}", 13, "has shape (7,), but the tensor has (8,)"),
        ("", "expect: {dst: None}", 13, "not an array of real numbers"),
        ("", "expect: {dst: 1 // 0}", 13, "raised ZeroDivisionError"),
        ("", "tensors: {src: {data: [1, 2]}}", 13, "has shape (2,)"),
        ("", "tensors: {dst: {tolerance: {bound: np.nan}}}", 13, "must be finite"),
    ],
)
def test_a_wrong_catalogue_is_an_error_at_its_line(run_kernel, extra, keys, line, words):
    (result,) = run_kernel(kernel("dst[i] = src[i];", extra), keys)
    assert result.status == "error"
    assert words in result.findings[0].message
    assert result.findings[0].place.line == line


def test_an_unbound_argument_prints_the_signature(run_kernel):
    (result,) = run_kernel(kernel("", ", int count"))
    listed = [note.strip() for note in result.findings[0].notes[1:]]
    assert listed == ["global float* src", "global float* dst", "int count  <- not bound"]


def test_a_reference_that_raises_is_blamed_at_its_own_line(run_kernel, project):
    project.write("r.py", "def f(x):\n    raise ValueError('no')\n")
    (result,) = run_kernel(COPY, "references: {r: r.py}\nexpect: {dst: r.f(src)}")
    assert (result.status, str(result.findings[0].place)[-6:]) == ("error", "r.py:2")


def test_references_in_two_folders_keep_their_own_neighbours(run_kernel, project):
    for factor in (2, 3) * 2:
        project.write(f"r{factor}/helper.py", f"FACTOR = {factor}")
        project.write(f"r{factor}/r.py", "from helper import FACTOR")
        keys = f"references: {{r: r{factor}/r.py}}\nexpect: {{dst: src * r.FACTOR}}"
        assert statuses(run_kernel(kernel(f"dst[i] = src[i] * {factor};"), keys)) == ["pass"]


@pytest.mark.parametrize("data", ["{file: x.npy}", "np.arange(N)", "[0, 1, 2, 3, 4, 5, 6, N - 1]"])
def test_given_data_reaches_the_kernel(run_kernel, project, data):
    np.save(project.folder / "x.npy", np.arange(8.0))
    keys = f"tensors: {{src: {{data: {data}}}}}\nexpect: {{dst: np.arange(8)}}"
    assert statuses(run_kernel(COPY, keys)) == ["pass"]


def test_a_variant_sees_the_same_data_alone_and_other_data_with_another_seed(run_kernel):
    def inputs(sizes, seed):
        results = run_kernel(COPY, f"params: {{N: {sizes}}}", seed=seed, evidence="all")
        return results[-1].evidence.inputs["src"].tolist()

    assert inputs([4, 6, 8], 1) == inputs([8], 1) != inputs([8], 2)


def test_includes_preludes_and_options_reach_the_compiler(run_kernel, project):
    project.write("my headers/a.h", '#pragma once\n#include "a.h"\nfloat two(void) { return 2; }')
    before = '#include "a.h" /* a\n comment */\n#include HEADER\n#if 0\n#include "none.h"\n#endif\n'
    keys = """
        includes: my headers
        defines: {HEADER: '"a.h"', "ADD(a,b)": (a + b)}
        prelude: "#define SIZE $N"
        options: -DEXTRA=1 -cl-mad-enable
        expect: {dst: src + 11}"""
    source = kernel("dst[i] = ADD(src[i], two() + SIZE + EXTRA);", before=before)
    assert statuses(run_kernel(source, keys)) == ["pass"]


@pytest.mark.parametrize(
    ("file", "source", "where"),
    [
        ("k.cl", kernel("oops;", before='#include "good.h"\n'), "k.cl:4"),
        ("k.cl", '#include "bad.h"\n' + COPY, "bad.h:2"),
        ("k.cl", '\n#include "gone.h"\n' + COPY, "k.cl:1"),
        ("k.cpp", 'auto s =\n"kernel void k() {\\n"\n"  "\n"\\n oops; }\\n";', "k.cpp:4"),
        ("k.cpp", '// "\nauto s = R"cl(\nkernel void k() {\n oops; })cl";', "k.cpp:4"),
    ],
)
def test_a_compiler_error_points_at_the_users_line(run_kernel, project, file, source, where):
    project.write("good.h", "// one\n// two\n")
    project.write("bad.h", "// one\noops x;\n")
    (result,) = run_kernel(source, "defines: {A: 1, B: 2}", file=file)
    assert result.kinds == {"build-error"}
    assert str(result.findings[0].place).endswith(where)
    assert where in result.log


def test_a_kernel_is_chosen_from_a_cpp_file_by_its_symbol(run_kernel):
    literals = "".join(f'"{line}\\n"\n' for line in COPY.splitlines())
    source = (
        f'const char *a = "kernel void k() {{}}";\n#ifndef X\nconst char *b =\n{literals};\n#endif'
    )
    assert statuses(run_kernel(source, "symbol: b", file="k.cpp")) == ["pass"]


def test_a_kernel_may_have_the_name_of_a_built_in(run_kernel):
    assert statuses(run_kernel(COPY.replace(" k(", " cross("), "kernel: cross")) == ["pass"]


def test_a_missing_entry_point_lists_those_built(run_kernel):
    (result,) = run_kernel("kernel void a(int n) {}\n#ifdef X\nkernel void k() {}\n#endif\n")
    assert result.findings[0].message == "no entry point 'k'; those built: a"


def test_a_missing_feature_is_a_skip_with_its_reason(run_kernel):
    results = run_kernel(COPY, "params: {N: [4, 8]}\nrequires: {cl_none_such: N == 8}")
    assert [(r.status, r.reason) for r in results] == [
        ("pass", None),
        ("skip", "the device lacks cl_none_such"),
    ]


@pytest.mark.parametrize(
    ("body", "xfail", "status"),
    [
        ("", "known", "xfail"),
        ("dst[i] = src[i];", "known", "xpass"),
        ("", "{reason: known, device: no such device}", "fail"),
        ("", "{reason: known, when: N > 8}", "fail"),
        ("", "{reason: known, kind: unwritten}", "xfail"),
        ("", "{reason: known, kind: mismatch}", "fail"),
    ],
)
def test_expected_failures_hold_only_on_their_terms(run_kernel, body, xfail, status):
    assert statuses(run_kernel(kernel(body), f"xfail: {xfail}")) == [status]


def test_prefill_and_writable_padding_allow_what_they_say(run_kernel):
    source = kernel("if (i % 2) dst[i + 1] = src[i]; else dst[0] = src[-1];")
    base = "expect: {dst: 'np.where(np.arange(N) % 2, src, 5)'}\n"
    tensors = "tensors: {src: {padding: [[1, 0]]}, dst: {padding: [[1, 0]], %s}}"
    source = source.replace("src[i]", "src[i + 1]").replace("src[-1]", "src[0]")
    kinds = [
        run_kernel(source, base + tensors % allowed)[0].kinds
        for allowed in ("prefill: 5, pad_writable: true", "prefill: 5", "pad_writable: true")
    ]
    assert kinds == [set(), {"stray-write"}, {"unwritten"}]


@pytest.mark.parametrize(
    ("body", "prefill", "claim"),
    [
        ("", "null", "were never written"),
        ("dst[i] += src[i];", "null", "depend on what it held before the launch"),
        ("", "0", "were never written"),
        ("dst[i] = 0;", "0", "are out of tolerance"),
    ],
)
def test_an_unwritten_value_is_told_from_one_that_only_looks_so(run_kernel, body, prefill, claim):
    (result,) = run_kernel(kernel(body), f"tensors: {{dst: {{prefill: {prefill}}}}}")
    assert [finding.message for finding in result.findings] == [f"8 of 8 values in 'dst' {claim}"]


def test_a_failure_carries_what_its_own_kernel_printed(run_kernel):
    source = kernel('if (!i) printf("size %d\\n", N);', ", int N")
    results = run_kernel(source, "params: {N: [4, 5, 6, 7]}")
    assert [set(result.output.splitlines()) for result in results] == [
        {f"size {n}"} for n in (4, 5, 6, 7)
    ]
