"""im2col: each convolution window of an image becomes one row of a matrix."""

from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Pair = tuple[int, int]


def windows(
    padded: NDArray[Any], size: Pair, stride: Pair = (1, 1), dilation: Pair = (1, 1)
) -> NDArray[Any]:
    """View `[N, C, H, W]` as `[N, C, OH, OW, KH, KW]`. Each pair is (y, x)."""
    span = tuple(gap * (taps - 1) + 1 for taps, gap in zip(size, dilation, strict=True))
    every = sliding_window_view(padded, span, axis=(2, 3))
    return every[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def pad(image: NDArray[Any], rows: Pair, columns: Pair, value: float = 0) -> NDArray[Any]:
    """Surround each plane of `[N, C, H, W]` with `value`. Each pair is (before, after)."""
    return np.pad(image, ((0, 0), (0, 0), rows, columns), constant_values=value)


def matrix(
    taps: NDArray[Any], order: Literal["nchw", "nhwc"], groups: int = 1, bias: bool = False
) -> NDArray[Any]:
    """Flatten the result of `windows` to `[N, groups, OH * OW, columns]`.

    Columns run over (c, ky, kx) for `nchw` and over (ky, kx, c) for `nhwc`, where c counts within
    the group. With `bias`, every row ends in a 1.
    """
    batches, channels, height, width, *size = taps.shape
    grouped = taps.reshape(batches, groups, channels // groups, height * width, *size)
    columns = {"nchw": (2, 4, 5), "nhwc": (4, 5, 2)}[order]
    rows = grouped.transpose(0, 1, 3, *columns).reshape(batches, groups, height * width, -1)
    if bias:
        return np.concatenate([rows, np.ones_like(rows[..., :1])], axis=-1)
    return rows
