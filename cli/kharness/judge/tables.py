"""The judgement of one run as tables of words, for a program that knows no layout and no limit."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from kharness.catalogue.expressions import parse
from kharness.core.errors import InputError
from kharness.judge.checks import Checks, still_poison
from kharness.judge.limits import Expectation
from kharness.judge.ranges import allowed, allowed_by
from kharness.judge.stray_writes import place_of
from kharness.languages.recording import CheckVerdict, Region, Rule, Seen, Sighting, Storage
from kharness.launch import memory as on_device
from kharness.launch.memory import BODY, DeviceMemory, Trial
from kharness.reference.oracle import FROM_WRONG_OUTPUTS, Draw, Oracle
from kharness.reference.survey import Survey
from kharness.tensors.allocation import Zone
from kharness.tensors.codec import codec_for
from kharness.tensors.dtypes import Array, Mask
from kharness.tensors.sharing import SPARE
from kharness.tensors.spec import Tensor

_SORTERS = ("sorted", "np.sort")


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
        self,
        name: str,
        checks: Checks,
        trials: Sequence[Trial],
        untouched: Trial,
        has_hole: bool,
    ) -> CheckVerdict:
        """`trials` is empty, or has a run with each fill. `untouched` had no launch.

        `has_hole`: no element may be left unwritten.
        """
        outcomes = [checks.outcome(name, trial.outputs) for trial in trials]
        poisoned = checks.poisoned(name, self.memory, trials) if trials else np.asarray(False)
        if has_hole and trials:
            left = still_poison(name, self.memory, trials)
            poisoned = poisoned | (left & ~checks.free(name, outcomes[0]))
        blamed = [one.wrong if one.wrong.any() else poisoned for one in outcomes]
        text, tensors = self.variant.check[name].text, self.variant.tensors
        named = [one for one in untouched.outputs if tensors[one].owner in parse(text).names]
        seen = []
        for output in dict.fromkeys([name, *named]):
            codec = tensors[output].codec
            words = np.array([np.ravel(codec.encode(trial.outputs[output])) for trial in trials])
            marks = np.reshape(blamed, words.shape) if output == name else np.zeros_like(words)
            seen.append(Seen(self._elements(output, np.asarray(True)), words, marks))
        sightings = [
            Sighting(bool(outcome.wrong.any()), _unordered(name, checks, trial))
            for outcome, trial in zip(outcomes, trials, strict=True)
        ]
        rejects_untouched = _rejects(name, checks, untouched)
        return CheckVerdict(text, seen, sightings, rejects_untouched, bool(poisoned.any()))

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


def _rejects(name: str, checks: Checks, trial: Trial) -> bool:
    try:
        return bool(checks.outcome(name, trial.outputs).wrong.any())
    except InputError:  # no run gave these outputs, so the catalogue need not cope with them
        return False


def _unordered(name: str, checks: Checks, trial: Trial) -> int:
    """How many of an output's first values could come in any order, with the same verdict.

    Only the check's text can show that. Runs that differ in order and are all rejected may
    be those of a sort, whose right answer has the same values too.
    """
    variant, values = checks.oracle.variant, trial.outputs[name]
    code = variant.check[name]
    bound = _sorted_bound(name, parse(code.text).tree)
    if bound is None or values.ndim != 1 or variant.tensors[name].reference_shape != values.shape:
        return 0
    asking = replace(variant, check={name: code._replace(text=bound)})
    try:
        stop = Oracle(asking, checks.oracle.seed).check(name, checks.draw.data, trial.outputs)
        first = values[:stop]
    except (InputError, TypeError, *FROM_WRONG_OUTPUTS):
        return 0
    return 0 if np.isnan(first).any() else first.size  # `sorted` cannot place a NaN


def _sorted_bound(name: str, tree: ast.expr) -> str | None:
    """The text of `n`, if an expression reads `name` only as `sorted(name[:n])` or the like."""
    bounds: list[str] = []
    for node in ast.walk(tree):
        match node:
            case ast.NamedExpr() | ast.Lambda() | ast.comprehension():
                return None  # the names in `n` may then mean something else
            case ast.Call(func, [argument], []) if ast.unparse(func) in _SORTERS:
                match argument:
                    case ast.Name(used) if used == name:
                        bounds.append("None")
                    case ast.Subscript(ast.Name(used), ast.Slice(None, upper, None)):
                        if used == name and upper:
                            bounds.append(ast.unparse(upper))
    uses = sum(isinstance(node, ast.Name) and node.id == name for node in ast.walk(tree))
    return bounds[0] if uses == len(bounds) and len(set(bounds)) == 1 else None
