"""The Vulkan baseline: glslc, wgpu's `compute_with_buffers` on one random input, and `allclose`.

It runs the variants of sweep_vulkan.yaml. Like a build folder, the cache folder keeps the modules.
"""

import os
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
from sweep import patches
from wgpu.utils.compute import compute_with_buffers

SHADER = Path(__file__).with_name("sweep.comp")
BUILT = Path(os.environ["XDG_CACHE_HOME"], "modules")
NAMES = ("HEIGHT", "WIDTH", "CHANNELS", "WINDOW", "STRIDE", "PAD", "OUT_WIDTH")


def module(*sizes):
    file = BUILT / f"{'-'.join(map(str, sizes))}.spv"
    if not file.exists():
        defines = [f"-D{name}={size}" for name, size in zip(NAMES, sizes, strict=True)]
        subprocess.run(["glslc", *defines, "-o", file, SHADER], check=True)
    return file.read_bytes()


def check(rng, height, width, channels, window, stride, pad):
    rows, columns = ((size + 2 * pad - window) // stride + 1 for size in (height, width))
    src = rng.uniform(0, 100, (channels, height, width)).astype(np.float32)
    expected = patches(src, window, stride, pad).ravel()
    shader = module(height, width, channels, window, stride, pad, columns)
    groups = (-(-columns // 8), rows, channels)
    got = compute_with_buffers({0: src}, {1: (expected.size, "f")}, shader, n=groups)[1]
    assert np.allclose(got, expected)


if __name__ == "__main__":
    BUILT.mkdir(parents=True, exist_ok=True)
    generator = np.random.default_rng(0)
    for sizes in product([9], [7, 8, 9, 12, 16], [1, 3, 4, 8], [1, 3, 5], [1, 2], [0, 1]):
        check(generator, *sizes)
