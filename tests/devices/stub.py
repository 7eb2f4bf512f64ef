"""A device with no driver: `stub.py [MARKER]`. NumPy stands in for the kernels of the tests.

A line `// stub: ACTION in VERB` in a source scripts a fault. With a MARKER file, it strikes once.
STUB_SUBGROUPS gives it subgroups of those sizes. A kernel runs at the first, or at its FORCED.
"""

import os
import re
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np

from kharness.devices import protocol
from piped import serve

PARAMETERS = (
    protocol.Parameter("src", "buffer", "float*", "global"),
    protocol.Parameter("dst", "buffer", "float*", "global"),
    protocol.Parameter("gain", "value", "float"),
)
SUBGROUP_SIZES = tuple(map(int, os.environ.get("STUB_SUBGROUPS", "").split()))


def strikes(text, verb):
    """Performs the fault that is scripted for this verb. True if values are to be wrong."""
    script = re.search(rf"// stub: (\w+) in {verb}", text)
    markers = list(map(Path, sys.argv[1:]))
    if not script or any(marker.exists() for marker in markers):
        return False
    for marker in markers:
        marker.touch()
    if script[1] == "hang":
        time.sleep(600)
    elif script[1] == "crash":
        os.abort()
    elif script[1] == "lose":
        raise protocol.DeviceLost("the context is lost")
    elif script[1] == "skip":
        raise protocol.Unsupported("the stub gives up")
    return True


class Stub:
    def __init__(self, request):
        self.objects, self.handles, self.last = {}, count(1), ""

    def keep(self, kept):
        self.objects[handle := next(self.handles)] = kept
        return handle

    def describe(self):
        identity = protocol.Identity("stub", 0, "Stub", "none", False, SUBGROUP_SIZES)
        features = {"images", "subgroups"} if SUBGROUP_SIZES else {"images"}
        return protocol.Description(identity, frozenset(features), fingerprint="stub")

    def compile(self, text, options):
        strikes(text, "compile")
        if "oops" in text:
            line = text.count("\n", 0, text.index("oops")) + 1
            raise protocol.BuildError(f"<source>:{line}:1: error: unknown name 'oops'")
        entries = re.findall(r"#define k (k_kh\d+_)", text) or ["k"]
        return protocol.Built(self.keep((text, True)), tuple(entries))

    def save(self, program):
        return self.objects[program][0].encode()

    def load(self, binary, options):
        if b"kernel" not in binary:
            raise protocol.BuildError("not a binary")
        built = self.compile(binary.decode(), options)
        self.objects[built.program] = binary.decode(), False
        return built

    def reflect(self, program, entry):
        from_source = self.objects[program][1]
        return protocol.Interface(PARAMETERS if from_source else None, (2, 1, 1))

    def subgroup_size(self, program, entry, group_size, wanted):
        text = self.objects[program][0]
        if "// stub: silent" in text:
            return None
        if "// stub: chooses" in text:
            return wanted
        own = text.split(f"#define k {entry}")[-1].split("#define k ")[0]
        forced = re.search(r"#define FORCED (\d+)", own)
        return int(forced[1]) if forced else SUBGROUP_SIZES[0]

    def allocate(self, memory):
        if isinstance(memory, protocol.Image):
            size = (
                np.prod(memory.extent) * memory.channels * int(re.sub(r"\D", "", memory.dtype)) // 8
            )
        elif (size := memory.nbytes) > 1 << 32:
            raise protocol.Unsupported("too large")
        return self.keep(np.zeros(size, np.uint8))

    def write(self, allocation, content):
        self.objects[allocation][:] = np.frombuffer(content, np.uint8)

    def read(self, allocation, into):
        strikes(self.last, "read")
        into[:] = self.objects[allocation].data

    def dispatch(self, dispatches):
        for dispatch in dispatches:
            self.last = self.objects[dispatch.program][0]
            if len(dispatch.work_items) > 1:
                raise protocol.LaunchRefused("too many work-items")
            if "// stub: chooses" in self.last and not dispatch.subgroup_size:
                raise protocol.LaunchRefused("no subgroup size was chosen")
            *ranges, gain = dispatch.values
            src, dst = (
                self.objects[one.allocation][one.offset :][: 4 * dispatch.work_items[0]].view("f4")
                for one in ranges
            )
            dst[:] = src * np.frombuffer(gain, "f4") + strikes(self.last, "dispatch")
        return protocol.Completion(0.0)

    def release(self, handle):
        del self.objects[handle]


if __name__ == "__main__":
    serve(Stub)
