"""The runs of one variant that a distant device has been sent, and nobody has asked for yet."""

from collections.abc import Hashable
from contextlib import suppress

from kharness.devices.protocol import Flight, Unsupported
from kharness.tensors.dtypes import Arrays
from kharness.tensors.poison import Fill

# A run in flight is held on both sides, and is wasted if an earlier one fails. Past these, a round
# trip costs little beside the run itself.
_MOST_RUNS = 64
_MOST_BYTES = 16 << 20
_MOST_SECONDS = 0.5


class Flights:
    def __init__(self, nbytes: int) -> None:
        """`nbytes` is the size of the variant's memory."""
        self._nbytes = nbytes
        self._sent: dict[Hashable, tuple[Flight, Arrays]] = {}
        self.slowest = 0.0
        """The most seconds that the device has taken for a run."""

    @property
    def room(self) -> int:
        """How many runs are worth sending ahead."""
        in_time = _MOST_SECONDS / self.slowest if self.slowest else _MOST_RUNS
        return int(min(_MOST_RUNS, _MOST_BYTES / self._nbytes, in_time))

    def lacks(self, data: Arrays, fill: Fill) -> bool:
        return _key(data, fill) not in self._sent

    def add(self, data: Arrays, fill: Fill, flight: Flight) -> None:
        self._sent[_key(data, fill)] = flight, data  # which keeps the arrays' ids their own

    def take(self, data: Arrays, fill: Fill) -> Flight | None:
        """Each is handed out once, so a run that is repeated is launched again."""
        return self._sent.pop(_key(data, fill), (None,))[0]

    def abandon(self) -> None:
        """They are waited for, or a crash or a hang in one would be blamed on the next variant."""
        sent, self._sent = self._sent, {}
        for flight, _ in sent.values():
            with suppress(Unsupported):
                flight.land()


def _key(data: Arrays, fill: Fill) -> Hashable:
    return fill, *((name, id(values)) for name, values in data.items())
