"""The judgement of one run as tables of words, for a program that knows no layout and no limit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from kharness.catalogue.expressions import parse
from kharness.judge.checks import Checks, still_poison
from kharness.judge.limits import Expectation
from kharness.judge.ranges import allowed, allowed_by
from kharness.judge.stray_writes import place_of
from kharness.languages.recording import CheckVerdict, Region, Rule, Seen, Storage
from kharness.launch import memory as on_device
from kharness.launch.memory import BODY, DeviceMemory, Trial
from kharness.reference.oracle import Draw
from kharness.reference.survey import Survey
from kharness.tensors.allocation import Zone
from kharness.tensors.codec import codec_for
from kharness.tensors.dtypes import Array, Mask
from kharness.tensors.sharing import SPARE
from kharness.tensors.spec import Tensor


class Tables:
    def __init__(self, memory: DeviceMemory, storage: Sequence[Storage]) -> None:
        """`storage` are the allocations of `memory`."""
        self.memory, self.variant, self.storage = memory, memory.variant, storage
        self._numbers = {one.name: number for number, one in enumerate(storage)}

    def outputs(self, survey: Survey, draw: Draw) -> Iterator[Region]:
        for name in self.variant.judged:
            region = self._elements(name, ~draw.free(name))
            if not region.bits.size:
                continue
            if self.variant.is_steady(name):
                region = replace(region, rules=(Rule.STEADY,))
            if name in draw.expected:
                expectation = Expectation(survey, name, draw, self.variant.version == 1)
                ranges = allowed_by(expectation, region.indices, survey.oracle.on_evaluation)
                region = replace(region, rules=(Rule.IN_RANGE, *region.rules), allowed=ranges)
            if region.rules:
                yield region

    def protected(self) -> Iterator[Region]:
        """What `DeviceMemory` watches for damage."""
        for name, view in self.memory.views.items():
            zones = [(part, zone) for part, zone in view.zones.items() if zone.protected]
            regions = [self._zone(view.tensor, part, zone) for part, zone in zones]
            if view.tensor.role == "input" and view.tensor.data is not None:
                kept = np.asarray(True) if view.unchanging is None else view.unchanging
                own, description = self._elements(name, kept), self._description(name, BODY)
                regions.append(replace(own, description=description, rules=(Rule.UNCHANGED,)))
            yield from (region for region in regions if region.bits.size)

    def verdict(
        self, name: str, checks: Checks, trials: Sequence[Trial], has_hole: bool
    ) -> CheckVerdict:
        """`trials` has a run with each fill. `has_hole`: no element may be left unwritten."""
        outcomes = [checks.outcome(name, trial.outputs) for trial in trials]
        poisoned = checks.poisoned(name, self.memory, trials)
        if has_hole:
            left = still_poison(name, self.memory, trials)
            poisoned = poisoned | (left & ~checks.free(name, outcomes[0]))
        blamed = [one.wrong if one.wrong.any() else poisoned for one in outcomes]
        text, tensors = self.variant.check[name].text, self.variant.tensors
        named = [one for one in trials[0].outputs if tensors[one].owner in parse(text).names]
        seen = []
        for output in dict.fromkeys([name, *named]):
            codec = tensors[output].codec
            words = np.array([np.ravel(codec.encode(trial.outputs[output])) for trial in trials])
            marks = np.reshape(blamed, words.shape) if output == name else np.zeros_like(words)
            seen.append(Seen(self._elements(output, np.asarray(True)), words, marks))
        rejected = [bool(outcome.wrong.any()) for outcome in outcomes]
        return CheckVerdict(text, seen, rejected, bool(poisoned.any()))

    def _description(self, name: str, part: str) -> str:
        return place_of(on_device.Region(name, part), self.memory)

    def _start(self, tensor: Tensor) -> int:
        """The bit of its allocation at which a tensor's buffer begins."""
        return 8 * self.storage[self._numbers[tensor.buffer]].start

    def _stored(self, tensor: Tensor, count: int) -> Array:
        """The bit at which each word of a layout's first `count` elements starts."""
        first = self._start(tensor) + (8 * tensor.field.offset if tensor.field else 0)
        within = np.arange(prod(tensor.inner)) * tensor.codec.bits
        starts = first + np.add.outer(np.arange(count) * tensor.bits, within)
        return np.asarray(starts.reshape(count, *tensor.inner))

    def _elements(self, name: str, which: Mask) -> Region:
        tensor = self.variant.tensors[name]
        indices = np.flatnonzero(np.broadcast_to(which, tensor.shape))
        bits = np.ravel(tensor.layout.read(self._stored(tensor, tensor.layout.size)))[indices]
        number, place = self._numbers[tensor.buffer], (bits, indices, tensor.shape, tensor.axes)
        return Region(name, BODY, f"'{name}'", number, tensor.codec, *place)

    def _zone(self, tensor: Tensor, part: str, zone: Zone) -> Region:
        words, start = zone.words.load(), self._start(tensor)
        codec = codec_for("uint8") if part == SPARE else tensor.codec
        if part in ("before", "after", SPARE):
            name, bits = tensor.buffer, start + (zone.origin + np.arange(words.size)) * codec.bits
        else:
            name, bits = tensor.name, self._stored(tensor, len(words))
        mask = zone.mask if zone.watched is None else zone.watched
        bits = np.ravel(bits if mask is None else bits[mask])
        place = self._numbers[tensor.buffer], codec, bits, (bits - start) // tensor.bits
        region = Region(name, part, self._description(tensor.name, part), *place)
        if (accepts := zone.accepts) is None:
            return replace(region, rules=(Rule.UNCHANGED,))
        is_any = isinstance(tensor.lane_value, str)  # any finite value
        wanted = np.full(bits.size, 0 if is_any else tensor.lane_value)
        limit = np.full(bits.size, np.inf if is_any else 0)
        ranges = allowed(codec, lambda words, _: accepts(words), bits, wanted, limit)
        return replace(region, rules=(Rule.IN_RANGE,), allowed=ranges)
