"""Time and peak memory of a red run on 10 million elements, as multiples of the green run's.

Usage: red.py [--once] [KERNEL ...] [FAULT ...] (all by default), on an idle machine.
`--once` takes one warm run in place of the median of five.
"""

import re
import sys

from measure import HERE, KHARNESS, cold_and_warm, empty_caches, measure

KERNELS = ("outer", "affine", "stencil", "integers")
FAULTS = re.findall(r"defined\(FAULT_(\w+)\)", (HERE / "red.cl").read_text())
ONLY_FOR_FLOATS = ("nan", "slight")
MUST_FAIL = ["sh", "-c", '"$@"; test $? = 1', "sh"]


def cost(kernel, fault, once):
    command = [*KHARNESS, "run", HERE / "red.yaml", "-k", kernel, "--set", f"FAULT={fault}"]
    judged = command if fault == "none" else [*MUST_FAIL, *command]
    if not once:
        return cold_and_warm(judged)[1]
    with empty_caches() as env:
        measure([*command, "--compile-only"], env)
        return measure(judged, env, 0.05)


def main(words):
    if unknown := set(words) - {"--once", *KERNELS, *FAULTS}:
        sys.exit(f"{min(unknown)} is none of {', '.join([*KERNELS, *FAULTS])}")
    for kernel in [name for name in KERNELS if name in words] or KERNELS:
        green = cost(kernel, "none", "--once" in words)
        print(f"{kernel:8} {'green':11} {green}", flush=True)
        for fault in [name for name in FAULTS if name in words] or FAULTS:
            if kernel == "integers" and fault in ONLY_FOR_FLOATS:
                continue
            red = cost(kernel, fault, "--once" in words)
            time, memory = red.seconds / green.seconds, red.megabytes / green.megabytes
            ratios = f"{time:.1f}x the time, {memory:.1f}x the memory"
            print(f"{kernel:8} {fault:11} {red}  {ratios}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
