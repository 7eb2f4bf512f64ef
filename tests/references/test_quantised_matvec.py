"""The quantised product agrees with a plain loop."""

import runpy
from pathlib import Path

import numpy as np

REFERENCE = runpy.run_path(str(Path(__file__).parents[2] / "references/quantised_matvec.py"))
in_tiles, matvec = REFERENCE["in_tiles"], REFERENCE["matvec"]


def test_each_block_is_scaled_on_its_own():
    rng = np.random.default_rng(0)
    scales, x = rng.normal(size=(2, 3, 4)), rng.normal(size=(2, 128))
    weights = rng.integers(-128, 128, (2, 3, 4, 32), np.int8)
    expected = np.zeros((2, 3))
    for batch, row, column in np.ndindex(2, 3, 128):
        block, at = divmod(column, 32)
        weight = scales[batch, row, block] * int(weights[batch, row, block, at])
        expected[batch, row] += weight * x[batch, column]
    np.testing.assert_allclose(matvec(scales, weights, x), expected)


def test_only_what_lies_past_the_last_row_is_masked():
    assert in_tiles(np.array([[1.0, 2, 3, 4, 5]]), 4).tolist() == [
        [1, 2, 3, 4, 5, None, None, None]
    ]
    assert in_tiles(np.array([[1.0, 2]]), 2).tolist() == [[1, 2]]
