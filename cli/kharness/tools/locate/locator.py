"""Runs a selection, and looks for the line behind each failing case."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kharness.catalogue.selection import Selection
from kharness.core.errors import InputError, Place
from kharness.core.limits import Limit
from kharness.core.options import Options
from kharness.core.results import FATAL_KINDS, Exit, Kind, Result, Run, Status, Suspect
from kharness.execution.runner import Runner
from kharness.report.grouping import group_failures
from kharness.tools.locate.candidates import KINDS, edits_by_line
from kharness.tools.locate.lines import lines_of, named_lines
from kharness.tools.locate.ranking import Clues, ranked, stands_out, stores
from kharness.tools.locate.search import Field, Halted, Search
from kharness.tools.locate.subject import Subject, subject_of
from kharness.tools.locate.suggestion import Suggestion, Vetting
from kharness.tools.mutate.mutants import Mutant
from kharness.tools.shrink.reducer import Effort, Reducer

# An edit costs one build, about 0.2 s of a core on PoCL, so these take 13 s on two cores.
USUAL_EDITS = 128
LONGEST_SECONDS = 120.0
"""For one failure, unless `--time` is given."""
MOST_CASES = 3
_SHRUNK_IN = 32  # variants
_VETTED = 3  # edits
# The shares of a failure's time after which shrinking, tracing, editing and cross-checking end.
_SHRINKING, _TRACING, _EDITING, _CHECKING = 0.1, 0.25, 0.7, 0.85
_SHOWN_IN_REPORTS = 3
# A line that is put right reads better than one that is offset or fenced in.
_MAKESHIFTS = ("value", "guard", "condition")


@dataclass(frozen=True)
class Location:
    """What was found for one failure."""

    result: Result
    """Of the variant that was edited."""
    smallest: Result
    alike: frozenset[str]
    """The ids of the selected variants that fail in the same way, or that the suggestion mends."""
    suspects: tuple[Suspect, ...] = ()
    suggestion: Suggestion | None = None
    stores: tuple[Place, ...] = ()
    lines: tuple[Place, ...] = ()
    """Those that had edits to try."""
    tried: int = 0
    untried: int = 0
    halted: str | None = None
    """Why the search ended early."""

    @property
    def stands_out(self) -> bool:
        is_named = Kind.BUILD_ERROR in self.result.kinds and bool(self.suspects)
        return is_named or stands_out(self.suspects)

    def leading(self, id: str) -> tuple[Suspect, ...]:
        """The few that have at least half the score of the first, for a like failure's report.

        That variant may not even compile the line, so the evidence names the one that it is about.
        """
        few = self.suspects[:_SHOWN_IN_REPORTS]
        about = "" if id == self.result.id else f"in {self.result.id}, "
        strong = (one for one in few if one.score >= few[0].score / 2)
        return tuple(replace(one, evidence=about + one.evidence) for one in strong)


@dataclass(frozen=True)
class Locating:
    run: Run
    locations: tuple[Location, ...]
    unsearched: tuple[str, ...]
    """Failing cases for which there was no room or time."""
    interrupted: bool
    cut_off: str = ""
    """Why the remote device went out of reach, if it did."""

    @property
    def exit_code(self) -> Exit:
        if self.cut_off:
            return Exit.BAD_INPUT
        return Exit.INTERRUPTED if self.interrupted else self.run.exit_code

    @property
    def annotated(self) -> Run:
        """The run, in which each failure has the suspects that stand out."""
        found = {
            id: location.leading(id)
            for location in self.locations
            if location.stands_out
            for id in location.alike
        }
        results = (replace(one, suspects=found.get(one.id, ())) for one in self.run.results)
        return replace(self.run, results=tuple(results), interrupted=self.interrupted)


class Locator:
    def __init__(
        self,
        selection: Selection,
        runner: Runner,
        options: Options,
        seconds: float | None = None,
        seen: Callable[[], None] = lambda: None,
    ) -> None:
        """`runner` is a search's. `seconds` count from now, and lift the limit on the edits."""
        self.selection, self.runner, self.seen = selection, runner, seen
        self.options = replace(options, evidence="none")
        self.start, self.seconds = time.monotonic(), seconds or math.inf
        self.most_edits = math.inf if seconds else USUAL_EDITS
        self.interrupted = False

    def first_run(self) -> Run:
        """Once something has failed, it leaves two thirds of the time for the search."""
        has_failed = False

        def is_enough(result: Result) -> bool:
            nonlocal has_failed
            self.seen()
            has_failed |= result.status is Status.FAIL
            return time.monotonic() - self.start >= self.seconds / (3 if has_failed else 1)

        def may_be_named(result: Result) -> bool:
            """Whether the sanitizer's second opinion may give a line, and there is time for it."""
            is_stray = bool(result.kinds - {Kind.MISMATCH, Kind.UNWRITTEN, Kind.TIMEOUT})
            return is_stray and self.seconds / 3 > Limit.MAX_OPINION_SECONDS.current()

        return self.runner.run(self.selection, self.options, is_enough, may_be_named)

    def locate(self, run: Run) -> Locating:
        self.interrupted = run.interrupted
        waiting, locations = list(_failures(run)), list[Location]()
        while waiting and len(locations) < MOST_CASES and not self.interrupted:
            left = self.start + self.seconds - time.monotonic()
            if left <= 0 or self.runner.cut_off:
                break
            share = left / min(len(waiting), MOST_CASES - len(locations))
            try:
                location = self._one(
                    waiting[0], run, LONGEST_SECONDS if math.isinf(left) else share
                )
            except InputError as error:  # a bad domain, say, must not cost a run its report
                location = Location(waiting[0][0], waiting[0][0], frozenset(), halted=str(error))
            except KeyboardInterrupt:
                self._stop()
                break
            locations.append(location)
            waiting = [
                same for same in waiting[1:] if any(r.id not in location.alike for r in same)
            ]
        unsearched = tuple(same[0].case for same in waiting)
        return Locating(run, tuple(locations), unsearched, self.interrupted, self.runner.cut_off)

    def _stop(self) -> str:
        """A lost link unwinds a search as Ctrl-C does. Gives the reason."""
        self.interrupted = not self.runner.cut_off
        return self.runner.cut_off or "interrupted"

    def _one(self, failures: Sequence[Result], run: Run, seconds: float) -> Location:
        start, alike = time.monotonic(), frozenset(result.id for result in failures)
        effort = Effort(_SHRUNK_IN, _SHRINKING * seconds)
        options = replace(self.options, confirm=False)
        reducer = Reducer(
            self.runner, options, effort, lambda result: self.seen(), lambda result: False
        )
        subject = subject_of(failures, self.selection, run, reducer)
        location = Location(subject.result, subject.smallest, alike)
        if any(
            stage.program.language.is_compiled(stage.program.unit)
            for stage in subject.variant.stages
        ):
            return replace(location, halted="a compiled module has no lines to edit")
        if Kind.BUILD_ERROR in subject.result.kinds:
            suspects = tuple(ranked(Clues(*named_lines(subject))))
            return replace(location, suspects=suspects, halted="it does not build")
        return self._edited(location, subject, run, lambda share: start + share * seconds)

    def _edited(
        self, location: Location, subject: Subject, run: Run, after: Callable[[float], float]
    ) -> Location:
        """`after` gives the moment at which a share of the time is spent."""
        clues = lines_of(subject, self.runner, self.options, after(_TRACING))
        found = edits_by_line(subject.variant, clues.source.keys())
        edits = {place: found[place] for place in clues.source if place in found}
        search, halted = Search(subject, self.runner, self.options, self.seen), None
        try:
            options = replace(self.options, cache=False)
            before = {result.id: result.status for result in run.results}
            vetting = Vetting(self.selection, before, self.runner, options, after(1), self.seen)
            vetted: set[Mutant] = set()
            for _ in search.rounds(_field(edits, clues), self.most_edits, after(_EDITING)):
                search.cross_check([t for t in search.best() if t.effect.passes], after(_CHECKING))
                clues.suggestion = _suggestion(search, vetting, vetted, clues.suggestion)
                if clues.suggestion and _is_final(clues.suggestion, search):
                    break
            else:
                search.cross_check(search.best(), after(_CHECKING))
                available = min(sum(map(len, edits.values())), self.most_edits)
                if not clues.suggestion:
                    halted = _cut_short(search.attempts.total(), int(available))
        except (Halted, InputError) as reason:
            halted = str(reason)
        except KeyboardInterrupt:
            halted = self._stop()
        clues.tried = search.tried
        failed = {result.id for result in run.results if result.status is Status.FAIL}
        return replace(
            location,
            alike=location.alike
            | (failed & clues.suggestion.passed if clues.suggestion else set()),
            suspects=tuple(ranked(clues)),
            suggestion=clues.suggestion,
            stores=tuple(stores(search.tried)),
            lines=tuple(edits),
            tried=search.attempts.total(),
            untried=sum(map(len, edits.values())) - search.attempts.total(),
            halted=halted,
        )


def _cut_short(tried: int, available: int) -> str | None:
    """A ranking from a few edits may lead with an innocent line, so the reader must be told."""
    usual = min(available, USUAL_EDITS)
    if tried >= usual:
        return None
    return f"the time ran out after {tried} of the usual {usual} edits; give a longer --time"


def _failures(run: Run) -> Iterator[Sequence[Result]]:
    """One group of like failures for each case. Wrong values say more than a dead worker."""
    failed = [r for r in run.results if r.status is Status.FAIL and r.id not in run.known]
    groups = sorted(group_failures(failed), key=lambda g: bool(g.example.kinds & FATAL_KINDS))
    cases = set()
    for group in groups:
        if (case := group.example.case) not in cases:
            cases.add(case)
            yield [result for result in group.results if result.case == case]


def _field(edits: Mapping[Place, Sequence[Mutant]], clues: Clues) -> Field:
    """A long line has more room for a slip, and a header has been through more tests."""
    weights = {place: len(own) ** 0.5 for place, own in edits.items()}
    for place in edits:
        if place in clues.shared and place not in clues.only_failing:
            weights[place] /= 2
    return Field(edits, weights)


def _is_final(suggestion: Suggestion, search: Search) -> bool:
    """Adding 1 to a value may only make up for a slip on another line, which is worth seeking."""
    return suggestion.mutant.kind != "value" or search.attempts.total() >= USUAL_EDITS


def _suggestion(
    search: Search, vetting: Vetting, vetted: set[Mutant], held: Suggestion | None
) -> Suggestion | None:
    """`held` is from an earlier round, and yields only to a line that is put right."""
    cures = [tried.mutant for tried in search.tried if tried.effect.passes and tried.agreement == 1]
    if held:
        cures = [cure for cure in cures if cure.kind not in _MAKESHIFTS]
    cures.sort(key=lambda m: (m.kind in _MAKESHIFTS, KINDS.index(m.kind)))
    for cure in cures:
        if cure not in vetted and len(vetted) < _VETTED:
            vetted.add(cure)
            if suggestion := vetting.suggestion(cure, search.subject):
                return suggestion
    return held
