"""Why an output changed when its inputs did not: by chance, or with some poisoned region."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from kharness.launch.memory import DeviceMemory, Region, Trial
from kharness.tensors.dtypes import Arrays, Mask
from kharness.tensors.poison import Fill

Masks = dict[str, Mask]
Differ = Callable[[Trial, Trial], Masks]
"""Per judged output, the elements in which two trials differ."""

_REPEATS = 2


def union(masks: Iterable[Masks]) -> Masks:
    """One at a time, as they may be large."""
    return reduce(lambda one, other: {name: one[name] | other[name] for name in one}, masks)


def unstable(memory: DeviceMemory, data: Arrays, trials: Sequence[Trial], differ: Differ) -> Masks:
    """The elements that differ when one of `trials` is repeated exactly."""
    return union(differ(t, memory.run(data, t.fill)) for t in trials for _ in range(_REPEATS))


def culprits(
    memory: DeviceMemory, data: Arrays, trials: Sequence[Trial], differ: Differ
) -> dict[Region, Masks]:
    """For each poisoned region, the elements that change when only its fill does."""
    found: dict[Region, Masks] = {}
    for region in memory.poisoned():
        for trial in trials:
            for fill in set(Fill) - {trial.fill}:
                change = differ(trial, memory.run(data, trial.fill, (region, fill)))
                if any(mask.any() for mask in change.values()):
                    # A race is not this region's doing, and is unlikely to strike twice alike.
                    again = differ(trial, memory.run(data, trial.fill, (region, fill)))
                    twice = {name: change[name] & again[name] for name in change}
                    found[region] = union([found.get(region, twice), twice])
    return found
