"""One run's requests to the agent, and what its answers mean."""

from collections import deque
from collections.abc import Iterator, Sequence

from kharness.devices import protocol
from kharness.devices.opencl import refusals
from kharness.devices.opencl.facts import Facts
from kharness.devices.opencl.numbers import ADDRESSING_MODES, FILTER_MODES, error_name
from kharness.devices.protocol import BuildError, DeviceLost, Dispatch, LaunchRefused, Unsupported
from kharness.devices.remote import patches
from kharness.devices.remote.link import Link, Pending
from kharness.devices.remote.wire import Field, Fields, Verb, counted, encoded

Symbols = dict[int, dict[str, str]]
"""By program, the driver's name for each entry point."""

# As agent/verbs.c has them.
_BYTES, _RANGE, _LOCAL, _SAMPLER, _NULL = range(5)
_AT_KERNEL, _AT_LAUNCH, _AT_FINISH = -1, -2, -3
_STRETCH = 4096  # blocks in one message, so that the agent needs little memory beside the tensors


class Allocation:
    def __init__(self, nbytes: int, made: Pending) -> None:
        self.made = made
        self.written = patches.empty_blocks(nbytes)
        """What the agent last got. It is replaced, never changed, as runs in flight hold it."""

    def stretches(self) -> list[slice]:
        count = len(self.written)
        return [slice(at, min(at + _STRETCH, count)) for at in range(0, count, _STRETCH)]


class RemoteRun:
    """Once a step has failed, the agent launches nothing more of this run."""

    def __init__(
        self,
        link: Link,
        facts: Facts,
        symbols: Symbols,
        allocations: dict[int, Allocation],
        flights: "deque[RemoteRun]",
        wait: protocol.Bracket,
    ) -> None:
        """`flights` are the device's runs that have not landed, oldest first."""
        self._link, self._facts, self._flights, self._wait = link, facts, flights, wait
        self._symbols, self._allocations = symbols, allocations
        self._made: list[Pending] = []
        self._writes: list[Pending] = []
        self._stages: list[tuple[Sequence[Dispatch], Pending | LaunchRefused]] = []
        self._reads: dict[int, tuple[patches.Blocks, list[tuple[slice, Pending]]]] = {}
        self._outcomes: list[protocol.Completion | Exception] = []
        self._shortage: Unsupported | None = None
        link.post(Verb.BEGIN)
        flights.append(self)

    def write(self, handle: int, content: memoryview) -> None:
        allocation, now = self._allocations[handle], patches.as_blocks(content)
        self._made.append(allocation.made)
        for part in allocation.stretches():
            head = encoded([handle, part.start, part.stop - part.start])
            patch = patches.patch(allocation.written[part], now[part])
            self._writes.append(self._link.post(Verb.WRITE, head + patch))
        allocation.written = now

    def dispatch(self, dispatches: Sequence[Dispatch]) -> None:
        if self._stages and isinstance(self._stages[-1][1], LaunchRefused):
            return
        fields: list[Field] = [len(dispatches)]
        try:
            for one in dispatches:
                refusals.require_local_memory(one, self._facts)
                fields += [one.program, self._symbols[one.program][one.entry], len(one.values)]
                fields += [field for value in one.values for field in _value(value)]
                fields += [*counted(one.work_items), *counted(one.group_size or ())]
        except LaunchRefused as refusal:
            self._stages.append((dispatches, refusal))
        else:
            self._stages.append((dispatches, self._link.post(Verb.DISPATCH, encoded(fields))))

    def fetch(self, handle: int) -> None:
        allocation, asked = self._allocations[handle], []
        for part in allocation.stretches():
            request = encoded([handle, part.start, part.stop - part.start])
            asked.append((part, self._link.post(Verb.READ, request)))
        self._reads[handle] = allocation.written, asked

    def land(self) -> None:
        while self in self._flights:
            try:
                self._flights.popleft()._await_answers()
            except DeviceLost:
                self._flights.clear()
                raise
        if self._shortage:
            raise self._shortage

    def completion(self, stage: int) -> protocol.Completion:
        if isinstance(outcome := self._outcomes[stage], Exception):
            raise outcome
        return outcome

    def read(self, allocation: int, into: memoryview) -> None:
        written, asked = self._reads[allocation]
        found = written.copy()
        for part, pending in asked:
            answer = self._link.wait(pending)
            answer.number()
            patches.apply(answer, found[part])
        into.cast("B")[:] = patches.as_bytes(found)[: into.nbytes]

    def _await_answers(self) -> None:
        with self._wait():
            for pending in self._made:
                if status := self._link.wait(pending).number():
                    self._shortage = _shortage(error_name(status))
            for pending in self._writes:
                self._check_copy(pending)
            for dispatches, sent in self._stages:
                is_going = not (self._shortage or any(map(_is_failure, self._outcomes)))
                if isinstance(sent, LaunchRefused):
                    self._outcomes.append(sent)
                elif is_going:
                    self._outcomes.append(self._outcome(dispatches, self._link.wait(sent)))
            for _, asked in self._reads.values():
                for _, pending in asked:
                    self._check_copy(pending)

    def _check_copy(self, pending: Pending) -> None:
        if not (status := self._link.wait(pending).number()) or self._shortage:
            return
        code = error_name(status)
        if code not in ("MEM_OBJECT_ALLOCATION_FAILURE", "OUT_OF_HOST_MEMORY"):
            raise refusals.loss(code, f"a copy failed with {code}")
        self._shortage = _shortage(code)

    def _outcome(
        self, dispatches: Sequence[Dispatch], answer: Fields
    ) -> protocol.Completion | Exception:
        status, nanoseconds, done = answer.number(), answer.number(), answer.number()
        if not status:
            return protocol.Completion(nanoseconds / 1e9)
        code, at = error_name(status), answer.number()
        if at == _AT_FINISH:
            if isinstance(loss := refusals.loss(code, f"clFinish failed: {code}"), DeviceLost):
                raise loss
            return loss
        if not 0 <= done < len(dispatches):
            raise protocol.LinkLost("the agent refuses a launch that was not asked for")
        if at == _AT_KERNEL:
            return BuildError(f"cannot create kernel '{dispatches[done].entry}': {code}")
        if at == _AT_LAUNCH:
            limits = refusals.KernelLimits(answer.value(), answer.value())
            return refusals.refusal(code, dispatches[done], limits, self._facts)
        return refusals.argument_refusal(at, f"clSetKernelArg failed: {code}")


def _shortage(code: str) -> Unsupported:
    return Unsupported(f"the device cannot hold the tensors: {code}")


def _is_failure(outcome: object) -> bool:
    return isinstance(outcome, Exception)


def _value(value: protocol.Value) -> Iterator[Field]:
    if isinstance(value, protocol.Range):
        yield from (_RANGE, value.allocation, value.offset, value.size)
    elif isinstance(value, protocol.LocalMemory):
        yield from (_LOCAL, value.nbytes)
    elif isinstance(value, protocol.Sampler):
        address = list(ADDRESSING_MODES).index(value.address.upper())
        mode = list(FILTER_MODES).index((value.filter or "nearest").upper())
        yield from (_SAMPLER, bool(value.normalized), address, mode)
    elif value is None:
        yield _NULL
    else:
        yield from (_BYTES, value)
