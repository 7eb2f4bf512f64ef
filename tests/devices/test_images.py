"""Every kind and format of image, from the catalogue to the verdict."""

import shutil
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

from kharness.core.options import Options
from kharness.devices.opencl.images import DeviceImage
from kharness.devices.protocol import DeviceRequest, Image
from kharness.devices.registry import open_device
from kharness.execution.pool import Pool
from kharness.execution.runner import Runner

MIRROR = """
version: 2
backend: opencl
source: images.cl
kernel: mirror
params: {%s}
let:
  rank: int(kind[5]) + (kind[-1] == 'y')
  suffix: "{'f': 'f', 'i': 'i', 's': 'f', 'u': 'f' if dtype[1] == 'n' else 'ui'}[dtype[0]]"
defines: {KIND: $kind, RANK: $rank, SUFFIX: $suffix}
x-image: &image {shape: "[2, 3, W, lanes][3 - rank:]", dtype: $dtype, storage: $kind}
tensors:
  src: *image
  dst: {<<: *image, role: output, tolerance: exact}
global: "[W, 3, 2][:rank]"
expect: {dst: "src[..., ::-1, :]"}
cases: [{name: c, %s}]
"""
KINDS = "[image1d, image1d_buffer, image1d_array, image2d, image2d_array, image3d]"
NORMALISED = ["unorm8", "snorm8", "unorm16", "snorm16"]


@pytest.fixture
def mirror(project):
    def variants(keys="", **params):
        params = {"W": 5, "kind": "image2d", "dtype": "float32", "lanes": 4} | params
        listed = ", ".join(f"{name}: {value}" for name, value in params.items())
        shutil.copy(Path(__file__).with_name("images.cl"), project.folder)
        project.write("c.yaml", MIRROR % (listed, keys))
        return project.variants("c.yaml")

    return variants


def outcomes(results):
    return [(r.status, r.reason, [finding.message for finding in r.findings]) for r in results]


@pytest.mark.parametrize(
    "options",
    [
        pytest.param(Options(), id="direct"),
        pytest.param(Options(remote="local"), id="agent"),
        pytest.param(Options(sanitize=True), id="oclgrind", marks=pytest.mark.needs("oclgrind")),
    ],
)
def test_every_kind_is_read_and_written(mirror, options):
    with Runner(Pool(1)) as runner:
        results = runner.results(mirror(kind=KINDS, dtype="[float32, unorm8]"), options)
    assert outcomes(results) == [("pass", None, [])] * 12


def test_every_format_is_read_and_written(mirror, runner):
    variants = mirror(dtype=[*NORMALISED, "int16", "uint8"], lanes=[1, 4])
    assert outcomes(runner.results(variants, Options())) == [("pass", None, [])] * 12


def test_a_texel_that_is_left_out_fails_in_every_kind(mirror, runner):
    variants = mirror('global: "[W - 1, 3, 2][:rank]"', kind=KINDS, dtype="unorm8")
    assert [result.kinds for result in runner.results(variants, Options())] == [{"unwritten"}] * 6


@pytest.mark.parametrize("dtype", NORMALISED)
def test_the_reference_sees_what_the_kernel_reads(run_kernel, dtype):
    source = """
        kernel void k(read_only image1d_t src, global float *dst) {
            dst[get_global_id(0)] = read_imagef(src, (int)get_global_id(0)).x;
        }"""
    keys = f"params: {{N: 300}}\ntensors: {{src: {{storage: image1d, dtype: {dtype}}}}}"
    assert outcomes(run_kernel(source, keys)) == [("pass", None, [])]


@pytest.mark.parametrize(
    ("keys", "dtype", "words"),
    [
        ("defines: {SUFFIX: f}", "uint8", "image of uint8, but the kernel applies read_imagef"),
        ("defines: {SUFFIX: i}", "uint32", "read_imagei to it, which needs int8, int16 or int32"),
        ("defines: {SUFFIX: ui}", "unorm8", "image of unorm8, but the kernel applies read_imageui"),
        ("tensors: {dst: {dtype: int32}}", "float32", "applies write_imagef"),
        ("defines: {KIND: image1d_array}", "float32", "needs 'storage: image1d_array'"),
        (
            "defines: {KIND: image1d_array}, signature: [image2d_t src, image2d_t dst, int W]",
            "float32",
            "the kernel has image1d_array_t",
        ),
    ],
)
def test_a_wrong_kind_or_format_is_the_catalogues_error(mirror, runner, keys, dtype, words):
    (result,) = runner.results(mirror(keys, dtype=dtype), Options())
    assert (result.status, Path(result.findings[0].place.file).name) == ("error", "c.yaml")
    assert words in result.findings[0].message


def test_a_linear_sampler_on_integers_is_the_catalogues_error(run_kernel):
    source = """
        kernel void k(read_only image1d_t src, sampler_t how, global float *dst) {
            dst[get_global_id(0)] = read_imageui(src, how, get_global_id(0) + 0.5f).x;
        }"""
    keys = """
        params: {mode: [nearest, linear]}
        tensors: {src: {storage: image1d, dtype: uint8}}
        args: {how: sampler(filter=mode)}"""
    nearest, linear = run_kernel(source, keys)
    assert (nearest.status, linear.status) == ("pass", "error")
    assert "the linear 'how'" in linear.findings[0].message


def test_a_format_or_size_that_the_device_lacks_is_a_skip_that_names_it(mirror, runner):
    (wide,) = runner.results(mirror(kind="image1d", dtype="unorm8", W=1 << 20), Options())
    assert (wide.status, "an image1d spans at most" in wide.reason) == ("skip", True)
    (pairs,) = runner.results(mirror(dtype="unorm8", lanes=2), Options())
    if pairs.status != "pass":  # PoCL 3 has no format of two channels
        assert "no 2-channel unorm8 format (CL_RG, CL_UNORM_INT8)" in pairs.reason


SHADER = """
layout(local_size_x = 1) in;
uniform sampler%(shape)s src;
layout(%(format)s) writeonly uniform image%(shape)s dst;
void main() {
    ivec%(rank)d at = ivec%(rank)d(gl_GlobalInvocationID), from = at;
    from.x = textureSize(src, 0).x - 1 - at.x;
    imageStore(dst, at, texelFetch(src, from, 0));
}"""
TEXTURES = """
tensors:
  src: {shape: %(sizes)s, dtype: %(dtype)s, storage: %(kind)s}
  dst: {shape: %(sizes)s, dtype: %(dtype)s, storage: %(kind)s, tolerance: exact}
kernel: null
global: %(items)s
expect: {dst: "src[..., ::-1, :]"}"""


@pytest.fixture
def shade(run_kernel):
    def result(shape, format, kind, dtype, lanes=4):
        rank = 2 if shape == "2D" else 3
        fields = {"shape": shape, "format": format, "kind": kind, "dtype": dtype, "rank": rank}
        fields |= {"sizes": [2, 3, 5, lanes][3 - rank :], "items": [5, 3, 2][:rank]}
        return run_kernel(SHADER % fields, TEXTURES % fields, file="k.comp")[0]

    return result


@pytest.mark.needs("gl")
@pytest.mark.parametrize(
    "given",
    [
        ("2DArray", "rgba32f", "image2d_array", "float32"),
        ("2DArray", "rgba8_snorm", "image2d_array", "snorm8"),
        ("2D", "rgba8", "image2d", "unorm8"),
        ("2D", "r16_snorm", "image2d", "snorm16", 1),
        ("3D", "rg16", "image3d", "unorm16", 2),
        ("3D", "rg8_snorm", "image3d", "snorm8", 2),
    ],
    ids=lambda given: "-".join(given[:2]),
)
def test_gl_has_arrays_and_normalised_formats(shade, given):
    assert outcomes([shade(*given)]) == [("pass", None, [])]


@pytest.mark.needs("gl")
@pytest.mark.parametrize(
    ("given", "words"),
    [
        (("2D", "rgba8", "image2d", "snorm8"), "declared rgba8, but 'dst' has 4-channel snorm8"),
        (("2D", "rgba32f", "image2d", "unorm8"), "declared rgba32f"),
        (("2D", "rgba8", "image2d", "uint8"), "reads float32 values"),
        (("2DArray", "rgba8", "image3d", "unorm8"), "needs 'storage: image2d_array'"),
    ],
)
def test_on_gl_a_wrong_kind_or_format_is_the_catalogues_error(shade, given, words):
    result = shade(*given)
    assert (result.status, words in result.findings[0].message) == ("error", True)


@pytest.mark.needs("gl")
def test_gl_says_which_kinds_it_has(run_kernel):
    source = """
        layout(local_size_x = 1) in;
        uniform samplerBuffer src; layout(std430) buffer Dst { float dst[]; };
        void main() { dst[0] = texelFetch(src, 0).x; }"""
    (result,) = run_kernel(source, "tensors: {src: {storage: image1d_buffer}}", file="k.comp")
    assert (result.status, "2D, 2DArray or 3D" in result.reason) == ("skip", True)


def test_filter_on_opencl_is_only_a_warning_for_integers_too(mirror, runner):
    variants = mirror("tensors: {src: {filter: linear}}", dtype="uint8")
    (result,) = runner.results(variants, Options())
    assert (result.status, "'filter' has no effect" in result.warnings[0]) == ("pass", True)


def test_a_doubtful_misfit_runs_and_leads_the_diagnosis_of_a_failure(run_kernel):
    source = """
        kernel void k(read_only image1d_t src, read_only image1d_t spare,
                      global float *dst, int how) {
            int i = get_global_id(0);
            dst[i] = how == 1 ? read_imagef(src, i).x : read_imageui(src, i).x;
            if (how == 2) dst[i] += read_imagef(spare, i).x;
        }"""
    keys = """
        params: {how: [0, 1]}
        tensors: {src: {storage: image1d, dtype: uint8}}
        args: {spare: src}"""
    right, wrong = run_kernel(source, keys)
    assert (right.status, wrong.status) == ("pass", "fail")
    assert ["argument 'spare'" in warning for warning in right.warnings] == [True]
    assert "applies read_imagef to it" in wrong.findings[0].diagnosis[0]


def test_a_listed_format_that_the_device_cannot_copy_is_a_skip(mirror, runner):
    one, four = runner.results(mirror(dtype="float16", lanes=[1, 4]), Options())
    assert four.status == "pass"
    assert one.status == "pass" or "lists the 1-channel float16 format" in one.reason


@pytest.mark.parametrize("kind", ["image1d_buffer", "image1d"])
def test_a_write_past_an_image_is_a_stray_write_unless_the_driver_drops_it(run_kernel, kind):
    source = f"""
        kernel void k(global float *src, write_only {kind}_t dst, int N) {{
            int i = get_global_id(0);
            write_imagef(dst, i, (float4)(src[i % N]));
        }}"""
    keys = f"params: {{extra: [0, 3]}}\nglobal: [N + extra]\ntensors: {{dst: {{storage: {kind}}}}}"
    right, over = run_kernel(source, keys)
    allowed = [set()] if "PoCL" in over.driver else [{"stray-write"}]
    if open_device(DeviceRequest("opencl")).describe().identity.is_gpu:
        allowed = [set(), {"crash"}]
    assert right.kinds == set() and over.kinds in allowed


@pytest.mark.parametrize(("on_host", "front"), [(True, 4096), (False, 0)])
def test_the_guard_of_an_image1d_buffer_lies_right_behind_its_texels(on_host, front):
    queue = open_device(DeviceRequest("opencl")).queue
    wanted = Image((2,), 4, "uint8", kind="image1d_buffer", guards=(front, 8))
    image, content = DeviceImage(queue, wanted, on_host), np.ones(front + 16, np.uint8)
    image.write(content.data)
    source = "kernel void k(global uchar *texels) { texels[9] = 7; }"
    cl.Program(queue.context, source).build().k(queue, (1,), None, image._backing).wait()
    image.read(content.data)
    assert (image.handle.width, np.flatnonzero(content != 1).tolist()) == (2, [front + 9])
