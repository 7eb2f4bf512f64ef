"""The softmax reference agrees with worked examples and with a plain loop."""

import math
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

ref = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "references/softmax.py")))


def test_each_stage_of_a_worked_example():
    logits = np.log([[1.0, 2.0, 5.0]])
    np.testing.assert_allclose(ref.row_max(logits), [[math.log(5)]])
    np.testing.assert_allclose(ref.shifted_exp(logits), [[0.2, 0.4, 1]])
    np.testing.assert_allclose(ref.exp_sum(logits), [[1.6]])
    np.testing.assert_allclose(ref.softmax(logits), [[0.125, 0.25, 0.625]])


def test_huge_logits_neither_overflow_nor_vanish():
    assert ref.softmax(np.array([[1e4, 1e4], [-1e4, -1e4]])).tolist() == [[0.5, 0.5]] * 2


def test_a_masked_logit_gets_nothing():
    assert ref.softmax(np.array([3.0, -np.inf, 3.0])).tolist() == [0.5, 0, 0.5]


@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (2, 3, 4, 5), (3, 3, 3, 3)])
def test_it_matches_a_plain_loop(shape):
    logits = np.random.default_rng(0).uniform(-8, 8, shape)
    plain = np.empty(shape)
    for row in np.ndindex(shape[:-1]):
        exps = [math.exp(value) for value in logits[row]]
        plain[row] = [value / sum(exps) for value in exps]
    np.testing.assert_allclose(ref.softmax(logits), plain, rtol=1e-12)
