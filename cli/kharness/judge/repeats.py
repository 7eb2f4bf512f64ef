"""Whether another build repeats a large variant's failure, so that it need not be judged again.

A failure costs tens of runs of the reference, to measure the limit. A launch costs less than one.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kharness.core.options import Witness
from kharness.judge.elements import plain
from kharness.launch.memory import DeviceMemory, Trial
from kharness.reference.plan import draw_named
from kharness.reference.survey import Survey
from kharness.tensors.dtypes import Arrays
from kharness.tensors.poison import Fill


class Record(NamedTuple):
    """The runs that some findings were made from."""

    data: Arrays
    digests: Sequence[tuple[Fill, bytes]]

    @classmethod
    def of(cls, data: Arrays, trials: Sequence[Trial]) -> "Record":
        return cls(data, [(trial.fill, _digest(trial)) for trial in trials])

    def is_repeated(self, memory: DeviceMemory) -> bool:
        """Bit for bit, in every output and in all the damage."""
        return all(_digest(memory.run(self.data, fill)) == known for fill, known in self.digests)


def _digest(trial: Trial) -> bytes:
    digest = hashlib.sha256(repr([(d.region, d.positions.size) for d in trial.damage]).encode())
    damage = (array for one in trial.damage for array in (one.positions, one.values))
    for array in (*trial.outputs.values(), *damage):
        digest.update(np.ascontiguousarray(array).data)
    return digest.digest()


def is_still_wrong(witness: Witness, memory: DeviceMemory, survey: Survey) -> bool:
    data = draw_named(survey, witness.pattern).data
    for fill in Fill:
        got = memory.run(data, fill).outputs[witness.tensor][witness.index]
        if plain(got) == witness.got or abs(float(got) - float(witness.got)) < witness.slack:
            return True
    return False
