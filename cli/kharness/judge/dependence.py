"""Why an output changed when its inputs did not: by chance, or with some poisoned region."""

from collections.abc import Callable, Sequence

import numpy as np

from kharness.launch.memory import DeviceMemory, Region, Trial
from kharness.tensors.dtypes import Arrays, Mask
from kharness.tensors.poison import Fill

Masks = dict[str, Mask]
Differ = Callable[[Trial, Trial], Masks]
"""Per judged output, the elements in which two trials differ."""

_REPEATS = 2


def union(masks: Sequence[Masks]) -> Masks:
    return {name: np.logical_or.reduce([each[name] for each in masks]) for name in masks[0]}


def unstable(memory: DeviceMemory, data: Arrays, trials: Sequence[Trial], differ: Differ) -> Masks:
    """The elements that differ when one of `trials` is repeated exactly."""
    return union([differ(t, memory.run(data, t.fill)) for t in trials for _ in range(_REPEATS)])


def culprits(
    memory: DeviceMemory, data: Arrays, trials: Sequence[Trial], differ: Differ
) -> dict[Region, Masks]:
    """For each poisoned region, the elements that change when only its fill does."""
    found = {}
    for region in memory.poisoned():
        changes = []
        for trial in trials:
            for fill in set(Fill) - {trial.fill}:
                change = differ(trial, memory.run(data, trial.fill, (region, fill)))
                if any(mask.any() for mask in change.values()):
                    # A race is not this region's doing, and is unlikely to strike twice alike.
                    again = differ(trial, memory.run(data, trial.fill, (region, fill)))
                    changes.append({name: change[name] & again[name] for name in change})
        if changes:
            found[region] = union(changes)
    return found
