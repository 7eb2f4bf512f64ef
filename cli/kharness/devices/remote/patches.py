"""How memory crosses the wire: as its difference from what the host last wrote.

So poison is spread on the device, and data that the last run had is not sent again. After a run the
agent compares every byte with what was written, and sends back only the blocks that changed. An
intact guard zone or input costs one byte a block.

A patch is one action for each block, a blob with the 8-byte word of each block to FILL, and a blob
with each block to COPY.
"""

import numpy as np
from numpy.typing import NDArray

from kharness.devices.protocol import LinkLost
from kharness.devices.remote.wire import Fields, encoded

BLOCK = 256
_KEEP, _FILL, _COPY = range(3)
_WORDS = BLOCK // 8

Blocks = NDArray[np.uint64]
"""A row of words for each block."""


def empty_blocks(nbytes: int) -> Blocks:
    return np.zeros((-(-nbytes // BLOCK), _WORDS), np.uint64)


def as_blocks(content: memoryview) -> Blocks:
    """A copy, with zeros to the end of the last block."""
    blocks = empty_blocks(content.nbytes)
    as_bytes(blocks)[: content.nbytes] = content.cast("B")
    return blocks


def as_bytes(blocks: Blocks) -> memoryview:
    return blocks.data.cast("B")


def patch(before: Blocks, now: Blocks) -> bytes:
    is_changed = (before != now).any(axis=1)
    is_uniform = (now == now[:, :1]).all(axis=1)
    actions = np.where(is_changed, np.where(is_uniform, _FILL, _COPY), _KEEP).astype(np.uint8)
    words, copies = now[actions == _FILL, 0], now[actions == _COPY]
    return actions.tobytes() + encoded([words.tobytes(), copies.tobytes()])


def apply(fields: Fields, blocks: Blocks) -> None:
    """The agent's patches only keep and copy."""
    actions = np.frombuffer(fields.raw(len(blocks)), np.uint8)
    words, copies = fields.blob(), fields.blob()
    is_copied = actions == _COPY
    count = np.count_nonzero(is_copied)
    if words or len(copies) != BLOCK * count or np.count_nonzero(actions) != count:
        raise LinkLost("the agent's patch does not fit its blocks")
    blocks[is_copied] = np.frombuffer(copies, np.uint64).reshape(-1, _WORDS)
