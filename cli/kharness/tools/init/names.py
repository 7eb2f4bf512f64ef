"""The names in one case, and the parameters among them."""

import keyword

from kharness.catalogue.expressions import CONSTANTS
from kharness.catalogue.placeholders import PLACEHOLDER
from kharness.tools.init.yaml_text import noted

# Odd and unlike each other, so that no tail goes untested and no two axes can be mixed up.
# Each passes 32, so that it crosses a tile. Further sizes stay small enough to run.
_SWEEPS = ("[1, 7, 33, 64]", "[1, 5, 37]", "35")
_WIDE, _NARROW = 130, 16  # past 128, the largest usual tile


class Names:
    def __init__(self) -> None:
        self.taken: set[str] = set()
        self.params: list[str] = []
        self.domain: list[str] = []

    def take(self, wanted: str) -> str:
        """A name that expressions can hold and that is still free."""
        name = wanted.replace(".", "_")
        while keyword.iskeyword(name) or name in (*CONSTANTS, "np", *self.taken):
            name += "_"
        self.taken.add(name)
        return name

    def parameter(self, wanted: str, value: str = PLACEHOLDER, note: str = "") -> str:
        name = self.take(wanted)
        self.params += noted(f"{name}: {value}", note)
        return name

    def size(self, wanted: str, note: str = "") -> str:
        rank = len(self.domain)
        is_swept = rank < len(_SWEEPS)
        name = self.parameter(wanted, _SWEEPS[rank] if is_swept else str(_odd(rank)), note)
        self.domain.append(f"{name}: {{min: 1, max: {_WIDE if is_swept else _NARROW}}}")
        return name


def _odd(rank: int) -> int:
    return (3, 9, 11, 13)[(rank - len(_SWEEPS)) % 4]
