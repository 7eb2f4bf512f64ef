"""Tells new failures from those that an earlier run already had."""

from collections.abc import Iterable
from dataclasses import replace

from kharness.core.results import COMPILED_ONLY, Changes, Result, Run, Status
from kharness.gate.growth import growth


class Baseline:
    def __init__(self, earlier: Run) -> None:
        self._earlier = {result.id: result for result in earlier.results}

    def excuses(self, result: Result) -> bool:
        """Whether the variant failed before, and is not much worse now. Never an error."""
        if not self._failed_alike(result):
            return False
        return result.catalogue_version == 1 or not self._growth(result)

    def _growth(self, result: Result) -> str | None:
        return growth(self._earlier[result.id], result)

    def _noted(self, result: Result) -> Result:
        if not (self._failed_alike(result) and (how := self._growth(result))):
            return result
        text = f"much worse than in the baseline: {how}"
        if result.catalogue_version == 1:
            text += "; 'version: 2' makes this a new failure"
        return replace(result, warnings=tuple(dict.fromkeys((*result.warnings, text))))

    def _failed_alike(self, result: Result) -> bool:
        before = self._earlier.get(result.id)
        return (
            before is not None
            and result.status in (Status.FAIL, Status.XPASS)
            and result.status is before.status
            and _defects(result) <= _defects(before)
        )

    def applied(self, run: Run, existing: Iterable[str]) -> Run:
        """`existing` are the ids that have not vanished, whether or not this run has them."""
        red = [result for result in run.results if result.status.is_red]
        pairs = [(self._earlier[r.id].status, r) for r in run.results if r.id in self._earlier]
        present = set(existing)
        changes = Changes(
            new=tuple(result.id for result in red if not self.excuses(result)),
            known=tuple(result.id for result in red if self.excuses(result)),
            fixed=tuple(r.id for was, r in pairs if was.is_red and r.status is Status.PASS),
            skipped=tuple(
                r.id
                for was, r in pairs
                if was is not Status.SKIP and r.status is Status.SKIP and r.reason != COMPILED_ONLY
            ),
            vanished=tuple(id for id in self._earlier if id not in present),
        )
        return replace(run, baseline=changes, results=tuple(map(self._noted, run.results)))

    def applied_to_merged(self, run: Run) -> Run:
        """An unfinished run does not name the variants that it lacks, so none count as vanished."""
        if run.interrupted or len(run.results) < run.selected:
            return self.applied(run, self._earlier)
        return self.applied(run, (*run.deselected, *(result.id for result in run.results)))


def _defects(result: Result) -> set[tuple[str, str | None]]:
    return {(finding.kind, finding.tensor) for finding in result.findings}
