"""Runs COUNT passing variants of one program, and prints three sizes in bytes.

They are the peak of this process, the size of its worker at the end, and what the results hold.
Usage: rows.py COUNT
"""

import gc
import resource
import sys
from pathlib import Path
from types import ModuleType

import psutil

from kharness.catalogue.selection import Query, select
from kharness.core.options import Options
from kharness.execution.pool import Pool
from kharness.execution.runner import Runner


def held_by(root):
    sizes, waiting = {}, [root]
    while waiting:
        one = waiting.pop()
        if id(one) not in sizes and not isinstance(one, type | ModuleType):
            sizes[id(one)] = sys.getsizeof(one)
            waiting += gc.get_referents(one)
    return sum(sizes.values())


if __name__ == "__main__":
    settings = {"n": list(range(int(sys.argv[1])))}
    selection = select(Query([Path(__file__).with_name("rows.yaml")], settings=settings))
    with Runner(Pool(1)) as runner:
        run = runner.run(selection, Options())
        worker = max(one.memory_info().rss for one in psutil.Process().children(recursive=True))
    assert run.ok
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(peak, worker, held_by(run.results))
