"""Warnings and advice. Each line that is offered must work when it is pasted."""

import re

import pytest

from kharness.report.text import explanation


def kernel(body, arguments="global const float *src, global float *dst"):
    return f"kernel void k({arguments}) {{ int i = get_global_id(0); {body} }}"


def offered(result, pattern):
    found = re.findall(pattern, "\n".join(text for _, text in explanation(result)))
    return found[-1] if found else None


def test_a_reference_that_wraps(run_kernel):
    source = kernel("dst[i] = src[i] * 3 / 4;", "global const uchar *src, global uchar *dst")
    keys = "tensors: {src: {dtype: uint8}, dst: {dtype: uint8}}\n"
    (result,) = run_kernel(source, keys + "expect: {dst: src * 3 // 4}")
    (mended,) = run_kernel(source, keys + offered(result, r"wraps around.*write (expect: .*)"))
    assert mended.status == "pass"


@pytest.mark.parametrize(("dtype", "size"), [("int", 64), ("char", 128)])
def test_an_index_with_no_range(run_kernel, dtype, size):
    arguments = f"global const float *src, global const {dtype} *at, global float *dst"
    source = kernel("dst[i] = src[at[i]];", arguments)
    keys = f"""
        expect: {{dst: "src[at]"}}
        tensors: {{src: {{shape: [{size}]}}, at: {{shape: [N], dtype: {dtype}, RANGE}}}}"""
    (result,) = run_kernel(source, keys.replace(", RANGE", ""))
    line = offered(result, r"'at' is an index.*'(data: .*)'")
    assert line == f"data: {{min: 0, max: {size - 1}}}"
    assert run_kernel(source, keys.replace("RANGE", line))[0].status == "pass"


def test_a_divisor_that_may_be_zero(run_kernel):
    source = kernel("dst[i] = src[i] ? 100 / src[i] : -1;", "global int *src, global int *dst")
    keys = """
        params: {N: 64}
        expect: {dst: np.trunc(100 / src)}
        tensors: {dst: {dtype: int32}, src: {dtype: int32, RANGE}}"""
    (result,) = run_kernel(source, keys.replace(", RANGE", ""))
    line = offered(result, r"divides by zero.*'(data: .*)'")
    assert run_kernel(source, keys.replace("RANGE", line))[0].status == "pass"


def test_a_failure_on_harsh_data_alone(run_kernel):
    source = kernel("dst[i] = log(1 + exp(src[i]));")
    keys = "params: {N: 256}\nexpect: {dst: 'np.logaddexp(0, src)'}\n"
    (result,) = run_kernel(source, keys)
    line = offered(result, r"state its range: give 'src' '(data: .*)'")
    assert run_kernel(source, keys + f"tensors: {{src: {{{line}}}}}")[0].status == "pass"


def test_honest_rounding(run_kernel):
    source = kernel("volatile float x = src[i] + 1000.0f; dst[i] = (x - 1000.0f) * 0.3f;")
    keys = "params: {N: 256}\nexpect: {dst: src * 0.3}\n"
    (result,) = run_kernel(source, keys)
    line = offered(result, r"honest rounding.*'(tolerance: .*)'")
    assert run_kernel(source, keys + f"tensors: {{dst: {{{line}}}}}")[0].status == "pass"


@pytest.mark.parametrize("formula", ["src[i] * 0.30001f", "src[i] * 0.3f + 1e-5f"])
def test_a_small_error_with_a_pattern_is_not_called_rounding(run_kernel, formula):
    (result,) = run_kernel(
        kernel(f"dst[i] = {formula};"), "params: {N: 256}\nexpect: {dst: src * 0.3}"
    )
    assert result.status == "fail"
    assert offered(result, "honest rounding") is None


def test_a_stated_limit_that_is_tighter_than_rounding(run_kernel):
    keys = "params: {N: 64}\nexpect: {dst: src / 3}\ntensors: {dst: {tolerance: exact}}"
    (result,) = run_kernel(kernel("dst[i] = src[i] * (1 / 3.0f);"), keys)
    assert offered(result, "drop the 'tolerance' of 'dst'")


@pytest.mark.parametrize(("step", "warns"), [("1e-12", True), ("0.5", False)])
def test_a_warning_when_doing_nothing_would_pass(run_kernel, step, warns):
    source = kernel(f"dst[i] *= 1 + {step}f;", "global float *dst")
    keys = f"tensors: {{src: null, dst: {{role: inout}}}}\nexpect: {{dst: dst * (1 + {step})}}\n"
    (result,) = run_kernel(source, keys)
    assert any("doing nothing would pass" in text for text in result.warnings) == warns
    assert run_kernel(source, keys + "checks: {idle: false}")[0].warnings == ()


@pytest.mark.parametrize(
    ("formula", "special"), [("fmax(src[i], 0.0f)", "nan"), ("src[i] * !(src[i] < 0)", "-inf")]
)
def test_values_that_are_not_finite_warn_until_they_are_asked_for(run_kernel, formula, special):
    source, keys = kernel(f"dst[i] = {formula};"), "expect: {dst: 'np.maximum(src, 0)'}\n"
    (result,) = run_kernel(source, keys)
    (warning,) = result.warnings
    line = re.search(r"'(data: .*?)' makes", warning)[1]
    assert (result.status, line) == ("pass", f"data: {{special: {special}}}")
    assert run_kernel(source, keys + f"tensors: {{src: {{{line}}}}}")[0].status == "fail"


LOCAL = kernel("local float t[8]; t[i] = src[i]; barrier(CLK_LOCAL_MEM_FENCE); dst[i] = t[i];")


def test_races_go_unchecked_aloud_without_oclgrind(project, run_kernel):
    run_kernel(LOCAL, "local: [8]")
    done = project.cli("run", "t.yaml", env={"KHARNESS_OCLGRIND": "/nowhere"})
    assert done.returncode == 0
    assert "races in local memory went unchecked: Oclgrind is not installed" in done.stdout


@pytest.mark.needs("oclgrind")
def test_a_race_is_found_in_local_memory_that_the_host_gives(run_kernel):
    arguments = "global const float *src, global float *dst, local float *t"
    keys = """
        params: {N: [2, 4, 6, 8, 10, 12]}
        local: [N]
        args: {t: "local(N, 'float32')"}
        expect: {dst: "src[np.arange(N) // 2]"}"""
    results = run_kernel(kernel("t[i] = src[i]; dst[i] = t[i / 2];", arguments), keys)
    assert all(result.status == "fail" for result in results)


@pytest.mark.needs("gl")
def test_a_shader_with_shared_memory_is_said_to_be_unchecked(run_kernel):
    source = """
    layout(local_size_x = 8) in;
    layout(std430) buffer A { float src[]; };
    layout(std430) buffer B { float dst[]; };
    shared float t[8];
    void main() { uint i = gl_LocalInvocationID.x; t[i] = src[i]; barrier(); dst[i] = t[i]; }"""
    (result,) = run_kernel(source, file="k.comp")
    assert [text for text in result.warnings if "races in local memory went unchecked" in text]
