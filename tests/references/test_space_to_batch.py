"""The space_to_batch reference agrees with worked examples and with a plain loop."""

import runpy
from pathlib import Path

import numpy as np
import pytest

REFERENCE = Path(__file__).parents[2] / "references/space_to_batch.py"
space_to_batch = runpy.run_path(str(REFERENCE))["space_to_batch"]


def counting(*shape):
    return np.arange(1, np.prod(shape) + 1).reshape(shape)


def test_each_position_in_a_block_becomes_a_batch():
    result = space_to_batch(counting(1, 1, 2, 4), (2, 2))
    assert result.tolist() == [[[[1, 3]]], [[[2, 4]]], [[[5, 7]]], [[[6, 8]]]]


def test_input_batches_vary_fastest():
    assert space_to_batch(counting(2, 1, 1, 2), (1, 2)).ravel().tolist() == [1, 3, 2, 4]


def test_padding_holds_the_fill_and_keeps_the_type():
    result = space_to_batch(counting(1, 1, 1, 3).astype(np.uint8), (1, 2), columns=(1, 0), fill=200)
    assert result.tolist() == [[[[200, 2]]], [[[1, 3]]]]
    assert result.dtype == np.uint8


def test_a_partial_block_is_refused():
    with pytest.raises(ValueError, match="2x3, is not a whole number of 2x2 blocks"):
        space_to_batch(counting(1, 1, 2, 3), (2, 2))


@pytest.mark.parametrize("seed", range(20))
def test_matches_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    batches, channels, height, width, by, bx = rng.integers(1, 5, 6).tolist()
    top, left = rng.integers(0, 4, 2).tolist()
    bottom, right = -(height + top) % by, -(width + left) % bx
    image = rng.normal(size=(batches, channels, height, width))

    oh, ow = (height + top + bottom) // by, (width + left + right) // bx
    expected = np.full((batches * by * bx, channels, oh, ow), -7.0)
    for b, c, oy, ox in np.ndindex(expected.shape):
        cell, n = divmod(b, batches)
        y, x = oy * by + cell // bx - top, ox * bx + cell % bx - left
        if 0 <= y < height and 0 <= x < width:
            expected[b, c, oy, ox] = image[n, c, y, x]

    result = space_to_batch(image, (by, bx), (top, bottom), (left, right), -7)
    np.testing.assert_array_equal(result, expected, strict=True)
