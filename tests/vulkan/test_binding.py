"""All that a Vulkan shader takes from the host binds by name, or by number."""

import pytest

pytestmark = pytest.mark.needs("vulkan")


def outcome(result):
    return result.status, [finding.message for finding in result.findings], result.warnings


PASSES = ("pass", [], ())


def test_push_constants_and_uniform_blocks_of_every_shape(run, shader):
    declarations = (
        "struct Pair { int a; vec2 b; };"
        "layout(push_constant) uniform P { uint8_t tiny; float16_t low; int N; ivec3 v;"
        " float list[3]; bool flag; float never_read; } p;"
        "layout(set = 2, binding = 5, row_major) uniform U { mat2x3 m; float spaced[2];"
        " Pair pairs[2]; };"
    )
    terms = "p.tiny, p.low, p.N, p.v.z, p.list[2] + int(p.flag), m[1][0], spaced[1], pairs[1].b.y"
    values = ", ".join(f"float({term})" for term in terms.split(", "))
    keys = """
        args:
          tiny: 200
          low: 0.5
          p: {v: [4, 5, 6], list: [1, 2, 3], flag: true}
          U: {m: range(6)}
          spaced: [8, 9]
          "pairs[0]": {a: 0, b: [0, 0]}
          "pairs[1]": {a: 0, b: [6, 7]}
        expect: {dst: "src + [200, 0.5, 8, 6, 4, 3, 9, 7]"}"""
    source = shader(f"dst[i] = src[i] + float[]({values})[i];", declarations)
    assert outcome(run(source, keys)) == PASSES


def test_a_member_that_is_read_must_be_given(run, shader):
    source = shader("dst[i] = src[i] * gain;", "layout(push_constant) uniform P { float gain; };")
    status, (message,), _ = outcome(run(source))
    assert (status, "'float P.gain': is not bound" in message) == ("error", True)


def test_specialisation_constants_keep_their_defaults_unless_given(run_all, shader):
    declarations = (
        "layout(constant_id = 7) const float GAIN = 1; layout(constant_id = 8) const int ADD = 3;"
        "layout(constant_id = 9) const bool NEGATE = false;"
    )
    keys = """
        params: {GAIN: [2.0, 0.5]}
        args: {constant_9: true}
        expect: {dst: -(GAIN * src + 3)}"""
    source = shader("dst[i] = (src[i] * GAIN + ADD) * (NEGATE ? -1 : 1);", declarations)
    assert list(map(outcome, run_all(source, keys))) == [PASSES, PASSES]


UNROLLED = "layout(constant_id = 10) const int UNROLL = 1;"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("args: {UNROL: 1}", "'UNROL' does not set 'UNROLL', which keeps its default"),
        ("params: {unroll: 1}", "'unroll' does not set 'UNROLL'"),
        ("args: {constant_1: 1}", "no argument 'constant_1'"),
        ("source: k.spv\nargs: {binding_0: src, binding_1: dst}", "nothing sets constant_10"),
    ],
)
def test_a_constant_that_was_missed_is_a_warning(run, shader, compiled, keys, words):
    source = shader("dst[i] = src[i] * UNROLL;", UNROLLED)
    compiled(source, "-O")
    (warning,) = run(source, keys).warnings
    assert words in warning


def test_a_name_of_the_wrong_sort_is_passed_over(run, shader):
    source = shader(declarations="layout(push_constant) uniform P { int src; } p;")
    assert outcome(run(source, "params: {Src: 3, Dst: 4}")) == PASSES
    (message,) = outcome(run(source.replace("= src[i]", "= p.src")))[1]
    assert "needs numbers, but 'src' is a tensor" in message


def test_only_the_fields_that_are_read_must_be_given(run, shader):
    declarations = "struct S { float g, pad; }; layout(push_constant) uniform P { S s[2]; };"
    source = shader("dst[i] = src[i] * s[i % 2].g;", declarations)
    assert outcome(run(source, 'args: {"s[0].g": 1, "s[1].g": 1}')) == PASSES
    assert "s[1].g': is not bound" in outcome(run(source, 'args: {"s[0].g": 1}'))[1][0]


def test_a_tensor_for_a_later_member_is_told_where_to_lie(run, shader):
    source = shader().replace("{ float src[]; }", "{ vec2 head; float src[]; }")
    keys = "tensors: {head: {shape: [2], dtype: float32}%s}"
    assert "give it 'within: head' and 'offset: 2'" in run(source, keys % "").warnings[0]
    assert outcome(run(source, keys % ", src: {within: head, offset: 2}")) == PASSES


@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.3"])
@pytest.mark.parametrize("given", ["local: [4]", "args: {SIZE: 4}", "args: {constant_3: 4}"])
def test_the_group_size_is_a_specialisation_constant(run, shader, given, target):
    source = shader(
        "dst[i] = src[i] + gl_LocalInvocationID.x + 10 * SIZE + 100 * gl_NumWorkGroups.x;",
        "layout(constant_id = 3) const uint SIZE = 32;",
        size="local_size_x_id = 3",
    )
    keys = f"""{given}
        options: --target-env={target}
        expect: {{dst: src + np.arange(N) % 4 + 240}}"""
    assert outcome(run(source, keys)) == PASSES


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("", "give 'local'"),
        ("local: [4]\nargs: {constant_3: 2}", "'local' is (4,), but the shader declares (2, 1, 1)"),
        ("local: [4096]", "the device allows"),
        ("args: {constant_3: 0}", "at least 1"),
    ],
)
def test_a_missing_or_impossible_group_size_is_the_catalogues_error(run, shader, keys, words):
    status, (message,), _ = outcome(run(shader(size="local_size_x_id = 3"), keys))
    assert (status, words in message) == ("error", True)


def test_blocks_share_a_binding_and_another_is_unused(run, shader):
    declarations = (
        "layout(binding = 0) readonly buffer Wide { vec4 quads[]; };"
        "layout(binding = 2) buffer Spare { float spare[]; };"
        "layout(binding = 3) uniform sampler2D idle;"
    )
    source = shader("dst[i] = quads[i / 4][i % 4];", declarations)
    assert outcome(run(source)) == PASSES
    assert outcome(run(source, "args: {binding_2: src, idle: src}")) == PASSES


def test_blocks_on_one_binding_cannot_take_different_tensors(run, shader):
    status, (message,), _ = outcome(run(shader().replace("binding = 1", "binding = 0")))
    assert (status, "'dst' and 'src'" in message, "binding_0" in message) == ("error", True, True)


def test_a_block_in_use_cannot_be_null(run, shader):
    status, (message,), _ = outcome(run(shader(), "args: {src: null}"))
    assert (status, "cannot be null" in message) == ("error", True)


def test_an_array_of_blocks(run, shader):
    declarations = "layout(binding = 2) buffer Parts { float part[]; } parts[2];"
    keys = """
        tensors: {other: {shape: [N], dtype: float32}}
        args: {"parts[0]": src, "parts[1]": other}
        expect: {dst: src - other}"""
    source = shader("dst[i] = parts[0].part[i] - parts[1].part[i];", declarations)
    assert outcome(run(source, keys)) == PASSES


def test_separate_and_combined_samplers(run):
    source = """#version 450
        layout(local_size_x = 1) in;
        layout(binding = 0) uniform texture2D src;
        layout(binding = 1) uniform sampler wraps;
        layout(binding = 2) uniform sampler2D same;
        layout(binding = 3) buffer Dst { float dst[]; };
        void main() {
            vec2 next = vec2((gl_GlobalInvocationID.x + 1.5) / 8, 0.5);
            dst[gl_GlobalInvocationID.x] =
                textureLod(sampler2D(src, wraps), next, 0).x + textureLod(same, next, 0).x;
        }"""
    keys = """
        tensors: {src: {shape: [1, N], storage: image2d}}
        args:
          same: src
          wraps: sampler(address='repeat', normalized=true)
          same_sampler: sampler(address='clamp', normalized=true)
        expect: {dst: "np.roll(src[0], -1) + np.append(src[0, 1:], 0)"}"""
    assert outcome(run(source, keys)) == PASSES


@pytest.mark.parametrize(
    ("declarations", "sampled"),
    [
        ("uniform sampler2D src;", "src"),
        ("uniform texture2D src; layout(binding = 0) uniform sampler s;", "sampler2D(src, s)"),
    ],
)
def test_a_sampler_keeps_what_it_does_not_state(run, declarations, sampled):
    source = f"""#version 450
        layout(local_size_x = 1) in;
        layout(binding = 0) {declarations}
        layout(binding = 1) buffer Dst {{ float dst[]; }};
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            dst[i] = textureLod({sampled}, vec2((i + 1.0) / 8, 0.5), 0).x;
        }}"""
    keys = """
        tensors: {src: {shape: [1, N], storage: image2d, filter: linear, data: {min: 1, max: 2}}}
        args: {src_sampler: sampler(address='repeat')}
        expect: {dst: "(src[0] + np.roll(src[0], -1)) / 2"}"""
    assert run(source, keys).status == "pass"


def test_a_shadow_sampler_is_a_skip(run, shader):
    source = shader(
        "dst[i] = texture(s, vec3(0));", "layout(binding = 2) uniform sampler2DShadow s;"
    )
    result = run(source)
    assert (result.status, "kind of image" in result.reason) == ("skip", True)


@pytest.mark.parametrize(
    ("storage", "shape", "ending", "at"),
    [
        ("image1d", "[8]", "1D", "i"),
        ("image1d_buffer", "[8]", "Buffer", "i"),
        ("image1d_array", "[2, 4]", "1DArray", "ivec2(i % 4, i / 4)"),
        ("image2d_array", "[2, 2, 2]", "2DArray", "ivec3(i % 2, i / 2 % 2, i / 4)"),
    ],
)
def test_other_kinds_of_image(run, storage, shape, ending, at):
    level = "" if ending == "Buffer" else ", 0"
    source = f"""#version 450
        layout(local_size_x = 1) in;
        layout(binding = 0) uniform isampler{ending} src;
        layout(binding = 1, r32i) writeonly uniform iimage{ending} dst;
        void main() {{
            int i = int(gl_GlobalInvocationID.x);
            imageStore(dst, {at}, texelFetch(src, {at}{level}));
        }}"""
    tensor = f"{{shape: {shape}, dtype: int32, storage: {storage}}}"
    assert outcome(run(source, f"tensors: {{src: {tensor}, dst: {tensor}}}")) == PASSES


def test_an_image_of_another_format_is_the_catalogues_error(run):
    source = """#version 450
        layout(local_size_x = 1) in;
        layout(binding = 1, r16f) writeonly uniform image1D dst;
        void main() { imageStore(dst, int(gl_GlobalInvocationID.x), vec4(0)); }"""
    status, (message,), _ = outcome(run(source, "tensors: {dst: {storage: image1d}}"))
    assert (status, "r16f" in message) == ("error", True)


SCALED = (
    "layout(push_constant) uniform P { float gain; }; layout(constant_id = 2) const int ADD = 0;"
)


@pytest.mark.parametrize(
    ("options", "args"),
    [
        ((), "{gain: 3, ADD: 1}"),
        (("-O",), "{binding_0: src, binding_1: dst, push_0: 3, constant_2: 1}"),
    ],
    ids=["named", "stripped"],
)
def test_a_ready_made_module(run, shader, compiled, options, args):
    compiled(shader("dst[i] = src[i] * gain + ADD;", SCALED), *options)
    keys = f"source: k.spv\nargs: {args}\nexpect: {{dst: 3 * src + 1}}"
    result = run("", keys)
    assert (outcome(result), result.kernels) == (PASSES, ("k.spv",))


def test_a_macro_cannot_reach_a_ready_made_module(run, shader, compiled):
    compiled(shader())
    (warning,) = run("", "source: k.spv\ndefines: {FAST: 1}").warnings
    assert "t.yaml:" in warning and "'defines' has no effect" in warning


@pytest.mark.parametrize("kept", [4, 22, 200, -8])
def test_a_module_that_is_cut_short_fails_to_build(run, shader, compiled, kept):
    file = compiled(shader())
    file.write_bytes(file.read_bytes()[:kept])
    (finding,) = run("", "source: k.spv").findings
    assert (finding.kind, "SPIR-V module" in finding.message) == ("build-error", True)


def test_a_module_for_opengl_fails_to_build(run, shader, compiled):
    source = shader("dst[i] = src[i] * N;", "layout(location = 0) uniform float N;")
    compiled(source, "--target-env=opengl")
    (finding,) = run("", "source: k.spv").findings
    assert (finding.kind, "compiled for OpenGL" in finding.message) == ("build-error", True)


def test_a_module_says_which_entry_points_it_has(run, shader, compiled):
    compiled(shader())
    (finding,) = run("", "source: k.spv\nkernel: other").findings
    assert "no compute entry point 'other'; the module has main" in finding.message
