"""OpenCL on the Oclgrind simulator, which logs bad accesses, races and uninitialised values."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import IO, Any

from msgspec.structs import replace

from kharness.devices import protocol
from kharness.devices.opencl.device import OpenCL
from kharness.devices.opencl.images import DeviceImage
from kharness.devices.opencl.platforms import found_devices
from kharness.devices.opencl.refusals import OverLimit
from kharness.devices.protocol import BuildError, Identity, Unsupported

_MISSING = "Oclgrind is not installed; 'apt install oclgrind', or set KHARNESS_OCLGRIND to its ICD"
_LIBRARY = "liboclgrind-rt-icd.so"
# Above what real devices offer, so that a kernel which runs on one is not refused here.
_LIMITS = {
    "OCLGRIND_LOCAL_MEM_SIZE": 1 << 24,
    "OCLGRIND_CONSTANT_MEM_SIZE": 1 << 30,
    "OCLGRIND_GLOBAL_MEM_SIZE": (1 << 31) - 1,
    "OCLGRIND_MAX_WGSIZE": 8192,
}
_KINDS = {
    "data race": "race",
    "divergence": "barrier-divergence",
    "uninitiali": "uninitialised",
    "invalid read": "stray-read",
    "invalid write": "stray-write",
}
# A read of global memory may race harmlessly, as when a vector load overlaps its neighbour's.
_SURE_RACE = re.compile(r"divergence|(race|Invalid write).* local memory|Write-write")
_FATAL = re.compile(r"OCLGRIND FATAL ERROR.*\n(.*)")
_LINE = re.compile(r"At line (\d+)")
_ENTITY = re.compile(r"[Ee]ntity:\s*Global\(([\d,]+)\)")
_ADDRESS = re.compile(r"( address)? 0x[0-9a-f]+")
_GLOBAL_ADDRESS = re.compile(r"(?:global|constant) memory address 0x([0-9a-f]+)")
# Buffers lie 2**48 bytes apart. An index of 32 bits reaches less far than this from its own.
_REACH = 1 << 40
_TELL_ADDRESS = "kernel void tell(global char *of, global ulong *to) { *to = (ulong)of; }"


def _find() -> dict[Identity, Any]:
    """Make Oclgrind this process's only OpenCL platform."""
    program = shutil.which("oclgrind")
    lib = Path(program).resolve().parents[1] / "lib" if program else Path("/usr/lib")
    chosen = os.environ.get("KHARNESS_OCLGRIND")
    candidates = [Path(chosen)] if chosen else [lib / "oclgrind" / _LIBRARY, lib / _LIBRARY]
    if not (library := next(filter(Path.is_file, candidates), None)):
        raise Unsupported(_MISSING)
    os.environ["OCL_ICD_VENDORS"] = str(library)
    found = {d: handle for d, handle in found_devices("oclgrind").items() if "Oclgrind" in d.name}
    if not found:
        raise Unsupported(f"the OpenCL loader did not load {library}")
    return found


def devices() -> list[Identity]:
    return list(_find())


def connect(request: protocol.DeviceRequest) -> "Oclgrind":
    # In memory, as a full disk would drop reports without a word.
    log = os.fdopen(os.memfd_create("oclgrind"), "r+", errors="replace")
    os.environ["OCLGRIND_DATA_RACES"] = "1"
    os.environ["OCLGRIND_UNINITIALIZED"] = "0" if request.only_races else "1"
    os.environ["OCLGRIND_QUICK"] = "1" if request.outer_groups_only else "0"
    os.environ["OCLGRIND_LOG"] = f"/dev/fd/{log.fileno()}"
    for name, value in _LIMITS.items():
        os.environ.setdefault(name, str(value))
    identity, handle = next(iter(_find().items()))
    return Oclgrind(identity, handle, log, request.only_races)


class Oclgrind(OpenCL):
    def __init__(self, identity: Identity, handle: Any, log: IO[str], only_races: bool) -> None:
        super().__init__(identity, handle)
        self._log, self._only_races = log, only_races
        self._shares = False  # it takes a USE_HOST_PTR buffer's contents for uninitialised
        # No fingerprint, as reports must carry the lines of a single build.
        self.description = replace(
            self.description, fingerprint=None, sanitizes=True, guards_before=(), guards_after=()
        )

    def compile(self, text: str, options: Sequence[str]) -> protocol.Built:
        # Optimised code holds instructions that Oclgrind lacks, and it gets vector && wrong.
        return super().compile(text, [*options, "-cl-opt-disable"])

    def reflect(self, program: int, entry: str) -> protocol.Interface:
        try:
            return super().reflect(program, entry)
        except BuildError:
            raise Unsupported("Oclgrind cannot run this kernel: it lacks an instruction") from None

    def dispatch(self, dispatches: Sequence[protocol.Dispatch]) -> protocol.Completion:
        try:
            completion = super().dispatch(dispatches)
        except OverLimit as error:
            raise Unsupported(f"beyond Oclgrind's limits: {error}") from None
        log = self._log.read()
        if fatal := _FATAL.search(log):
            raise Unsupported(f"Oclgrind cannot run this kernel: {fatal[1].strip()}")
        bound = {
            v.allocation for d in dispatches for v in d.values if isinstance(v, protocol.Range)
        }
        buffers = {one for one in bound if not isinstance(self._objects[one], DeviceImage)}
        starts = self._starts(buffers) if _GLOBAL_ADDRESS.search(log) else {}
        reports = list(_reports(log, starts))
        if buffers != bound:
            # Oclgrind erratically takes values read from images for uninitialised.
            reports = [report for report in reports if report.kind != "uninitialised"]
        if self._only_races:
            reports = [report for report in reports if _SURE_RACE.search(report.message)]
        if "errors generated" in log and not reports:
            raise Unsupported("Oclgrind fell silent after too many reports that do not count")
        # Its allowance of reports is for the whole process.
        return replace(completion, reports=tuple(reports), is_last=bool(log))

    def _starts(self, buffers: Set[int]) -> dict[int, int]:
        """Each buffer's address in the simulator, which only a kernel can see."""
        program, answer = self.compile(_TELL_ADDRESS, ()).program, memoryview(bytearray(8))
        to, starts = protocol.Range(self.allocate(protocol.Buffer(8)), 0, 8), {}
        for handle in buffers:
            of = protocol.Range(handle, 0, self._objects[handle].whole.size)
            super().dispatch([protocol.Dispatch(program, "tell", (of, to), (1,), None)])
            self.read(to.allocation, answer)
            starts[handle] = answer.cast("Q")[0]
        self.release(to.allocation)
        self.release(program)
        return starts


def _address(headline: str, starts: Mapping[int, int]) -> tuple[int, int] | None:
    if not (found := _GLOBAL_ADDRESS.search(headline)):
        return None
    offsets = ((handle, int(found[1], 16) - start) for handle, start in starts.items())
    return next(((handle, offset) for handle, offset in offsets if abs(offset) < _REACH), None)


def _reports(log: str, starts: Mapping[int, int]) -> Iterator[protocol.Report]:
    for record in re.split(r"\n(?=\S)", log.strip()):
        headline = record.partition("\n")[0]
        if not headline or "errors generated" in headline:
            continue
        kinds = (kind for words, kind in _KINDS.items() if words in headline.lower())
        yield protocol.Report(
            kind=next(kinds, "invalid-access"),
            message=_ADDRESS.sub("", headline),
            lines=tuple(map(int, _LINE.findall(record))),
            work_items=tuple(tuple(map(int, ids.split(","))) for ids in _ENTITY.findall(record)),
            address=_address(headline, starts),
        )
