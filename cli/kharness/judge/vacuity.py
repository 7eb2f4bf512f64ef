"""Notices a case that a kernel could pass without computing anything."""

import math
from collections.abc import Iterator, Mapping

from kharness.catalogue.checks import warning
from kharness.catalogue.variant import Variant
from kharness.judge.limits import Expectation


class Vacuity:
    def __init__(self, variant: Variant) -> None:
        self.constants: dict[str, tuple[float, float]] = {}
        """For each output, the range of constants that would have passed so far."""
        self.idle: list[str] = []
        """The outputs whose first contents would have passed so far."""
        if variant.checks("constant"):
            self.constants = dict.fromkeys(variant.expect, (-math.inf, math.inf))
        if variant.checks("idle"):
            self.idle = [name for name in variant.expect if variant.tensors[name].data is not None]

    def see(self, expectations: Mapping[str, Expectation]) -> None:
        for name, (low, high) in self.constants.items():
            if low <= high:
                least, most = expectations[name].constants_allowed()
                self.constants[name] = max(low, least), min(high, most)
        self.idle = [n for n in self.idle if expectations[n].accepts(expectations[n].data[n])]

    def warnings(self) -> Iterator[str]:
        for name, (low, high) in self.constants.items():
            if low <= high:
                text = f"a constant would pass for '{name}': its expected values barely vary"
                yield warning(text, "constant")
        for name in self.idle:
            text = f"doing nothing would pass for '{name}': what it starts with is within its limit"
            yield warning(text, "idle")
