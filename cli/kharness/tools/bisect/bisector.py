"""Finds the commit at which variants began to fail. Only sources vary; the catalogue is fixed."""

from collections.abc import Callable, Hashable
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from kharness.catalogue.selection import Selection
from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.core.results import Exit, Kind, Result, Status
from kharness.execution.runner import Runner
from kharness.tools.compare.sides import bare_variants
from kharness.vcs.git import Commit
from kharness.vcs.history import is_cut_off, midpoint, patch, suspects
from kharness.vcs.revisions import RevisionFiles, at_commit, source_repository

_WORTH_STOPPING = 8  # variants still to run; stopping early costs a new worker


class Mark(StrEnum):
    GOOD = "good"
    BAD = "bad"
    SKIP = "skip"


@dataclass(frozen=True)
class Step:
    commit: Commit
    mark: Mark
    result: Result | None = None
    """The failure, at a bad commit."""
    reason: str | None = None
    """Why a commit was skipped."""


@dataclass(frozen=True)
class Bisection:
    repository: Path
    sought: tuple[str, ...]
    """Ids of the variants that pass at the good end and fail at the bad one."""
    ignored: tuple[str, ...]
    """Ids of those that pass at neither."""
    steps: tuple[Step, ...]
    failing: Step
    """The earliest commit that was seen to fail."""
    candidates: tuple[Commit, ...]
    """Oldest first. More than one when skipped commits hide the answer."""
    diff: str

    @property
    def first_bad(self) -> Commit | None:
        return self.candidates[0] if len(self.candidates) == 1 else None

    @property
    def exit_code(self) -> Exit:
        return Exit.OK if self.first_bad else Exit.NOTHING_RAN


class NothingRan(Exception):
    """Every variant is skipped at the bad end."""


class Bisector:
    def __init__(
        self, selection: Selection, runner: Runner, options: Options, seen: Callable[[Step], None]
    ) -> None:
        self.choices, self.runner, self.options = selection.choices, runner, options
        self.seen = seen
        self.repository = source_repository(self.choices)
        self.seeks_build_error = False
        self.steps: dict[str, Step] = {}
        self._files: dict[str, RevisionFiles] = {}
        self._results: dict[Hashable, Result] = {}

    def bisect(self, good: str, bad: str) -> Bisection:
        first, last = self.repository.commit(good), self.repository.commit(bad)
        if self._merge_base(first, last) == last.hash:
            raise InputError(f"--bad {bad} must come after --good {good}; are they swapped?")
        if (hint := self.repository.fetch_hint()) and is_cut_off(
            self.repository, last.hash, first.hash
        ):
            raise InputError(f"commits between {good} and {bad} are missing{hint}")
        ignored = self._check_ends(first, last)
        failing, skipped = self._search(self._fork_point(first, last), last)
        candidates = [*skipped[::-1], failing.commit]
        return Bisection(
            repository=self.repository.root,
            sought=tuple(choice.id for choice in self.choices),
            ignored=ignored,
            steps=tuple(self.steps.values()),
            failing=failing,
            candidates=tuple(candidates),
            diff=self._diff(candidates[0], failing.commit),
        )

    def _check_ends(self, good: Commit, bad: Commit) -> tuple[str, ...]:
        """Keep the variants that tell the ends apart; give the ids of other failures."""
        after = self._run_end(bad)
        for finding in (f for r in after if r.status is Status.ERROR for f in r.findings):
            raise InputError(f"at the bad commit, {bad}: {finding.message}", finding.place)
        if all(result.status is Status.SKIP for result in after):
            raise NothingRan(f"every variant is skipped: {after[0].reason}")
        failed = {result.id: result for result in after if result.status is Status.FAIL}
        if not failed:
            raise InputError(f"nothing fails at the bad commit, {bad}")
        self.choices = [choice for choice in self.choices if choice.id in failed]
        before = self._run_end(good)
        sought = [r.id for r in before if r.status is Status.PASS]
        if not sought:
            raise InputError(f"the good commit, {good}, does not pass either: {_cause(before[0])}")
        running = [id for id in sought if Kind.BUILD_ERROR not in failed[id].kinds]
        self.seeks_build_error, wanted = not running, set(running or sought)
        self.choices = [choice for choice in self.choices if choice.id in wanted]
        self._step(bad)
        self._step(good)
        return tuple(result.id for result in before if result.status is not Status.PASS)

    def _run_end(self, commit: Commit) -> list[Result]:
        variants = self._variants(commit)
        results = self.runner.results(variants, self.options)
        self._results.update(zip(map(_identity, variants), results, strict=True))
        return results

    def _merge_base(self, one: Commit, other: Commit) -> str:
        return self.repository.text("merge-base", one.hash, other.hash).strip()

    def _fork_point(self, good: Commit, bad: Commit) -> Commit:
        """Where the bad commit's history leaves the good one's."""
        if not (base := self._merge_base(good, bad)):
            hint = self.repository.fetch_hint()
            raise InputError(f"the good and the bad commit have no history in common{hint}")
        step = self._step(self.repository.commit(base))
        if step.mark is not Mark.GOOD:
            raise InputError(
                f"the two commits are on different branches, and their fork, {step.commit}, "
                "does not pass; give an earlier --good"
            )
        return step.commit

    def _search(self, good: Commit, bad: Commit) -> tuple[Step, list[Commit]]:
        """The earliest failing commit, and the skipped ones just before it."""
        cleared, bads = [good.hash], [bad]
        while bads:
            # Asked each time, as a tested commit may include a header that no other does.
            graph = suspects(self.repository, bads[-1].hash, cleared, self._paths)
            steps = [self.steps[c] for c in graph if c in self.steps]
            skipped = [step.commit for step in steps if step.mark is Mark.SKIP]
            chosen = midpoint(graph, graph.keys() - {c.hash for c in (*skipped, bads[-1])})
            if chosen:
                step = self._step(self.repository.commit(chosen))
                if step.mark is Mark.GOOD:
                    cleared.append(chosen)
                elif step.mark is Mark.BAD:
                    bads.append(step.commit)
            elif not skipped and self._inherits_failure(bads[-1]):
                cleared.append(bads.pop().hash)
            else:
                return self.steps[bads[-1].hash], skipped
        raise InputError("the failure is older than the good commit; give an earlier --good")

    def _inherits_failure(self, commit: Commit) -> bool:
        """A branch that forked before the good commit may carry a fault that was since fixed."""
        parents = (self._judge(self.repository.commit(parent)) for parent in commit.parents)
        return bool(commit.parents) and all(step.mark is Mark.BAD for step in parents)

    def _diff(self, oldest: Commit, newest: Commit) -> str:
        """Against a good parent, if `oldest` is a merge that has one."""
        parents = [self._judge(self.repository.commit(parent)) for parent in oldest.parents]
        parents.sort(key=lambda step: step.mark is not Mark.GOOD)
        before = parents[0].commit.hash if parents else None
        return patch(self.repository, before, newest.hash, self._paths)

    def _step(self, commit: Commit) -> Step:
        if commit.hash not in self.steps:
            self.steps[commit.hash] = self._judge(commit)
            self.seen(self.steps[commit.hash])
        return self.steps[commit.hash]

    def _judge(self, commit: Commit) -> Step:
        try:
            results = self._until_failure(self._variants(commit))
        except InputError as error:
            return Step(commit, Mark.SKIP, reason=error.message)
        if failure := next(filter(self._is_sought, results), None):
            return Step(commit, Mark.BAD, at_commit(failure, commit.hash))
        for result in results:
            built = self.seeks_build_error and result.status is Status.FAIL
            if result.status is not Status.PASS and not built:
                return Step(commit, Mark.SKIP, reason=_cause(result))
        return Step(commit, Mark.GOOD)

    def _is_sought(self, result: Result) -> bool:
        # Past a change of signature nothing binds, so an error says nothing of the kernel.
        return (
            result.status is Status.FAIL
            and (Kind.BUILD_ERROR in result.kinds) == self.seeks_build_error
        )

    def _until_failure(self, variants: list[Variant]) -> list[Result]:
        """Results enough to judge a commit. Sources that were seen before are not run again."""
        keys = list(map(_identity, variants))
        known = [self._results[key] for key in keys if key in self._results]
        new = [index for index, key in enumerate(keys) if key not in self._results]
        if not any(map(self._is_sought, known)):
            with closing(self.runner.stream([variants[i] for i in new], self.options)) as stream:
                for done, (index, result) in enumerate(stream, 1):
                    self._results[keys[new[index]]] = result
                    if self._is_sought(result) and len(new) - done >= _WORTH_STOPPING:
                        break
        return [self._results[key] for key in keys if key in self._results]

    def _variants(self, commit: Commit) -> list[Variant]:
        if commit.hash not in self._files:
            self._files[commit.hash] = RevisionFiles(self.repository, commit, untracked=True)
        return bare_variants(self.choices, files=self._files[commit.hash])

    @property
    def _paths(self) -> set[Path]:
        return {path for files in self._files.values() for path in files.contents}


def _identity(variant: Variant) -> Hashable:
    return variant.id, variant.program_identity, tuple(variant.sources)


def _cause(result: Result) -> str:
    causes = (f"{finding.kind}: {finding.message}" for finding in result.findings)
    return next(causes, result.reason or result.status)
