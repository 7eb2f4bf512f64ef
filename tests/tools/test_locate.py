"""`locate` names the faulty line, suggests only what it has proved, and admits doubt."""

import runpy
from dataclasses import replace

import numpy as np
import pytest

from kharness.catalogue.selection import Query, select
from kharness.core.errors import Place
from kharness.core.options import Options
from kharness.core.results import Evidence, Finding, Kind, Output, Result, Status
from kharness.report.json_reader import read_results
from kharness.tools.locate.candidates import edits_by_line
from kharness.tools.locate.editor import edited
from kharness.tools.locate.effects import Effect, effect_of
from kharness.tools.locate.locator import USUAL_EDITS, Locator
from kharness.tools.locate.ranking import Clues, ranked, stands_out
from kharness.tools.locate.search import Tried
from kharness.tools.mutate.mutants import Change, Mutant
from support import ROOT

BENCHMARK = runpy.run_path(ROOT / "benchmarks" / "locate.py")
CATALOGUE = """
version: 2
backend: opencl
source: k.cl
kernel: k
params: {{W: {sizes}}}
checks: {{harsh: false}}
tensors:
  src: {{shape: [W], dtype: float32}}
  dst: {{shape: [W], dtype: float32, role: output}}
global: [W]
expect: {{dst: src}}
cases: [{{name: c{more}}}]
"""
HEAD = "__kernel void k(__global const float *src, __global float *dst, int W) {\n"


def write(project, body, sizes="[8]", more="", before=""):
    project.write("k.cl", f"{before}{HEAD}{body}\n}}\n")
    return project.write("c.yaml", CATALOGUE.format(sizes=sizes, more=more))


def located(runner, query, seconds=1e6, edits=USUAL_EDITS):
    """With so many seconds, the number of edits ends the search on any machine."""
    locator = Locator(select(query), runner, Options(), seconds)
    locator.most_edits = edits
    return locator.locate(locator.first_run())


@pytest.mark.parametrize(
    "case",
    [
        "values/argmax_takes_last_tie",
        pytest.param("gl_buffers/max_starts_at_zero", marks=pytest.mark.needs("gl")),
        pytest.param("vulkan_images/samples_the_corner", marks=pytest.mark.needs("vulkan")),
    ],
)
def test_a_gallery_fault_is_among_the_first_three(case, tmp_path, runner):
    (catalogue, _, pattern, *_), faulty = BENCHMARK["prepare"](case, tmp_path)
    files = {file: file.read_bytes() for file in tmp_path.iterdir()}
    [found] = located(runner, Query([catalogue], [pattern], settings={"fault": True})).locations
    assert faulty & {suspect.line for suspect in found.suspects[:3]}
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == files


def test_a_fault_in_a_header_reaches_every_report(project):
    project.write("copy.h", "// <b>\n#define COPY(x) (x < 4 ? src[x] : -src[x])\n")
    body = "dst[get_global_id(0)] = COPY(get_global_id(0));"
    write(project, body, "[4, 8]", before='#include "copy.h"\n')
    files = ("--json", "r.json", "--html", "r.html")
    done = project.cli("run", "c.yaml", "--locate", "--github", "-j", "1", *files)
    assert done.returncode == 1
    assert "::error file=copy.h,line=2," in done.stdout
    page = (project.folder / "r.html").read_text()
    assert "suspect: copy.h:2" in page
    assert "(x &lt; 4 ? src[x] : -src[x])" in page
    passed, failed = read_results(project.folder / "r.json").results
    assert (passed.suspects, failed.suspects[0].place) == ((), Place("copy.h", 2))
    assert failed.suspects[0].edit.startswith("--- copy.h\n+++ copy.h\n@@ -1,2 +1,2 @@\n // <b>")
    assert failed.suspects[0].suggestion.passed == 2
    assert "assumes that the catalogue and the reference are right" in page


def test_the_command_gives_the_line_that_a_compiler_names(project):
    write(project, "dst[0] = missing;")
    done = project.cli("locate", "c.yaml", "-j", "1", "--json", "r.json")
    assert (done.returncode, "1. k.cl:2" in done.stdout) == (1, True)
    [suspect] = project.json("r.json")["suspects"]
    assert (suspect["file"], suspect["line"], suspect["edit"]) == ("k.cl", 2, None)
    assert 0 < suspect["score"] <= 1


def test_a_cure_that_only_fits_the_sweep_is_not_suggested(project, runner):
    body = "const int x = get_global_id(0);\nif (x < 7) dst[x] = src[x];\nif (x > 8) dst[x] = 0;"
    path = write(project, body, more=", domain: {W: {min: 8, max: 12}}")
    [found] = located(runner, Query([path]), edits=12).locations
    assert (found.suspects[0].line, found.suggestion) == (3, None)
    assert "makes the variant pass" in found.suspects[0].evidence


def test_a_line_that_only_failures_run_and_the_store_are_named(project, runner):
    body = "int x = get_global_id(0);\nfloat v = src[x];\nif (x > 7)\n  v = 9;\ndst[x] = v;"
    [found] = located(runner, Query([write(project, body, "[8, 12]")]), edits=8).locations
    assert found.suspects[0].line == 5
    assert "runs in the failing variant" in found.suspects[0].evidence
    assert [place.line for place in found.stores] == [6]


def test_nothing_is_searched_in_a_green_run_or_with_no_time(project, runner):
    green = located(runner, Query([write(project, "int x = get_global_id(0); dst[x] = src[x];")]))
    assert (green.locations, green.unsearched, green.exit_code) == ((), (), 0)
    late = located(runner, Query([write(project, "dst[0] = 1;")]), seconds=1e-9)
    assert (late.locations, late.unsearched, late.exit_code) == ((), ("c/c",), 1)


@pytest.mark.parametrize(
    ("line", "mended"),
    [
        ("dst[0] = src[x];", "if (x >= 0 && x < W) dst[0] = src[x];"),
        ("int i = x * 2;", "int i = x * 2; if (i >= W) return;"),
        ("dst[0] = src[x + 1];", "dst[0] = src[x ];"),
        ("dst[0] = in_size;", "dst[0] = out_size;"),
        ("dst[0] = convert_char(x);", "dst[0] = convert_char_sat(x);"),
        ("int i = src[0] * 0.5f;", "int i = round(src[0] * 0.5f);"),
        ("float m = 0.0f; m = fmax(m, 1);", "float m = (-1.0f / 0.0f); m = fmax(m, 1);"),
    ],
)
def test_the_edits_include(project, line, mended):
    write(project, f"int x = get_global_id(0); int in_size = 1; int out_size = 2;\n{line}")
    [variant] = project.variants("c.yaml")
    place = variant.stages[0].program.unit.origins[2]
    assert mended in [one.changes[0].after for one in edits_by_line(variant, {place})[place]]


def test_slimming_keeps_a_macro_whose_name_is_pasted_together(project):
    macros = "#define IDLE 1\n#define GET_4 src\n#define GET(n) GET_##n /* idle */\n"
    write(project, "dst[0] = GET(4)[0];", before=macros)
    unit = edited(*project.variants("c.yaml"), None, slim=True).stages[0].program.unit
    assert unit.text.split("\n")[:3] == ["", "#define GET_4 src", "#define GET(n) GET_##n"]


def failure(*values):
    got = np.array(values, float)
    output = Output(None, got, np.zeros(got.shape), got != 0, np.zeros(got.shape, bool))
    findings = (Finding(Kind.MISMATCH, "wrong", "dst"),)
    evidence = Evidence("mixed", {}, {"dst": output}, {})
    return Result("c", Status.FAIL, {}, "c", Place("c.yaml"), findings=findings, evidence=evidence)


def test_an_effect_counts_elements():
    before, after = failure(8, 8, 8, 8, 0, 0), failure(0, 1, 9, 8.001, 5, 0)
    assert effect_of(before, after, True) == Effect(4, 2, changed=3, mended=1, nearer=1, broken=1)
    assert effect_of(before, after, False) == Effect(4, 2, changed=1, mended=1, broken=1)


@pytest.mark.parametrize(
    ("status", "kind"),
    [(Status.ERROR, Kind.ERROR), (Status.FAIL, Kind.BUILD_ERROR), (Status.FAIL, Kind.CRASH)],
)
def test_a_run_that_was_cut_short_is_no_evidence(status, kind):
    after = replace(failure(), status=status, findings=(Finding(kind, ""),), evidence=None)
    assert effect_of(failure(1), after, True) is None


def test_nothing_stands_out_among_lines_that_all_change_everything():
    def suspects(*effects):
        places = [Place("k.cl", line) for line in range(1, len(effects) + 1)]
        mutants = (Mutant("value", (Change(place, "", ""),)) for place in places)
        tried = list(map(Tried, mutants, effects))
        return ranked(Clues(dict.fromkeys(places, ""), tried=tried))

    changes, cures = Effect(8, 0, changed=8), Effect(8, 0, changed=8, mended=8, passes=True)
    assert not stands_out(suspects(changes, changes, changes))
    assert not stands_out(suspects(Effect(8, 0)))
    assert stands_out(found := suspects(changes, cures, changes))
    assert found[0].line == 2
