"""Inside a worker: gathers one run of a variant for `export`.

Memory and launches are taken from a device that runs nothing, so a kernel that crashes can be
recorded too. The real device is needed only for what a `check` says, and for `through_halves`.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from typing import cast

from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError
from kharness.core.options import ExportRequest
from kharness.devices import protocol
from kharness.judge import precision
from kharness.judge.checks import Checks
from kharness.judge.probes import GAPS, Caution, Probe, data_probes, memory_probes
from kharness.judge.tables import Tables
from kharness.languages.recording import CheckVerdict, Recording, Step, Storage
from kharness.launch.binding import Call
from kharness.launch.memory import DeviceMemory, Trial
from kharness.reference.oracle import Oracle
from kharness.reference.survey import Survey
from kharness.tensors.dtypes import is_float
from kharness.tensors.patterns import Pattern
from kharness.tensors.poison import Fill
from kharness.tensors.sharing import buffer_size, by_buffer

_LEAST_CONSTANT_BYTES = 1 << 16  # what OpenCL's full profile promises of any device
# The search for a fault that comes and goes ends at the first of these.
_MOST_ROUNDS, _MOST_SECONDS = 200, 10.0
_WIDER_LIMITS = (
    "the kernel could not be run to see which outputs pass through 16-bit floats, so the limits "
    "assume that all do"
)


class _Tape:
    """The part of a device that `DeviceMemory` uses. It keeps what it is given."""

    def __init__(self, real: protocol.Description, has_guards: bool) -> None:
        room = min(real.constant_bytes or 0, _LEAST_CONSTANT_BYTES)
        # The program watches those guards that its device allows.
        kinds = protocol.IMAGE_KINDS if has_guards else ()
        self._description = protocol.Description(
            real.identity,
            real.features,
            constant_bytes=room,
            sanitizes=not has_guards,
            guards_before=kinds,
            guards_after=kinds,
        )
        self.allocations: list[protocol.Buffer | protocol.Image] = []
        self.contents: dict[int, bytes] = {}
        self.dispatched: list[Sequence[protocol.Dispatch]] = []

    def describe(self) -> protocol.Description:
        return self._description

    def allocate(self, memory: protocol.Buffer | protocol.Image) -> int:
        self.allocations.append(memory)
        return len(self.allocations) - 1

    def shared(self, allocation: int) -> None:
        return None

    def write(self, allocation: int, content: memoryview) -> None:
        self.contents[allocation] = bytes(content)

    def dispatch(self, dispatches: Sequence[protocol.Dispatch]) -> protocol.Completion:
        self.dispatched.append(dispatches)
        return protocol.Completion(0.0)

    def read(self, allocation: int, into: memoryview) -> None:
        into[:] = self.contents[allocation]

    def release(self, handle: int) -> None:
        pass


class Recorder:
    def __init__(
        self,
        oracle: Oracle,
        request: ExportRequest,
        description: protocol.Description,
        bound: Callable[[Variant], Sequence[Sequence[Call]]],
        on_device: Callable[[Variant], DeviceMemory],
    ) -> None:
        """The callables take the oracle's variant, or one that a probe puts in its place."""
        self.oracle, self.request, self.description = oracle, request, description
        self.bound, self.on_device = bound, on_device
        self.unjudged: list[str] = []

    def through_halves(self) -> frozenset[str]:
        """As in an ordinary run. It must be settled before any limit is."""
        variant = self.oracle.variant
        if self.request.may_launch:
            with closing(self.on_device(variant)) as memory:
                return precision.through_halves(memory, lambda: self.oracle.data(Pattern("mixed")))
        written = [tensor for tensor in variant.tensors.values() if tensor.role != "input"]
        has_narrow = any(is_float(tensor.dtype) and tensor.codec.bits <= 16 for tensor in written)
        if not has_narrow or sum(len(stage.launches) for stage in variant.stages) == 1:
            return frozenset()
        self.unjudged.append(_WIDER_LIMITS)
        return frozenset(tensor.name for tensor in written)

    def files(self, timeout: float) -> dict[str, bytes]:
        survey = Survey(self.oracle)
        probe = self._probe(survey)
        variants = probe.variants or [self.oracle.variant]
        first, *others = (self._recording(survey, probe, one, timeout) for one in variants)
        unjudged = list(dict.fromkeys(self.unjudged))
        others = [replace(one, unjudged=unjudged) for one in others]
        return replace(first, unjudged=unjudged, alternatives=others).files()

    def _recording(
        self, survey: Survey, probe: Probe, variant: Variant, timeout: float
    ) -> Recording:
        tape, memory = self._taped(variant)
        fills = []
        for fill in Fill:
            tape.dispatched.clear()
            memory.run(probe.data, fill)
            fills.append(dict(tape.contents))
        storage = _storage(memory, tape, fills)
        tables, steps = Tables(memory, storage), _steps(memory, tape)
        # A check that counts by an output would take gigabytes with a large poison.
        untouched = memory.run(probe.data, Fill.SMALL)
        return Recording(
            title=f"{variant.id} on '{probe.name}' data, seed {self.oracle.seed}",
            timeout=timeout,
            steps=steps,
            requires=variant.requires,
            subgroup_size=variant.subgroup_size,
            storage=storage,
            regions=[*tables.outputs(survey, probe.draw), *tables.protected()],
            checks=self._verdicts(probe, tables, untouched),
            sanitizer_reports=self.request.sanitizer_reports,
            layout=_layout(variant) if probe.name == GAPS else "",
        )

    def _taped(self, variant: Variant) -> tuple[_Tape, DeviceMemory]:
        # To a sanitizer, a guard zone would be part of the buffer.
        tape = _Tape(self.description, has_guards=not self.request.sanitizer_reports)
        device = cast(protocol.Device, tape)
        return tape, DeviceMemory(device, variant, self.bound(variant), nullcontext)

    def _probe(self, survey: Survey) -> Probe:
        wanted = self.request.probe

        def is_wanted(name: str, caution: Caution | None) -> bool:
            return name == wanted

        if found := next(data_probes(survey, is_wanted), None):
            return found
        if found := next(
            memory_probes(survey, is_wanted, self._taped(self.oracle.variant)[1]), None
        ):
            return found
        raise InputError(f"cannot make the '{wanted}' data again; is the reference repeatable?")

    def _verdicts(self, probe: Probe, tables: Tables, untouched: Trial) -> list[CheckVerdict]:
        variant, checks = tables.variant, Checks(self.oracle, probe.draw)
        for name in variant.judged:
            has_values = name in probe.draw.expected and not probe.draw.free(name).all()
            if not (has_values or name in checks.names):
                self.unjudged.append(f"the values of '{name}': none is expected on this data")
        trials = []
        if checks.names and self.request.may_launch:
            with closing(self.on_device(variant)) as memory:
                trials = self._trials(probe, checks, memory)
        holes = self.request.unwritten
        return [
            tables.verdict(name, checks, trials, untouched, name in holes) for name in checks.names
        ]

    def _trials(self, probe: Probe, checks: Checks, memory: DeviceMemory) -> list[Trial]:
        """A run with each fill. If they lack a fault that was found, also a run that has it."""
        trials = [memory.run(probe.data, fill).kept() for fill in Fill]
        is_first_layout = not probe.variants or memory.variant is probe.variants[0]
        is_due = self.request.check_may_fail and is_first_layout
        if not is_due or any(map(checks.fail, trials)) or checks.leave_poison(memory, trials):
            return trials
        deadline = time.monotonic() + _MOST_SECONDS
        for fill in [*Fill] * _MOST_ROUNDS:
            if checks.fail(trial := memory.run(probe.data, fill)):
                return [*trials, trial.kept()]
            if time.monotonic() > deadline:
                break
        return trials


def _layout(variant: Variant) -> str:
    return ", ".join(
        f"'{name}' has strides {list(tensor.layout.stride)} and offset {tensor.layout.offset}"
        for name, tensor in variant.declared.items()
        if tensor.storage == "buffer"
    )


def _storage(memory: DeviceMemory, tape: _Tape, fills: Sequence[dict[int, bytes]]) -> list[Storage]:
    """`DeviceMemory` allocates for one buffer after another."""
    storage = []
    groups = by_buffer(memory.variant.tensors.values()).items()
    for number, ((name, group), wanted) in enumerate(zip(groups, tape.allocations, strict=True)):
        before = memory.views[group[0].name].zones.get("before")
        start = -before.origin * group[0].codec.bits // 8 if before else 0
        contents = [fill[number] for fill in fills]
        storage.append(Storage(name, wanted, start, buffer_size(group), contents))
    return storage


def _steps(memory: DeviceMemory, tape: _Tape) -> list[Step]:
    steps = []
    stages = zip(memory.variant.stages, memory.stages, tape.dispatched, strict=True)
    for stage, calls, dispatches in stages:
        parameters = [argument.parameter for argument in calls[0].arguments]
        own = (stage.name, stage.program, stage.kernel, stage.types)
        steps.append(Step(*own, parameters, dispatches))
    return steps
