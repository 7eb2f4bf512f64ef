"""Every command works on a Vulkan shader."""

import subprocess
import sys

import pytest
import yaml

from cluster_support import local_cluster
from history import History

pytestmark = pytest.mark.needs("vulkan")

SHADER = """#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const float GAIN = 2;
layout(push_constant) uniform Sizes { uint N; uint never_read; } p;
layout(binding = 0) readonly buffer Src { float src[]; };
layout(binding = 0) readonly buffer Quads { vec4 quads[]; };
layout(binding = 1) writeonly buffer Dst { float dst[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < p.N) dst[i] = GAIN * src[i];
}
"""
WRONG_PAST_8 = SHADER.replace("src[i];", "src[i % 8];")
KERNEL = """
kernel void twice(global const float *src, global float *dst) {
    dst[get_global_id(0)] = 2 * src[get_global_id(0)];
}"""
CATALOGUE = """
version: 2
params: {N: 21}
domain: {N: {min: 1, max: 40}}
tensors:
  src: {shape: [N], dtype: float32}
  dst: {shape: [N], dtype: float32, role: output}
global: [N]
expect: {dst: 2 * src}
cases:
  - {name: shader, backend: vulkan, source: repo/k.comp, local: [4]}
  - {name: kernel, backend: opencl, source: k.cl, kernel: twice}
"""


@pytest.fixture
def command(project):
    """Runs kharness on the catalogue, with this shader. Gives the exit status and the output."""

    def run(source, name, *words):
        project.write("repo/k.comp", source)
        project.write("k.cl", KERNEL)
        project.write("c.yaml", CATALOGUE)
        chosen = () if "--case" in words else ("-k", "shader")
        done = project.cli(name, "c.yaml", *chosen, *words, env={"COLUMNS": "200"})
        return done.returncode, done.stdout + done.stderr

    return run


def test_a_filled_in_draft_passes(project):
    project.write("k.comp", SHADER)
    assert project.cli("init", "k.comp").returncode == 0
    text = (project.folder / "k.yaml").read_text()
    draft = yaml.safe_load(text)
    (case,) = draft["cases"]
    assert (draft["backend"], list(case["tensors"])) == ("vulkan", ["src", "dst"])
    assert ("GAIN" in text, "never_read" in text, case["local"]) == (True, False, "FILL_IN")
    for tensor in case["tensors"].values():
        tensor["shape"] = ["N"]
    case |= {"global": ["N"], "local": [4], "expect": {"dst": "2 * src"}}
    project.write("k.yaml", yaml.safe_dump(draft))
    assert {result.status for result in project.results("k.yaml")} == {"pass"}


def test_shrink_and_fuzz_find_the_smallest_failure(command):
    for words in (["shrink"], ["fuzz", "--count", "6"]):
        status, output = command(WRONG_PAST_8, *words)
        assert (status, "N=9" in output) == (1, True), output


def test_bisect_finds_the_commit(command, project):
    history = History(project.folder / "repo")
    good = history.commit("start", {"k.comp": SHADER})
    history.commit("go faster", {"k.comp": WRONG_PAST_8})
    history.commit("write notes", {"notes": "none"})
    status, output = command(WRONG_PAST_8, "bisect", "--good", good, "--bad", "HEAD")
    assert (status, "go faster" in output) == (0, True), output


def test_mutants_are_killed(command):
    status, output = command(SHADER, "mutate", "--lines", "10", "--min-score", "100")
    assert status == 0, output


def test_bench_gives_the_devices_time(command, project):
    assert command(SHADER, "bench", "--json", "b.json")[0] == 0
    (timed,) = project.json("b.json")["results"]
    assert timed["sides"][0]["timing"]["median"] > 0


def test_compare_sets_a_kernel_beside_a_shader(command):
    sides = ("compare", "--case", "kernel", "--case", "c/shader")
    status, output = command(SHADER, *sides)
    assert (status, "1 identical" in output) == (0, True), output
    status, output = command(WRONG_PAST_8, *sides)
    assert (status, "13 of 21 values in 'dst' differ" in output) == (1, True), output


def test_compare_runs_every_variant_of_the_second_case(command, project):
    command(SHADER, "check")
    project.write("c.yaml", CATALOGUE.replace("local: [4]", "local: [4], params: {GAIN: [2, 3]}"))
    done = project.cli("compare", "c.yaml", "--case", "kernel", "--case", "shader")
    assert (done.returncode, "GAIN=3" in done.stdout) == (1, True), done.stdout + done.stderr


@pytest.mark.parametrize(
    ("cases", "words"), [(["kernel"], "--case twice"), (["kernel", "shadr"], "'c/shader'")]
)
def test_compare_needs_two_known_cases(command, cases, words):
    status, output = command(SHADER, "compare", *(w for case in cases for w in ("--case", case)))
    assert (status, words in output) == (2, True), output


def test_a_saved_failure_of_a_ready_made_module_recurs(command, project, compiled):
    module = compiled(WRONG_PAST_8)
    command(SHADER, "explain", "--source", module, "--save", "saved")
    module.unlink()
    done = project.cli("run", "saved/repro.yaml")
    assert (done.returncode, "13 of 21 values" in done.stdout) == (1, True), done.stderr


def test_pytest_and_dask_give_the_same_failure(command, project, tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("cluster"), 1) as cluster:
        status, output = command(WRONG_PAST_8, "run", "--scheduler", cluster.scheduler_address)
    assert (status, "13 of 21 values" in output) == (1, True), output
    words = [sys.executable, "-m", "pytest", "--kharness", "c.yaml"]
    done = subprocess.run(words, cwd=project.folder, capture_output=True, text=True)
    assert ("1 failed, 1 passed" in done.stdout, "13 of 21 values" in done.stdout) == (True, True)


@pytest.mark.needs("vk-layer")
def test_compare_can_sanitize_a_shader_on_two_devices(command):
    status, output = command(SHADER, "compare", "--sanitize", *2 * ("--device", "vulkan:0"))
    assert (status, "1 identical" in output) == (0, True), output


@pytest.mark.needs("gl")
def test_a_shader_with_a_vulkan_extension_is_told_under_gl(run_kernel):
    source = "#version 450\n#extension GL_EXT_buffer_reference : require\nvoid main() {}\n"
    (result,) = run_kernel(source, file="k.comp")
    assert "try 'backend: vulkan'" in " ".join(result.findings[0].diagnosis)
