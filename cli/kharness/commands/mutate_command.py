"""`kharness mutate`."""

from pathlib import Path

import click

from kharness.catalogue.selection import Query
from kharness.commands.arguments import json_option, running, selected, selecting, time_option
from kharness.commands.outputs import save
from kharness.core.options import Options
from kharness.execution.runner import Runner
from kharness.report.json_file import encode
from kharness.report.terminal import make_console, progress
from kharness.tools.mutate.report import print_score, score_to_json
from kharness.tools.mutate.score import Fate, Outcome
from kharness.tools.mutate.scorer import Budget, mutate, parse_lines


@click.command("mutate")
@selecting
@running
@click.option(
    "--sample", type=click.IntRange(1), metavar="N", help="Score N mutants.  [default: all]"
)
@time_option("Stop this long after the baseline.")
@click.option(
    "--lines", metavar="[FILE:]FIRST[-LAST]", multiple=True, help="Mutate only these lines."
)
@click.option(
    "--min-score",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    default=0,
    help="Exit with 1 if the score is lower.",
)
@json_option
@click.option("-v", "--verbose", is_flag=True, help="List every mutant, not only the survivors.")
def command(
    query: Query,
    options: Options,
    runner: Runner,
    sample: int | None,
    seconds: float | None,
    lines: tuple[str, ...],
    min_score: float,
    json_file: Path | None,
    verbose: bool,
) -> None:
    """Measure whether a catalogue would notice a bug.

    Makes small edits to the kernel, in memory, and prints those that no variant catches.
    --seed chooses the sample as well as the data.

    \b
    Example:
      kharness mutate cases/pool.yaml --sample 100 --min-score 90
    """
    budget = Budget(sample, seconds, tuple(map(parse_lines, lines)))
    selection = selected(query, json_file)
    console = make_console()
    with progress(console, sample, "mutants") as advance:

        def decided(fate: Fate) -> None:
            if fate.outcome in (Outcome.KILLED, Outcome.SURVIVED):
                advance(fate.outcome is Outcome.SURVIVED)

        score = mutate(selection, runner, options, budget, decided)
    print_score(console, score, min_score, verbose)
    if json_file:
        save(json_file, encode(score_to_json(score, min_score)))
    raise SystemExit(score.exit_code(min_score))
