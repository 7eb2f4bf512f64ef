"""space_to_batch: each position within a block of pixels becomes its own batch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pair = tuple[int, int]


def space_to_batch(
    image: NDArray[Any], block: Pair, rows: Pair = (0, 0), columns: Pair = (0, 0), fill: float = 0
) -> NDArray[Any]:
    """Rearrange `[N, C, H, W]` to `[BY * BX * N, C, OH, OW]`, where `block` is (BY, BX).

    `rows` and `columns` are (before, after) amounts of padding, which holds `fill`. The padded
    height and width must be whole numbers of blocks.
    """
    padded = np.pad(image, ((0, 0), (0, 0), rows, columns), constant_values=fill)
    batches, channels, height, width = padded.shape
    block_y, block_x = block
    if height % block_y or width % block_x:
        raise ValueError(
            f"the padded image, {height}x{width}, is not a whole number of "
            f"{block_y}x{block_x} blocks"
        )
    out_height, out_width = height // block_y, width // block_x
    cells = padded.reshape(batches, channels, out_height, block_y, out_width, block_x)
    return cells.transpose(3, 5, 0, 1, 2, 4).reshape(-1, channels, out_height, out_width)
