"""Builds, guards, limits and subgroups on a real Vulkan device."""

import json

import pytest

from kharness.core.errors import InputError
from support import ROOT, kharness

pytestmark = pytest.mark.needs("vulkan")


def test_an_error_points_into_the_header(run, shader, project):
    project.write("lib/twice.glsl", "// Doubles.\nfloat twice(float x) { return 2 * y; }\n")
    source = shader("dst[i] = twice(src[i]);", '#include "twice.glsl"')
    (finding,) = run(source, "includes: [lib]\ndefines: {A: 1, B: 2}").findings
    assert (finding.kind, str(finding.place).endswith("lib/twice.glsl:2")) == ("build-error", True)


@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.3"])
def test_a_length_leaves_out_the_guards_in_every_block_of_a_binding(run, shader, target):
    declarations = (
        "struct Odd { float16_t a[3]; }; layout(binding = 0) buffer Sixes { Odd odd[]; };"
        "layout(binding = 0) buffer Headed { vec4 head; float rest[]; };"
    )
    source = shader(
        "dst[i] = src[i] + src.length() + 10 * odd.length() + 100 * rest.length();", declarations
    )
    keys = f"options: --target-env={target}\nexpect: {{dst: src + 8 + 10 * 5 + 100 * 4}}"
    result = run(source, keys)
    assert (result.status, result.warnings) == ("pass", ())


@pytest.mark.parametrize(("index", "side"), [("-1", "before the start"), ("8", "past the end")])
def test_a_ready_made_module_has_both_guards(run, shader, compiled, index, side):
    compiled(shader(f"dst[i] = src[i]; if (i == 0) dst[i + {index}] = 1.0;"))
    (finding,) = run("", "source: k.spv").findings
    assert (finding.kind, side in finding.message) == ("stray-write", True)


@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.2"])
def test_a_loop_that_lavapipe_cuts_short_is_a_skip_that_says_so(run_all, shader, target):
    source = shader(
        "uint x = 1; for (int n = 0; n < turns; ++n) x = x * 5 + 1; dst[i] = src[i] + x;",
        "layout(push_constant) uniform P { int turns; };",
        element="uint",
    )
    keys = f"""
        options: --target-env={target}
        params: {{turns: [60000, 70000]}}
        tensors: {{src: {{dtype: uint32}}, dst: {{dtype: uint32}}}}
        expect: {{dst: "src + np.uint32((pow(5, turns + 1, 2**34) - 1) // 4 % 2**32)"}}"""
    short, long = run_all(source, keys)
    assert short.status == "pass"
    if "Mesa 22" in long.driver:
        assert (long.status, "loop cap" in long.reason) == ("skip", True)
    else:
        assert long.status == "pass"


@pytest.mark.parametrize(
    ("declarations", "body", "words"),
    [
        (
            "#extension GL_KHR_shader_subgroup_clustered : require",
            "dst[i] = subgroupClusteredAdd(src[i], 1);",
            "the device lacks subgroupClustered",
        ),
        (
            "layout(constant_id = 0) const int SIZE = 10000; shared float tile[2 * SIZE & ~3];",
            "tile[i] = src[i]; dst[i] = tile[i];",
            "maxComputeSharedMemorySize is 32,768, and the shader needs 80,000",
        ),
    ],
)
def test_what_lavapipe_lacks_is_a_skip_that_names_it(run, shader, declarations, body, words):
    result = run(shader(body, declarations), devices=("llvmpipe",))
    assert (result.status, words in result.reason) == ("skip", True)


SUBGROUP_SUM = (
    "dst[i] = subgroupAdd(src[i]);",
    "#extension GL_KHR_shader_subgroup_arithmetic : require",
)


def test_a_case_sweeps_lavapipes_subgroup_size(run_all, shader):
    keys = """
        params: {N: 32, S: [4, 8, 16, 32]}
        requires: {subgroup_size: S}
        expect: {dst: "np.repeat(src.reshape(-1, S).sum(1), S)"}"""
    source = shader(*SUBGROUP_SUM, size="local_size_x = 32")
    results = run_all(source, keys, devices=("llvmpipe",))
    assert [result.status for result in results] == ["pass", "pass", "pass", "skip"]


@pytest.mark.needs("vk-layer")
def test_small_subgroups_in_a_large_group_are_valid(run, shader):
    keys = """
        params: {N: 256}
        requires: {subgroup_size: 4}
        expect: {dst: "np.repeat(src.reshape(-1, 4).sum(1), 4)"}"""
    source = shader(*SUBGROUP_SUM, size="local_size_x = 256")
    assert run(source, keys, devices=("llvmpipe",), sanitize=True).status == "pass"


HALVES = "tensors: {src: {dtype: float16}, dst: {dtype: float16}}"
SHARED = "shared float16_t kept;"


@pytest.mark.parametrize(
    ("body", "keys", "is_half"),
    [
        ("dst[i] = float16_t(float(src[i]) * 3.0);", HALVES, False),
        (
            "float16_t a = src[i]; float16_t b = float16_t(float(a) * 3.0); dst[i] = b;",
            HALVES,
            False,
        ),
        ("dst[i] = src[i] * 3.0hf;", HALVES, True),
        (
            "kept = float16_t(float(src[i]) * 1.5); dst[i] = float16_t(float(kept) * 2);",
            HALVES,
            True,
        ),
        ("dst[i] = float(float16_t(src[i]) * 3.0hf);", "", False),
        ("mediump float x = src[i]; dst[i] = x * 3.0;", "", True),
        ("mediump int n = src.length(); dst[i] = src[i] * (24.0 / n);", "", False),
        ("dst[i] = float16_t(float(src[i]) * float(float16_t(int8_t(3 + i / 8))));", HALVES, False),
        (
            "uint low = packHalf2x16(vec2(src[i]) * 3) & 0xFFFFu;"
            "dst[i] = float16_t(unpackHalf2x16(low).x);",
            HALVES,
            True,
        ),
    ],
)
def test_the_limit_follows_what_the_module_computes_in(run, shader, compiled, body, keys, is_half):
    compiled(shader(body, SHARED, element="float16_t" if keys else "float"))
    keys = f"{keys}\nsource: k.spv\nexpect: {{dst: 3 * src}}\nchecks: {{races: false}}"
    assert run("", keys, evidence="all").arithmetic.half == is_half


@pytest.mark.parametrize(
    "body",
    [
        "dst[i] = MODE > 1 ? tripled(src[i]) : float16_t(float(src[i]) * 3.0);",
        "switch (MODE) { case 0: dst[i] = float16_t(float(src[i]) * 3.0); break;"
        " default: dst[i] = tripled(src[i]); }",
    ],
)
def test_code_that_a_constant_turns_off_loosens_no_limit(run_all, shader, body):
    declarations = (
        "layout(constant_id = 0) const uint MODE = 2;"
        "float16_t tripled(float16_t x) { return x * 3.0hf; }"
    )
    keys = f"{HALVES}\nparams: {{MODE: [0, 4000000000]}}\nexpect: {{dst: 3 * src}}"
    results = run_all(shader(body, declarations, element="float16_t"), keys, evidence="all")
    assert [result.arithmetic.half for result in results] == [False, True]


def test_only_built_ins_in_use_are_allowed_for(run, shader):
    source = shader("dst[i] = sin(src[i]);", "float idle(float x) { return atan(x); }")
    keys = "tensors: {src: {data: {min: -3, max: 3}}}\nexpect: {dst: np.sin(src)}"
    result = run(source, keys, evidence="all")
    assert (result.status, "sin" in result.arithmetic.allowances) == ("pass", True)
    assert "arctan" not in result.arithmetic.allowances
    assert not result.arithmetic.takes_whole_parts


RACY = ("tile[i] = src[i]; dst[i] = tile[7 - i];", "shared float tile[8];")


@pytest.mark.needs("vk-layer")
@pytest.mark.parametrize("sanitize", [False, True])
def test_a_race_is_found_or_said_to_be_unchecked(run, shader, sanitize):
    source = shader(*RACY, size="local_size_x = 8")
    result = run(source, 'expect: {dst: "src[::-1]"}', sanitize=sanitize)
    assert "race" in result.kinds or any("races" in warning for warning in result.warnings)
    twin = source.replace("dst[i] = tile", "barrier(); dst[i] = tile")
    assert run(twin, 'expect: {dst: "src[::-1]"}', sanitize=sanitize).status == "pass"


def test_a_vulkan_shader_under_gl_is_told_so(run_kernel, shader):
    source = shader("dst[i] = src[i] * N;", "layout(push_constant) uniform P { int N; };")
    with pytest.raises(InputError, match=r"t\.yaml.*'push_constant'.*'backend: vulkan'"):
        run_kernel(source, file="k.comp")


@pytest.mark.needs("gl")
def test_a_shader_for_both_still_runs_under_gl(run_kernel, run):
    source = """#version 450
        layout(local_size_x = 1) in;
        layout(binding = 0) buffer Src { float src[]; };
        layout(binding = 1) buffer Dst { float dst[]; };
        #ifdef VULKAN
        layout(push_constant)
        #endif
        uniform Sizes { uint N; };
        void main() { dst[gl_GlobalInvocationID.x] = src[N - 1 - gl_GlobalInvocationID.x]; }"""
    keys = 'expect: {dst: "src[::-1]"}'
    assert run_kernel(source, keys, file="k.comp")[0].status == "pass"
    assert run(source, keys).status == "pass"


@pytest.mark.parametrize(
    ("env", "words"),
    [
        (
            dict.fromkeys(("VK_ICD_FILENAMES", "VK_DRIVER_FILES"), "/none.json"),
            "mesa-vulkan-drivers",
        ),
        ({"PATH": ""}, "install glslc"),
    ],
)
def test_a_machine_without_a_runtime_skips_with_the_install_line(env, words):
    done = kharness("run", "tests/gallery/vulkan_images.yaml", env={"COLUMNS": "300", **env})
    assert (words in done.stdout, "6 skipped" in done.stdout) == (True, True)


@pytest.mark.needs("vk-layer")
def test_kharness_causes_no_validation_error(tmp_path):
    """The layer, with its checks of synchronisation, watches ordinary runs and logs to a file."""
    log = tmp_path / "validation.log"
    settings = {
        "debug_action": "VK_DBG_LAYER_ACTION_LOG_MSG",
        "report_flags": "error,info",
        "log_filename": log,
        "enables": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
    }
    lines = (f"khronos_validation.{key} = {value}\n" for key, value in settings.items())
    (tmp_path / "vk_layer_settings.txt").write_text("".join(lines))
    env = {
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_SETTINGS_PATH": str(tmp_path),
    }
    catalogues = [ROOT / "tests/gallery" / f"vulkan_{name}.yaml" for name in ("buffers", "images")]
    report = tmp_path / "r.json"
    arguments = ("--set", "fault=false", "--jobs", "1", "--json", report)
    kharness("run", *catalogues, *arguments, env=env)
    assert {result["status"] for result in json.loads(report.read_text())["results"]} == {"pass"}
    assert "Validation Information" in log.read_text()
    assert "Validation Error" not in log.read_text()
