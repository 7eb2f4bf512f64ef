"""Narrows a selection to what one run of the gate covers, keeping account of the rest."""

from dataclasses import dataclass, replace

from kharness.catalogue.selection import Selection
from kharness.core.options import Options
from kharness.core.results import Run, Shard
from kharness.gate.last_failed import last_failures


@dataclass(frozen=True)
class Narrowing:
    selection: Selection
    deselected: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    shard: Shard | None = None
    seed: int | None = None
    """The seed that the last failures had, if they agree on one."""

    def to_changed(self, revision: str) -> "Narrowing":
        from kharness.gate.changed import changed_since

        kept = changed_since(self.selection, revision)
        before, after = len(self.selection.choices), len(kept.choices)
        remark = ""
        if before > after and any(
            c.overrides or any(c.flags.arguments()) for c in self.selection.cases
        ):
            remark = "; -D, --options and --set do not count as changes"
        if not after:
            note = f"nothing is affected by changes since {revision}; {before} variants left out"
            return self._to(kept, f"--changed: {note}{remark}")
        note = f"--changed: {after} of {before} variants are affected by changes since {revision}"
        affected = {case.id for case in kept.cases}
        if untouched := [case.id for case in self.selection.cases if case.id not in affected]:
            note += f"; left out: {', '.join(untouched)}"
        return self._to(kept, note + remark)

    def to_last_failed(self) -> "Narrowing":
        """With no failure among them, all the variants stay: running none would prove nothing."""
        failures, choices = last_failures(), self.selection.choices
        if not (failed := [choice for choice in choices if choice.id in failures]):
            return self._to(self.selection, "--last-failed: none failed last time, so all run")
        seed, *others = {failures[choice.id] for choice in failed}
        note = f"--last-failed: {len(failed)} of {len(choices)} variants failed last time"
        kept = self._to(replace(self.selection, choices=failed), note)
        return replace(kept, seed=None if others else seed)

    def to_shard(self, index: int, count: int, options: Options) -> "Narrowing":
        from kharness.gate.shards import take_shard

        selection, shard = take_shard(self.selection, index, count, options)
        return replace(self, selection=selection, shard=shard)

    def recorded_in(self, run: Run) -> Run:
        return replace(
            run, deselected=self.deselected, notes=(*run.notes, *self.notes), shard=self.shard
        )

    def _to(self, kept: Selection, note: str) -> "Narrowing":
        ids = {choice.id for choice in kept.choices}
        dropped = tuple(choice.id for choice in self.selection.choices if choice.id not in ids)
        return replace(
            self, selection=kept, deselected=self.deselected + dropped, notes=(*self.notes, note)
        )
