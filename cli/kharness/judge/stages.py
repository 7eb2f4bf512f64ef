"""Finds the stage behind each finding, by running ever longer prefixes of the pipeline."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

from kharness.core.results import Finding, Kind
from kharness.launch.memory import DeviceMemory, Region
from kharness.tensors.dtypes import Arrays, bits
from kharness.tensors.poison import Fill

_DAMAGE = (Kind.STRAY_WRITE, Kind.INPUT_MODIFIED)

Writers = Mapping[str, Set[int]]
"""For some tensors, indices of stages."""


def attribute(
    findings: Sequence[Finding], memory: DeviceMemory, data: Arrays, checked: Set[str]
) -> list[Finding]:
    """Name each finding's stage, and drop wrong values that follow from an earlier stage's.

    `checked` are the tensors whose values were judged on this data.
    """
    stages = memory.variant.stages
    if len(stages) == 1:
        return [replace(finding, stage=stages[0].name) for finding in findings]
    writers, damagers = _trace(memory, data)

    def stage_of(finding: Finding) -> int:
        name = finding.tensor or ""
        if finding.kind in _DAMAGE:
            return damagers.get(Region(name, finding.details["region"]), len(stages) - 1)
        return max(writers[name]) if name in writers else _first_user(memory, name)

    def attributed(finding: Finding) -> Finding:
        index = stage_of(finding)
        unchecked = _unchecked(memory, index, writers, checked)
        if finding.kind in _DAMAGE or not unchecked:
            return replace(finding, stage=stages[index].name)
        return replace(finding, notes=(*finding.notes, _doubt(memory, index, unchecked, checked)))

    first = min((stage_of(f) for f in findings if f.kind not in _DAMAGE), default=0)
    kept = [f for f in sorted(findings, key=stage_of) if f.kind in _DAMAGE or stage_of(f) == first]
    return list(map(attributed, kept))


def _unchecked(memory: DeviceMemory, stage: int, writers: Writers, checked: Set[str]) -> Writers:
    """The tensors that bring a stage values which nothing has judged, with the stages behind them.

    Only a tensor's last values are judged. One that nothing changed may lack a stage's stores.
    """
    found: dict[str, set[int]] = defaultdict(set)
    readers = {stage}
    for index in reversed(range(stage)):
        for name, tensor in memory.variant.tensors.items():
            is_missed = name not in writers and tensor.data is None and memory.binds(index, name)
            is_own = is_missed or index in writers.get(name, ())
            is_judged = name in checked and index == max(writers.get(name, [index]))
            if is_own and not is_judged and any(memory.binds(one, name) for one in readers):
                found[name].add(index)
        readers = readers.union(*found.values())
    return found


def _doubt(memory: DeviceMemory, stage: int, unchecked: Writers, checked: Set[str]) -> str:
    suspects = sorted({stage}.union(*unchecked.values()))
    names = " or ".join(f"'{memory.variant.stages[index].name}'" for index in suspects)
    tensors = ", ".join(f"'{name}'" for name in sorted(unchecked))
    remedy = "" if checked & unchecked.keys() else "; an 'expect' there would tell them apart"
    return f"stage {names} is at fault: nothing checks what they hand on in {tensors}{remedy}"


def _trace(memory: DeviceMemory, data: Arrays) -> tuple[Writers, dict[Region, int]]:
    """The stages that change each tensor, and the first that damages each region."""
    writers: dict[str, set[int]] = {}
    damagers: dict[Region, int] = {}
    for fill in (Fill.NAN, Fill.HIGH):
        # A stage can only have changed what it binds, however unrepeatable the earlier ones are.
        before = memory.run(data, fill, stages=0).kept()
        for index in range(len(memory.stages)):
            after = memory.run(data, fill, stages=index + 1).kept()
            for name, values in after.outputs.items():
                if memory.binds(index, name) and (bits(values) != bits(before.outputs[name])).any():
                    writers.setdefault(name, set()).add(index)
            for damage in after.damage:
                damagers[damage.region] = min(index, damagers.get(damage.region, index))
            before = after
    return writers, damagers


def _first_user(memory: DeviceMemory, name: str) -> int:
    last = len(memory.stages) - 1
    return next((index for index in range(last) if memory.binds(index, name)), last)
