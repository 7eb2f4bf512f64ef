"""What kharness adds to a shader, or reads from it, leaves the verdict that of the shader itself."""

# ruff: noqa: E501
import pytest

pytestmark = pytest.mark.needs("gl")

BLOCKS = """
layout(std430, binding = 0) buffer Src { highp float src[]; };
layout(std430, binding = 1) buffer Dst { highp float dst[]; };
"""
ES = "#version 310 es\nprecision highp float;\n"
OVERLOADS = """
float f(float v) { return v; }
mediump vec4 f(mediump vec4 v) { return v; }
float f(mediump float v, int n) { return v; }
"""


@pytest.fixture
def run_shader(run_kernel):
    def run(declarations, body, keys="", head="#version 430\n"):
        source = (
            f"{head}layout(local_size_x = 1) in;\n{declarations}\n"
            f"void main() {{ int i = int(gl_GlobalInvocationID.x); {body} }}\n"
        )
        return run_kernel(source, keys, file="k.comp")[0]

    return run


@pytest.mark.parametrize(
    ("declarations", "before", "is_half"),
    [
        ("", "mediump float x = src[i];", True),
        ("precision mediump float;", "float x = src[i];", True),
        ("#ifdef GL_ES\n#define P lowp\n#else\n#define P highp\n#endif", "P float x = src[i];", True),
        ("mediump float f(float x) { return x; }\nfloat g(mediump float x) { return x; }", "float x = g(src[i]);", True),
        ("#ifdef ABSENT\nprecision mediump float;\n#endif", "float x = src[i];", False),
        ("#ifndef GL_ES\nprecision mediump float;\n#endif", "float x = src[i];", False),
        ("#define UNUSED mediump", "float x = src[i];", False),
        ("float uncalled(mediump float x) { return x; }", "float x = src[i];", False),
        ("precision mediump float;\nprecision highp float;", "float x = src[i];", False),
        ("precision mediump sampler2D;", "float x = src[i];", False),
        ("uniform mediump float unused;", "float x = src[i];", False),
        ("uniform mediump sampler2D unused;", "float x = src[i];", False),
        ("uniform mediump float[2] unused;", "float x = src[i];", False),
        ("uniform mediump float x, i;", "float x = src[i];", False),
        ("shared mediump float a[2], b;", "b = src[i]; float x = b;", True),
        ("mediump float x;", "x = src[i]; float y = 0.0; { float x = 1.0; }", True),
        ("const mediump float x = 1.0;", "float x = src[i] * x;", True),
        ("struct S { mediump vec4 c; };", "float x = src[i];", False),
        ("struct S { mediump float c; };", "S s = S(src[i]); float x = s.c;", True),
        ("struct S { mediump float c; float d; };", "S s; s.d = src[i]; float x = s.d;", False),
        ("struct S { mediump float c; } s;", "s.c = src[i]; float x = s.c;", True),
        ("mediump float scale(mediump float v) { return v; }", "float y = 0.0, scale = 1.0, x = src[i] * scale;", False),
        (OVERLOADS, "float x = f(src[i]);", False),
        (OVERLOADS, "vec4 v = vec4(src[i]); float x = f(-(v.x + v[1]) / -2.0);", False),
        (OVERLOADS, "float x = f(vec4(src[i])).x;", True),
        (OVERLOADS, "vec2 v = vec2(src[i]); float x = f(1.0 * v.xxyy).x;", True),
        (OVERLOADS, "float x = f(max(vec4(src[i]), src[i])).x;", True),
        (OVERLOADS, "float x = f(src[i], 0);", True),
        ("float f(float v) { return v; }\nfloat f(mediump float v, int n) { return v; }", "float x = f(max(src[i], src[i]));", False),
        ("#define T uvec3", "mediump T id = gl_GlobalInvocationID; float x = src[id.x];", False),
    ],
)  # fmt: skip
def test_only_a_float_in_use_at_mediump_loosens_the_limit(
    run_shader, declarations, before, is_half
):
    result = run_shader(BLOCKS + declarations, f"{before} dst[i] = x * 1.001;", head=ES)
    assert result.status == ("pass" if is_half else "fail")


@pytest.mark.parametrize(("member", "status"), [("exact", "fail"), ("rough", "pass")])
def test_only_a_blocks_members_in_use_count(run_shader, member, status):
    block = "layout(std430, binding = 2) buffer More { mediump float rough; float exact; };"
    body = f"dst[i] = src[i] * 1.001 + 0.0 * {member};"
    keys = "args: {Src: src, Dst: dst, More: src}"
    assert run_shader(BLOCKS + block, body, keys, head=ES).status == status


NAMED = """
layout(std430) buffer Src { float data[]; } src;
layout(std430) buffer Taps { float data[3]; } taps;
layout(std430) buffer Dst { float data[]; } dst;
"""
ALIASES = "args: {Src: src, Dst: dst, Taps: src, 'Both[0]': src, 'Both[1]': src}\nglobal: [9]"


@pytest.mark.parametrize(
    ("declarations", "length", "is_guarded"),
    [
        ("", "dst.data.length()", True),
        ("", "taps.data.length() + 5", True),
        ("#define COUNT src . data.length ( )", "COUNT", True),
        ("layout(std430) buffer Both { float v[]; } both[2];", "both[2 - 1].v.length()", True),
        ("layout(std430) buffer Both { vec4 v[]; } both[2];", "both[0].v[0].length() * 2", True),
        ("const float fixed_[8] = float[](0, 0, 0, 0, 0, 0, 0, 0);", "fixed_.length()", True),
        ("struct S { float data[8]; }; S s;", "s.data.length()", False),
        ("int size(float data[8]) { return data.length(); } float z[8];", "size(z)", False),
        ("#define SIZE(a) a.data.length()", "SIZE(taps) + 5", False),
        ("#define OUT dst.data", "OUT.length()", False),
        ("", "(dst.data).length()", False),
        ("struct S { int length; };\n#define SIZE(s) s.length\n#define ONE 1", "SIZE(S(8))", True),
        ("#define SIZE(a) a.length()", "8", True),
        ("#if 0\nint size() { return (dst.data).length(); }\n#endif", "8", True),
        ("// a loose backslash \\ \nint size() { return dst.data.length(); }", "size()", True),
        ("#define SIZE length", "dst.data.SIZE()", False),
        ("#define CALL(a, method) a.method()", "CALL(dst.data, length)", False),
        ("#define NOTHING ()", "dst.data.length NOTHING", False),
        ("#define CAT(a, b) a##b", "dst.data.CAT(len, gth)()", False),
    ],
)
def test_every_length_is_true_and_guards_stay_where_it_can_be_traced(
    run_shader, declarations, length, is_guarded
):
    keys = (
        ALIASES
        if "Both" in declarations
        else ALIASES.replace(", 'Both[0]': src, 'Both[1]': src", "")
    )
    body = f"if (i < {length}) dst.data[i] = src.data[i] + float({length} - 8);"
    result = run_shader(NAMED + declarations, body, keys)
    assert (result.status, not result.warnings) == ("pass", is_guarded)
    if is_guarded:
        overrun = run_shader(NAMED + declarations, body.replace("i < ", "i <= "), keys)
        assert "stray-write" in overrun.kinds


@pytest.mark.parametrize(
    ("declarations", "length"),
    [
        ("struct S { float a[2], src[4], b; }; S s;", "s.src.length()"),
        ("#define ARRAY(n) float n[4]\nint size(ARRAY(src)) { return src.length(); } float z[4];", "size(z)"),
        ("int size() { float a, src[4], b; return src.length(); }", "size()"),
    ],
)  # fmt: skip
def test_a_sized_array_named_like_a_buffer_keeps_its_length(run_shader, declarations, length):
    assert (
        run_shader(BLOCKS + declarations, f"dst[i] = src[i] + float({length} - 4);").status
        == "pass"
    )


def test_a_traced_length_keeps_its_guard_in_an_es_shader(run_shader):
    result = run_shader(BLOCKS, "dst[i] = src[i]; dst[dst.length()] = 1.0;", head=ES)
    assert result.kinds == {"stray-write"}


@pytest.mark.parametrize(
    "test",
    [
        "#if defined(__has_include)",
        "#if defined __has_include_next && 1",
        "#ifdef __has_include",
        "#ifndef __has_include\n#else",
    ],
)
def test_a_shader_can_tell_that_has_include_is_there(run_shader, project, test):
    project.write("tune.h", "#define OFFSET 1.0")
    tuned = f'{test}\n#if __has_include("tune.h")\n#include "tune.h"\n#endif\n#endif\n'
    tuned += "#ifndef OFFSET\n#define OFFSET 0.0\n#endif"
    assert run_shader(BLOCKS + tuned, "dst[i] = src[i] + OFFSET;").kinds == {"mismatch"}


def test_a_shader_obeys_only_the_renumbering_that_it_reaches(run_shader):
    lines = "#line 20\n#if 0\n#line 100\n#endif"
    assert run_shader(BLOCKS + lines, "dst[i] = src[i] + float(__LINE__ - 23);").status == "pass"


@pytest.mark.parametrize("offset", [256, 32768])
def test_explicit_offsets_keep_their_meaning(run_shader, offset):
    blocks = BLOCKS.replace(
        "highp float src[];", f"float head; layout(offset = {offset}) float body[8];"
    )
    keys = f"""
        tensors: {{src: {{shape: [{offset // 4 + 8}]}}}}
        args: {{Src: src}}
        expect: {{dst: "src[0] + src[-8:]"}}"""
    result = run_shader(blocks, "dst[i] = head + body[i];", keys, head="#version 440\n")
    assert result.status == "pass"
    assert "before the start" in result.warnings[0]


@pytest.mark.parametrize(
    ("head", "extra"),
    [
        ("float early;\n#version 430\n", ""),
        ("#version 430\n#version 430\n", ""),
        ("#version 430\n", "void kharness_main(); void f() { for (;;) kharness_main(); } int main(int x);"),
    ],
)  # fmt: skip
def test_a_shader_that_does_not_build_alone_does_not_build(run_shader, head, extra):
    assert run_shader(BLOCKS + extra, "dst[i] = src[i];", head=head).kinds == {"build-error"}


@pytest.mark.parametrize(
    ("blocks", "warns"),
    [
        (BLOCKS, False),
        (BLOCKS.replace("binding = 1", "binding = 0"), True),
        (BLOCKS.replace(", binding = 1", "").replace(", binding = 0", ""), False),
    ],
)
def test_two_tensors_on_one_binding_are_warned_of(run_shader, blocks, warns):
    result = run_shader(blocks, "dst[i] = src[i];")
    assert result.status == "pass"
    assert ["storage block binding 0" in warning for warning in result.warnings] == [True] * warns


def test_two_views_of_one_tensor_may_share_a_binding(run_shader):
    blocks = BLOCKS + "layout(std430, binding = 0) buffer Again { float again[]; };"
    result = run_shader(blocks, "dst[i] = 2.0 * src[i] - again[i];", "args: {again: src}")
    assert (result.status, result.warnings) == ("pass", ())


@pytest.mark.parametrize(
    ("stated", "status"),
    [("r32f", "pass"), ("r8", "error"), ("r16_snorm", "error"), ("r11f_g11f_b10f", "error")],
)
def test_the_live_format_qualifier_must_be_the_tensors(run_shader, stated, status):
    image = f"#ifdef X\n#define F r32f\n#else\n#define F {stated}\n#endif\n"
    image += "buffer Src { float src[]; };\nlayout(F) writeonly uniform image2D dst;"
    keys = "tensors: {dst: {axes: [w], layout: 1 w, storage: image2d}}"
    result = run_shader(
        image.replace("buffer", "layout(std430) buffer"),
        "imageStore(dst, ivec2(i, 0), vec4(src[i]));",
        keys,
    )
    assert result.status == status
    assert all(f"is declared {stated}" in finding.message for finding in result.findings)


@pytest.mark.parametrize("stated", ["CAT(r, 32f)", "CAT(r, BITS)"])
def test_a_pasted_format_qualifier_is_read_whole(run_shader, stated):
    image = "#define CAT_(a, b) a##b\n#define CAT(a, b) CAT_(a, b)\n#define BITS 32f\n"
    image += "layout(std430) buffer Src { float src[]; };\n"
    image += f"layout({stated}) writeonly uniform CAT(image, 2D) dst;"
    body = "imageStore(dst, ivec2(i, 0), vec4(src[i]));"
    keys = "tensors: {dst: {axes: [w], layout: 1 w, storage: image2d, dtype: %s}}"
    assert run_shader(image, body, keys % "float32").status == "pass"
    assert "is declared r32f" in run_shader(image, body, keys % "float16").findings[0].message


def test_a_skip_in_a_later_run_does_not_hide_a_wrong_value(run_shader):
    loop = "float n = 0.0; for (int j = 0; j < 70000 && src[8] > 1e29; ++j) n += 1.0;"
    assert run_shader(BLOCKS, f"{loop} dst[i] = src[i] + n + 1.0;").status == "fail"
