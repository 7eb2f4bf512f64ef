"""Error limits, on real kernels."""

import pytest

MAP = "kernel void k(global const float *src, global float *dst) {{ float x = src[get_global_id(0)]; dst[get_global_id(0)] = {}; }}"  # noqa: E501
SUM = """
kernel void k(global const float *src, global float *dst) {
    float sum = 0;
    for (int i = FIRST; i < 4096; ++i) sum += src[i];
    dst[0] = sum;
}"""


@pytest.mark.parametrize(
    ("formula", "expect", "tolerance", "passes"),
    [
        ("x * 1e-20f", "src * 1e-20", "null", True),
        ("0", "src * 1e-20", "null", False),
        ("x * 1.0001f", "src", "null", False),
        ("x * 1.0001f", "src", "{rtol: 2e-4}", True),
        ("x * 1.0001f", "src", "{rtol: 5e-5}", False),
        ("x * 1.0001f", "src", "{precision: float16}", True),
        ("x + 0.01f", "src", "{atol: 0.011}", True),
        ("x + 0.01f", "src", "{atol: 0.009}", False),
        ("as_float(as_int(x) + 2)", "src", "{ulp: 4}", True),
        ("as_float(as_int(x) + 2)", "src", "{ulp: 1}", False),
        ("as_float(as_int(x) + 1)", "src", "exact", False),
        ("x * 1.0001f", "src", "{bound: 1000 * eps * abs(src)}", True),
        ("x * 1.0001f", "src", "{bound: 500 * eps * abs(expected)}", False),
        ("sqrt(x)", "np.sqrt(src)", "null", True),
        ("sqrt(fabs(x))", "np.sqrt(src)", "{atol: 1e30}", False),
        ("sqrt(x)", "np.sqrt(abs(src))", "{atol: 1e30}", False),
        ("x > 0 ? INFINITY : x", "np.where(src > 0, -np.inf, src)", "{rtol: 1}", False),
        # One huge value must not loosen the limit of the rest, nor a jump that of its neighbours.
        ("get_global_id(0) ? x * 1.01f : 1e20f", "np.append(1e20, src[1:])", "null", False),
        ("ceil(x) - 1", "np.floor(src)", "null", False),
        (
            "x * (1 + erf(x / sqrt(2.0f)))",
            "src + src * np.vectorize(erf)(src / 2**.5)",
            "null",
            True,
        ),
    ],
)
def test_limits(run_kernel, formula, expect, tolerance, passes):
    expect = expect.replace("(erf)", "(__import__('math').erf)")
    keys = f"""
        params: {{N: 64}}
        tensors: {{dst: {{tolerance: {tolerance}}}}}
        expect: {{dst: "{expect}"}}"""
    (result,) = run_kernel(MAP.format(formula), keys)
    assert result.kinds == (set() if passes else {"mismatch"})
    assert result.status == ("pass" if passes else "fail")


@pytest.mark.parametrize("data", ["null", "'np.sort(rng.uniform(-1, 1, 4096))'"])
@pytest.mark.parametrize(("first", "status"), [(0, "pass"), (1, "fail")])
def test_a_lone_long_sum_is_judged_by_its_terms_however_it_cancels(run_kernel, data, first, status):
    keys = f"""
        params: {{draw: {{min: 1, max: {5 if first else 150}}}}}
        defines: {{FIRST: {first}}}
        tensors: {{src: {{shape: [4096], data: {data}}}, dst: {{shape: [1]}}}}
        global: [1]
        expect: {{dst: src.sum()}}"""
    assert {result.status for result in run_kernel(SUM, keys)} == {status}


def test_a_pass_shows_how_much_of_the_limit_it_used(run_kernel):
    (result,) = run_kernel(MAP.format("x + 0.01f"), "tensors: {dst: {tolerance: {atol: 0.04}}}")
    assert result.used == pytest.approx(0.25, rel=1e-3)


def test_a_failure_gives_the_first_and_the_worst_element_by_axis(run_kernel):
    keys = "tensors: {src: {data: np.arange(N)}, dst: {axes: [w], tolerance: {atol: 2}}}"
    (finding,) = run_kernel(MAP.format("2 * x"), keys)[0].findings
    assert finding.message == "5 of 8 values in 'dst' are out of tolerance"
    assert finding.notes == (
        "first at (w=3): got 6, expected 3 (limit 2, atol 2)",
        "worst at (w=7): got 14, expected 7 (limit 2, atol 2)",
    )


@pytest.mark.parametrize(
    ("keys", "warns"),
    [
        ("", False),
        ("tensors: {dst: {tolerance: {atol: 999}}}", True),
        ("tensors: {src: {data: 0}}", True),
    ],
)
def test_a_case_that_a_constant_would_pass_is_warned(run_kernel, keys, warns):
    (result,) = run_kernel(MAP.format("x"), keys)
    assert result.status == "pass"
    assert any("a constant would pass" in warning for warning in result.warnings) == warns
