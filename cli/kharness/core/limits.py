"""Limits on sizes and waits. Each can be changed through the environment variable of its name."""

import os
from enum import Enum, unique

from kharness.core.errors import InputError, Place


@unique  # a second name for one value would read the first name's variable
class Limit(Enum):
    MAX_VARIANTS = 100_000
    MAX_TENSOR_BYTES = 2 << 30
    MAX_YAML_NODES = 1_000_000
    MAX_EXPRESSION = 10_000
    MAX_WORK = 3_000_000  # steps for one catalogue; see budget.py
    MAX_FILE_BYTES = 32 << 20  # of a catalogue, a source or a header
    MAX_CACHE_BYTES = 1 << 30
    MAX_SILENCE = 15  # seconds without a word from a remote device or a Dask scheduler
    MAX_CLUSTER_WAIT = 600  # seconds, beyond --timeout, in which a cluster finishes no variant
    MAX_OPINION_SECONDS = 30  # for all the second opinions of a run

    def current(self) -> int:
        text = os.environ.get(f"KHARNESS_{self.name}")
        try:
            return int(text) if text else int(self.value)
        except ValueError:
            raise InputError(f"KHARNESS_{self.name} must be a whole number, not '{text}'") from None

    def enforce(self, amount: int, what: str, place: Place | None = None, times: int = 1) -> None:
        """Refuse `amount`, described by `what` with `{}` standing for it, if past the limit."""
        if amount > (limit := times * self.current()):
            figure = f"{amount:,}" if amount < 10**30 else "more than 10^30"
            raise InputError(
                f"{what.replace('{}', figure)}; the limit is {limit:,} "
                f"(set KHARNESS_{self.name} to raise it)",
                place,
            )
