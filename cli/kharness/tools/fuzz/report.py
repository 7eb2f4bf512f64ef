"""What fuzzing found and covered, on the terminal and as JSON."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from rich.console import Console

from kharness.core.results import Exit, Status
from kharness.core.words import counted
from kharness.report.json_file import run_to_json
from kharness.report.terminal import print_failure, say
from kharness.report.text import devices, summary
from kharness.tools.fuzz.coverage_report import details, reach
from kharness.tools.fuzz.fuzzer import Fuzzing
from kharness.tools.shrink.report import print_shrunk, print_unshrunk, shrunk_to_json


def print_fuzzing(console: Console, fuzzing: Fuzzing) -> None:
    run = fuzzing.run
    failed = Counter(result.case for result in run.results if result.status.is_red)
    skipped = {result.case for result in run.results if result.status is Status.SKIP}
    for coverage in fuzzing.coverage:
        drawn = f"{coverage.case}: {counted(coverage.variants, 'variant')}"
        if failed[coverage.case]:
            say(console, f"{drawn}, {failed[coverage.case]} red", "bold red")
        else:
            more = details(coverage, coverage.case in skipped)
            say(console, "\n  ".join([f"{drawn}{reach(coverage)}", *more]))
    for case in fuzzing.without_domain:
        say(console, f"{case}: not fuzzed, as it has no 'domain'", "yellow")
    say(console)
    for failure in fuzzing.failures:
        print_shrunk(console, failure)
    shrunk = {failure.smallest.case for failure in fuzzing.failures}
    for case, result in {r.case: r for r in run.results[::-1] if r.status is Status.FAIL}.items():
        if case not in shrunk:
            print_failure(console, result)
    print_unshrunk(console, run)
    for reason, count in Counter(r.reason for r in run.results if r.status is Status.SKIP).items():
        say(console, f"{count} skipped: {reason}", "yellow")
    for device in devices(run):
        say(console, device, "dim")
    style = "bold green" if fuzzing.exit_code is Exit.OK else "bold red"
    say(console, f"{summary(run)} in {run.seconds:.1f} s (seed {run.seed})", style)


def fuzzing_to_json(fuzzing: Fuzzing) -> dict[str, Any]:
    return run_to_json(fuzzing.run) | {
        "coverage": list(map(asdict, fuzzing.coverage)),
        "without_domain": fuzzing.without_domain,
        "shrunk": list(map(shrunk_to_json, fuzzing.failures)),
    }
