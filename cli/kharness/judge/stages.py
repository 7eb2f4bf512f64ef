"""Finds the stage behind each finding, by running ever longer prefixes of the pipeline."""

from collections.abc import Sequence
from dataclasses import replace

from kharness.core.results import Finding, Kind
from kharness.launch.memory import DeviceMemory, Region
from kharness.tensors.dtypes import Arrays, bits
from kharness.tensors.poison import Fill

_DAMAGE = (Kind.STRAY_WRITE, Kind.INPUT_MODIFIED)


def attribute(findings: Sequence[Finding], memory: DeviceMemory, data: Arrays) -> list[Finding]:
    """Name each finding's stage, and drop wrong values that follow from an earlier stage's."""
    stages = memory.variant.stages
    if len(stages) == 1:
        return [replace(finding, stage=stages[0].name) for finding in findings]
    writers, damagers = _trace(memory, data)

    def stage_of(finding: Finding) -> int:
        name = finding.tensor or ""
        if finding.kind in _DAMAGE:
            return damagers.get(Region(name, finding.details["region"]), len(stages) - 1)
        return writers.get(name, _first_user(memory, name))

    first = min((stage_of(f) for f in findings if f.kind not in _DAMAGE), default=0)
    kept = [f for f in sorted(findings, key=stage_of) if f.kind in _DAMAGE or stage_of(f) == first]
    return [replace(finding, stage=stages[stage_of(finding)].name) for finding in kept]


def _trace(memory: DeviceMemory, data: Arrays) -> tuple[dict[str, int], dict[Region, int]]:
    """The last stage that changes each tensor, and the first that damages each region."""
    writers: dict[str, int] = {}
    damagers: dict[Region, int] = {}
    for fill in (Fill.NAN, Fill.HIGH):
        # A stage can only have changed what it binds, however unrepeatable the earlier ones are.
        before = memory.run(data, fill, stages=0).kept()
        for index in range(len(memory.stages)):
            after = memory.run(data, fill, stages=index + 1).kept()
            for name, values in after.outputs.items():
                if memory.binds(index, name) and (bits(values) != bits(before.outputs[name])).any():
                    writers[name] = max(index, writers.get(name, 0))
            for damage in after.damage:
                damagers[damage.region] = min(index, damagers.get(damage.region, index))
            before = after
    return writers, damagers


def _first_user(memory: DeviceMemory, name: str) -> int:
    last = len(memory.stages) - 1
    return next((index for index in range(last) if memory.binds(index, name)), last)
