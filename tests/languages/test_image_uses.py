"""Which formats suit an image, by what the live code does with it."""

import pytest

from kharness.devices.protocol import DeviceRequest, Sampler
from kharness.devices.registry import open_device
from kharness.languages.opencl import language

CATALOGUE = """
version: 2
backend: opencl
source: k.cl
kernel: k
tensors: {dst: {shape: [1], dtype: float32, role: output}}
global: [1]
expect: {dst: dst}
cases: [{name: c}]
"""
HELPERS = """
#define JOIN(a, b) a##b
#define LOAD(end, image) JOIN(read_image, end)((image), AT)
#define AT (int2)(0, 0)
constant sampler_t SMOOTH = CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR, SHARP = CLK_FILTER_NEAREST;
int inner(read_only image2d_t b, sampler_t how) { return read_imagei(b, how, AT).x; }
int outer(sampler_t how, read_only image2d_t b, read_only image2d_t a) { return inner(a, how); }
int guarded(read_only image2d_t a, int n) { if (n) return 0; return read_imagei(a, AT).x; }
int unused(read_only image2d_t a) { return read_imageui(a, AT).x; }
__attribute__((overloadable)) int either(read_only image2d_t a, int n) { return LOAD(i, a).x; }
__attribute__((overloadable)) int either(read_only image2d_t a, float n) { return LOAD(f, a).x; }
"""
HEAD = "kernel void k(read_only image2d_t a, read_only image2d_t b, sampler_t s, int n)"
FITS, MISFITS = "LOAD(f, a).x", "LOAD(i, a).x"


@pytest.fixture(scope="module")
def device():
    return open_device(DeviceRequest("opencl"))


@pytest.fixture
def problem(project, device):
    """What is said of the image `a`, or nothing. With `sure`, only what refuses it."""

    def find(body, element="float32", helpers=HELPERS, given="nearest", sure=False):
        body = body.replace("MISFITS", MISFITS).replace("FITS", FITS)
        project.write("k.cl", f"{helpers}\n{HEAD} {{\n{body}\n}}")
        project.write("c.yaml", CATALOGUE.replace("{dst: dst}", "{dst: np.zeros(1)}"))
        program = project.variants("c.yaml")[0].stages[0].program
        samplers = {"s": Sampler("clamp", given, False)}
        found = program.language.image_misfits(device, program, "k", {"a": element}, samplers)
        kept = (one for one in found if not sure or (one.has_no_fit and one.always_runs))
        return "".join(one.problem for one in kept)

    return find


@pytest.mark.parametrize(
    ("end", "fitting"),
    [
        ("f", {"float32", "float16", "unorm8", "snorm16"}),
        ("h", {"float16", "unorm8", "snorm16"}),
        ("i", {"int8", "int32"}),
        ("ui", {"uint8", "uint16"}),
    ],
)
@pytest.mark.parametrize("call", ["read_image%s(a, AT);", "write_image%s(a, AT, 0);"])
def test_each_function_has_its_formats(problem, call, end, fitting):
    tried = {"float32", "float16", "unorm8", "snorm16", "int8", "int32", "uint8", "uint16"}
    assert {one for one in tried if not problem(call % end, one, helpers="")} == fitting


@pytest.mark.parametrize(
    "body",
    [
        "MISFITS;",
        "outer(SHARP, b, a);",
        "if (n) { n = 1; } MISFITS;",
        "do { MISFITS; } while (0);",
        "#if 0\nFITS;\n#endif\nMISFITS;",
        "#if UCHAR_MAX != 255\nFITS;\n#elif \\\n CLK_FLOAT\nMISFITS;\n#endif",
    ],
)
def test_a_misfit_that_no_run_can_avoid_is_sure(problem, body):
    assert "applies read_imagei to it" in problem(body, sure=True)


@pytest.mark.parametrize("head", ['_Pragma("unroll")', "__attribute((vec_type_hint(float4)))"])
def test_what_stands_before_a_kernel_does_not_hide_it(problem, head):
    assert problem("MISFITS;", helpers=HELPERS + head, sure=True)


@pytest.mark.parametrize(
    "body",
    [
        "guarded(a, n);",
        "if (n) MISFITS;",
        "FITS; MISFITS;",
        "__typeof__(MISFITS) v = sizeof(MISFITS);",
        "either(a, 1.0f * n);",
        "if (1) FITS; else MISFITS;",
        "if (n) for (;;) if (n) n = 1; else MISFITS;",
        "for (; n; MISFITS) ;",
        "if (n) return; MISFITS;",
        "n = n ? 0 : MISFITS;",
        "n = n && MISFITS;",
        "switch (n) { case 0: MISFITS; }",
        "if (n) goto end; MISFITS; end: ;",
    ],
)
def test_a_misfit_that_need_not_count_is_only_a_doubt(problem, body):
    assert "applies read_imagei to it" in problem(body)
    assert not problem(body, sure=True)


@pytest.mark.parametrize(
    "body",
    [
        "",
        "FITS; LOAD(i, b);",
        "FITS; outer(SHARP, a, b);",
        "#ifdef OTHER\nMISFITS;\n#endif",
        "#if UCHAR_MAX != 255\nMISFITS;\n#endif",
        "#if __clang_major__ > 3 && __has_builtin(__builtin_expect)\n#else\nMISFITS;\n#endif",
    ],
)
def test_a_misfit_of_another_image_or_branch_is_none(problem, body):
    assert problem(body) == ""


def test_a_name_that_is_only_ever_pasted_is_found(problem):
    helpers = "#define JOIN(a, b) a##b"
    assert "read_imageui" in problem("JOIN(read_image, ui)(a, 0);", helpers=helpers)


@pytest.mark.parametrize(
    ("body", "given", "words"),
    [
        ("read_imagei(a, SMOOTH, AT);", "nearest", "a linear sampler"),
        ("outer(SMOOTH, b, a);", "nearest", "a linear sampler"),
        ("const sampler_t own = CLK_FILTER_LINEAR; inner(a, own);", "nearest", "a linear sampler"),
        ("outer(s, b, a);", "linear", "the linear 's'"),
        ("outer(s, b, a);", "nearest", None),
        ("inner(a, SHARP); read_imagef(b, s, AT);", "linear", None),
        ("{ const sampler_t SHARP = CLK_FILTER_LINEAR; } inner(a, SHARP);", "nearest", None),
    ],
)
def test_integers_cannot_be_filtered(problem, body, given, words):
    found = problem(body, "int32", given=given)
    assert words in found if words else not found


def test_a_source_with_only_fitting_functions_is_not_preprocessed(problem, monkeypatch):
    monkeypatch.setattr(language, "decided", None)
    assert problem("read_imagef(a, 0); // read_imagei", helpers="#define J(a, b) a##b") == ""
    with pytest.raises(TypeError):
        problem("read_imagef(a, 0); read_imagei(b, 0);", helpers="")
