"""Shaders on a real GL device."""

import pytest

pytestmark = pytest.mark.needs("gl")


def shader(body, declarations="", version="#version 430\n"):
    return (
        f"{version}layout(local_size_x = 1) in;\n"
        "layout(std430) buffer Src { float src[]; };\n"
        "layout(std430) buffer Dst { float dst[]; };\n"
        f"{declarations}\n"
        f"void main() {{\n    int i = int(gl_GlobalInvocationID.x);\n    {body}\n}}\n"
    )


@pytest.fixture
def run_shader(run_kernel):
    def run(source, keys=""):
        (result,) = run_kernel(source, keys, file="k.comp")
        return result

    return run


def test_uniforms_and_std140_members_bind_by_name(run_shader):
    declarations = """
        uniform int N; uniform bool flag; uniform float list[4]; uniform mat2 turn;
        layout(std140) uniform Plain { float a; vec3 v; float spaced[2]; mat3 m; };
        layout(std140, row_major) uniform Named { uint a; mat2x3 m; } named;"""
    terms = "N, flag, list[1], turn[1][0], v.z, spaced[1], m[2][1] + a, named.m[1][0] + named.a"
    keys = """
        args:
          flag: true
          list: [1, 2, 3, 4]
          turn: [[1, 2], [3, 4]]
          a: 0.5
          v: [4, 5, 6]
          spaced: [8, 9]
          m: range(9)
          Named: {a: 10, m: range(6)}
        expect: {dst: "src + [8, 1, 2, 3, 6, 9, 7.5, 13]"}"""
    values = ", ".join(f"float({term})" for term in terms.split(", "))
    result = run_shader(shader(f"dst[i] = src[i] + float[]({values})[i];", declarations), keys)
    assert result.status == "pass"


def test_integer_textures_and_2d_images(run_shader):
    source = """
        layout(local_size_x = 4) in;
        uniform highp isampler2D src;
        layout(rgba32i) writeonly uniform highp iimage2D dst;
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID.xy);
            imageStore(dst, at, texelFetch(src, at, 0));
        }"""
    keys = """
        glsl: 310 es
        tensors:
          src: &t {shape: [3, 2, 4], axes: [c, h, w], dtype: int32,
                   storage: image2d, layout: h (c/4 w) c%4}
          dst: *t
        global: [4, 2]"""
    assert run_shader(source, keys).status == "pass"
    wrong = run_shader(
        source.replace("isampler", "usampler")
        .replace("at, t", "at, ivec4(t")
        .replace("0));", "0)));"),
        keys,
    )
    assert "reads uint32 values, but 'src' holds int32" in wrong.findings[0].message


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("if (i < dst.length()) dst[i] = src[i];", set()),
        ("if (i <= dst.length()) dst[i] = src[min(i, 7)];", {"stray-write"}),
        ("if (i < 8) dst[i] = src[i]; else dst[7 - i] = 0.0;", {"stray-write"}),
        ("if (i < 8) dst[i] = src[i] + min(max(src[i - 1], 9.0) - 9.0, 1.0);", {"stray-read"}),
    ],
)
def test_guard_zones_lie_on_both_sides_and_leave_length_alone(run_shader, body, kinds):
    result = run_shader(shader(body), "global: [9]")
    assert (result.kinds, result.status == "pass") == (kinds, not kinds)


def test_blocks_that_macros_declare_have_guard_zones_too(run_shader):
    source = """
        #define BUFFER(name) layout(std430) buffer name##Buffer \\
            { float name[]; }
        layout(local_size_x = 1) in;
        BUFFER(src); BUFFER(dst);
        void main() { int i = int(gl_GlobalInvocationID.x); dst[i] = src[i]; dst[i - 8] = 0.0; }"""
    assert run_shader(source).findings[0].details["region"] == "before"


def test_a_guard_zone_that_cannot_be_placed_is_warned_of(run_shader):
    source = shader("if (i < SIZE(dst)) dst[i] = src[i];", "#define SIZE(a) a.length()")
    result = run_shader(source, "global: [9]")
    assert result.status == "pass"
    assert "past the end of buffers go unseen" in result.warnings[0]


def test_errors_point_into_included_files(run_shader, project):
    project.write("a.glsl", "// one\nfloat f() { return oops; }\n")
    source = shader("dst[i] = f();", '#include "a.glsl"', version="")
    (finding,) = run_shader(source, "defines: {A: 1}").findings
    assert (finding.kind, str(finding.place)[-8:]) == ("build-error", "a.glsl:2")


def test_a_gl_error_is_reported(run_shader):
    result = run_shader(shader("dst[i] = src[i];"), "groups: [1, 4000000]")
    assert result.status == "error"
    assert "GL_INVALID_VALUE" in result.findings[0].message


def test_llvmpipes_loop_cap_never_shows_as_a_mismatch(run_shader):
    loop = "float n = 0.0; for (int j = 0; j < count; ++j) n += 1.0; dst[i] = src[i] + n;"
    source, keys = shader(loop, "uniform int count;"), "expect: {dst: src + count}\nparams: "
    assert run_shader(source, keys + "{count: 60000}").status == "pass"
    long = run_shader(source, keys + "{count: 70000}")
    assert long.status == "pass" or "loop cap" in long.reason


@pytest.mark.parametrize(("precision", "status"), [("mediump", "pass"), ("highp", "fail")])
def test_half_precision_errors_pass_only_under_mediump(run_shader, precision, status):
    version = f"#version 310 es\nprecision {precision} float;\n"
    assert run_shader(shader("dst[i] = src[i] * 1.001;", version=version)).status == status
