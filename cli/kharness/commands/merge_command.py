"""`kharness merge`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import click

from kharness.commands.outputs import existing
from kharness.commands.reporting import ReportingCommand, Reports, reporting
from kharness.core.errors import InputError
from kharness.core.results import Run
from kharness.gate.baseline import Baseline
from kharness.gate.merge import Part, merge
from kharness.report.formats import Format
from kharness.report.json_reader import read_results


class _MergeCommand(ReportingCommand):
    def may_be_input(self, format: Format, start: bytes) -> bool:
        """In `merge --json shard-*.json`, the shell hands the first shard to --json."""
        return start.lstrip().startswith((b"{", b"["))


@click.command("merge", cls=_MergeCommand)
@click.argument("paths", metavar="RESULTS...", nargs=-1, required=True, type=click.Path())
@reporting
def command(
    paths: tuple[str, ...], reports: Reports, baseline: Baseline | None, fail_on_skip: bool
) -> None:
    """Join the --json files of shards into one report and one verdict.

    A missing, repeated or foreign shard is an error. One whole run may be given alone, to
    convert it to another format.

    \b
    Example:
      kharness merge shard-*.json --junit junit.xml
    """
    parts: list[Part] = []
    try:
        parts += (Part(path, read_results(path)) for path in paths)
    finally:
        reports.clear(lambda: _meant_as_parts(reports, parts))
    run = merge(parts)
    run = replace(run, fail_on_skip=run.fail_on_skip or fail_on_skip)
    if baseline:
        run = baseline.applied_to_merged(run)
    reports.deliver(run)
    raise SystemExit(run.exit_code)


def _meant_as_parts(reports: Reports, parts: Sequence[Part]) -> Iterator[Path]:
    """The results in the reports' places, unless an earlier merge like this one left them."""
    for format, path in reports.files.items():
        try:
            earlier = read_results(path) if existing([path]) else None
        except InputError:
            continue
        if earlier is None:
            continue
        wholes = [part.run for part in parts if not part.run.shard]
        if format != "json" or earlier.shard or not all(_overlap(earlier, run) for run in wholes):
            yield path


def _overlap(one: Run, other: Run) -> bool:
    ran = {(result.id, result.device, result.seed) for result in one.results}
    return not other.results or any((r.id, r.device, r.seed) in ran for r in other.results)
