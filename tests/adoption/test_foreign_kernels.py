"""What kernels written for other hosts need: each test is a habit of real kernel libraries."""

import pytest

from kharness.core.errors import InputError
from kharness.core.results import Status

LIBRARY = """
    __kernel void twice(__global const float *src, __global float *dst) {
        dst[get_global_id(0)] = 2 * src[get_global_id(0)];
    }
    #if defined(WIDTH) && WIDTH > 1
    __kernel void wide(__global const float *src, __global float *dst) { twice(src, dst); }
    #endif
    __attribute__((reqd_work_group_size(1, 1, 1)))
    __kernel void other(__global ELEMENT *dst) {
    #ifdef FAST
        if (dst[0]) {
    #else
        if (dst[1]) {
    #endif
            dst[0] = 0;  /* } */
        }
    }
"""
DESCRIBED = """
    #define FIELDS(t) uint t##_step_x; uint t##_buffer_data_type_size
    layout(local_size_x = 1) in;
    layout(std430) readonly buffer Src { vec2 src_ptr[]; };
    layout(std430) writeonly buffer Dst { vec4 dst_ptr[]; };
    layout(std140) uniform Params { FIELDS(src); FIELDS(dst); };
    void main() {
        uint from = gl_GlobalInvocationID.x * src_step_x >> src_buffer_data_type_size;
        uint to = gl_GlobalInvocationID.x * dst_step_x >> dst_buffer_data_type_size;
        dst_ptr[to] = 2.0 * vec4(src_ptr[from], src_ptr[from + 1u]);
    }
"""


def run(project, source, *keys, name="k.cl", items=8, tensor="shape: [8], dtype: float32"):
    project.write(name, source)
    lines = [
        "version: 1",
        f"backend: {'opencl' if name.endswith('.cl') else 'gl'}",
        f"source: {name}",
        f"tensors: {{src: {{{tensor}}}, dst: {{{tensor}, role: output}}}}",
        f"global: [{items}]",
        "expect: {dst: 2 * src}",
        *keys,
        "cases: [{name: a}]",
    ]
    project.write("k.yaml", "\n".join(lines))
    return project.results("k.yaml")


def explained(result):
    [finding] = result.findings
    return "\n".join([finding.message, *finding.notes, *finding.diagnosis])


def test_a_macro_name_may_hold_a_parameter(project):
    source = """
        __kernel void k(__global const float *src, __global float *dst) {
        #ifdef MODE_TWICE
            dst[get_global_id(0)] = 2 * src[get_global_id(0)];
        #endif
        }
    """
    keys = ("kernel: k", "params: {mode: [TWICE, NEVER]}", "defines: {MODE_$mode: true}")
    assert [result.status for result in run(project, source, *keys)] == ["pass", "fail"]


def test_an_error_in_another_kernel_fails_and_suggests_isolation(project):
    [result] = run(project, LIBRARY, "kernel: twice")
    assert result.status is Status.FAIL
    assert "another kernel, 'other'; 'isolate: true'" in explained(result)
    assert "nothing defines ELEMENT" in explained(result)


def test_isolation_keeps_the_kernels_that_are_called(project):
    [result] = run(project, LIBRARY, "kernel: wide", "isolate: true", "defines: {WIDTH: 2}")
    assert result.status is Status.PASS


def test_isolation_hides_no_error_of_the_kernel_itself_and_keeps_its_line(project):
    [result] = run(project, LIBRARY, "kernel: other", "isolate: true")
    assert result.findings[0].place.line == 8
    assert "isolate" not in explained(result)


def test_a_missing_entry_point_names_its_condition(project):
    [result] = run(project, LIBRARY, "kernel: wide", "isolate: true")
    assert "which needs WIDTH > 1 (WIDTH is not defined)" in explained(result)


def test_unbound_descriptors_are_marked_and_suggest_the_convention(project):
    source = "__kernel void k(__global uchar *src_ptr, uint src_step_x, __global float *dst) {}"
    [result] = run(project, source, "kernel: k")
    assert "'convention: arm'" in explained(result)
    assert explained(result).count("<- not bound") == 2


def test_a_catalogue_pasted_from_a_web_page_says_what_is_wrong(project):
    with pytest.raises(InputError, match=r"k.yaml:\d: .*non-breaking spaces"):
        run(project, LIBRARY, "kernel:\xa0twice", "isolate: true")


def test_a_null_image_says_what_to_pass(project):
    source = "__kernel void k(__global float *dst, __write_only image2d_t spare) {}"
    [result] = run(project, source, "kernel: k", "args: {spare: null}")
    assert "pass any image tensor" in explained(result)


def test_the_compilers_tally_is_not_shown_as_the_kernels_output(project):
    source = '#warning "old"\n__kernel void k(__global float *dst) { printf("hello"); }'
    [result] = run(project, source, "kernel: k", items=1)
    assert "hello" in result.output
    assert "generated" not in result.output


@pytest.mark.parametrize("version", ["430", "310 es"])
@pytest.mark.needs("gl")
def test_the_descriptors_shift_follows_the_blocks_element_type(project, version):
    keys = ("convention: arm", f"glsl: {version}", "args: {src: src.step(4), dst: dst.step(4)}")
    [result] = run(project, DESCRIBED, *keys, name="k.comp", items=2)
    if version == "430":
        assert result.status is Status.PASS
    else:
        assert "build it as desktop GLSL" in explained(result)


@pytest.mark.needs("gl")
def test_an_unsized_array_has_the_tensors_length(project):
    source = """
        layout(local_size_x = 16) in;
        layout(std430) buffer Src { float src[]; };
        layout(std430) buffer Dst { float dst[]; };
        void main() {
            int i = int(gl_GlobalInvocationID.x);
            if (i < dst.length()) dst[i] = 2.0 * src[i];
        }
    """
    [result] = run(project, source, name="k.comp")
    assert result.status is Status.PASS


@pytest.mark.needs("gl")
def test_an_image_whose_format_differs_from_its_tensor_cannot_pass(project):
    source = """
        layout(local_size_x = 1) in;
        uniform sampler2D src;
        layout(FORMAT, binding = 0) writeonly uniform highp image2D dst;
        void main() { imageStore(dst, ivec2(0), 2.0 * texelFetch(src, ivec2(0), 0)); }
    """
    keys = ("params: {format: [rgba32f, rgba16f, r32f]}", "defines: {FORMAT: $format}")
    image = "shape: [1, 1, 4], dtype: float32, storage: image2d"
    fitting, half, narrow = run(project, source, *keys, name="k.comp", items=1, tensor=image)
    assert [fitting.status, half.status, narrow.status] == ["pass", "error", "error"]
    assert "is declared rgba16f, but 'dst' has 4-channel float32" in explained(half)
