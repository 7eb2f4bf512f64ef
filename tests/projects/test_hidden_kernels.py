"""A kernel that an #if hides is told which macro is at fault, and no other."""

import pytest

from kharness.core.results import Kind, Status
from kharness.judge.build_errors import build_finding

KERNEL = "kernel void k(global float *src, global float *dst) { copy; }".replace(
    "copy", "dst[get_global_id(0)] = src[get_global_id(0)]"
)
SHADER = """layout(local_size_x = 1) in;
buffer Src { float src[]; }; buffer Dst { float dst[]; };
#if defined(A) && defined(B)
void main() { dst[gl_GlobalInvocationID.x] = src[gl_GlobalInvocationID.x]; }
#endif
"""


def advice(project, directives, keys="", log="no entry point 'k'"):
    """`directives` are the lines of the source, with `|` between them and K for the kernel."""
    lines = [KERNEL if line == "K" else line for line in directives.split(" | ")]
    project.write("k.cl", "\n".join(lines))
    project.write(
        "k.yaml",
        f"""
        version: 2
        {keys}
        cases: [{{name: a, backend: opencl, source: k.cl, kernel: k, global: 1,
                 tensors: {{dst: {{shape: 1, dtype: float32, role: output}}}}}}]
        """,
    )
    [variant] = project.variants("k.yaml")
    lines = build_finding(log, None, variant.stages[0]).diagnosis
    return [line.replace(f"{project.folder}/", "") for line in lines if "hidden" in line]


@pytest.mark.parametrize(
    ("source", "defines", "needs"),
    [
        ("#if defined(A) && defined B && defined(C)", "A: 1, C: 1", "B defined"),
        ("#if (defined(A) && (defined(B)))", "", "A and B defined"),
        ("#if A && defined(B)", "", "B defined, and A != 0 (A is not defined)"),
        ("#if defined(A) && A > 1", "", "A > 1 (A is not defined)"),
        ("#if defined(A) && A == 32", "A: 16", "A == 32 (A is 16, set at k.yaml:2)"),
        ("#if A && B", "A: 1, B: 0", "B != 0 (B is 0, set at k.yaml:2)"),
        ("#if defined(A) && !defined(B)", "A: 1, B: 1", "B undefined (it is set at k.yaml:2)"),
        ("#if !(defined(A) || defined(B))", "B: 1", "B undefined (it is set at k.yaml:2)"),
        ("#if C && (defined(A) || defined(B))", "C: 1", "either A defined, or B defined"),
        ("#if defined(cl_khr_fp64) && defined(A)", "", "A defined"),
        ("#if __OPENCL_VERSION__ >= 120 && defined(A)", "", "A defined"),
        ("#if !A == 2", "A: 2", "! A == 2 (A is 2, set at k.yaml:2)"),
        ("#if 0", "", "0 != 0"),
    ],
)
def test_only_the_part_that_fails_is_named(project, source, defines, needs):
    found = advice(project, f"{source} | K | #endif", f"defines: {{{defines}}}")
    assert found == [f"'k' is hidden by k.cl:1, which needs {needs}"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("#ifdef A | K | #endif | #define A", ["k.cl:1, which needs A defined"]),
        (
            "#ifdef A | #define B | #if defined(B) && defined(C) | K | #endif | #endif",
            ["k.cl:1, which needs A defined", "k.cl:3, which needs C defined"],
        ),
        (
            "#ifndef A | #elif defined(B) | K | #endif",
            ["k.cl:1, which needs A defined", "k.cl:2, which needs B defined"],
        ),
        (
            "#ifndef A | #define A 4 | #endif | #if A == 8 | K | #endif",
            ["k.cl:4, which needs A == 8 (A is 4, set at k.cl:2)"],
        ),
        (
            "#define BIG(n) (n > B) | #if BIG(0) | K | #endif",
            ["k.cl:2, which needs BIG (0) (BIG is (n > B), set at k.cl:1; B is not defined)"],
        ),
        (
            "#ifdef A | #define B | #endif | #ifdef B | K | #endif",
            ["k.cl:4, which needs B defined (k.cl:2 defines it given A defined)"],
        ),
        (
            "#define A | #undef A | #ifdef A | K | #endif",
            ["k.cl:3, which needs A defined (k.cl:2 undefines it)"],
        ),
        (
            "#if A && B | K | #endif | #ifdef C | K | #endif",
            ["k.cl:4, which needs C defined"],
        ),
        (
            "#ifdef A | #if B | kernel | #else | kernel | #endif | void k() {} | #endif",
            ["k.cl:1, which needs A defined"],
        ),
    ],
)
def test_macros_count_as_they_are_at_each_condition(project, source, expected):
    assert advice(project, source) == [f"'k' is hidden by {text}" for text in expected]


def test_a_macro_of_the_device_is_blamed_only_when_no_other_is(project):
    source = "#if defined(cl_khr_none) && defined(A) | K | #endif"
    [line] = advice(project, source, "options: -DA")
    assert line.startswith("'k' may be hidden by k.cl:1, which needs cl_khr_none defined; that")
    assert advice(project, source, "options: -DA", log="error: expected ';'") == []


def test_a_condition_that_does_not_parse_is_left_to_the_compiler(run_kernel):
    [result] = run_kernel(f"#if A +\n{KERNEL}\n#endif")
    assert (result.findings[0].place.line, result.findings[0].diagnosis) == (1, ())


def test_a_kernel_that_is_compiled_is_not_called_hidden(project):
    assert advice(project, "#ifdef A | K | #else | K | #endif", log="error: expected ';'") == []


@pytest.mark.parametrize(
    ("file", "source"),
    [("k.cl", f"\\\n\n#if defined(A) && defined(B)\n{KERNEL}\n#endif"), ("k.comp", SHADER)],
    ids=["kernel", "shader"],
)
def test_following_the_advice_makes_it_pass(run_kernel, file, source):
    [result] = run_kernel(source, "defines: {A: true}", file)
    [finding] = result.findings
    assert finding.kind is Kind.BUILD_ERROR
    assert finding.diagnosis[0].endswith(f"{file}:3, which needs B defined")
    [result] = run_kernel(source, "defines: {A: true, B: true}", file)
    assert result.status is Status.PASS


@pytest.mark.parametrize(
    ("first", "head"),
    [
        ("#define HEAD(n) kernel void n(global float *dst)", "HEAD(k) {}"),
        ("#define NAME k", "kernel void NAME(global float *dst) {}"),
        ("#define WHOLE(a, b) kernel void a##b(global float *dst) {}", "WHOLE(k,)"),
    ],
)
def test_a_kernel_that_a_macro_makes_is_found(project, first, head):
    found = advice(project, f"{first} | #ifdef A | {head} | #endif")
    assert found == ["'k' is hidden by k.cl:2, which needs A defined"]


def test_the_finding_lies_at_the_condition_so_that_others_are_not_folded_into_it(run_kernel):
    [result] = run_kernel(f"int one();\n#ifdef A\n{KERNEL}\n#endif")
    assert result.findings[0].place.line == 2
