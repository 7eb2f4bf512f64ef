"""Random errors get no pattern, however few they are and however few values there are."""

import numpy as np
import pytest

DRAWS = 40
SHAPES = [{"W": 6}, {"H": 3, "W": 5}, {"N": 2, "C": 3, "H": 4, "W": 7}]
DATA = {
    "float32": ("float32", "mixed", "src * 3 + 1"),
    "copy": ("float32", "mixed", "src"),
    "half": ("float16", "mixed", "src"),
    "ties": ("float32", "ties", "src"),
    "sparse": ("float32", "mixed", "np.maximum(src, 0)"),
    "bytes": ("uint8", "mixed", "src"),
    "flags": ("uint8", "mixed", "src > 127"),
    "four levels": ("int32", "mixed", "src % 4"),
}


def noise(b, kind, rng):
    """Other values of the sort that the tensor holds."""
    if kind == "ties" or b.want.dtype.kind != "f":
        return rng.choice(np.arange(256) if kind == "bytes" else np.unique(b.want), b.want.shape)
    return b.want + rng.normal(0, 10 ** rng.uniform(-1, 1), b.want.shape)


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize("sizes", SHAPES, ids=len)
def test_noise_gets_no_pattern(bench, sizes, kind):
    dtype, pattern, expect = DATA[kind]
    b, rng = bench(sizes, expect, dtype, pattern), np.random.default_rng(7)
    found = []
    for _ in range(DRAWS):
        hit = rng.random(b.want.shape) < rng.choice([0.02, 0.1, 0.3, 0.6, 1])
        found += b.clues(np.where(hit, noise(b, kind, rng), b.want)) or []
    # In a tiny tensor, noise does now and then hit a vector's remainder and nothing else.
    remainders = [clue for clue in found if clue == "only the last 2 elements"]
    assert found == remainders
    assert len(remainders) <= 1
