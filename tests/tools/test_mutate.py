"""`kharness mutate` on the real runtimes."""

import pytest

from kharness.catalogue.selection import Query, select
from kharness.core.options import Options
from kharness.tools.mutate.score import Outcome
from kharness.tools.mutate.scorer import Budget, mutate, parse_lines

CATALOGUE = """
    version: 1
    cases:
      - name: k
        {head}
        params: {{N: {sizes}}}
        tensors:
          src: {{shape: [N], dtype: float32}}
          dst: {{shape: [N], dtype: float32, role: output}}
        global: [N]
        expect: {{dst: src + src}}
        {more}
"""
SHADER = """
    layout(local_size_x = 1) in;
    layout(std430, binding = 0) buffer A { float src[]; };
    layout(std430, binding = 1) buffer B { float dst[]; };
    void main() {
        uint i = gl_GlobalInvocationID.x;
        %s
    }
"""
KERNEL = """
    kernel void twice(global const float *src, global float *dst) {
        int i = get_global_id(0);
        %s
    }
"""
WEAK = "float v = src[i]; if (i > 4u) v = -(-v); dst[i] = v * 2.0;"


def write(project, body, backend="gl", sizes="[3]", more=""):
    head = "backend: gl\n        source: k.comp"
    if backend == "opencl":
        head = "backend: opencl\n        source: k.cl\n        kernel: twice"
    project.write("k.yaml", CATALOGUE.format(head=head, sizes=sizes, more=more))
    name, text = ("k.comp", SHADER) if backend == "gl" else ("k.cl", KERNEL)
    return project.write(name, text % body)


def score(project, options=None, **budget):
    selection = select(Query([project.folder / "k.yaml"]))
    return mutate(selection, project.runner, options or Options(), Budget(**budget))


def outcomes(score):
    return {fate.mutant.changes[0].after.strip(): fate.outcome for fate in score.fates}


@pytest.mark.needs("gl")
def test_survivors_show_the_gap_and_a_wider_sweep_closes_it(project):
    source = write(project, WEAK)
    before = source.stat().st_mtime_ns, source.read_bytes()
    done = project.cli("mutate", "k.yaml", "-j1", "--min-score", 90, "--json", "m.json")
    assert done.returncode == 1, done.stderr
    weak = WEAK.replace("-(-v)", "-(v)")
    assert f"SURVIVED k.comp:6  (operator, 1 variant)\n  - {WEAK}\n  + {weak}\n" in done.stdout
    assert "below --min-score 90" in done.stdout
    report = project.json("m.json")
    killed, survived = report["counts"]["killed"], report["counts"]["survived"]
    assert report["score"] == 100 * killed / (killed + survived)
    assert f"{killed} of {killed + survived} mutants killed" in done.stdout
    assert (source.stat().st_mtime_ns, source.read_bytes()) == before

    write(project, WEAK, sizes="[3, 7]")
    wider = score(project)
    assert outcomes(wider)[weak] is Outcome.KILLED
    assert wider.counts[Outcome.KILLED] > killed


def test_mutants_that_prove_nothing_are_counted_apart(project):
    project.write("twice.h", "#define TWICE(v) ((v) + (v))\n#define SPARE(v) ((v) - (v))\n")
    body = """
        #include "twice.h"
        #if defined(SLOW)
        dst[i] = src[i] / .5f;
        #elif __OPENCL_VERSION__ >= 120 && !defined(cl_khr_no_such_thing)
        float v = (src + i)[0];
        #else
        float v = src[i] - 0;
        #endif
        dst[i] = TWICE(v); if (src - src) return;
    """
    write(project, body, "opencl")
    result = score(project, lines=tuple(map(parse_lines, ("twice.h:1-2", "k.cl:6-12"))))
    found = outcomes(result)
    assert found["#define TWICE(v) ((v) - (v))"] is Outcome.KILLED
    assert found["float v = (src - i)[0];"] is Outcome.KILLED
    assert found["#define SPARE(v) ((v) + (v))"] is Outcome.UNREACHED
    assert found["dst[i] = src[i] * .5f;"] is Outcome.UNREACHED
    assert found["float v = src[i] + 0;"] is Outcome.UNREACHED
    assert found["dst[i] = TWICE(v); if (src + src) return;"] is Outcome.UNBUILT
    assert result.scored == sum(o in (Outcome.KILLED, Outcome.SURVIVED) for o in found.values())


@pytest.mark.needs("gl")
def test_lines_of_skipped_variants_are_unreached(project):
    more = "defines: {BIG: $(N > 3)}\n        requires: {GL_no_such_thing: N > 3}"
    body = "\n#if defined(BIG) || __VERSION__ != 430\ni = i * 1u;\n#endif\ndst[i] = 2. * src[i];"
    write(project, body, sizes="[3, 7]", more=more)
    found = outcomes(score(project))
    assert found["i = i + 1u;"] is Outcome.UNREACHED
    assert found["dst[i] = 2. + src[i];"] is Outcome.KILLED


@pytest.mark.needs("gl")
def test_a_loop_that_the_driver_cuts_short_is_no_kill(project):
    body = "for (uint n = 0u; n <= i; n += i / 9u + 1u) dst[i] = src[i] + src[i];"
    write(project, body)
    result = score(project)
    [endless] = [f for f in result.fates if "9u + 0u" in f.mutant.changes[0].after]
    # Newer versions of llvmpipe have no cap on loops, and hang.
    expected = Outcome.KILLED if "timeout" in endless.result.kinds else Outcome.UNJUDGED
    assert endless.outcome is expected


def test_a_mutant_that_hangs_is_killed(project):
    write(project, "volatile bool stop = true;\nwhile (!stop) {}\ndst[i] = 2 * src[i];", "opencl")
    [fate] = score(project, Options(timeout=0.5), lines=(parse_lines("4"),)).fates
    assert (fate.outcome, fate.result.kinds) == (Outcome.KILLED, {"timeout"})


@pytest.mark.needs("gl")
def test_a_sample_is_seeded_and_counts_only_scored_mutants(project):
    write(project, "uint ox = i; { uint oy = 0u; } dst[ox] = src[ox] * 2. + float(ox - ox);")
    first, again, other = (score(project, Options(seed=seed), sample=6) for seed in (1, 1, 2))
    assert first.scored == other.scored == 6
    assert first.counts[Outcome.UNBUILT] + other.counts[Outcome.UNBUILT] > 0
    assert outcomes(first) == outcomes(again) != outcomes(other)
    assert first.untried > 0


def test_no_score_is_no_pass(project):
    write(project, WEAK)
    result = score(project, seconds=1e-9)
    assert (result.percent, result.exit_code(0)) == (None, 3)


@pytest.mark.needs("gl")
def test_a_red_baseline_is_not_mutated(project):
    write(project, "dst[i] = src[i];")
    done = project.cli("mutate", "k.yaml", "-j1")
    assert done.returncode == 1
    assert "mismatch" in done.stdout
    assert "nothing was mutated" in done.stdout


@pytest.mark.parametrize("lines", ["six", "other.comp:6", "1-3"])
def test_bad_lines_are_refused(project, lines):
    write(project, WEAK)
    done = project.cli("mutate", "k.yaml", "--lines", lines)
    assert done.returncode == 2
    assert done.stderr.startswith("error: --lines")
