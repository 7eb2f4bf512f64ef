"""The default limit sees the terms of a sum through a clamp, and is not loosened by steepness."""

import pytest

CLAMPED = """
kernel void k(global const float *src, global float *dst) {
    float sum = 0;
    for (int i = FIRST; i < 256; ++i) sum += src[get_global_id(0) * 256 + i];
    dst[get_global_id(0)] = clamp(sum, 0.0f, 6.0f);
}"""
STEEP = """
kernel void k(global const float *src, global float *dst) {
    const int i = get_global_id(0);
    dst[i] = ERROR / (1 + exp(src[2 * i] - src[2 * i + 1]));
}"""


@pytest.mark.parametrize(("first", "status"), [(0, "pass"), (1, "fail")])
def test_a_clamped_sum_is_judged_by_its_terms(run_kernel, first, status):
    keys = f"""
        params: {{N: 4096}}
        defines: {{FIRST: {first}}}
        tensors: {{src: {{shape: [N, 256], data: "rng.normal(0, 50, shape)"}}}}
        expect: {{dst: "np.clip(src.sum(axis=1), 0, 6)"}}"""
    assert run_kernel(CLAMPED, keys)[0].status == status


@pytest.mark.parametrize(("error", "status"), [("1.0f", "pass"), ("1.0001f", "fail")])
def test_a_steep_function_of_large_inputs_keeps_a_tight_limit(run_kernel, error, status):
    keys = f"""
        defines: {{ERROR: {error}}}
        tensors: {{src: {{shape: [N, 2], data: {{min: 1000, max: 1002}}}}}}
        expect: {{dst: "1 / (1 + np.exp(src[:, 0] - src[:, 1]))"}}"""
    assert run_kernel(STEEP, keys)[0].status == status


@pytest.mark.parametrize(
    ("term", "status"),
    [("a * b", "pass"), ("i ? a * b : 0", "fail"), ("a * b * 1.0001f", "fail")],
)
def test_a_product_under_tanh_is_judged_by_its_terms(run_kernel, term, status):
    source = f"""
        kernel void k(global const float *src, global float *dst) {{
            float sum = 0;
            for (int i = 0; i < 64; ++i) {{
                float a = src[get_global_id(0) * 64 + i], b = src[i * 64 + get_global_id(1)];
                sum += {term};
            }}
            dst[get_global_id(0) * 64 + get_global_id(1)] = tanh(sum);
        }}"""
    keys = """
        tensors: {src: {shape: [64, 64]}, dst: {shape: [64, 64]}}
        global: [64, 64]
        expect: {dst: np.tanh(src @ src)}"""
    assert run_kernel(source, keys)[0].status == status
