"""The depthwise reference, against sums worked out by hand."""

import runpy

import numpy as np

from support import ROOT

depthwise = runpy.run_path(ROOT / "references" / "depthwise.py")["depthwise"]


def test_each_channel_has_its_own_filter_and_bias():
    src = np.arange(18.0).reshape(2, 3, 3)
    weights = np.array([[[1.0, 0], [0, 0]], [[0, 0], [0, 2]]])
    found = depthwise(src, weights, np.array([0.5, -1]), stride=1, pad=0)
    assert found.tolist() == [[[0.5, 1.5], [3.5, 4.5]], [[25, 27], [31, 33]]]


def test_a_stride_skips_windows_and_the_padding_holds_zeros():
    found = depthwise(np.ones((1, 4, 5)), np.ones((1, 3, 3)), np.zeros(1), stride=2, pad=1)
    assert found.tolist() == [[[4, 6, 4], [6, 9, 6]]]
