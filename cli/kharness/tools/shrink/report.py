"""Shrunk failures, on the terminal and as JSON."""

from dataclasses import replace
from typing import Any

from rich.console import Console

from kharness.catalogue.settings import setting
from kharness.catalogue.variant import Params
from kharness.core.results import Run, Status
from kharness.report.json_file import result_to_json, run_to_json
from kharness.report.terminal import print_failure, print_run, say
from kharness.report.text import devices, summary
from kharness.tools.shrink.reducer import Shrinking, Shrunk, differences


def print_shrinking(console: Console, shrinking: Shrinking) -> None:
    run = shrinking.run
    if not shrinking.failures:
        print_run(console, run)
        if not run.interrupted:
            say(console, "nothing to shrink: no variant fails; 'kharness fuzz' tries more of them")
        return
    for failure in shrinking.failures:
        print_shrunk(console, failure)
    print_unshrunk(console, run)
    for device in devices(run):
        say(console, device, "dim")
    totals = summary(replace(run, interrupted=shrinking.interrupted))
    shrunk = f"{len(shrinking.failures)} shrunk in {run.seconds:.1f} s (seed {run.seed})"
    say(console, f"{totals}; {shrunk}", "bold red")


def print_unshrunk(console: Console, run: Run) -> None:
    """One example per case of the red results that are not failures, and so are not shrunk."""
    red = (r for r in reversed(run.results) if r.status.is_red and r.status is not Status.FAIL)
    for result in {(result.case, result.status): result for result in red}.values():
        print_failure(console, result)


def print_shrunk(console: Console, shrunk: Shrunk) -> None:
    smallest, neighbour = shrunk.smallest.params, shrunk.neighbour
    print_failure(console, shrunk.smallest)
    say(console, f"smallest failing variant: {_pairs(smallest) or '(no parameters)'}", "bold")
    passing = _pairs(differences(neighbour.params, smallest)) if neighbour else "none found"
    say(console, f"nearest passing neighbour: {passing}", "green" if neighbour else "yellow")
    if start := _pairs(differences(shrunk.original.params, smallest)):
        say(console, f"shrunk from: {start}", "dim")
    ending = "" if shrunk.complete else "; stopped early, so a smaller one may fail"
    say(console, f"{shrunk.tried} variants tried{ending}", "dim" if shrunk.complete else "yellow")
    if shrunk.without_domain:
        say(console, f"a 'domain' might lower: {', '.join(shrunk.without_domain)}", "dim")
    say(console)
    say(console, f"regression case, for the end of 'cases' in {shrunk.smallest.place.file}:")
    say(console, shrunk.regression.yaml, "cyan")
    if not shrunk.regression.reproduces:
        say(
            console,
            "warning: that case draws other data, and was not seen to fail with it\n",
            "yellow",
        )


def _pairs(params: Params) -> str:
    return " ".join(setting(name, value) for name, value in params.items())


def shrinking_to_json(shrinking: Shrinking) -> dict[str, Any]:
    return run_to_json(shrinking.run) | {
        "exit_code": shrinking.exit_code,
        "interrupted": shrinking.interrupted,
        "shrunk": list(map(shrunk_to_json, shrinking.failures)),
    }


def shrunk_to_json(shrunk: Shrunk) -> dict[str, Any]:
    return {
        "case": shrunk.smallest.case,
        "kind": shrunk.kind,
        "original": result_to_json(shrunk.original),
        "smallest": result_to_json(shrunk.smallest),
        "neighbour": shrunk.neighbour and result_to_json(shrunk.neighbour),
        "yaml": shrunk.regression.yaml,
        "yaml_reproduces": shrunk.regression.reproduces,
        "tried": shrunk.tried,
        "complete": shrunk.complete,
    }
