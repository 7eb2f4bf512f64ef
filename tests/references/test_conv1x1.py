"""The conv1x1 reference agrees with worked examples and with a plain loop."""

import runpy
from pathlib import Path

import numpy as np
import pytest

REFERENCE = runpy.run_path(str(Path(__file__).parents[2] / "references/conv1x1.py"))
conv1x1, partial_sum_size = REFERENCE["conv1x1"], REFERENCE["partial_sum_size"]

PLAIN = {"none": lambda v: v, "relu": lambda v: max(v, 0), "relu6": lambda v: min(max(v, 0), 6)}


def test_weights_are_indexed_by_output_then_input():
    image = np.array([[[1.0, 2.0]], [[10.0, 20.0]]])
    weights = np.array([[1.0, 2.0], [0.0, -1.0], [3.0, 0.0]])
    result = conv1x1(image, weights, np.array([0.5, 0.0, -1.0]))
    assert result.tolist() == [[[21.5, 42.5]], [[-10, -20]], [[2, 5]]]


@pytest.mark.parametrize(
    ("activation", "row"), [("none", [-2, 1, 7]), ("relu", [0, 1, 7]), ("relu6", [0, 1, 6])]
)
def test_the_activation_follows_the_bias(activation, row):
    result = conv1x1(np.array([[[-4.0, -1.0, 5.0]]]), np.ones((1, 1)), np.array([2.0]), activation)
    assert result.tolist() == [[row]]


@pytest.mark.parametrize("activation", PLAIN)
@pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (3, 3), (5, 2)])
def test_it_matches_a_plain_loop(activation, inputs, outputs):
    rng = np.random.default_rng(0)
    image = rng.uniform(-4, 4, (inputs, 3, 4))
    weights, bias = rng.uniform(-4, 4, (outputs, inputs)), rng.uniform(-4, 4, outputs)
    plain = np.empty((outputs, 3, 4))
    for o, y, x in np.ndindex(plain.shape):
        total = bias[o] + sum(weights[o, i] * image[i, y, x] for i in range(inputs))
        plain[o, y, x] = PLAIN[activation](total)
    np.testing.assert_allclose(conv1x1(image, weights, bias, activation), plain, atol=1e-12)


def test_terms_that_cancel_still_count_towards_the_size_of_a_sum():
    image, weights = np.array([[[3.0]], [[-4.0]]]), np.ones((1, 2))
    assert partial_sum_size(image, weights, np.zeros(1)).tolist() == [[[1 + 5]]]
