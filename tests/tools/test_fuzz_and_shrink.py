"""`kharness fuzz` and `kharness shrink` on the real runtimes."""

import shlex

import pytest

from kharness.catalogue.selection import Query, select
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.core.results import Status
from kharness.tools.fuzz.fuzzer import Plan, fuzz
from kharness.tools.shrink.reducer import Effort, Reducer

KERNEL = """
    kernel void copy(global const float *src, global float *dst, int C, int H, int pitch) {
        int h = get_global_id(0), c = get_global_id(1);
        float v = src[c * pitch + h];
        %s
        dst[c * H + h] = v;
    }
"""
CATALOGUE = """
    version: 1
    backend: opencl
    source: k.cl
    kernel: copy
    params: {C: [3, 40], H: [8, 10], pad: 2, label: "1e3", order: [[0, 1]]}
    domain: {C: {min: 1, max: 64}, H: {min: 1, max: 16}, pad: [0, 1, 2]}
    tensors:
      src: {shape: [C, H], dtype: float32, padding: [[0, 0], [0, pad]]}
      dst: {shape: [C, H], dtype: float32, role: output}
    args: {pitch: "src.stride[0]"}
    global: [H, C]
    expect: {dst: src}
    %s
    cases:
    - name: planes
      %s
"""


def write(project, fault, top="", own=""):
    project.write("k.cl", KERNEL % fault)
    project.write("k.yaml", CATALOGUE % (top, own))


def selected(project, **query):
    return select(Query([project.folder / "k.yaml"], **query))


def fuzzed(project, plan=None, seed=0, **query):
    reducer = Reducer(project.runner, Options(seed=seed))
    return fuzz(selected(project, **query), reducer, plan or Plan())


def shrunk(project, effort=None, **settings):
    reducer = Reducer(project.runner, Options(), effort or Effort())
    [failure] = reducer.selection(selected(project, settings=settings)).failures
    return failure


def sizes(result):
    return tuple(result.params[name] for name in ("C", "H", "pad"))


@pytest.mark.parametrize(
    ("when", "smallest", "neighbour", "seed"),
    [("H == 9", (1, 9, 0), (1, 8, 0), 0), ("C == 41", (41, 1, 0), (40, 1, 0), 1)],
)
def test_a_defect_that_the_sweep_misses_is_found_and_shrunk(
    project, when, smallest, neighbour, seed
):
    write(project, f"if ({when}) v += 1;")
    assert {result.status for result in project.results("k.yaml")} == {Status.PASS}
    [failure] = fuzzed(project, seed=seed).failures
    assert (sizes(failure.smallest), sizes(failure.neighbour)) == (smallest, neighbour)
    assert failure.complete


def test_the_rerun_command_and_the_pasted_case_both_reproduce(project):
    top = "sets: [{pad: 1}, {pad: 2, H: 4}]"
    write(project, "if (H == 9 && pitch > H) v += 1;", top, "defines: {MASK: 0x10, 'F(a,b)': a}")
    done = project.cli("fuzz", "k.yaml", "-j1", "--seed", 3, "--json", "f.json")
    assert done.returncode == 1, done.stderr
    assert 'smallest failing variant: C=1 H=9 pad=1 label="1e3"' in done.stdout
    assert "nearest passing neighbour: " in done.stdout
    [failure] = project.json("f.json")["shrunk"]
    assert failure["yaml"] in done.stdout

    for command in ("run", "shrink"):
        arguments = shlex.split(failure["smallest"]["rerun"])[2:]
        assert project.cli(command, *arguments, "-j1", "--json", "r.json").returncode == 1
        found = project.json("r.json")
        [again] = found["results"] if command == "run" else [found["shrunk"][0]["smallest"]]
        assert again["id"] == failure["smallest"]["id"]
        assert again["findings"] == failure["smallest"]["findings"]

    with (project.folder / "k.yaml").open("a") as catalogue:
        catalogue.write(failure["yaml"])
    [pasted] = [r for r in project.results("k.yaml") if r.case == "k/planes_regression"]
    assert (pasted.status, pasted.params) == (Status.FAIL, failure["smallest"]["params"])
    project.write("k.cl", KERNEL % "")
    assert {result.status for result in project.results("k.yaml")} == {Status.PASS}


def test_a_correct_kernel_is_covered_value_by_value_within_where(project):
    write(project, "", "where: [H != 5]\n    requires: {cl_no_such_thing: pad == 1}")
    fuzzing = fuzzed(project)
    assert (fuzzing.exit_code, fuzzing.failures) == (0, ())
    assert fuzzing.coverage[0].missed == {"H": [5], "pad": [1]}
    passed = [result for result in fuzzing.run.results if result.status is Status.PASS]
    assert {result.params["C"] for result in passed} == set(range(1, 65))


def test_a_fault_at_one_remainder_of_one_block_size_is_found(project):
    own = """params: {B: 4, pad: 0, H: 1}
      domain: {C: {min: 1, max: 100}, B: [4, 8, 16, 32, 64], H: null, pad: null}
      defines: {B: $B}
      local: [1, 1]"""
    write(project, "if (B == 16 && C > B && C % B == 9) v += 1;", own=own)
    results = fuzzed(project, Plan(shrink=False), seed=5).run.results
    failed = {(r.params["B"], r.params["C"] % 16) for r in results if r.status is Status.FAIL}
    assert failed == {(16, 9)}


def test_lines_that_no_variant_executed_are_reported(project):
    fault = "if (pitch > H) v *= 1;\n        if (C > 64)\n            v = 0;"
    write(project, fault, own="local: [1, 1]")
    done = project.cli("fuzz", "k.yaml", "-j1", "--count", 12, "--lines", "--json", "f.json")
    assert done.returncode == 0, done.stderr
    assert "live source lines: 5 of 6 ran\n    not run: k.cl:6: v = 0;\n" in done.stdout
    [found] = project.json("f.json")["coverage"]
    missed = [{"file": "k.cl", "line": 6, "text": "v = 0;", "in_part": False}]
    expected = {"passed": 12, "traced": 12, "executed": 5, "missed": missed, "unknown": {}}
    assert found["lines"] == expected
    [pairs] = [goals for goals in found["goals"] if goals["of"] == ["C", "H"]]
    assert (pairs["met"], pairs["total"]) == (12, 1024)


def test_draws_follow_the_seed_the_count_and_set(project):
    write(project, "", own="\n    - name: other")
    first, again, other = (
        [r.id for r in fuzzed(project, Plan(21), seed, settings={"H": 20}).run.results]
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert len(set(first)) == 21
    assert all("H=20" in id for id in first)
    assert sum("k/other" in id for id in first) in (10, 11)


def test_a_time_budget_that_allows_nothing_is_no_pass(project):
    write(project, "")
    assert fuzzed(project, Plan(seconds=1e-9)).exit_code == 3


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ("domain: null", "no selected case has a 'domain'"),
        ("domain: {H: [1, 2]}\n      where: [H > 7]", "no draw from the domain of 'planes' meets"),
    ],
)
def test_a_domain_that_gives_nothing_is_bad_input(project, own, message):
    write(project, "", own=own)
    with pytest.raises(InputError, match=message):
        fuzzed(project)


def test_shrinking_passes_over_passing_sizes_and_starts_outside_the_domain(project):
    write(project, "if (C == 100 || C == 57 || C == 23) v += 1;")
    failure = shrunk(project, C=100, H=30)
    assert (sizes(failure.original), sizes(failure.smallest)) == ((100, 30, 2), (23, 1, 0))


def test_a_smaller_failure_of_another_kind_is_not_taken(project):
    write(project, "if (H < 4) return; if (H > 5) v += 1;")
    failure = shrunk(project)
    assert (failure.kind, sizes(failure.smallest)) == ("mismatch", (1, 6, 0))
    assert sizes(failure.neighbour) == (1, 5, 0)


def test_defines_and_the_local_size_shrink_with_the_shape(project):
    own = """params: {L: 8, H: 16, fast: true, safe: true}
      domain: {L: [1, 2, 4, 8], fast: [false, true], safe: [false, true]}
      defines: {FAST: $fast, SAFE: $safe}
      where: [H % L == 0]
      local: [L, 1]"""
    write(project, "\n#ifdef FAST\nif (get_local_id(0) == 3) v += 1;\n#endif", own=own)
    params = shrunk(project).smallest.params
    assert [params[n] for n in ("C", "H", "pad", "L", "fast", "safe")] == [1, 4, 0, 4, True, False]


def test_without_a_domain_only_swept_combinations_are_tried(project):
    write(project, "v += 1;", own="domain: null")
    failure = shrunk(project, C=50)
    assert (sizes(failure.smallest), failure.neighbour) == ((3, 8, 2), None)
    assert failure.without_domain == ("C", "H", "pad")


def test_a_search_cut_short_says_so(project):
    write(project, "if (C > 30) v += 1;")
    failure = shrunk(project, Effort(count=2))
    assert not failure.complete
    assert failure.smallest.status is Status.FAIL


def test_a_green_selection_has_nothing_to_shrink(project):
    write(project, "")
    done = project.cli("shrink", "k.yaml", "-j1", "--json", "s.json")
    assert (done.returncode, project.json("s.json")["shrunk"]) == (0, [])
    assert "nothing to shrink" in done.stdout
