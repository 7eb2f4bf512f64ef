"""`kharness run`."""

import re
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import click

from kharness.catalogue.selection import Query, Selection, require_references, select
from kharness.commands.arguments import running_each, selecting
from kharness.commands.locating import with_suspects
from kharness.commands.outputs import existing, refuse_inputs_of
from kharness.commands.reporting import ReportingCommand, Reports, reporting
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.core.results import Result, Run
from kharness.execution.runner import Runner
from kharness.gate.baseline import Baseline
from kharness.gate.last_failed import remember
from kharness.gate.narrowing import Narrowing
from kharness.report.terminal import make_console, progress


def _parse_shard(ctx: click.Context, param: object, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter(f"give I/N with I from 1 to N, such as 2/3, not '{text}'")
    return int(found[1]), int(found[2])


@click.command("run", cls=ReportingCommand)
@selecting
@click.option("--changed", metavar="REV", help="Only what differs from a git revision.")
@click.option("--last-failed", is_flag=True, help="Only what failed last time, if anything did.")
@click.option("--shard", metavar="I/N", callback=_parse_shard, help="Only part I of N.")
@running_each
@click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster.")
@click.option("--compile-only", is_flag=True, help="Build and bind arguments; launch nothing.")
@click.option("-x", "--exitfirst", is_flag=True, help="Stop at the first failure.")
@click.option("--locate", is_flag=True, help="Add the lines most likely at fault to the reports.")
@reporting
def command(
    query: Query,
    options: Options,
    runner: Runner,
    reports: Reports,
    compile_only: bool,
    **gate: Any,
) -> None:
    """Compile, run and judge variants.

    PATH is a catalogue, a folder of them, or bundled:NAME.

    \b
    Example:
      kharness run cases/ -k 'W=7' --json results.json
      kharness run cases/ --changed origin/main --fail-on-skip --junit junit.xml
    """
    options = replace(options, compile_only=compile_only)
    if "html" in reports.files:
        options = replace(options, evidence="failures")
    try:
        run = _Gate(**gate).run(query, options, runner, reports)
    except KeyboardInterrupt:  # before the first variant
        reports = reports.without(existing(reports.files.values()))  # those may yet be inputs
        run = Run((), 0, seed=options.seed, interrupted=True)
    reports.deliver(run)
    raise SystemExit(run.exit_code)


@dataclass(frozen=True)
class _Gate:
    """The flags that decide what runs, where, and what counts as red."""

    changed: str | None
    last_failed: bool
    shard: tuple[int, int] | None
    scheduler: str | None
    exitfirst: bool
    locate: bool
    baseline: Baseline | None
    fail_on_skip: bool

    def run(self, query: Query, options: Options, local: Runner, reports: Reports) -> Run:
        if self.locate and self.scheduler:
            raise InputError("--locate runs its edits on this machine, so it takes no --scheduler")
        selection = select(query)
        refuse_inputs_of(selection, reports.files.values())
        reports.clear()
        if not options.compile_only:
            require_references(selection.cases)
        narrowing = self._narrowed(selection, options)
        seed_source = click.get_current_context().get_parameter_source("seed")
        if narrowing.seed is not None and seed_source is click.core.ParameterSource.DEFAULT:
            options = replace(options, seed=narrowing.seed)
        address = self.scheduler if narrowing.selection.choices else None
        with nullcontext(local) if address is None else _cluster(address, options) as runner:
            run = self._executed(narrowing.selection, options, runner)
        remember(run)
        run = replace(narrowing.recorded_in(run), fail_on_skip=self.fail_on_skip)
        if self.baseline:
            run = self.baseline.applied(run, (choice.id for choice in selection.choices))
        return with_suspects(run, narrowing.selection, local, options) if self.locate else run

    def _narrowed(self, selection: Selection, options: Options) -> Narrowing:
        narrowing = Narrowing(selection)
        if self.changed is not None:
            narrowing = narrowing.to_changed(self.changed)
        if self.last_failed and narrowing.selection.choices:
            narrowing = narrowing.to_last_failed()
        return narrowing.to_shard(*self.shard, options) if self.shard else narrowing

    def _executed(self, selection: Selection, options: Options, runner: Runner) -> Run:
        terms = Run((), 0, fail_on_skip=self.fail_on_skip)
        with progress(make_console(), len(selection.choices)) as advance:

            def is_new(result: Result) -> bool:
                return not (self.baseline and self.baseline.excuses(result))

            def seen(result: Result) -> bool:
                red = terms.blocks(result) and is_new(result)
                advance(red)
                return red and self.exitfirst

            return runner.run(selection, options, seen, asks_again=is_new)


def _cluster(address: str, options: Options) -> Runner:
    if options.remote:
        raise InputError("--scheduler runs on the cluster's own devices, so it takes no --remote")
    if not find_spec("distributed"):
        raise InputError("--scheduler needs the extra 'dask': pip install distributed")
    from kharness.execution.cluster import Cluster
    from kharness.reference.host_files import HostFiles

    return Runner(Cluster(address, HostFiles().of, options.timeout))
