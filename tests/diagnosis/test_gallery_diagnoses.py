"""What real faulty kernels are told, on the real runtimes."""

from dataclasses import replace

import numpy as np
import pytest

from kharness.catalogue.selection import Query, select
from kharness.core.options import Options
from kharness.core.results import Status
from kharness.execution import dense
from kharness.judge import diagnosis
from support import ROOT

pytestmark = pytest.mark.needs("gl")

GALLERY = ROOT / "tests" / "gallery"
DIAGNOSES = {
    "shapes/tail_columns_wrong": "only the last 3 columns (W % 4)",
    "shapes/border_wrong": "only the border, 1 wide in h and w",
    "shapes/later_batches_wrong": "only batch 1 and up",
    "shapes/shifted_in_x": "shifted by one in w: it holds what belongs at w + 1",
    "shapes/axes_swapped": "axes swapped: h and w",
    "shapes/four_times_too_large": "4 times too large",
    "shapes/rounded_to_half": "the size of half rounding",
    "shapes/pitch_ignored": "passes when dense",
    "shapes/wrong_element_moved": "holds src(n=0, h=0, w=1), not src(n=0, h=0, w=0)",
    "shapes/padding_dilated": "shifted by 4 in w",
    "values/max_starts_at_zero": "a maximum that starts at 0",
    "values/min_starts_at_zero": "a minimum that starts at 0",
    "values/argmax_takes_last_tie": "ties: the kernel picks a later index",
    "values/midpoint_overflows": "an intermediate value wraps around",
    "values/negation_wraps": "the reference saturates int32",
    "values/relu_swallows_nan": "only where NaN is expected",
    "values/sum_drops_a_term": "the sum over 'src' leaves out the first column",
    "values/sum_through_half": "the size of half rounding",
    "values/tiny_outputs_flushed": "every value is 0",
    "memory/tail_unwritten": "only the last 2 elements (W % 4)",
    "memory/zero_unwritten": "only where 0 is expected",
    "memory/adds_to_old_output": "reads its output",
    "memory/write_into_padding": "the writes reach 2 columns past the end",
    "images/lanes_reversed": "reversed within each group of 4 channels",
    "images/last_block_unwritten": "only the last 2 channels (C % 4)",
    "gl_buffers/tail_unwritten": "only the last 2 columns (W % 4)",
    "gl_buffers/terms_through_half": "the size of half rounding",
    "gl_textures/half_scale_slightly_off": "3% too large",
    "stages/second_stage_wrong": "only row 1 and up",
}


def faulty(*cases, **settings):
    files = {GALLERY / f"{case.split('/')[0]}.yaml" for case in cases}
    return select(Query(sorted(files), [f"{c}[" for c in cases], (), {"fault": True, **settings}))


def clues(result):
    return [clue for finding in result.findings for clue in finding.diagnosis]


@pytest.fixture(scope="module")
def results(runner):
    run = runner.run(faulty(*DIAGNOSES), Options(confirm=False, evidence="failures"))
    return {result.case: result for result in run.results}


@pytest.mark.parametrize("case", DIAGNOSES)
def test_the_diagnosis_names_the_fault(results, case):
    assert results[case].status is Status.FAIL
    assert any(DIAGNOSES[case] in clue for clue in clues(results[case])), results[case].findings


def test_a_fault_that_also_shows_when_dense_is_not_blamed_on_padding(project):
    project.write("k.cl", "kernel void k(global float *dst) { dst[0] = 1; }")
    project.write(
        "k.yaml",
        """
        version: 1
        cases:
          - {name: k, backend: opencl, source: k.cl, kernel: k, global: [1], expect: {dst: "2"},
             tensors: {dst: {shape: [1], dtype: float32, role: output, padding: [[0, 1]]}}}
        """,
    )
    [result] = project.runner.run(select(Query([project.folder])), Options()).results
    assert result.status is Status.FAIL
    assert clues(result) == []


def test_dense_reruns_are_few_and_change_no_status(results):
    choices = faulty("shapes/pitch_ignored", border=list(range(40))).choices
    failure = replace(results["shapes/four_times_too_large"], evidence=None)
    reruns = []

    def run(variants):
        reruns.extend(variants)
        return [replace(failure, status=Status.PASS)] * len(variants)

    noted = dense.with_dense_clues(dict.fromkeys(range(40), failure), choices, run)
    assert [variant.params["border"] for variant in reruns] == [1, 2]
    assert [result.status for result in noted.values()] == [Status.FAIL] * 2


def test_a_fault_in_diagnosis_leaves_the_finding_standing(results, monkeypatch):
    def broken(faults):
        yield "a first clue"
        raise MemoryError("none left")

    result = results["shapes/border_wrong"]
    before = replace(result.findings[0], diagnosis=())
    got = result.evidence.outputs["dst"].got.copy()
    monkeypatch.setattr(diagnosis, "clues", broken)
    after = diagnosis.diagnosed(before, result.evidence, {}, {})
    assert after.notes[-1] == "diagnosis stopped early: MemoryError: none left"
    assert replace(after, notes=before.notes) == replace(before, diagnosis=("a first clue",))
    assert np.array_equal(got, result.evidence.outputs["dst"].got)


def test_diagnosis_ran_to_its_end_on_every_fault(results):
    notes = [note for r in results.values() for finding in r.findings for note in finding.notes]
    assert [note for note in notes if "stopped early" in note] == []
