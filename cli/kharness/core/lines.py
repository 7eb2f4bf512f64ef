"""Which of the user's lines a variant executed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from kharness.core.errors import Place


class Statement(NamedTuple):
    """One statement as it is written. A macro's counts anew for each line that uses the macro."""

    place: Place
    """Where it ends."""
    offset: int
    """Tells it from the others of its line."""
    used_at: Place


@dataclass(frozen=True)
class Lines:
    """A line counts if it has a part in a statement, be it through the body of a macro.

    Others, such as signatures and what `#if` leaves out, are in no set.
    """

    executed: frozenset[Place] = frozenset()
    missed: frozenset[Place] = frozenset()
    """Those that were compiled and can be reached from the entry point, but did not run."""
    statements_run: frozenset[Statement] = frozenset()
    statements_missed: frozenset[Statement] = frozenset()
    unknown: str | None = None
    """Why nothing is known."""

    @property
    def in_part(self) -> frozenset[Place]:
        """Executed lines with a statement that was not, as in `if (never) return;`.

        A macro's statement that ran for another use is missed where it is used.
        """
        ran = {(one.place, one.offset) for one in self.statements_run}
        return self.executed & {
            one.used_at if (one.place, one.offset) in ran else one.place
            for one in self.statements_missed
        }


def combined(parts: Iterable[Lines]) -> Lines:
    """What any of them executed, and what some could have but none did."""
    known = [part for part in parts if part.unknown is None]
    executed = frozenset(place for part in known for place in part.executed)
    run = frozenset(one for part in known for one in part.statements_run)
    return Lines(
        executed,
        frozenset(place for part in known for place in part.missed) - executed,
        run,
        frozenset(one for part in known for one in part.statements_missed) - run,
    )
