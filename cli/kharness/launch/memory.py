"""A variant on its device: fills memory with data and poison, runs, and reads back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from kharness.catalogue.variant import Variant
from kharness.devices.protocol import Block, Dispatch, Session
from kharness.reference.oracle import Arrays
from kharness.tensors.dtypes import Array, Mask, bits
from kharness.tensors.poison import Fill, poison
from kharness.tensors.spec import Content, Tensor

BODY = "body"


class Region(NamedTuple):
    """A tensor's logical elements (`body`), `padding`, unused `lanes`, `before` or `after`."""

    tensor: str
    part: str


class Damage(NamedTuple):
    """Memory that the kernel should have left alone."""

    region: Region
    positions: Array
    """Flat indices: logical ones for the body, otherwise in storage, from the tensor's start."""
    values: Array


@dataclass(frozen=True)
class Trial:
    fill: Fill
    outputs: Arrays
    """Every tensor that the kernel may write. Until `kept`, they can be views of live memory."""
    damage: Sequence[Damage]

    def kept(self) -> "Trial":
        return Trial(self.fill, {n: v.copy() for n, v in self.outputs.items()}, self.damage)


class _Part(NamedTuple):
    where: slice | Mask
    content: Content
    protected: bool


@cache
def _poison_bits(dtype: str, fill: Fill, number: int, finite: bool) -> Array:
    return bits(poison(dtype, fill, number, finite))


class _Slot:
    """One tensor's block, as elements."""

    def __init__(self, tensor: Tensor, number: int, block: Block) -> None:
        self.tensor, self.number = tensor, number
        self.whole = bits(block.host.view(tensor.dtype))
        self.start = block.start // tensor.itemsize
        end = self.start + tensor.layout.size
        self.stored = self.whole[self.start : end]
        self.guards = {"before": self.whole[: self.start], "after": self.whole[end:]}
        self.parts = {
            name: _Part(slice(None), "poison", True) for name in self.guards if self.start
        }
        if (padding := tensor.layout.padding_mask()) is not None:
            self.parts["padding"] = _Part(padding, tensor.pad_value, not tensor.pad_writable)
        if (lanes := tensor.layout.unused_mask()) is not None:
            self.parts["lanes"] = _Part(lanes, tensor.lane_value, tensor.role == "input")
        self.written: dict[str, Array] = {}

    def value(self, content: Content, fill: Fill) -> Array:
        if isinstance(content, str):
            return _poison_bits(self.tensor.dtype, fill, self.number, content == "finite")
        return bits(np.array(content, self.tensor.dtype))

    def load(self, data: Array | None, fill: Fill, odd: tuple[str, Fill] | None) -> None:
        fills = dict([odd]) if odd else {}
        for name, part in self.parts.items():
            self.written[name] = self.value(part.content, fills.get(name, fill))
            self.guards.get(name, self.stored)[part.where] = self.written[name]
        body = self.value("poison", fills.get(BODY, fill)) if data is None else bits(data)
        self.tensor.layout.write(self.stored, body)

    def read(self) -> Array:
        return self.tensor.layout.read(self.stored).view(self.tensor.dtype)

    def damage(self, data: Array | None) -> Iterator[Damage]:
        name, dtype = self.tensor.name, self.tensor.dtype
        for label, part in self.parts.items():
            memory = self.guards.get(label, self.stored)
            if part.protected and np.count_nonzero(memory[part.where] != self.written[label]):
                changed = memory != self.written[label]
                found = np.flatnonzero(changed if label in self.guards else changed & part.where)
                origin = {"before": -self.start, "after": self.stored.size}.get(label, 0)
                yield Damage(Region(name, label), found + origin, memory[found].view(dtype))
        if self.tensor.role == "input" and data is not None:
            now = self.read()
            if np.count_nonzero(modified := bits(now) != bits(data)):
                yield Damage(Region(name, BODY), np.flatnonzero(modified), now[modified])


class DeviceMemory:
    def __init__(
        self,
        variant: Variant,
        session: Session,
        stages: Sequence[Sequence[Dispatch]],
        launching: Callable[[], AbstractContextManager[None]],
    ) -> None:
        """`launching` brackets the time that the device has control."""
        self.variant, self.session, self.stages, self.launching = (
            variant,
            session,
            stages,
            launching,
        )
        self.slots = {
            name: _Slot(tensor, number, session.blocks[name])
            for number, (name, tensor) in enumerate(variant.tensors.items())
        }

    def run(
        self,
        data: Arrays,
        fill: Fill,
        odd: tuple[Region, Fill] | None = None,
        stages: int | None = None,
    ) -> Trial:
        """One run from fresh memory. `odd` gives one region another fill; `stages` stops early."""
        for name, slot in self.slots.items():
            own = (odd[0].part, odd[1]) if odd and odd[0].tensor == name else None
            slot.load(data.get(name), fill, own)
        with self.launching():
            self.session.run([dispatch for stage in self.stages[:stages] for dispatch in stage])
        outputs = {n: slot.read() for n, slot in self.slots.items() if slot.tensor.role != "input"}
        damage = [one for name, slot in self.slots.items() for one in slot.damage(data.get(name))]
        return Trial(fill, outputs, damage)

    def poisoned(self) -> list[Region]:
        """The regions whose content changes with the fill."""
        regions = []
        for name, slot in self.slots.items():
            regions += [
                Region(name, n) for n, p in slot.parts.items() if isinstance(p.content, str)
            ]
            regions += [Region(name, BODY)] * (slot.tensor.data is None)
        return regions

    def holds_poison(self, name: str, trial: Trial) -> Mask:
        """Which elements of an output still hold the poison that they started with."""
        slot = self.slots[name]
        same: Mask = bits(trial.outputs[name]) == slot.value("poison", trial.fill)
        return same

    def poison_owner(self, value: Array, fill: Fill) -> str | None:
        """The tensor whose poison this value is. A small integer could be so by chance."""
        if value.dtype.kind != "f" and value.itemsize <= 2:
            return None
        for name, slot in self.slots.items():
            if value.dtype == slot.tensor.dtype and bits(value) == slot.value("poison", fill):
                return name
        return None
