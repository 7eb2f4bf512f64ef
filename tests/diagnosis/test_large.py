"""Failures of a million elements, which are judged once and asked about in cheaper ways."""

import gc
import weakref
from pathlib import Path

import numpy as np
import pytest

from kharness.catalogue.selection import Query, select
from kharness.core.options import Options
from kharness.core.results import Kind
from kharness.judge.limits import Expectation
from kharness.tensors.blocks import BLOCK, blockwise

CATALOGUE = Path(__file__).parent / "large.yaml"
SIZES = {"H": 1025, "W": 1027}


@pytest.fixture(scope="module")
def failures(runner):
    results = runner.run(select(Query([CATALOGUE])), Options()).results
    return {result.case.removeprefix("large/"): result for result in results}


@pytest.mark.parametrize(
    ("case", "kind", "count", "clues"),
    [
        ("tail", Kind.UNWRITTEN, 3 * 1025, ("only the last 3 columns (W % 4)",)),
        ("stops", Kind.UNWRITTEN, 3 * 1025, ("only the last 3 columns",)),
        ("scaled", Kind.MISMATCH, 1025 * 1027, ("2 times too large",)),
        ("scaled_but_one", Kind.MISMATCH, 1025 * 1027, ()),
        ("stray", Kind.STRAY_WRITE, 1, ()),
    ],
)
def test_counts_and_clues_are_those_of_the_whole_tensor(failures, case, kind, count, clues):
    [finding] = failures[case].findings
    assert (finding.kind, finding.details["count"], finding.diagnosis) == (kind, count, clues)


@pytest.mark.parametrize("case", ["worse_in_a_batch", "scaled_but_one"])
def test_the_worst_element_is_found_in_any_block(failures, case):
    assert failures[case].findings[0].details["worst"]["index"] == [777, 333]


def test_a_rerun_that_mends_the_worst_element_is_judged_in_full(failures):
    assert failures["only_optimised"].findings[0].diagnosis[0].startswith("passes with optim")
    assert failures["worst_only_optimised"].findings[0].diagnosis == ()


def test_a_fault_of_padding_passes_when_dense(failures):
    assert failures["padded"].findings[0].diagnosis[0].startswith("passes when dense")


def test_a_plain_build_that_gives_other_bits_is_judged_anew(failures):
    assert failures["worse_in_a_batch"].findings[0].details["count"] == 1


def test_a_failure_keeps_the_log_of_its_plain_build(failures):
    assert "the compiler warns" in failures["only_optimised"].findings[0].diagnosis[1]


def test_an_outlier_is_settled_early_and_an_error_near_the_limit_is_not(bench):
    def judged(error):
        b = bench(SIZES, "src * 3")
        got = b.want.copy()
        got[5, 5] += 1
        got[9, 9] += error
        counted = []
        b.expectation.oracle.on_evaluation = lambda: counted.append(1)
        return np.count_nonzero(b.expectation.compare(got.astype("f4")).wrong), len(counted)

    (outliers, few), (both, many) = judged(0), judged(1e-4)
    assert (outliers, both) == (1, 2)
    assert few < many / 2


def test_a_refined_limit_is_freed_without_the_collector(bench):
    b = bench({"W": 9})
    expectation = Expectation(b.expectation.survey, "dst", b.expectation.draw)
    assert expectation.compare(b.want.astype("f4") + 1).wrong.all()
    limit = weakref.ref(expectation._limits[0])
    gc.disable()
    try:
        del expectation
        assert limit() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("other", [2.5, np.arange(7.0), np.arange(BLOCK + 1)[:, None]])
def test_working_by_blocks_changes_no_value(other):
    whole = np.random.default_rng(0).random((7, BLOCK + 1), np.float32).T
    found, wanted = blockwise(np.multiply, whole, other), whole * other
    assert found.dtype == wanted.dtype
    assert np.array_equal(found, wanted)
