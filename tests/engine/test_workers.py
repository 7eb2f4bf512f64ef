"""Crashes, hangs and missing devices, through the real command line."""

SOURCE = """
kernel void k(global volatile int *dst, int mode) {
    if (mode == 1) dst[1 << 24] = 0;
    dst[0] = mode;
    while (dst[0] == 2) {}
}
"""
CATALOGUE = """
version: 1
cases:
  - name: c
    backend: opencl
    source: k.cl
    kernel: k
    params: {mode: [0, 1, 2, 3]}
    tensors: {dst: {shape: [1], dtype: int32, role: output}}
    global: [1]
    expect: {dst: mode}
"""


def run(project, *arguments, catalogue=CATALOGUE, env=None):
    project.write("k.cl", SOURCE)
    project.write("my t.yaml", catalogue)
    done = project.cli("run", "my t.yaml", "-j", "1", "--json", "r.json", *arguments, env=env)
    return done, project.json("r.json")["results"]


def test_a_crash_or_hang_fails_one_variant_and_the_rest_run(project):
    done, results = run(project, "--timeout", "2", "--device", "cpu")
    assert done.returncode == 1
    kinds = [[finding["kind"] for finding in result["findings"]] for result in results]
    assert kinds == [[], ["crash"], ["timeout"], []]
    assert "SIGSEGV" in results[1]["findings"][0]["message"]
    assert "kharness run 'my t.yaml' -k 'my t/c[mode=1]' --seed 0" in done.stdout
    assert "\x1b" not in done.stdout


def test_a_reference_that_kills_its_worker_is_an_error_not_the_kernels_fault(project):
    fatal = CATALOGUE.replace("{dst: mode}", "{dst: \"mode or __import__('os').abort()\"}")
    done, results = run(project, "--set", "mode=[0,3]", catalogue=fatal)
    assert (done.returncode, [result["status"] for result in results]) == (2, ["error", "pass"])


def test_no_matching_device_exits_3_and_lists_the_devices(project):
    done, results = run(project, "--device", "abacus")
    assert (done.returncode, {result["status"] for result in results}) == (3, {"skip"})
    assert "found opencl:0" in done.stdout


def test_a_missing_sanitizer_exits_3_and_says_what_to_install(project):
    done, _ = run(project, "--sanitize", env={"KHARNESS_OCLGRIND": "nowhere"})
    assert done.returncode == 3
    assert "apt install oclgrind" in done.stdout


def test_devices_says_why_a_back_end_is_unusable(project):
    env = {"__EGL_VENDOR_LIBRARY_FILENAMES": "nowhere"}
    usable, _, reason = project.cli("devices", env=env).stdout.partition("gl: unusable")
    assert usable.startswith("opencl:0")
    assert "libgl1-mesa-dri" in reason
