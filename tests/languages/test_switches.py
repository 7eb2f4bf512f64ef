"""On PoCL, a batch's members run behind one kernel. Each must still get its own verdict."""

import resource

import pytest

from kharness.launch.cache import BinaryCache

SWEEP = "params: {N: 8, F: [0, 1, 2, 3, 4, 5, 6, 7]}\ndefines: {F: $F}\n"
HEAD = "kernel void k(global const float *src, global float *dst) { int i = get_global_id(0);\n"


@pytest.fixture
def launched(project, run_kernel, monkeypatch):
    """The results of a source, and how many kernels the driver had to generate code for."""

    def run(source, keys=SWEEP):
        run_kernel(source, keys, devices=("none, as this only writes the files",))
        monkeypatch.setenv("KHARNESS_CACHE_DIR", str(project.folder / "cache"))
        monkeypatch.setenv("KHARNESS_MAX_OPINION_SECONDS", "0")
        project.cli("run", "t.yaml", "-j", "1", "--json", "r.json")
        cache = BinaryCache()
        saved = [cache.find(file.stem) for file in cache.folder.glob("*.ref")]
        entries = {kernel.launched for one in saved for kernel in one.kernels.values()}
        return project.json("r.json")["results"], len(entries)

    return run


def statuses(results):
    return [result["status"] for result in results]


def test_one_wrong_member_fails_alone(launched):
    results, kernels = launched(HEAD + "dst[i] = src[i] + (F == 5); }")
    assert (statuses(results), kernels) == (["pass"] * 5 + ["fail"] + ["pass"] * 2, 1)
    assert not any(result["warnings"] for result in results)


@pytest.mark.parametrize(
    "undefined",
    [
        "__builtin_unreachable();",
        "*(global volatile float *)dst; __builtin_unreachable();",
        "dst[i] = *(global float *)0; return;",
        "int never; if (never) return; else return;",
    ],
)
def test_a_member_that_compiles_to_nothing_does_not_pass_as_another(launched, undefined):
    results, kernels = launched(HEAD + f"if (F % 3 == 1) {{ {undefined} }} dst[i] = src[i]; }}")
    assert (statuses(results), kernels) == (["pass", "fail", "pass"] * 2 + ["pass", "fail"], 1)


def test_every_kind_of_argument_arrives_unchanged(launched):
    source = """
    kernel void k(constant float *src, global float *restrict dst, char c, ulong u, float3 v,
                  global int *none) {
        int i = get_global_id(0);
        if (c == -F && u == (1UL << 40) + F && v.z == F && !none) dst[i] = src[i];
    }"""
    args = "args: {c: -F, u: 2**40 + F, v: [0, 1, F], none: null}"
    results, kernels = launched(source, SWEEP + args)
    assert (statuses(results), kernels) == (["pass"] * 8, 1)


def test_members_with_other_argument_types_get_another_switch(launched):
    source = """
    #if F < 6
    #define T int
    #else
    #define T float
    #endif
    kernel void k(global const float *src, global float *dst, T x) {
        dst[get_global_id(0)] = src[get_global_id(0)] * (x == (F < 6 ? 3 : 2.5f));
    }"""
    keys = "params: {N: 8, F: {min: 0, max: 11}}\ndefines: {F: $F}\nargs: {x: 3 if F < 6 else 2.5}"
    results, kernels = launched(source, keys)
    assert (statuses(results), kernels) == (["pass"] * 12, 2)


def test_members_whose_private_arrays_would_add_up_stay_apart(launched):
    # With a group of 4,096, one takes at most a quarter of this stack, and all together overflow.
    body = """
        volatile float own[8 + F];
        own[i % 8] = src[i];
        dst[i] = own[i % 8];
    }"""
    keys = SWEEP.replace("N: 8", "N: 4096") + "local: [4096]"
    usual = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, usual[1]))
    try:
        results, kernels = launched(HEAD + body, keys)
    finally:
        resource.setrlimit(resource.RLIMIT_STACK, usual)
    assert (statuses(results), kernels) == (["pass"] * 8, 8)
    assert not any(result["warnings"] for result in results)


@pytest.mark.parametrize(
    "code", ["barrier(CLK_GLOBAL_MEM_FENCE);", "#pragma unroll\nfor (int j = 0; j < 2; ++j)"]
)
def test_kernels_that_cooperate_or_unroll_stay_apart(launched, code):
    results, kernels = launched(HEAD + code + " dst[i] = src[i]; }")
    assert (statuses(results), kernels) == (["pass"] * 8, 8)
