"""Notices a case that a kernel could pass without computing anything."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from kharness.catalogue.checks import warning
from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError
from kharness.judge.checks import Checks
from kharness.judge.limits import Expectation
from kharness.launch.memory import Trial


class Vacuity:
    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self.masked = set() if variant.check else set(variant.expect)
        """The outputs of which every element has been masked so far."""
        self.lax = list(variant.check) if variant.checks("constant") else []
        """The outputs whose check has held for zeros so far."""
        self.constants: dict[str, tuple[float, float]] = {}
        """For each output, the range of constants that would have passed so far."""
        self.idle: list[str] = []
        """The outputs whose first contents would have passed so far."""
        names = [name for name in variant.expect if name not in variant.check]
        if variant.checks("constant"):
            self.constants = dict.fromkeys(names, (-math.inf, math.inf))
        if variant.checks("idle"):
            self.idle = names

    def see(self, expectations: Mapping[str, Expectation], checks: Checks, trial: Trial) -> None:
        self.masked = {name for name in self.masked if expectations[name].draw.free(name).all()}
        for name in [name for name in self.lax if name in checks.names]:
            zeros = {**trial.outputs, name: np.zeros_like(trial.outputs[name])}
            is_expected = name not in expectations or expectations[name].accepts(zeros[name])
            if not is_expected or checks.outcome(name, zeros).wrong.any():
                self.lax.remove(name)
        for name, (low, high) in self.constants.items():
            if low <= high:
                least, most = expectations[name].constants_allowed()
                self.constants[name] = max(low, least), min(high, most)
        start = checks.oracle.first_contents(checks.draw.data) if self.idle else {}
        self.idle = [n for n in self.idle if n in start and expectations[n].accepts(start[n])]

    def require_something_judged(self) -> None:
        if self.masked and self.masked == set(self.variant.judged):
            message = "nothing is judged: the reference masks every element, on every pattern"
            raise InputError(message, next(iter(self.variant.expect.values())).place)

    def warnings(self) -> Iterator[str]:
        for name in self.lax:
            yield warning(f"zeros would pass for '{name}': its check holds for them", "constant")
        for name, (low, high) in self.constants.items():
            if low <= high:
                text = f"a constant would pass for '{name}': its expected values barely vary"
                yield warning(text, "constant")
        for name in self.idle:
            text = f"doing nothing would pass for '{name}': what it starts with is within its limit"
            yield warning(text, "idle")
