"""The im2col reference agrees with worked examples and with a plain loop."""

import runpy
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

im2col = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "references/im2col.py")))


def counting(*shape):
    return np.arange(1, np.prod(shape) + 1).reshape(shape)


def test_each_window_becomes_a_row():
    rows = im2col.matrix(im2col.windows(counting(1, 1, 3, 3), (2, 2)), "nchw")
    assert rows.tolist() == [[[[1, 2, 4, 5], [2, 3, 5, 6], [4, 5, 7, 8], [5, 6, 8, 9]]]]


@pytest.mark.parametrize(("order", "row"), [("nchw", [1, 2, 3, 4]), ("nhwc", [1, 3, 2, 4])])
def test_the_layout_orders_the_columns(order, row):
    taps = im2col.windows(counting(1, 2, 1, 2), (1, 2))
    assert im2col.matrix(taps, order).tolist() == [[[row]]]


def test_every_group_gets_its_own_bias_column():
    taps = im2col.windows(counting(1, 2, 1, 2) * 10, (1, 2))
    rows = im2col.matrix(taps, "nchw", groups=2, bias=True)
    assert rows.tolist() == [[[[10, 20, 1]], [[30, 40, 1]]]]


def test_dilated_taps_skip_pixels_and_read_the_padding():
    padded = im2col.pad(counting(1, 1, 1, 4), (0, 0), (1, 0), -7)
    rows = im2col.matrix(im2col.windows(padded, (1, 2), stride=(1, 2), dilation=(1, 2)), "nchw")
    assert rows.tolist() == [[[[-7, 2], [2, 4]]]]


def test_integers_keep_their_type():
    padded = im2col.pad(counting(1, 1, 2, 2).astype(np.uint8), (1, 0), (0, 1), 200)
    assert im2col.matrix(im2col.windows(padded, (2, 2)), "nhwc", bias=True).dtype == np.uint8


@pytest.mark.parametrize(("order", "groups"), [("nchw", 1), ("nchw", 3), ("nhwc", 1)])
@pytest.mark.parametrize("seed", range(12))
def test_matches_a_plain_loop(order, groups, seed):
    rng = np.random.default_rng(seed)
    kh, kw, sy, sx, dy, dx = rng.integers(1, 4, 6).tolist()
    top, bottom, left, right = rng.integers(0, 4, 4).tolist()
    bias, fill = seed % 2, -7.0
    batches, channels, height, width = 2, 6, 7, 8
    image = rng.normal(size=(batches, channels, height, width))

    oh = (height + top + bottom - dy * (kh - 1) - 1) // sy + 1
    ow = (width + left + right - dx * (kw - 1) - 1) // sx + 1
    depth = channels // groups
    expected = np.ones((batches, groups, oh * ow, depth * kh * kw + bias))
    for n, c, oy, ox, ky, kx in product(*map(range, (batches, channels, oh, ow, kh, kw))):
        y, x = oy * sy - top + ky * dy, ox * sx - left + kx * dx
        value = image[n, c, y, x] if 0 <= y < height and 0 <= x < width else fill
        tap = ky * kw + kx
        column = c % depth * kh * kw + tap if order == "nchw" else tap * channels + c
        expected[n, c // depth, oy * ow + ox, column] = value

    padded = im2col.pad(image, (top, bottom), (left, right), fill)
    taps = im2col.windows(padded, (kh, kw), (sy, sx), (dy, dx))
    np.testing.assert_array_equal(
        im2col.matrix(taps, order, groups, bool(bias)), expected, strict=True
    )
