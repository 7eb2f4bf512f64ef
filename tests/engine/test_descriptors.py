"""`convention: arm` on descriptors with sizes, images and packed layouts."""

import shutil
from pathlib import Path

import pytest

CATALOGUE = """
version: 2
backend: opencl
source: descriptors.cl
convention: arm
params: {C: 7, pad: [0, 1]}
x-tensor: &tensor
  shape: [2, 3, 5, C]
  axes: [n, h, w, c]
  dtype: float32
  padding: [[0, 0], [pad, 0], [0, pad], [pad, pad]]
tensors:
  src: *tensor
  dst: {<<: *tensor, role: output}
global: [5, 3, 2]
expect: {dst: src}
cases: [{name: c, %s}]
"""
REVERSED = "expect: {dst: np.flip(src)}"
RANK_3 = "{shape: [2, 3, 5], axes: null, padding: [[0, 0], [pad, 0], [pad, pad]]}"
IMAGE = "{storage: image2d, layout: (n h w) c/4 c%4, padding: null}"
BROADCAST = "{strides: [5 * C, 0, C, 1], padding: null}"
PACKED = "{layout: n c/4 h w c%4, padding: [[0, 0], [pad, 0], [0, pad], [0, 0]]}"


@pytest.fixture
def run(project):
    shutil.copy(Path(__file__).with_name("descriptors.cl"), project.folder)

    def results(keys):
        project.write("c.yaml", CATALOGUE % keys)
        return project.results("c.yaml")

    return results


@pytest.mark.parametrize(
    ("keys", "wrong"),
    [
        (f"kernel: reverse_4d, {REVERSED}", "dst_c: 6"),
        (f"kernel: reverse_3d, {REVERSED}, tensors: {{src: {RANK_3}, dst: {RANK_3}}}", "src_w: 4"),
        (f"kernel: from_image, params: {{C: 8}}, tensors: {{src: {IMAGE}}}", "src_h: 2"),
        (f"kernel: unpack, tensors: {{src: {PACKED}}}", "src_stride_z: 0"),
        (f"kernel: reverse_4d, {REVERSED}, tensors: {{src: {BROADCAST}}}", "dst_c: 6"),
    ],
    ids=["4d", "3d", "image", "packed", "broadcast"],
)
def test_every_field_binds_and_an_entry_overrides_one(run, keys, wrong):
    assert [(result.status, result.findings) for result in run(keys)] == [("pass", ())] * 2
    assert [result.status for result in run(f"{keys}, args: {{{wrong}}}")] == ["fail"] * 2


def test_an_image_descriptor_needs_an_image(run):
    assert "needs 'storage: image2d'" in run("kernel: from_image")[0].findings[0].message


def test_a_lone_size_is_not_taken_for_a_descriptors(run_kernel):
    source = "kernel void k(global float *src_ptr, global float *dst_ptr, int src_h) {}"
    (result,) = run_kernel(source, "convention: arm")
    assert "'int src_h': is not bound" in result.findings[0].message


def test_a_fifth_axis_has_a_stride(run_kernel):
    source = """
        kernel void k(global uchar *src_ptr, uint src_stride_v, uint src_step_v,
                      global float *dst) {
            int i = get_global_id(0);
            dst[i] = *(global float *)(src_ptr + i * (src_stride_v + src_step_v) / 4);
        }"""
    keys = """
        convention: arm
        args: {src: src.step(v=3)}
        tensors: {src: {shape: [N, 2, 1, 2, 3]}}
        expect: {dst: "src[:, 0, 0, 0, 0]"}"""
    assert run_kernel(source, keys)[0].status == "pass"
