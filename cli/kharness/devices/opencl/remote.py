"""An OpenCL device behind the agent, which calls the driver. This side reads its answers."""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from itertools import count
from math import prod
from typing import NamedTuple

import msgspec

from kharness.devices import protocol
from kharness.devices.opencl import facts, programs, refusals
from kharness.devices.opencl.facts import Facts
from kharness.devices.opencl.formats import FormatProbe, format_of, require_listed, stored_dtype
from kharness.devices.opencl.numbers import IMAGE_TYPES, error_name
from kharness.devices.opencl.remote_runs import Allocation, RemoteRun, Symbols
from kharness.devices.protocol import (
    SCRATCH_BYTES,
    BuildError,
    DeviceLost,
    DeviceRequest,
    OnWait,
    Unsupported,
)
from kharness.devices.remote.address import parse
from kharness.devices.remote.install import start_agent
from kharness.devices.remote.link import Link
from kharness.devices.remote.wire import Field, Fields, Verb, counted, encoded


class _Machine(NamedTuple):
    devices: dict[protocol.Identity, Facts]
    settings: list[tuple[str, str]]
    word: int
    """The bytes of its size_t."""
    request: DeviceRequest


def devices(request: DeviceRequest) -> list[protocol.Identity]:
    with closing(start_agent(parse(request.remote or ""), lambda seconds: None)) as link:
        return list(_survey(link, request).devices)


def connect(request: DeviceRequest, on_wait: OnWait) -> "RemoteOpenCL":
    link = start_agent(parse(request.remote or ""), on_wait)
    try:
        machine = _survey(link, request)
        identity = protocol.choose(list(machine.devices), request.names)
        return RemoteOpenCL(link, machine, identity)
    except (Unsupported, DeviceLost):
        link.close()
        raise


def _survey(link: Link, request: DeviceRequest) -> _Machine:
    defaults = facts.default_settings(request)
    queries = {**facts.QUERIES, "sub_group_sizes": facts.SUB_GROUP_SIZES_INTEL}
    asked: list[Field] = [len(defaults), *(text for pair in defaults.items() for text in pair)]
    asked += [*counted(facts.DRIVER_VARIABLES), *counted(list(queries.values()))]
    answer = link.wait(link.post(Verb.LIST, encoded(asked)))
    _, word = answer.number(), answer.number()
    if word not in (4, 8):
        raise protocol.LinkLost(f"the agent's messages are garbled: its size_t has {word} bytes")
    variables = filter(None, answer.blob().decode(errors="replace").split("\0"))
    settings = [(name, value) for name, _, value in (one.partition("=") for one in variables)]
    problems = "; ".join(answer.text().splitlines())
    found: list[dict[str, object]] = [
        {"platform_name": answer.text(), "platform_version": answer.text()}
        for _ in range(answer.number())
    ]
    if not found:
        raise Unsupported(
            f"no OpenCL device on {request.remote}: {problems}; "
            "if its library is elsewhere, set KHARNESS_OPENCL there to its path"
        )
    for name in queries:
        default = getattr(Facts(), name)
        for device in found:
            if isinstance(default, tuple):
                device[name] = answer.values(word)
            else:
                device[name] = answer.text() if isinstance(default, str) else answer.value()
    all_facts = (msgspec.convert(device, Facts) for device in found)
    listed = {one.identity("opencl", index): one for index, one in enumerate(all_facts)}
    return _Machine(listed, settings, word, request)


class RemoteOpenCL:
    """The host numbers programs and allocations, so it need not wait to use one."""

    def __init__(self, link: Link, machine: _Machine, identity: protocol.Identity) -> None:
        self._link, self._facts, self._word = link, machine.devices[identity], machine.word
        self._handles = count(1)
        self._symbols: Symbols = {}
        self._allocations: dict[int, Allocation] = {}
        self._flights: deque[RemoteRun] = deque()
        self._probe, self._for_timing = FormatProbe(self), machine.request.for_timing
        # By default PoCL's folder is beside the agent's, in which the agent runs.
        is_pocl, settings = self._facts.vendor == "PoCL", dict(machine.settings)
        self._scratch = settings.get("POCL_CACHE_DIR", ".") if is_pocl else None
        status, answer = self._ask(Verb.OPEN, identity.index)
        if status:
            raise Unsupported(f"cannot open {identity.name}: {error_name(status)}")
        described = self._facts.described(identity, machine.settings, bool(answer.number()))
        self._description = msgspec.structs.replace(
            described,
            fingerprint=f"{machine.request.remote} {described.fingerprint}",
            is_distant=True,
        )
        self._formats = {}
        for kind in sorted(IMAGE_TYPES, key=IMAGE_TYPES.__getitem__):
            numbers = answer.values(4)
            self._formats[kind] = set(zip(numbers[::2], numbers[1::2], strict=False))
        self._require_room_on_disk()

    def _require_room_on_disk(self) -> None:
        """A compiler that cannot write fails or dies, and a death leads to a new connection."""
        if self._scratch:
            _, answer = self._ask(Verb.ROOM, self._scratch, SCRATCH_BYTES)
            if cause := answer.text():
                folder = "the user's cache folder" if self._scratch == "." else self._scratch
                raise protocol.LinkLost(f"the driver there cannot write to {folder}: {cause}")

    def close(self) -> None:
        self._link.close()

    def _ask(self, verb: Verb, *fields: Field) -> tuple[int, Fields]:
        if self._flights:
            self._flights[-1].land()
        answer = self._link.wait(self._link.post(verb, encoded(fields)))
        return answer.number(), answer

    def describe(self) -> protocol.Description:
        return self._description

    def compile(self, text: str, options: Sequence[str]) -> protocol.Built:
        return self._built(text.encode(errors="replace"), options, is_binary=False)

    def save(self, program: int) -> bytes:
        status, answer = self._ask(Verb.SAVE, program)
        return b"" if status else answer.blob()

    def load(self, binary: bytes, options: Sequence[str]) -> protocol.Built:
        return self._built(binary, options, is_binary=True)

    def _built(self, content: bytes, options: Sequence[str], is_binary: bool) -> protocol.Built:
        handle, words = next(self._handles), " ".join([programs.WITH_ARGUMENTS, *options])
        status, answer = self._ask(Verb.COMPILE, handle, is_binary, content, words)
        log = answer.text().strip()
        if status:
            self.release(handle)
            if error_name(status) == "OUT_OF_HOST_MEMORY":
                raise MemoryError
            self._require_room_on_disk()
            raise BuildError(log or f"clBuildProgram failed: {error_name(status)}")
        self._symbols[handle] = programs.symbols(answer.text())
        return protocol.Built(handle, tuple(self._symbols[handle]), log)

    def reflect(self, program: int, entry: str) -> protocol.Interface:
        limits, answer = self._reflection(program, entry)
        required = answer.values(self._word)
        arguments = [
            programs.ArgumentInfo(answer.text(), answer.text(), answer.value(), answer.value())
            for _ in range(answer.number())
        ]
        is_told = all(one.name and one.type_name and one.address_qualifier for one in arguments)
        return programs.interface(arguments if is_told else None, required, limits.local_bytes)

    def _reflection(self, program: int, entry: str) -> tuple[refusals.KernelLimits, Fields]:
        status, answer = self._ask(Verb.REFLECT, program, self._symbols[program].get(entry, entry))
        if status:
            raise BuildError(f"cannot create kernel '{entry}': {error_name(status)}")
        return refusals.KernelLimits(answer.value(), answer.value()), answer

    def subgroup_size(
        self, program: int, entry: str, group_size: tuple[int, ...] | None, wanted: int | None
    ) -> int | None:
        """Only the source can choose one."""
        if not self._facts.tells_subgroup_size:
            return None
        limits, _ = self._reflection(program, entry)

        def size_for(group: tuple[int, ...]) -> int | None:
            symbol = self._symbols[program][entry]
            status, answer = self._ask(Verb.SUBGROUP, program, symbol, *counted(group))
            return None if status else answer.number()

        return programs.sure_subgroup_size(size_for, group_size, limits.largest_group)

    def allocate(self, memory: protocol.Buffer | protocol.Image) -> int:
        """If the driver refuses it, each use of the allocation tells."""
        if isinstance(memory, protocol.Buffer):
            size, shape = memory.nbytes, [0, 0, 0, *counted(()), 0, 0]
        else:
            require_listed(memory, self._facts, self._formats[memory.storage])
            self._probe.require_faithful(memory)
            texels = prod(memory.extent) * memory.channels * stored_dtype(memory).itemsize
            size = texels + sum(memory.guards)
            kind, extent = IMAGE_TYPES[memory.storage], counted(memory.extent)
            shape = [kind, *format_of(memory), *extent, *memory.guards]
        refusals.require_room(size, self._facts)
        if size >> (8 * self._word - 1):
            raise Unsupported("the agent there has 32-bit addresses")
        handle = next(self._handles)
        made = self._link.post(Verb.ALLOCATE, encoded([handle, size, *shape]))
        self._allocations[handle] = Allocation(size, made)
        return handle

    def shared(self, allocation: int) -> None:
        return None

    def send(
        self,
        contents: Mapping[int, memoryview],
        stages: Sequence[Sequence[protocol.Dispatch]],
        wait: protocol.Bracket,
    ) -> protocol.Flight:
        run = self._run(wait)
        for handle, content in contents.items():
            run.write(handle, content)
        for dispatches in stages:
            run.dispatch(dispatches)
        for handle in contents:
            run.fetch(handle)
        self._link.flush()
        return run

    def _run(self, wait: protocol.Bracket = nullcontext) -> RemoteRun:
        kept = self._facts, self._symbols, self._allocations
        return RemoteRun(self._link, *kept, self._flights, wait)

    def write(self, allocation: int, content: memoryview) -> None:
        run = self._run()
        run.write(allocation, content)
        run.land()

    def dispatch(self, dispatches: Sequence[protocol.Dispatch]) -> protocol.Completion:
        run = self._run()
        run.dispatch(dispatches)
        run.land()
        completion = run.completion(0)
        if self._for_timing and completion.seconds < 0:
            raise Unsupported("the driver does not time its launches")
        return completion

    def read(self, allocation: int, into: memoryview) -> None:
        run = self._run()
        run.fetch(allocation)
        run.land()
        run.read(allocation, into)

    def release(self, handle: int) -> None:
        self._symbols.pop(handle, None)
        self._allocations.pop(handle, None)
        self._link.post(Verb.RELEASE, encoded([handle]))
