"""Whole-process time and peak memory of `kharness run`, beside Kernel Tuner.

Usage: measure.py [tuner] [vulkan] [startup] [scaling] [rows] [workers] [remote] (all by default),
on an idle machine.
Needs `pip install kernel_tuner wgpu`, here or in the Python that TUNER_PYTHON names.
`remote` needs the sshd that `./dev test` unpacks.
"""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).resolve().parent
KHARNESS = [sys.executable, "-m", "kharness"]
CACHES = ("XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH", "KHARNESS_CACHE_DIR")
TURNS = 7
LONG_SECONDS = 20
DEPENDENCIES = "import click, numpy, pydantic, rich.console, simpleeval, yaml"


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:6.2f} s {self.megabytes:5.0f} MB"


@contextmanager
def empty_caches():
    with tempfile.TemporaryDirectory() as folder:
        yield {**os.environ, **{name: f"{folder}/{name}" for name in CACHES}}


def measure(command, env=None, interval=0.25):
    """Memory is the peak of the summed resident sizes of all processes, sampled at `interval`."""
    peak, done = 0, threading.Event()

    def sample(root):
        nonlocal peak
        while not done.wait(interval):
            with suppress(psutil.Error):
                family = [root, *root.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))

    start = time.perf_counter()
    with psutil.Popen(list(map(str, command)), env=env, stdout=subprocess.DEVNULL) as process:
        threading.Thread(target=sample, args=[process]).start()
        process.communicate()
    seconds = time.perf_counter() - start
    done.set()
    if process.returncode:
        sys.exit(f"failed with status {process.returncode}: {command}")
    return Cost(seconds, peak / 1e6)


def median(command, env=None):
    """Of five runs, or one if it is long. Sampling takes CPU time, so memory has its own run."""
    if (first := measure(command, env)).seconds > LONG_SECONDS:
        return first
    seconds = statistics.median(measure(command, env, None).seconds for _ in range(5))
    return Cost(seconds, measure(command, env, 0.01).megabytes)


def cold_and_warm(command):
    with empty_caches() as env:
        return measure(command, env), median(command, env)


def in_turns(commands, turns=TURNS):
    """The median seconds of each command and environment. A drift in speed is shared by all."""
    times = [[measure(*one, None).seconds for one in commands] for _ in range(turns)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def beside(catalogue, name, baseline):
    ours = [*KHARNESS, "run", catalogue]
    theirs = [os.environ.get("TUNER_PYTHON", sys.executable), "-W", "ignore", *baseline]
    with empty_caches() as own_caches, empty_caches() as their_caches:
        commands = [(ours, own_caches), (theirs, their_caches)]
        cold = [measure(*one) for one in commands]
        warm = [measure(*one, 0.01) for one in commands]
        if warm[1].seconds <= LONG_SECONDS:
            sizes = [cost.megabytes for cost in warm]
            warm = list(map(Cost, in_turns(commands), sizes))
        else:
            warm[0] = median(*commands[0])
    for state, (own, other) in (("cold", cold), ("warm", warm)):
        ratio = other.seconds / own.seconds
        print(f"{catalogue.name} {state}: kharness {own}, {name} {other}, {ratio:.1f}x")


def tuner():
    for catalogue in (HERE / "sweep.yaml", HERE.parent / "cases" / "im2col.yaml"):
        with tempfile.NamedTemporaryFile() as plan:
            subprocess.run([sys.executable, HERE / "export.py", catalogue, plan.name], check=True)
            beside(catalogue, "Kernel Tuner", [HERE / "tuner.py", plan.name])


def vulkan():
    beside(HERE / "sweep_vulkan.yaml", "glslc and wgpu", [HERE / "by_hand.py"])


def workers():
    bundled = [*KHARNESS, "run", "bundled:"]
    with empty_caches() as env:
        cold = measure(bundled, env).seconds
        usual, two = in_turns([(bundled, env), ([*bundled, "-j", 2], env)], turns=3)
    print(f"all bundled: cold {cold:.1f} s; warm {usual:.1f} s, and {two:.1f} s with -j 2")


def rows():
    """What a passing variant adds to the peak of the main process, and of a worker."""
    counts, peaks = (2000, 12000), []
    for count in (1, *counts):  # the first fills the cache
        command = [sys.executable, HERE / "rows.py", str(count)]
        peaks.append(map(int, subprocess.check_output(command).split()))
    main, worker, row = (
        (many - few) / (counts[1] - counts[0]) for few, many in zip(*peaks[1:], strict=True)
    )
    print(f"bytes a variant: {main:.0f} in the main process, {worker:.0f} in a worker")
    print(f"bytes in a result, with all that it refers to: {row:.0f}")


def startup():
    bare = median([sys.executable, "-c", DEPENDENCIES]).seconds
    for arguments in (["--help"], ["list", HERE.parent / "cases"]):
        seconds = median([*KHARNESS, *arguments]).seconds
        print(
            f"{arguments[0]}: {seconds:.2f} s, {seconds / bare:.1f}x a bare import ({bare:.2f} s)"
        )


def scaling():
    sweep, large = [*KHARNESS, "run", HERE / "sweep.yaml"], [*KHARNESS, "run", HERE / "large.yaml"]
    few, many = cold_and_warm(sweep), cold_and_warm([*sweep, "--set", f"H={[*range(9, 19)]}"])
    for state, one, ten in zip(("cold", "warm"), few, many, strict=True):
        print(f"240 variants {state}: {one}; 2,400: {ten}, {ten.seconds / one.seconds:.1f}x")
    (_, one), (_, ten) = cold_and_warm([*large, "--set", "H=800"]), cold_and_warm(large)
    print(f"25.6 MB output: {one}; 256 MB: {ten}, {ten.seconds / one.seconds:.1f}x the time")
    print(f"256 MB output: peak memory is {ten.megabytes / 256:.1f}x the tensors' bytes")


def remote():
    sys.path.append(str(HERE.parent / "tests"))
    from remote_support import ssh_board

    run = [*KHARNESS, "run", "bundled:im2col"]
    with empty_caches() as env, tempfile.TemporaryDirectory() as folder:
        over_ssh = [*run, "--remote", "ssh://board"]
        routes = {
            "one local worker": ([*run, "-j", 1], {}),
            "--remote local": ([*run, "--remote", "local"], {}),
            "ssh": (over_ssh, ssh_board(Path(folder, "near"))),
            "ssh, 5 ms": (over_ssh, ssh_board(Path(folder, "far"), round_trip=0.005)),
            "ssh, 20 ms": (over_ssh, ssh_board(Path(folder, "farther"), round_trip=0.02)),
        }
        commands = [(command, env | variables) for command, variables in routes.values()]
        in_turns(commands, turns=1)
        warm = dict(zip(routes, in_turns(commands), strict=True))
    for name, seconds in warm.items():
        print(f"im2col warm, {name}: {seconds:.2f} s, {seconds / warm['one local worker']:.1f}x")


if __name__ == "__main__":
    compileall.compile_dir(HERE.parent / "cli", quiet=1)  # as an installed package is
    parts = {
        part.__name__: part for part in (tuner, vulkan, startup, scaling, rows, workers, remote)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
