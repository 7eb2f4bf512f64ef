"""`kharness merge`."""

from dataclasses import replace

import click

from kharness.commands.reporting import ReportingCommand, Reports, reporting
from kharness.gate.baseline import Baseline
from kharness.gate.merge import Part, merge


@click.command("merge", cls=ReportingCommand)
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
    from kharness.report.json_reader import read_results

    run = merge([Part(path, read_results(path)) for path in paths])
    run = replace(run, fail_on_skip=run.fail_on_skip or fail_on_skip)
    if baseline:
        run = baseline.applied_to_merged(run)
    reports.deliver(run)
    raise SystemExit(run.exit_code)
