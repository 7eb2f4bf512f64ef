"""What became of each mutant, and the score."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from kharness.core.results import Exit, Result, Run
from kharness.tools.mutate.mutants import Mutant


class Outcome(StrEnum):
    KILLED = "killed"
    SURVIVED = "survived"
    UNBUILT = "unbuilt"
    """It does not compile."""
    UNJUDGED = "unjudged"
    """No variant failed, but one was skipped or ended in error."""
    UNREACHED = "unreached"
    """No passing variant compiles its line in."""


@dataclass(frozen=True)
class Fate:
    mutant: Mutant
    outcome: Outcome
    variants: int = 0
    """How many variants ran on it, up to the one that decided."""
    result: Result | None = None
    """The variant that killed it, did not build it or could not judge it."""


@dataclass(frozen=True)
class Score:
    baseline: Run
    fates: tuple[Fate, ...] = ()
    untried: int = 0
    """Mutants of live lines that the sample or the time left out."""
    seconds: float = 0.0
    interrupted: bool = False

    @property
    def counts(self) -> Counter[Outcome]:
        return Counter(fate.outcome for fate in self.fates)

    @property
    def scored(self) -> int:
        return self.counts[Outcome.KILLED] + self.counts[Outcome.SURVIVED]

    @property
    def percent(self) -> float | None:
        return 100 * self.counts[Outcome.KILLED] / self.scored if self.scored else None

    def exit_code(self, least: float) -> Exit:
        if self.interrupted:
            return Exit.INTERRUPTED
        if self.baseline.exit_code is not Exit.OK:
            return self.baseline.exit_code
        if self.percent is None:
            return Exit.NOTHING_RAN
        return Exit.OK if self.percent >= least else Exit.FAILED
