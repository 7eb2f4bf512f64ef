"""`kharness merge`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import click

from kharness.commands.outputs import beginning, existing
from kharness.commands.reporting import ReportingCommand, Reports, reporting
from kharness.core.errors import InputError
from kharness.core.results import Run
from kharness.gate.baseline import Baseline
from kharness.gate.merge import Part, merge
from kharness.report.formats import FORMATS
from kharness.report.json_reader import read_results


class _MergeCommand(ReportingCommand):
    def inputs(self, ctx: click.Context) -> list[Path]:
        """In `merge --json part-*.json`, the shell hands the first part to --json."""
        words, paths = ctx.meta["words"], ctx.params.get("paths") or ()
        before_a_part = {Path(word) for word, following in pairwise(words) if following in paths}
        targets = (path for name in FORMATS if isinstance(path := ctx.params.get(name), Path))
        return super().inputs(ctx) + [
            path
            for path in existing(targets)
            if _may_be_part(path, paths, is_from_glob=not paths or path in before_a_part)
        ]


def _may_be_part(path: Path, parts: Sequence[str], is_from_glob: bool) -> bool:
    earlier = _readable(path)
    if earlier is None:  # it may be a part that was cut short
        return is_from_glob and beginning(path).startswith(b"{")
    if earlier.shard or not is_from_glob:
        return bool(earlier.shard)
    first = _readable(Path(parts[0])) if parts else None
    if earlier.merged is None:  # the first release did not say
        return not (first and first.shard)
    return not earlier.merged or bool(first and first.merged)


def _readable(path: Path) -> Run | None:
    try:
        return read_results(path)
    except InputError:
        return None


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
    reports.clear()
    run = merge([Part(path, read_results(path)) for path in paths])
    run = replace(run, fail_on_skip=run.fail_on_skip or fail_on_skip)
    if baseline:
        run = baseline.applied_to_merged(run)
    reports.deliver(run)
    raise SystemExit(run.exit_code)
