"""A variant on its device: fills memory with data and poison, runs, and reads back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from msgspec import structs

from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError
from kharness.devices import protocol
from kharness.devices.protocol import (
    Bracket,
    Device,
    Distant,
    Flight,
    LaunchRefused,
    Range,
    Unsupported,
)
from kharness.languages.language import GuardZones, Tripwire
from kharness.launch.binding import Argument, Call
from kharness.launch.flights import Flights
from kharness.launch.tripwires import Tripwires
from kharness.tensors.allocation import GUARD_BYTES, Allocation, guarded_size
from kharness.tensors.codec import Codec, codec_for
from kharness.tensors.dtypes import Array, Arrays, Mask, bits
from kharness.tensors.poison import Fill
from kharness.tensors.sharing import SPARE, buffer_size, by_buffer, share
from kharness.tensors.spec import Tensor
from kharness.tensors.view import View

BODY = "body"


class Region(NamedTuple):
    """A tensor's logical elements (`body`), `padding`, `lanes`, `gaps`, `before` or `after`.

    The first tensor of a shared buffer has its guard zones, and its `spare` bytes.
    """

    tensor: str
    part: str


class Damage(NamedTuple):
    """Memory that the kernel should have left alone."""

    region: Region
    positions: Array
    """Flat indices: logical ones for the body, otherwise in storage, from the buffer's start.

    Those of spare bytes count bytes.
    """
    values: Array


@dataclass(frozen=True)
class Trial:
    fill: Fill
    outputs: Arrays
    """Every tensor that the kernel may write. Until `kept`, they can be views of live memory."""
    damage: Sequence[Damage]

    def kept(self) -> "Trial":
        return Trial(self.fill, {n: v.copy() for n, v in self.outputs.items()}, self.damage)


class DeviceMemory:
    def __init__(
        self,
        device: Device,
        variant: Variant,
        stages: Sequence[Sequence[Call]],
        launching: Callable[[], AbstractContextManager[None]],
    ) -> None:
        """`launching` brackets the time that the device has control. `close` frees the memory."""
        self.device, self.variant, self.stages, self.launching = device, variant, stages, launching
        self.reports: list[tuple[int, protocol.Report]] = []
        """All that a sanitizing device has reported, each after the index of its stage."""
        self.is_spent = False
        self._description = device.describe()
        self._numbers = {name: number for number, name in enumerate(variant.tensors)}
        self._handles: dict[str, int] = {}
        self._tripwires = Tripwires(device)
        self._flights: Flights | None = None
        self._allocations: dict[str, Allocation] = {}
        self._copied: dict[int, memoryview] = {}
        try:
            groups = by_buffer(variant.tensors.values()).values()
            placed = {view.tensor.name: view for group in groups for view in self._placed(group)}
            self.views = {name: placed[name] for name in variant.tensors}
            self._dispatches = [list(map(self._dispatch, calls)) for calls in stages]
        except (Unsupported, MemoryError):
            self.close()
            raise
        if device.describe().is_distant:
            self._flights = Flights(sum(memory.nbytes for memory in self._copied.values()) or 1)
        self._zones = {
            Region(name, part): zone
            for name, view in self.views.items()
            for part, zone in view.zones.items()
        }
        # Where an output overlaps an input, the input's data comes last, and stays.
        self._writing_order = sorted(
            self.views.items(),
            key=lambda item: (item[1].tensor.data is not None, item[1].tensor.is_read),
        )

    def close(self) -> None:
        if self._flights:
            self._flights.abandon()
        self._tripwires.release()
        while self._handles:
            self.device.release(self._handles.popitem()[1])

    def run(
        self,
        data: Arrays,
        fill: Fill,
        odd: tuple[Region, Fill] | None = None,
        stages: int | None = None,
        launches: int | None = None,
    ) -> Trial:
        """One run from fresh memory. `odd` gives one region another fill.

        It stops after so many `stages`, and so many `launches` of the last of them.
        """
        fills = dict([odd]) if odd else {}
        due = self._due(stages, launches)
        if self._flights is None:
            self._prepare(data, fill, fills)
            self._run_here(due)
        else:
            is_plain = not odd and stages is None and launches is None
            if is_plain and (flight := self._flights.take(data, fill)):
                self._fill_zones(fill, fills)
            else:
                self._prepare(data, fill, fills)
                flight = self._send(due, nullcontext)
            self._flights.slowest = max(self._flights.slowest, self._landed(flight, len(due)))
        written = {n: view for n, view in self.views.items() if view.tensor.role != "input"}
        outputs = {name: view.codec.decode(view.read()) for name, view in written.items()}
        return Trial(fill, outputs, list(self._damage(data)))

    @property
    def room_ahead(self) -> int:
        """How many runs are worth sending ahead. None is, unless the device is distant."""
        return self._flights.room if self._flights else 0

    def send_ahead(self, data: Arrays, fill: Fill, wait: Bracket) -> None:
        """Start a plain `run` that is likely to be asked for. It spoils a trial that is not kept.

        Whoever comes to wait for it does so inside `wait`.
        """
        if self._flights and self._flights.room and self._flights.lacks(data, fill):
            self._prepare(data, fill, {})
            self._flights.add(data, fill, self._send(self._dispatches, wait))

    def launch(self) -> float:
        """Dispatch on the memory as it is. Gives the device's seconds."""
        return self._completed(lambda stage: self.device.dispatch(self._dispatches[stage]))

    def _due(self, stages: int | None, launches: int | None) -> list[list[protocol.Dispatch]]:
        due = self._dispatches[:stages]
        return [*due[:-1], *(last[:launches] for last in due[-1:])]

    def _prepare(self, data: Arrays, fill: Fill, fills: Mapping[Region, Fill]) -> None:
        self._fill_zones(fill, fills)
        for name, view in self._writing_order:
            if name in data:
                view.write(view.codec.encode(data[name]))
            else:
                view.write(self._poison(name, fills.get(Region(name, BODY), fill)))

    def _fill_zones(self, fill: Fill, fills: Mapping[Region, Fill]) -> None:
        for region, zone in self._zones.items():
            number = self._numbers[region.tensor]
            zone.fill(self._codec(region).filler(zone.content, fills.get(region, fill), number))

    def _run_here(self, due: Sequence[Sequence[protocol.Dispatch]]) -> None:
        with self.launching():
            for handle, memory in self._copied.items():
                self.device.write(handle, memory)
            self._completed(lambda stage: self.device.dispatch(due[stage]), len(due))
            for handle, memory in self._copied.items():
                self.device.read(handle, memory)
            self._tripwires.require_faithful_run()

    def _send(self, due: Sequence[Sequence[protocol.Dispatch]], wait: Bracket) -> Flight:
        @contextmanager
        def waiting() -> Iterator[None]:
            with wait(), self.launching():
                yield

        return cast(Distant, self.device).send(self._copied, due, waiting)

    def _landed(self, flight: Flight, stages: int) -> float:
        flight.land()
        seconds = self._completed(flight.completion, stages)
        for handle, memory in self._copied.items():
            flight.read(handle, memory)
        self._tripwires.require_faithful_run()
        return seconds

    def _completed(
        self, complete: Callable[[int], protocol.Completion], stages: int | None = None
    ) -> float:
        seconds = 0.0
        for index, stage in enumerate(self.variant.stages[:stages]):
            try:
                completion = complete(index)
            except LaunchRefused as error:
                raise InputError(str(error), stage.place) from None
            self.reports += [(index, self._named(report)) for report in completion.reports]
            self.reports += [(index, fault) for fault in self._tripwires.faults()]
            self.is_spent |= completion.is_last
            seconds += completion.seconds
        return seconds

    def recorded(self, record: Tripwire) -> Array:
        """The words that instrumentation has left in one of its buffers."""
        return self._tripwires.words(record)

    def _named(self, report: protocol.Report) -> protocol.Report:
        """With the tensor that its address belongs to."""
        for name, handle in self._handles.items():
            if report.address and report.address[0] == handle:
                size = self._allocations[name].body.size
                where = f"at offset {report.address[1]:,} of '{name}', which has {size:,} bytes"
                return structs.replace(report, message=f"{report.message}, {where}")
        return report

    def poisoned(self) -> list[Region]:
        """The regions whose content changes with the fill."""
        regions = []
        for name, tensor in self.variant.tensors.items():
            own = (region for region in self._zones if region.tensor == name)
            regions += [region for region in own if isinstance(self._zones[region].content, str)]
            if tensor.data is None:
                regions.append(Region(name, BODY))
        return regions

    def holds_poison(self, name: str, trial: Trial) -> Mask:
        """Which elements of an output still hold the poison that they started with."""
        words = self.views[name].codec.encode(trial.outputs[name])
        return np.asarray(words == self._poison(name, trial.fill))

    def holds_any_poison(self, name: str, trial: Trial) -> Mask:
        """Which elements of an output hold the poison of some tensor of its type."""
        codec = self.views[name].codec
        alike = (other for other, view in self.views.items() if view.codec == codec)
        poisons = [self._poison(other, trial.fill) for other in alike]
        return np.isin(codec.encode(trial.outputs[name]), poisons)

    def poison_owner(self, value: Array, fill: Fill) -> str | None:
        """The tensor whose poison this value is. A small integer could be so by chance."""
        if value.dtype.kind != "f" and value.itemsize <= 2:
            return None
        for name, view in self.views.items():
            alike = value.dtype == view.tensor.dtype and not view.codec.is_normalised
            if alike and bits(value) == bits(view.codec.decode(self._poison(name, fill))):
                return name
        return None

    def binds(self, stage: int, name: str) -> bool:
        """Whether a stage is given the buffer that a tensor lies in."""
        values = (one.value for call in self.stages[stage] for one in call.arguments)
        buffer = self.views[name].tensor.buffer
        return any(isinstance(value, Tensor) and value.buffer == buffer for value in values)

    def element_count(self, name: str) -> int:
        """How many of a tensor's elements its buffer would hold."""
        tensor = self.views[name].tensor
        return self._allocations[tensor.buffer].body.size * 8 // tensor.bits

    def _poison(self, name: str, fill: Fill) -> Array:
        return self.views[name].codec.filler("poison", fill, self._numbers[name])

    def _codec(self, region: Region) -> Codec:
        return codec_for("uint8") if region.part == SPARE else self.views[region.tensor].codec

    def _damage(self, data: Arrays) -> Iterator[Damage]:
        for name, view in self.views.items():
            for part, zone in view.zones.items():
                if found := zone.overwritten():
                    positions, words = found
                    if part in ("before", "after"):  # from words to elements
                        positions = positions * view.codec.bits // view.tensor.bits
                    region = Region(name, part)
                    yield Damage(region, positions, self._codec(region).decode(words))
            if view.tensor.role == "input" and name in data:
                now = view.read()
                modified = now != view.codec.encode(data[name])
                if view.unchanging is not None:
                    modified &= view.unchanging
                if np.count_nonzero(modified):
                    values = view.codec.decode(now[modified])
                    yield Damage(Region(name, BODY), np.flatnonzero(modified), values)

    def _placed(self, group: Sequence[Tensor]) -> list[View]:
        """Views of the tensors that have one buffer."""
        allocation = self._allocate(group[0], buffer_size(group))
        views = [View(tensor, allocation.body) for tensor in group]
        if len(group) > 1 or group[0].field:
            share(views, allocation.body)
        views[0].zones = allocation.zones | views[0].zones
        return views

    def _allocate(self, tensor: Tensor, nbytes: int) -> Allocation:
        size = nbytes
        wanted: protocol.Buffer | protocol.Image
        if tensor.storage == "buffer":
            size = size if self._description.sanitizes else guarded_size(size)
            front = GUARD_BYTES if size > nbytes else 0
            wanted = protocol.Buffer(size)
        else:
            front = GUARD_BYTES if tensor.storage in self._description.guards_before else 0
            if tensor.storage in self._description.guards_after:
                size = guarded_size(nbytes)
            guards = (front, size - front - nbytes)
            texels = (tensor.extent, tensor.channels, tensor.element)
            wanted = protocol.Image(*texels, tensor.filter, tensor.storage, guards)
        try:
            handle = self._handles[tensor.buffer] = self.device.allocate(wanted)
        except Unsupported as error:
            what = f"{tensor.storage}, {nbytes:,} bytes of {tensor.whole.element}"
            raise Unsupported(
                f"the device cannot hold '{tensor.buffer}' ({what}): {error}"
            ) from None
        if (memory := self.device.shared(handle)) is None:
            memory = self._copied[handle] = np.empty(size, np.uint8).data
        allocation = Allocation(np.frombuffer(memory, np.uint8), front, nbytes, tensor.codec.bits)
        self._allocations[tensor.buffer] = allocation
        return allocation

    def _dispatch(self, call: Call) -> protocol.Dispatch:
        values = tuple(self._value(argument, call) for argument in call.arguments)
        kernel = call.kernel
        if kernel.switch:
            values += (kernel.switch.choice,)
        sizes = (*call.work_size, self.variant.subgroup_size)
        return protocol.Dispatch(kernel.program, kernel.launched, values, *sizes)

    def _value(self, argument: Argument, call: Call) -> protocol.Value:
        parameter, value = argument.parameter, argument.value
        if isinstance(value, Tripwire):
            return self._tripwires.bound(value)
        if not isinstance(value, Tensor):
            return value
        handle, allocation = self._handles[value.buffer], self._allocations[value.buffer]
        start, nbytes = allocation.start, allocation.body.size
        if not start or value.storage != "buffer":
            return Range(handle, start, nbytes)
        # The rear guard is inside the range, as a driver need only keep what is.
        zones = call.kernel.guard_zones.get(parameter.name, GuardZones())
        rear = zones.rear
        if parameter.space == "constant":
            rear = min(rear, self._constant_room(call))
        return Range(handle, start - zones.front, zones.front + nbytes + rear)

    def _constant_room(self, call: Call) -> int:
        """Each constant argument's share of the constant memory that the tensors leave."""
        constants = [a.value for a in call.arguments if a.parameter.space == "constant"]
        buffers = (value.buffer for value in constants if isinstance(value, Tensor))
        used = sum(self._allocations[buffer].body.size for buffer in buffers)
        return max(0, (self._description.constant_bytes or 0) - used) // len(constants)
