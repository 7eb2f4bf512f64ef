"""Generated sources get the same verdicts in a batch, from the cache, isolated and alone."""

# ruff: noqa: E501
import random

import pytest

# Each is a declaration and an expression that uses it. Alone, the expression is 0 or is not.
PIECES = [
    ("float helper(float x) { return 0 * x; }", "helper(1)"),
    ("float helper(float x);", "helper(1)"),
    ("float lost(float);\nkernel void other(global float *y) { y[0] = lost(1); }", "0"),
    ("kernel void other(global float *y) { float lost(float); y[0] = lost(1); }", "0"),
    ("kernel void other(global float *y) {\n#pragma unroll\nfor (int i = 0; i < 2; ++i) y[i] = 0; }", "0"),
    ("kernel void main(global float *y) {}", "0"),
    ("constant int generic = 0;", "generic"),
    ("constant int pipe = 0, read_only = 0;", "pipe"),
    ("constant int memory_scope_device = 0;", "memory_scope_device"),
    ("typedef float cl_mem_fence_flags;", "(cl_mem_fence_flags)0"),
    ("typedef float atomic_int;", "(atomic_int)0"),
    ("float dot(float a) { return 0; }", "dot(1)"),
    ("int size(void) { return sizeof(__func__); }", "size() - 5"),
    ("constant int z = 0;\n#define Q_(x) #x\n#define Q(x) Q_(x)", "sizeof(Q(z)) - 2"),
    ("constant int packed = 5;\nstruct __attribute__((packed)) S { char a; int b; };", "sizeof(struct S) - packed"),
    ("constant int z = 0;\n#define J_(a) HAS_##a\n#define J(a) J_(a)\n#define HAS_z 1\n#define Z z\n#if J(Z)\n#define V 0\n#else\n#define V 1\n#endif", "V"),
    ("enum { FIRST = __COUNTER__ };", "FIRST"),
    ("enum { FIRST, SECOND };", "SECOND - 1"),
    ("struct pair { int a, b; };", "sizeof(struct pair) - 8"),
    ("#define ZERO 0", "ZERO"),
    ("#pragma OPENCL FP_CONTRACT OFF", "0"),
    ('#pragma clang diagnostic error "-Wunused-value"', "(1, 0)"),
    ("DECLARED other_zero = 0;", "zero"),
]  # fmt: skip
SWEEP = """
params: {declare: [true, false], use: [true, false]}
defines: {DECLARE: $declare, USE: $use, DECLARED: "constant int zero = 0,"}
"""


def source(pieces):
    declarations = "\n".join(declaration for declaration, _ in pieces)
    uses = " + ".join(f"({use})" for _, use in pieces)
    return (
        f"#ifdef DECLARE\n{declarations}\n#endif\n"
        "kernel void k(global const float *src, global float *dst) {\n"
        f"    float x = src[get_global_id(0)];\n#ifdef USE\n    x += (int)({uses});\n#endif\n"
        "    dst[get_global_id(0)] = x;\n}\n"
    )


def verdicts(results):
    return [(result.status, result.kinds, result.warnings) for result in results]


SOURCES = [[piece] for piece in PIECES]
SOURCES += [random.Random(seed).sample(PIECES, 3) for seed in range(6)]


@pytest.mark.parametrize("pieces", SOURCES, ids=range(len(SOURCES)))
def test_batches_and_the_cache_change_no_verdict(run_kernel, runner, monkeypatch, pieces):
    monkeypatch.setattr(runner.scheduler, "size", 1)  # one job, so one batch
    alone = verdicts(run_kernel(source(pieces), SWEEP, batch=False, cache=False))
    assert verdicts(run_kernel(source(pieces), SWEEP, confirm=False)) == alone
    # A variant that does not build takes its batch with it, and so could hide a wrong pass.
    declaring = SWEEP.replace("declare: [true, false]", "declare: [true]")
    assert verdicts(run_kernel(source(pieces), declaring, cache=False, confirm=False)) == alone[:2]


TARGET = "kernel void k(global const float *src, global float *dst) {{ {} }}\n"
COPY = "dst[get_global_id(0)] = src[get_global_id(0)];"
CALLED = f"kernel void copy_all(global const float *src, global float *dst) {{ {COPY} }}\n"
EACH = "#define EACH(j) for (int j = 0; j < 4; ++j) {\n"
HALVES = "kernel void o(global int *y) {\n#ifdef A\nif (y) {\n#else\n#endif\n*y = 1;\n#ifdef A\n}\n#endif\n*y = 2; }"


@pytest.mark.parametrize(
    ("others", "body", "keys"),
    [
        ("kernel void o(global int *y) {\n#pragma unroll\nfor (int i = 0; i < 2; ++i) y[i] = 0; }", COPY, ""),
        ("kernel void o() {\n#pragma OPENCL FP_CONTRACT OFF\n#define ONE 1\n}", f"if (ONE) {COPY}", ""),
        ("#define SIZED __attribute__((reqd_work_group_size(3, 1, 1)))\nSIZED kernel void o() {}", COPY, ""),
        ("__attribute__((reqd_work_group_size(3, 1, 1))) kernel void o() {}", COPY, ""),
        ("#define MAKE(n) int n(void) { return 1; }\nMAKE(one)\nkernel void o() {}", f"if (one()) {COPY}", ""),
        (CALLED, "CALLEE(src, dst);", "defines: {CALLEE: copy_all}"),
        (CALLED + "#define CALL(how) copy_##how", "CALL(all)(src, dst);", ""),
        ("kernel void o() { __COUNTER__; }", f"if (__COUNTER__) {COPY}", ""),
        ("HELPERS\nkernel void o() {}", f"if (one()) {COPY}", "defines: {HELPERS: 'int one(void) { return 1; }'}"),
        ("HELPERS\nkernel void o() {}", f"if (one()) {COPY}", "defines: {HELPERS: 'static int one(void) { return 1; }'}"),
        ("SIZED kernel void o() {}", COPY, "defines: {SIZED: '__attribute__((reqd_work_group_size(3, 1, 1)))'}"),
        ("#define H_int int one(void) { return 1; }\n#define H(t) H_##t\nH(int)\nkernel void o() {}", f"if (one()) {COPY}", ""),
        ("#define ID(x) x\nID(int one(void) { return 1; })\nkernel void o() {}", f"if (one()) {COPY}", ""),
        ("#define BOTH int one(void) { return 1; } __attribute__((reqd_work_group_size(3, 1, 1)))\nBOTH kernel void o() {}", f"if (one()) {COPY}", ""),
        (f"{EACH}kernel void o(global int *y) {{ EACH(j) y[j] = 0; }} y[0] = 1; }}", COPY, ""),
        (f"{EACH}#define END }}\nkernel void o(global int *y) {{ EACH(j) y[j] = 0; }} y[0] = 1; END", COPY, ""),
        ("kernel void o(global int *y) { EACH y[0] = 0; } y[0] = 1; }", COPY, "defines: {EACH: 'if (y) {'}"),
        (HALVES, COPY, ""),
        ("#ifdef X\nkernel void o(\n#else\nvoid helper(\n#endif\nint i) {}", f"helper(1); {COPY}", ""),
        (CALLED + "#define CALL(a, b) a##_##b", "CALL(copy, all)(src, dst);", ""),
        (CALLED.replace("copy_all", "NAME"), "", "defines: {NAME: named}\nkernel: named"),
        (
            "#ifdef X\nkernel void a(\n#else\nkernel void b(\n#endif\n" + CALLED.partition("(")[2],
            "",
            "kernel: b",
        ),
    ],
)  # fmt: skip
def test_isolation_keeps_a_correct_kernel_correct(run_kernel, others, body, keys):
    text = f"{others}\n{TARGET.format(body)}"
    for isolate in ("false", "true"):
        assert run_kernel(text, f"isolate: {isolate}\n{keys}")[0].status == "pass"


@pytest.mark.parametrize(
    "before",
    [
        "#define SIZED(n) __attribute__((reqd_work_group_size(n, 1, 1)))\nSIZED(WIDTH)",
        "__attribute__((reqd_work_group_size(WIDTH, 1, 1)))",
        "#define MAKE(n) int n(void) { return WIDTH; }\nMAKE(three)",
        HALVES,
    ],
)
def test_isolation_drops_a_broken_kernel_whose_extent_is_sure(run_kernel, before):
    text = f"{before}\nkernel void broken() {{ oops; }}\n{TARGET.format(COPY)}"
    assert run_kernel(text, "isolate: true\ndefines: {WIDTH: 3}")[0].status == "pass"


def test_a_macro_goes_on_past_a_backslash_and_a_space(run_kernel):
    text = "#define SPOIL(x) \\ \n x = 0\nkernel void o() {}\n"
    text += TARGET.format(f"{COPY} SPOIL(dst[get_global_id(0)]);")
    for isolate in ("false", "true"):
        assert run_kernel(text, f"isolate: {isolate}")[0].kinds == {"mismatch"}
