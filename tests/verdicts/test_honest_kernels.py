"""Right kernels whose errors are large for a reason pass, and a small fault in each does not."""

import pytest

MAP = """
kernel void k(global const float *src, global float *dst, int N) {{
    int i = get_global_id(0);
    float x = src[i];
    {}
}}"""
SHADER = """
layout(local_size_x = 1) in;
layout(std430) buffer A {{ float src[]; }};
layout(std430) buffer B {{ float dst[]; }};
void main() {{ float x = src[gl_GlobalInvocationID.x]; dst[gl_GlobalInvocationID.x] = {}; }}"""

REFERENCES = """
import functools
import math

import numpy as np

@functools.lru_cache
def cached_waves(n):
    return np.cos(np.arange(n) * 0.7)

class Waves:
    @staticmethod
    def by_steps(n):
        assert abs(0.7 * 10 - 7) < 1e-12
        angles = [0.7] * n
        for i, angle in enumerate(angles):
            angle *= i
            angles[i] = math.cos(angle)
        return angles

def in_a_loop(x):
    return np.array([x[i] * math.cos(i * 0.7) for i in range(len(x))])
"""


def statuses(run_kernel, source, expect, keys="", seeds=range(3), **options):
    keys = f'params: {{N: 512}}\nexpect: {{dst: "{expect}"}}\n{keys}'
    return {r.status for seed in seeds for r in run_kernel(source, keys, seed=seed, **options)}


@pytest.mark.parametrize(
    ("body", "expect"),
    [
        ("dst[i] = x * cos(i * 0.7f) * K;", "src * np.cos(np.arange(N) * 0.7)"),
        ("dst[i] = (1 - tanh(x) * tanh(x)) * K;", "1 - np.tanh(src)**2"),
        ("dst[i] = (1 + tanh(x / 2)) / 2 * K;", "1 / (1 + np.exp(-src))"),
        ("dst[i] = ((x + 100.1f) - 100.1f) * K;", "(src + 100.1) - 100.1"),
        ("dst[i] = x * cos(i * 0.7f) * K;", "src * [ref.math.cos(i * 0.7) for i in range(N)]"),
        ("dst[i] = x * cos(i * 0.7f) * K;", "src * ref.cached_waves(N)"),
        ("dst[i] = x * cos(i * 0.7f) * K;", "ref.in_a_loop(src)"),
        ("dst[i] = x * cos(i * 0.7f) * K;", "src * ref.Waves.by_steps(N)"),
        ("dst[i] = x * (1 - 0.999f) * K;", "src * (1 - 0.999)"),
        ("dst[i] = floor(x * 10) * K;", "np.floor(src * 10)"),
        (
            "float p = i * 0.3f; int j = p; dst[i] = mix(src[j], src[j + 1], p - j) * K;",
            "np.interp(np.arange(N) * 0.3, np.arange(N), src)",
        ),
    ],
)
@pytest.mark.parametrize(("factor", "status"), [("1", "pass"), ("1.001f", "fail")])
def test_the_limit_follows_the_rounding_of_the_reference(
    project, run_kernel, body, expect, factor, status
):
    project.write("ref.py", REFERENCES)
    source = MAP.format(body.replace("K", factor))
    assert statuses(run_kernel, source, expect, "references: {ref: ref.py}") == {status}


def test_either_side_of_a_step_is_right_only_at_its_edge(run_kernel):
    keys = "tensors: {src: {data: '(np.arange(N) + EDGE) / 10'}, dst: {dtype: int32}}"
    for edge, status in (("0", "pass"), ("0.01", "fail")):
        body = "((global int *)dst)[i] = i - (i > 0 && i % 5);"
        given = keys.replace("EDGE", edge)
        assert statuses(run_kernel, MAP.format(body), "np.floor(src * 10)", given) == {status}


@pytest.mark.parametrize(
    ("function", "options", "status"),
    [("sin", "[]", "fail"), ("native_sin", "[]", "pass"), ("sin", "-cl-fast-relaxed-math", "pass")],
)
def test_a_built_in_gets_what_its_language_allows(run_kernel, function, options, status):
    source = MAP.format(f"dst[i] = {function}(x) + 1e-4f;")
    keys = f"options: {options}\ntensors: {{src: {{data: {{min: -3, max: 3}}}}}}"
    assert statuses(run_kernel, source, "np.sin(src)", keys) == {status}


def test_a_fast_built_in_in_dead_code_allows_nothing(run_kernel):
    source = "float unused(float x) { return native_sin(x); }"
    source += MAP.format("dst[i] = sin(x) + 1e-4f;")
    assert statuses(run_kernel, source, "np.sin(src)") == {"fail"}


@pytest.mark.needs("gl")
@pytest.mark.parametrize(("formula", "status"), [("acos(x)", "pass"), ("acos(x) + 0.01", "fail")])
def test_glsl_leaves_inverse_trigonometry_loose(run_kernel, formula, status):
    keys = "tensors: {src: {data: {min: -1, max: 1}}}"
    found = statuses(run_kernel, SHADER.format(formula), "np.arccos(src)", keys, file="k.comp")
    assert found == {status}


@pytest.mark.needs("gl")
def test_glsl_may_take_asinh_from_its_formula(run_kernel):
    source = SHADER.format("x < 0.0 ? log(x + sqrt(x * x + 1.0)) : asinh(x)")
    assert statuses(run_kernel, source, "np.arcsinh(src)", file="k.comp") == {"pass"}


@pytest.mark.parametrize(("factor", "status"), [("0.3f", "pass"), ("0.30001f", "fail")])
def test_a_stated_limit_does_not_fail_honest_rounding_of_harsh_data(run_kernel, factor, status):
    source, keys = (
        MAP.format(f"dst[i] = x * {factor};"),
        "tensors: {dst: {tolerance: {atol: 1e-6}}}",
    )
    assert statuses(run_kernel, source, "src * 0.3", keys) == {status}


def test_a_long_softmax_passes(run_kernel):
    source = """
    kernel void k(global const float *src, global float *dst, int N) {
        float peak = -INFINITY, sum = 0;
        for (int i = 0; i < N; ++i) peak = fmax(peak, src[i]);
        for (int i = 0; i < N; ++i) sum += exp(src[i] - peak);
        for (int i = 0; i < N; ++i) dst[i] = exp(src[i] - peak) / sum;
    }"""
    keys = "params: {N: 32000}\nglobal: [1]\nexpect: {dst: np.exp(src) / np.exp(src).sum()}"
    assert [result.status for result in run_kernel(source, keys)] == ["pass"]


@pytest.mark.parametrize(
    ("expect", "rule"),
    [
        ("src * 0.3", "default for float32, traced"),
        ("np.array([x * 0.3 for x in src.tolist()])", "default for float32, estimated"),
    ],
)
@pytest.mark.parametrize(("factor", "status"), [("0.3f", "pass"), ("0.3001f", "fail")])
def test_the_result_names_its_rule(run_kernel, expect, rule, factor, status):
    (result,) = run_kernel(MAP.format(f"dst[i] = x * {factor};"), f'expect: {{dst: "{expect}"}}')
    assert (result.status, result.rules) == (status, {"dst": rule})


def test_a_limit_stays_finite_beside_a_pole(run_kernel):
    keys = "tensors: {src: {data: '1 + 2.0**-23 * np.arange(1, N + 1)'}}"
    source = MAP.format("dst[i] = 1e30f;")
    assert statuses(run_kernel, source, "1 / (src * 0.3 - 0.3)", keys) == {"fail"}


def test_one_stride_may_serve_two_tensors(run_kernel):
    source = """
    kernel void k(global const float *src, global float *dst, int pitch, int first) {
        int at = first + get_global_id(1) * pitch + get_global_id(0);
        dst[at] = src[at];
    }"""
    keys = """
        tensors: {src: {shape: [3, N]}, dst: {shape: [3, N]}}
        args: {pitch: "src.stride[0]", first: src.offset}
        global: [N, 3]"""
    (result,) = run_kernel(source, keys)
    assert (result.status, result.warnings) == ("pass", ())


@pytest.mark.needs("gl")
def test_a_stride_that_a_shader_never_reads_is_still_tried(run_kernel):
    source = "uniform int pitch;" + SHADER.format("x")
    keys = """
        tensors: {src: {shape: [2, 4]}, dst: {shape: [2, 4]}}
        args: {pitch: "src.stride[0]"}"""
    (result,) = run_kernel(source, keys, file="k.comp")
    assert {finding.details["pattern"] for finding in result.findings} == {"gaps"}


def test_an_argument_may_look_like_a_name_in_a_batch(run_kernel):
    source = """
    kernel void k(global const float *src, global float *dst, int w_kh3_kw3) {
        dst[get_global_id(0)] = src[get_global_id(0)] * w_kh3_kw3 * ONE / ONE;
    }"""
    keys = "params: {one: [1, 2, 4], w_kh3_kw3: 1}\ndefines: {ONE: $one}"
    assert {result.status for result in run_kernel(source, keys)} == {"pass"}


@pytest.mark.parametrize(
    "cast",
    ["(src * 10).astype(int)", "np.int32(src * 10)", "np.array(src * 10, dtype=int)", "src // 0.1"],
)
def test_every_way_to_take_a_whole_part_is_a_step(run_kernel, cast):
    keys = "tensors: {src: {data: 'np.arange(N) / 10'}, dst: {dtype: int32}}"
    source = MAP.format("((global int *)dst)[i] = x * 10;")
    assert statuses(run_kernel, source, cast, keys) == {"pass"}


@pytest.mark.parametrize(("position", "status"), [(500, "pass"), (501, "fail")])
def test_angles_keep_float_precision_beside_half_data(run_kernel, position, status):
    source = MAP.format(f"dst[i] = x * cos({position} + i * 1e-3f);")
    keys = "tensors: {dst: {tolerance: {precision: float16}}}"
    assert statuses(run_kernel, source, "src * np.cos(500 + np.arange(N) * 1e-3)", keys) == {status}


def test_a_pitch_in_pixels_may_serve_tensors_of_other_depths(run_kernel):
    source = """
    kernel void k(global const float *src, global float *dst, int pitch) {
        int at = get_global_id(1) * pitch + get_global_id(0);
        dst[at] = src[3 * at + 1];
    }"""
    keys = """
        tensors: {src: {shape: [2, N, 3]}, dst: {shape: [2, N]}}
        args: {pitch: "dst.stride[0]"}
        global: [N, 2]
        expect: {dst: "src[..., 1]"}"""
    assert [result.status for result in run_kernel(source, keys)] == ["pass"]


@pytest.mark.needs("gl")
def test_a_mediump_argmax_may_take_a_near_tie(run_kernel):
    loop = "float(src[1] > src[0] + 1e-4)"
    source = "precision mediump float;" + SHADER.format(loop)
    keys = """
        glsl: 310 es
        global: [1]
        tensors: {src: {shape: [2], data: [0.70001, 0.70002]}, dst: {shape: [1]}}
        expect: {dst: src.argmax()}"""
    assert [result.status for result in run_kernel(source, keys, file="k.comp")] == ["pass"]


@pytest.mark.parametrize(
    "expect", ["src[[int(i / 3) for i in range(N)]]", "src[np.int32(np.arange(N) / 3)]"]
)
@pytest.mark.parametrize(("index", "status"), [("i / 3", "pass"), ("max(i - 1, 0) / 3", "fail")])
def test_rounding_cannot_move_the_index_of_a_kernel_that_uses_integers(
    run_kernel, expect, index, status
):
    assert statuses(run_kernel, MAP.format(f"dst[i] = src[{index}];"), expect) == {status}


@pytest.mark.parametrize(("third", "status"), [("/ 3", "pass"), ("* 21845 >> 16", "fail")])
def test_a_kernel_with_no_floats_must_divide_exactly(run_kernel, third, status):
    source = f"""
    kernel void k(global const uchar *src, global uchar *dst) {{
        dst[get_global_id(0)] = src[get_global_id(0)] {third};
    }}"""
    keys = "tensors: {src: {dtype: uint8}, dst: {dtype: uint8}}"
    assert statuses(run_kernel, source, "np.floor(src / 3)", keys) == {status}


@pytest.mark.parametrize(
    ("step", "expect", "status"),
    [
        ("(b ? vload_half(i, dst) : 0) + src[b * N + i]", "src.sum(0)", "pass"),
        ("src[i] * 1.003f", "src[0]", "fail"),
    ],
)
def test_only_values_that_pass_through_a_half_get_its_limit(run_kernel, step, expect, status):
    source = f"""
    kernel void k(global const float *src, global half *dst, int N, int b) {{
        int i = get_global_id(0);
        vstore_half({step}, i, dst);
    }}"""
    keys = "repeat: {b: 8}\ntensors: {src: {shape: [8, N]}, dst: {dtype: float16}}"
    assert statuses(run_kernel, source, expect, keys) == {status}


def test_a_reference_may_memoise_and_reuse_its_result(project, run_kernel):
    references = """
    import functools

    import numpy as np

    RESULT = np.zeros(512)

    @functools.cache
    def halves(n):
        return 1.0 if n < 2 else (halves(n - 1) + halves(n - 2)) / 2

    def scaled(x):
        RESULT[:] = x * 0.3 * halves(60)
        return RESULT
    """
    project.write("ref.py", references)
    source = MAP.format("dst[i] = x * 0.3f;")
    assert statuses(run_kernel, source, "ref.scaled(src)", "references: {ref: ref.py}") == {"pass"}
