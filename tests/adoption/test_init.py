"""`kharness init`: its drafts run once the blanks are filled in, and never before."""

import pytest
import yaml
from click.testing import CliRunner

from kharness.commands.main import cli

PASS = {("pass",)}
SCALE = """
    __kernel void scale(__global const float *in, __global float *out, float gain, int n) {
        if (get_global_id(0) < n) out[get_global_id(0)] = gain * in[get_global_id(0)];
    }
"""
DESCRIPTORS = """
    #define JOIN_(a, b) a##b
    #define VECTOR(type, n) JOIN_(type, n)
    #define ROWS(t) __global uchar *t##_ptr, uint t##_stride_x, uint t##_step_x, \\
                    uint t##_offset_first_element_in_bytes
    #define AT(t) (t##_ptr + t##_offset_first_element_in_bytes + get_global_id(0) * t##_step_x)
"""
LIBRARY = """
    #include "rows.h"
    #ifndef SHIFT
    #error "give SHIFT"
    #endif
    #if defined(DATA_TYPE) && defined(WITH_SHIFTING) && MODE == 3
    __kernel void shift(ROWS(src), ROWS(dst)) {
        VECTOR(ACC_TYPE, 2) pair = *(__global DATA_TYPE *)AT(src) + SHIFT;
    #ifdef NEGATE
        pair = -pair;
    #endif
        *(__global DATA_TYPE *)AT(dst) = pair.x;
    }
    #endif
    __kernel void other(__global ELEMENT *dst) { dst[0] = UNRELATED; }
"""


@pytest.fixture
def invoke(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    return lambda *arguments: CliRunner().invoke(cli, arguments)


@pytest.fixture
def draft(project, invoke):
    """Write a source, draft its catalogue, and give the catalogue as data."""

    def make(name, source, *options):
        project.write(name, source)
        done = invoke("init", name, "-o", "k.yaml", "--force", *options)
        assert done.exit_code == 0, done.output
        return yaml.safe_load((project.folder / "k.yaml").read_text())

    return make


def verdicts(project, *values):
    """Fill in exactly these values, in order, and run."""
    heading, text = (project.folder / "k.yaml").read_text().split("\n", 1)
    assert heading.startswith("#")
    assert text.count("FILL_IN") == len(values), text
    for value in values:
        text = text.replace("FILL_IN", value, 1)
    project.write("k.yaml", text)
    return {(r.status, *(f.message for f in r.findings)) for r in project.results("k.yaml")}


def test_only_what_the_source_cannot_tell_is_left(project, draft):
    draft("k.cl", SCALE)
    assert verdicts(project, "1.5", "[n]", "[n]", "[n]", "gain * in_") == PASS


@pytest.mark.parametrize("command", ["check", "list", "run"])
def test_an_unfilled_draft_is_refused_with_what_to_fill_in(draft, invoke, command):
    draft("k.cl", SCALE)
    done = invoke(command, "k.yaml")
    assert done.exit_code == 2
    for wanted in ("in_.shape: its sizes", "out.shape", "global: work-items", "expect.out: a Num"):
        assert wanted in done.output


def test_one_blank_inside_an_expression_is_enough_to_refuse(project, draft):
    draft("k.cl", SCALE)
    with pytest.raises(Exception, match=r"line \d+, expect.out"):
        verdicts(project, "1.5", "[n]", "[n]", "[n]", "gain * in_ if n else FILL_IN")


def test_macros_build_the_signature_and_guard_the_entry_point(project, draft):
    project.write("include/rows.h", DESCRIPTORS)
    [case] = draft("k.cl", LIBRARY, "--kernel", "shift", "-I", "include")["cases"]
    assert (case["convention"], case["isolate"], case["params"]["MODE"]) == ("arm", True, 3)
    assert (case["defines"]["WITH_SHIFTING"], case["defines"]["NEGATE"]) == (True, False)
    assert "UNRELATED" not in case["defines"]
    filled = ("float32", "3", "float", "W", "W", "1", "1", "[W]", "src + SHIFT")
    assert verdicts(project, *filled) == PASS


def test_local_memory_typedefs_structs_and_an_updated_buffer(project, draft):
    source = """
        typedef unsigned int count;
        typedef struct { int a, b; float c; } Terms;
        __kernel __attribute__((reqd_work_group_size(4, 1, 1)))
        void flip(__global real *const data, __local real *tile, count last, Terms terms) {
            tile[get_local_id(0)] = data[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            data[get_global_id(0)] = tile[last / 2 - 1 - get_local_id(0)] + terms.b + terms.c;
        }
    """
    [case] = draft("k.cl", source)["cases"]
    assert case["tensors"]["data"]["role"] == "inout"
    filled = ("float32", "8", "[4]", "4", "[1, 2, 0.5]", "[4]", "data[::-1] + 2.5")
    assert verdicts(project, *filled) == PASS


def test_images_and_samplers_in_a_host_file(project, draft):
    source = """
        const char *unused = "__kernel void no(__global int *x) {}";
        const char *copy = R"(
        __kernel void copy(__read_only image2d_t src, sampler_t how, __write_only image2d_t dst,
                           __write_only image2d_t spare) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            FLOAT4 texel = LOAD(src, how, at);
            STORE(dst, at, CONVERT_OUT4(texel));
        })";
    """
    draft("k.cpp", source, "--symbol", "copy")
    shape = "[2, 3, 4]"
    macros = ("float4", "read_imagef", "write_imagef", "convert_float4")
    tensors = (*(shape, "float32") * 3, "input")
    assert verdicts(project, *macros, *tensors, "sampler()", "[3, 2]", "src", "null") == PASS


@pytest.mark.needs("gl")
def test_a_shader_with_blocks_uniforms_and_an_image(project, draft):
    source = """
        layout(local_size_x = GROUP) in;
        float twice(float x) { return 2.0 * x; }
        layout(std430, binding = 0) readonly buffer Source { vec4 data[]; } source;
        layout(std140) uniform Settings { int count; float gain, bias; } settings;
        struct Range { float low; };
        uniform Range range;
        uniform ivec2 origin;
        layout(FORMAT, binding = 0) writeonly uniform PRECISION image2D result;
        void main() {
            int x = int(gl_GlobalInvocationID.x);
            if (x >= settings.count) return;
            vec4 texel = source.data[x] * settings.gain + settings.bias + twice(range.low);
            imageStore(result, origin + ivec2(x, 0), texel);
        }
    """
    assert draft("k.comp", source)["backend"] == "gl"
    shape, expected = "[1, count, 4]", "data * gain + bias + 2 * range_low"
    filled = ("4", "1.5", "2", "3", "rgba32f", "highp", shape, shape, "float32", "[0, 0]")
    assert verdicts(project, *filled, "[count]", expected) == PASS


@pytest.mark.needs("gl")
def test_each_conditional_main_gets_a_case(project, draft):
    source = """
        #version 430
        layout(local_size_x = 1) in;
        layout(std430) buffer Counts { uint counts[]; };
        #if defined(UP)
        void main() { atomicAdd(counts[0], 1u); }
        #elif defined(RESET)
        void main() { counts[0] = 7u; }
        #else
        #error choose one
        #endif
    """
    up, reset = draft("k.comp", source)["cases"]
    assert [up["name"], up["tensors"]["counts"]["role"]] == ["up", "inout"]
    assert [reset["name"], reset["tensors"]["counts"]["role"]] == ["reset", "output"]
    filled = ("[1]", "[1]", "counts + 1", "[1]", "[1]", "np.array([7])")
    assert verdicts(project, *filled) == PASS


def test_an_enum_is_a_number(project, draft):
    source = """
        enum Mode { KEEP, NEGATE };
        kernel void k(global const float *src, global float *dst, const enum Mode mode) {
            dst[get_global_id(0)] = mode == NEGATE ? -src[get_global_id(0)] : src[get_global_id(0)];
        }
    """
    assert "defines" not in draft("k.cl", source)["cases"][0]
    assert verdicts(project, "1", "[W]", "[W]", "[W]", "-src") == PASS


@pytest.mark.needs("vulkan")
def test_a_type_with_its_width_in_its_name_is_a_number(project, draft):
    source = """
        #version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(local_size_x = 8) in;
        struct Pair { int32_t whole; float32_t part; };
        layout(push_constant) uniform Push { uint32_t count; };
        layout(binding = 0) readonly buffer Src { Pair src[]; };
        layout(binding = 1) writeonly buffer Dst { int32_t dst[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            if (i < count) dst[i] = src[i].whole;
        }
    """
    [case] = draft("k.comp", source)["cases"]
    assert list(case["domain"]) == ["count"]
    assert case["tensors"]["src"]["fields"] == {"whole": "int32", "part": "float32"}
    assert verdicts(project, "[count]", "[count]", "[count]", "src.whole") == PASS


def test_a_kernel_named_by_macros_follows_them(project, draft):
    source = """
        #define NAME_(op) apply_##op
        #define NAME(op) NAME_(op)
        float twice(float x) { return 2 * x; }
        #ifdef OP
        __kernel void NAME(OP)(__global float *data) { data[0] = OP(data[0]) + EXTRA(1); }
        #endif
    """
    assert draft("k.cl", source)["cases"][0]["kernel"] == "apply_${OP}"
    assert verdicts(project, "twice", "abs", "[1]", "[1]", "2 * data + 1") == PASS
    assert draft("k.cl", source, "-D", "OP=twice")["cases"][0]["kernel"] == "apply_twice"
    assert verdicts(project, "abs", "[1]", "[1]", "2 * data + 1") == PASS


def test_the_compiler_supplies_an_argument_that_the_source_hides(project, draft):
    source = """
        #define ALL(...) __VA_ARGS__
        kernel void k(global int *dst, int ALL((step_by)), const int (bias)) {
            dst[0] = step_by + bias;
        }
    """
    [case] = draft("k.cl", source)["cases"]
    assert list(case["let"]) == ["step_by", "bias"]
    assert "no compiler" not in (project.folder / "k.yaml").read_text()
    assert verdicts(project, "2", "3", "[1]", "null", "[1]", "np.array([5])") == PASS


def test_the_compiler_names_macros_that_are_not_upper_case(project, draft):
    source = """
        kernel void k(global const uchar *src, global uchar *dst) {
            workT value = toWork(*(global const srcT *)src) * lanes + lookup[1];
            *(global float *)dst = value;
        }
    """
    [case] = draft("k.cl", source)["cases"]
    assert case["defines"].keys() == {"workT", "toWork", "srcT", "lanes"}
    assert [tensor["dtype"] for tensor in case["tensors"].values()] == ["$dtype", "float32"]
    table = '"constant int lookup[] = {0, 7};"'
    filled = ("int16", "3", "float", "convert_float", table, "[1]", "[1]", "[1]", "3.0 * src + 7")
    assert verdicts(project, *filled) == PASS


def test_code_for_a_later_version_gets_the_option(project, draft):
    source = """
        #if __OPENCL_C_VERSION__ != 200
        #error needs 2.0
        #endif
        kernel void k(global int *dst) { dst[0] = ctz(8); }
    """
    [case] = draft("k.cl", source)["cases"]
    assert (case["options"], case.get("defines")) == ("-cl-std=CL2.0", None)


def test_without_a_device_the_source_is_read_and_the_draft_says_so(project, draft):
    draft("k.cl", SCALE, "--device", "no such device")
    assert "no compiler has confirmed" in (project.folder / "k.yaml").read_text()
    assert verdicts(project, "1.5", "[n]", "[n]", "[n]", "gain * in_") == PASS


def test_pieces_are_joined_and_built_with_the_given_options(project, draft, invoke):
    project.write("common.part", 'R"(\ntypedef short real;\n)"')
    source = """
        R"(
        #if PLAIN == 1
        kernel
        #else
        kernel __attribute__((reqd_work_group_size(1, 1, 1)))
        #endif
        void k(global real *dst) { dst[0] = VALUE; }
        )"
    """
    project.write("k.part", source)
    options = ("--options", "-DVALUE=9 -cl-mad-enable", "-D", "PLAIN=1")
    assert invoke("init", "common.part", "k.part", *options).exit_code == 0
    data = yaml.safe_load((project.folder / "k.yaml").read_text())
    assert (data["source"], data["options"]) == (["common.part", "k.part"], "-cl-mad-enable")
    assert data["cases"][0]["tensors"]["dst"]["dtype"] == "int16"
    assert verdicts(project, "[1]", "[1]", "np.array([9])") == PASS


ROWS = """
    kernel void k(global const uchar *srcptr, int src_step, int src_offset,
                  global float *dst, int dst_pitch, int cols, int rows) {
        int x = get_global_id(0), y = get_global_id(1);
        if (x >= cols || y >= rows) return;
        global const float *row = (global const float *)(srcptr + src_offset + y * src_step);
        dst[y * %s + x] = row[x];
    }
"""


@pytest.mark.parametrize(("pitch", "is_right"), [("dst_pitch", True), ("cols", False)])
def test_the_drafted_padding_finds_an_ignored_stride(project, draft, pitch, is_right):
    [case] = draft("k.cl", ROWS % pitch)["cases"]
    assert case["params"]["pad"] == [0, 3]
    assert case["domain"]["cols"]["max"] > 100
    unit = () if is_right else ("dst.stride[0]",)  # nothing says what an unused stride counts
    found = verdicts(project, "rows", "cols", "rows", "cols", *unit, "[cols, rows]", "srcptr")
    assert {verdict[0] for verdict in found} == ({"pass"} if is_right else {"pass", "fail"})


def test_a_drafted_offset_keeps_vectors_aligned_and_leaves_the_axes_open(project, draft):
    source = """
        kernel void k(global float4 *dst, ulong dst_offset) {
            dst = (global float4 *)((global char *)dst + dst_offset);
            dst[get_global_id(0)] = (float4)(0, 1, 2, 3);
        }
    """
    [case] = draft("k.cl", source)["cases"]
    assert case["tensors"]["dst"]["offset"] == "16 * pad"
    assert verdicts(project, "[W, 4]", "[W]", "np.tile(np.arange(4), (W, 1))") == PASS


@pytest.mark.parametrize(("last", "is_right"), [("k", True), ("min(k, 32)", False)])
def test_the_third_size_crosses_a_tile(project, draft, last, is_right):
    source = f"""
        kernel void sums(global const int *src, global int *dst, int m, int n, int k) {{
            int total = 0;
            for (int i = 0; i < {last}; i++) total ^= src[i];
            *dst = total;
        }}
    """
    draft("k.cl", source)
    found = verdicts(project, "[k]", "[1]", "[1]", "np.bitwise_xor.reduce(src, keepdims=True)")
    assert {verdict[0] for verdict in found} == ({"pass"} if is_right else {"fail"})


@pytest.mark.needs("gl")
def test_a_block_that_is_passed_as_an_out_argument_is_no_input(project, draft):
    source = """
        layout(local_size_x = 1) in;
        layout(std430, binding = 0) buffer A { vec3 given[]; };
        layout(std430, binding = 1) buffer B { float doubled[]; };
        layout(std430, binding = 2) buffer C { float whole[]; };
        layout(std430, binding = 3) buffer D { float part[]; };
        void twice(vec3 from, out float to) { to = 2.0 * from.x; }
        void main() { twice(given[1], doubled[0]); part[0] = modf(2.5, whole[0]); }
    """
    [case] = draft("k.comp", source)["cases"]
    roles = [tensor.get("role") for tensor in case["tensors"].values()]
    assert roles == [None, "FILL_IN", "FILL_IN", "output"]
    assert "4 to each vec3" in (project.folder / "k.yaml").read_text()
    tensors = ("[2, 4]", "[1]", "output", "[1]", "output", "[1]")
    expected = ("2 * given[1, :1]", "np.array([2.0])", "np.array([0.5])")
    assert verdicts(project, *tensors, "[1]", *expected) == PASS


def test_a_pointer_to_structs_gets_their_fields(project, draft):
    source = """
        #define LANES 8
        typedef struct { float scale; char values[LANES / 2]; } Block;
        kernel void k(global const void *raw, global float *dst) {
            global const Block *block = (global const Block *)raw + get_global_id(0);
            dst[get_global_id(0)] = block->scale * block->values[3];
        }
    """
    [case] = draft("k.cl", source)["cases"]
    assert case["tensors"]["raw"]["fields"] == {"scale": "float32", "values": "int8[4]"}
    expected = "raw['scale'] * raw['values'][:, 3]"
    assert verdicts(project, "[W]", "[W]", "[W]", expected) == PASS


def test_paths_are_relative_to_the_catalogue_and_stay_literal(project, invoke):
    project.write("my kernels/a$b: #1.cl", SCALE)
    assert invoke("init", "my kernels/a$b: #1.cl", "-o", "cases/k.yaml").exit_code == 0
    text = (project.folder / "cases/k.yaml").read_text().replace("FILL_IN", "'8'")
    project.write("cases/k.yaml", text)
    assert invoke("check", "cases").exit_code == 0


def test_nothing_is_overwritten_unasked(project, invoke):
    source, mine = project.write("k.cl", SCALE), project.write("k.yaml", "mine")
    assert invoke("init", "k.cl").exit_code == 2
    assert invoke("init", "k.cl", "-o", "k.cl", "--force").exit_code == 2
    assert "kernel: scale" in invoke("init", "k.cl", "-o", "-").output
    assert mine.read_text() == "mine"
    assert source.read_text().startswith("__kernel")
    assert invoke("init", "k.cl", "--force").exit_code == 0
    assert "kernel: scale" in mine.read_text()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (None, (), "source file 'k.cl' does not exist"),
        ("", (), "k.cl: found no OpenCL kernel"),
        ("__kernel void cut(__global float *x) {", (), "k.cl: found no OpenCL kernel"),
        ("__kernel void idle(int n) {}", (), "'idle' takes no buffer or image"),
        ('#include "gone.h"\n' + SCALE, (), 'k.cl:1: "gone.h" not found; add its folder with -I'),
        (SCALE, ("--kernel", "scal"), "did you mean 'scale'?"),
        (SCALE, ("-D", "1=2"), "-D needs NAME or NAME=VALUE"),
        (f"#ifndef OFF\n{SCALE}#endif", ("-D", "OFF"), "compiled only if !defined(OFF)"),
        ("".join(SCALE.replace("scale", f"k{i}") for i in range(9)), (), "choose with --kernel"),
    ],
    ids=["absent", "empty", "cut", "idle", "header", "typo", "define", "hidden", "many"],
)
def test_bad_input_is_explained_and_writes_nothing(project, invoke, source, options, message):
    if source is not None:
        project.write("k.cl", source)
    done = invoke("init", "k.cl", *options)
    assert (done.exit_code, (project.folder / "k.yaml").exists()) == (2, False)
    assert message in done.output
