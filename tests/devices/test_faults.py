"""Whatever a device does, it costs one variant, and whatever was seen is reported."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

from kharness.core.options import Options
from kharness.execution.pool import Pool
from kharness.execution.runner import Runner
from kharness.tools.explain.explanation import explain, first_failing
from piped import Through

STUB = (sys.executable, str(Path(__file__).with_name("stub.py")))
HANG_SECONDS = 4  # the sound variants beside a hang must meet it too, on a loaded machine
SOURCE = "kernel void k(global float *src, global float *dst, float gain) {}\n"
CATALOGUE = """
version: 1
backend: opencl
kernel: k
params: {gain: 2}
tensors:
  src: {shape: [4], dtype: float32}
  dst: {shape: [4], dtype: float32, role: output}
global: [4]
expect: {dst: gain * src}
cases:
  - {name: before, source: sound.cl}
  - {name: faulty, source: faulty.cl}
  - {name: after, source: sound.cl}
"""


@pytest.fixture
def scripted(project, monkeypatch):
    """The three variants, whose second has the script, and the options that run them."""
    monkeypatch.setenv("KHARNESS_CACHE_DIR", str(project.folder / "cache"))

    def prepare(*scripts, once=False, catalogue=CATALOGUE):
        project.write("sound.cl", SOURCE)
        project.write("faulty.cl", SOURCE + "".join(f"// stub: {one}\n" for one in scripts))
        project.write("c.yaml", catalogue)
        command = (*STUB, str(project.folder / "struck")) if once else STUB
        options = Options(opener=Through(command))
        if any(script.startswith("hang") for script in scripts):
            options = replace(options, timeout=HANG_SECONDS)
        return project.variants("c.yaml"), options

    return prepare


def run(variants, options):
    with Runner(Pool(1)) as runner:
        return runner.results(variants, options)


@pytest.mark.parametrize("once", [False, True], ids=["always", "once"])
@pytest.mark.parametrize(
    ("script", "kind", "words"),
    [
        ("hang in dispatch", "timeout", "did not finish"),
        ("crash in dispatch", "crash", "SIGABRT"),
        ("crash in compile", "crash", "SIGABRT"),
        ("lose in dispatch", "crash", "the context is lost"),
        ("lose in read", "crash", "the context is lost"),
    ],
)
def test_a_fault_fails_its_variant_alone_whether_or_not_it_recurs(
    scripted, script, kind, words, once
):
    before, faulty, after = run(*scripted(script, once=once))
    assert (before.status, faulty.status, after.status) == ("pass", "fail", "pass")
    (finding,) = faulty.findings
    assert (finding.kind, words in finding.message) == (kind, True)


def test_a_wrong_value_that_does_not_recur_fails(scripted):
    assert run(*scripted("miss in dispatch", once=True))[1].status == "fail"


def test_explain_keeps_a_failure_that_does_not_recur(scripted):
    variants, options = scripted("miss in dispatch", once=True)
    with Runner(Pool(1)) as runner:
        index, seen = first_failing(variants, runner, options)
        assert explain(variants[index], runner, options, seen).result.status == "fail"


def test_a_compiler_that_dies_of_a_batch_alone_fails_nothing(scripted):
    sweep = CATALOGUE.replace("faulty.cl}", "faulty.cl, params: {n: [1, 2]}, defines: {N: $n}}")
    results = run(*scripted("crash in compile", once=True, catalogue=sweep))
    assert [result.status for result in results] == ["pass"] * 4
    assert "while it built a batch" in results[1].warnings[0]


def test_a_saved_binary_need_not_know_its_arguments(scripted, project):
    prepared = scripted()
    cold, warm = run(*prepared), run(*prepared)
    assert any(project.folder.rglob("*.bin"))
    assert {(result.status, result.warnings) for result in cold + warm} == {("pass", ())}


@pytest.mark.parametrize(
    ("script", "status", "kinds"),
    [
        ("10" * 11, "pass", set()),
        ("1010100", "fail", {"mismatch", "nondeterministic"}),
        ("21", "fail", {"mismatch", "stray-write"}),
    ],
    ids=["only in the batch", "by chance", "worse in the batch"],
)
def test_a_failure_is_dropped_only_if_it_is_the_batchs_own(
    run_kernel, project, runner, monkeypatch, script, status, kinds
):
    """Each attempt at the variant takes the next digit of the script as its `mode`."""
    source = """
        kernel void k(global const int *mode, global float *dst) {
            dst[get_global_id(0)] = mode[0] > 0;
            if (mode[0] == 2) dst[8] = 0;
        }"""
    reference = """
        from pathlib import Path
        def take():
            script = Path(__file__).with_name("script")
            digits = script.read_text()
            script.write_text(digits[1:])
            return int(digits[:1] or 0)"""
    keys = """
        references: {r: r.py}
        params: {n: [1, 2, 3, 4]}
        defines: {UNUSED: $n}
        tensors: {src: null, mode: {shape: [1], dtype: int32, data: r.take() if n == 1 else 0}}
        expect: {dst: np.zeros(N)}"""
    monkeypatch.setattr(runner.scheduler, "size", 1)  # one job, so one batch
    project.write("r.py", reference)
    project.write("script", script)
    result = run_kernel(source, keys)[0]
    assert (result.status, result.kinds) == (status, kinds)
    assert any("undefined behaviour" in text for text in result.warnings) == (status == "pass")
