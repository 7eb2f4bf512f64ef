"""How often the default `fuzz` finds a fault at one remainder of one block size.

Each kernel sums a row in blocks, and drops the last element of a tail of 9 after a block of 16.
Usage: python benchmarks/fuzz_remainders.py [SEEDS]
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from kharness.catalogue.selection import Query, select
from kharness.core.options import Options
from kharness.core.results import Status
from kharness.execution.runner import Runner
from kharness.tools.fuzz.fuzzer import Plan, fuzz
from kharness.tools.shrink.reducer import Reducer

KERNEL = """
%s
kernel void k(global const float *src, global float *dst, int W, int B, int mode) {
    global const float *row = src + get_global_id(0) * W;
    int whole = W - W %% BLOCK, tail = W - whole;
    if (BLOCK == 16 && tail == 9 && whole) tail--;
    float sum = 0;
    for (int x = 0; x < whole + tail; x++) sum += row[x];
    dst[get_global_id(0)] = sum;
}
"""
CATALOGUE = """
version: 2
backend: opencl
source: k.cl
kernel: k
params: {H: 2, W: 32, B: 16, mode: 0}
tensors:
  src: {shape: [H, W], dtype: float32}
  dst: {shape: [H], dtype: float32, role: output}
global: [H]
local: [1]
expect: {dst: src.sum(axis=1)}
cases:
- {name: rows, %s}
"""
SIZES = "W: {min: 1, max: 100}"
MODES = f"domain: {{{SIZES}, H: {{min: 1, max: 8}}, mode: [0, 1, 2, 3, 4]}}"
CHOSEN = "".join(f"#if MODE == {mode}\n#define BLOCK {4 << mode}\n#endif\n" for mode in range(5))
KINDS = {
    "an argument": ("#define BLOCK B", f"domain: {{{SIZES}, B: [4, 8, 16, 32, 64]}}"),
    "a define, from a let": ("", f"{MODES}, let: {{L: 4 * 2 ** mode}}, defines: {{BLOCK: $L}}"),
    "a constant that #if chooses": (CHOSEN, f"{MODES}, defines: {{MODE: $mode}}"),
    "a constant, with 100,000 sizes": ("#define BLOCK 16", "domain: {W: {min: 1, max: 100000}}"),
}


def main(seeds: int) -> None:
    with Runner() as runner:
        for kind, (macros, keys) in KINDS.items():
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "k.cl").write_text(KERNEL % macros)
                Path(folder, "k.yaml").write_text(CATALOGUE % keys)
                selection = select(Query([Path(folder, "k.yaml")]))
                reducers = (Reducer(runner, Options(seed=seed)) for seed in range(seeds))
                runs = [fuzz(selection, one, Plan(shrink=False)).run for one in reducers]
            found = sum(bool(run.counts[Status.FAIL]) for run in runs)
            drawn = median(len(run.results) for run in runs)
            print(
                f"{kind}: {found} of {seeds} seeds, in a median of {drawn:g} variants", flush=True
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
