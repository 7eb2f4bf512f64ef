"""The gate in words: what was left out, what changed since the baseline, and the verdict."""

from collections.abc import Iterator
from typing import NamedTuple

from kharness.core.results import Exit, Result, Run, Status
from kharness.report.text import explanation, printable


class Remark(NamedTuple):
    text: str
    ids: tuple[str, ...] = ()


def verdict(run: Run) -> str:
    return {
        Exit.OK: "PASSED",
        Exit.FAILED: "FAILED",
        Exit.BAD_INPUT: "ERROR",
        Exit.NOTHING_RAN: "NOTHING RAN",
        Exit.INTERRUPTED: "INTERRUPTED",
    }[run.exit_code]


def shortfall(run: Run) -> str | None:
    """Why the run is not green, whatever its single results say."""
    finished = f"{len(run.results)} of {run.selected} variants"
    if run.interrupted:
        return f"the run was interrupted after {finished}"
    if len(run.results) < run.selected:
        return f"the run stopped after {finished}"
    return "nothing ran: every variant was skipped" if run.exit_code is Exit.NOTHING_RAN else None


def gate_remarks(run: Run) -> Iterator[Remark]:
    """What the counts of a run do not tell."""
    yield from map(Remark, run.notes)
    if shard := run.shard:
        yield Remark(f"shard {shard.index}/{shard.count}: {run.selected} of {shard.total} variants")
    if refused := tuple(r.id for r in run.results if r.status is Status.SKIP and run.blocks(r)):
        yield Remark(f"--fail-on-skip: {len(refused)} skipped", refused)
    if changes := run.baseline:
        yield Remark(f"baseline: {len(changes.new)} new, {len(changes.known)} known", changes.new)
        for ids, what in (
            (changes.fixed, "fixed"),
            (changes.skipped, "ran then, skipped now"),
            (changes.vanished, "vanished"),
        ):
            if ids:
                yield Remark(f"baseline: {len(ids)} {what}", ids)


def account(result: Result) -> str:
    """Why a result is not a pass, as printable lines. The first can stand alone."""
    lines = [f"skipped: {result.reason}"] if result.status is Status.SKIP else []
    return printable("\n".join(lines + [line for _, line in explanation(result)]))


def one_line(text: str) -> str:
    return printable(text).replace("\n", r"\n")
