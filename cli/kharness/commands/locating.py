"""The `--locate` flag of the commands that report a failure."""

from kharness.catalogue.selection import Selection
from kharness.commands.arguments import warn
from kharness.core.options import Options
from kharness.core.results import Run
from kharness.execution.runner import Runner
from kharness.report.terminal import make_console, progress


def with_suspects(run: Run, selection: Selection, runner: Runner, options: Options) -> Run:
    """The same verdicts. Failures gain the lines that stand out, or a warning that none does."""
    from kharness.tools.locate.locator import Locator  # most runs never pay for these
    from kharness.tools.locate.report import doubts

    searcher = Runner(runner.scheduler, is_search=True)  # a lost link ends only the search
    with progress(make_console(), None, "runs to locate the fault") as advance:
        found = Locator(selection, searcher, options, seen=lambda: advance(False)).locate(run)
    warn(doubts(found))
    return found.annotated
