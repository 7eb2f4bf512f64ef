"""The reference for sweep.cl."""

import numpy as np


def patches(src, window, stride, pad):
    padded = np.pad(src, ((0, 0), (pad, pad), (pad, pad)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (window, window), axis=(1, 2))
    picked = windows[:, ::stride, ::stride].transpose(1, 2, 0, 3, 4)
    return picked.reshape(-1, src.shape[0] * window * window)
