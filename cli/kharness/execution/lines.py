"""Asks the workers which of the user's lines some variants execute."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace

from kharness.catalogue.variant import Variant
from kharness.core.lines import Lines
from kharness.core.options import Options
from kharness.execution.runner import Runner, plan


def traced_lines(runner: Runner, variants: Sequence[Variant], options: Options) -> list[Lines]:
    """In the order of `variants`. `options.patterns` chooses the data; by default, all of it."""
    found = dict(stream_lines(runner, variants, options))
    return [found[index] for index in range(len(variants))]


def stream_lines(
    runner: Runner, variants: Sequence[Variant], options: Options
) -> Generator[tuple[int, Lines], None, None]:
    """Each variant's index and lines, as they finish."""
    tracing = replace(options, traces_lines=True, sanitize=False, timings=0, evidence="none")
    if options.sanitize and not options.patterns:  # a sanitizer sees only the first pattern
        tracing = replace(tracing, patterns=("mixed",))
    with closing(runner.scheduler.run(plan(variants, tracing, runner.scheduler.size))) as results:
        for index, result in results:
            if result.lines and not result.findings:
                yield index, result.lines
            else:
                why = result.findings[0].message if result.findings else result.reason
                yield index, Lines(unknown=f"the instrumented run failed: {why}")
