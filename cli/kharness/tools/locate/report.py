"""The suspects, on the terminal and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from kharness.core.results import Kind, Proposal, Run
from kharness.core.words import counted, first_few
from kharness.report.json_file import result_to_json, run_to_json
from kharness.report.terminal import print_run, say
from kharness.report.text import headline, printable, proposal_terms, proposed_lines, summary
from kharness.tools.locate.files import diff_of
from kharness.tools.locate.locator import Locating, Location
from kharness.tools.locate.ranking import rivals

USUALLY_SHOWN = 5
_DIFF_STYLES = {"-": "red", "+": "green"}


def print_locating(console: Console, found: Locating, shown: int, seconds: float) -> None:
    run = found.run
    if not found.locations:
        print_run(console, run)
        if not found.unsearched:
            say(console, _no_failure(run), "bold")
    for location in found.locations:
        _print_location(console, location, shown)
    if found.unsearched:
        say(console, f"not searched: {first_few(found.unsearched, 5)}; choose with -k", "yellow")
    if found.locations:
        say(console, f"{summary(run)}; {seconds:.1f} s in all (seed {run.seed})", "bold red")


def _no_failure(run: Run) -> str:
    if len(run.results) == run.selected:
        return "no variant has failed, so there is nothing to locate"
    if run.interrupted:
        return "the run was stopped before any variant had failed"
    return "the time ran out before any variant had failed; give a longer --time, or choose with -k"


def doubts(found: Locating) -> Iterator[str]:
    """For a report that shows only the suspects that stand out: what it would leave unsaid."""
    for location in found.locations:
        if not location.stands_out:
            yield f"--locate: {location.result.case}: {_doubt(location)}"
        elif location.halted and Kind.BUILD_ERROR not in location.result.kinds:
            yield f"--locate: {location.result.case}: the search stopped: {location.halted}"
    if found.unsearched:
        why = f": {found.cut_off}" if found.cut_off else ""
        yield f"--locate did not search {first_few(found.unsearched, 5)}{why}"


def _print_location(console: Console, location: Location, shown: int) -> None:
    say(console, f"FAIL {location.result.id}", "bold red")
    for finding in location.result.findings:
        say(console, f"  {headline(finding)}")
    if location.smallest.id != location.result.id:
        say(console, f"  smallest failure found: {location.smallest.id}", "dim")
    say(console)
    if not location.stands_out:
        say(console, _doubt(location), "bold yellow")
    for number, suspect in enumerate(location.suspects[:shown], 1):
        say(console, f"{number}. {suspect.place}  (score {suspect.score:.2f})", "bold")
        say(console, f"     {suspect.source}", "cyan")
        say(console, f"   {suspect.evidence}")
    if location.suspects:
        say(console)
    if suggestion := location.suggestion:
        _print_suggestion(console, suggestion.proposal, diff_of(suggestion.mutant))
    if location.stores:
        places = first_few(list(map(str, location.stores)), 3)
        say(console, f"wrong values are written through {places}")
    if location.halted and location.stands_out:
        say(console, f"the search stopped: {location.halted}", "yellow")
    if location.tried:
        lines = counted(len(location.lines), "line")
        tried = f"{counted(location.tried, 'edit')} tried among {lines}"
        more = f"; a longer --time tries up to {location.untried:,} more"
        say(console, tried + more if location.untried and not location.suggestion else tried, "dim")
    say(console)


def _doubt(location: Location) -> str:
    if location.halted:
        return f"nothing stands out: {location.halted}"
    if not location.suspects:
        return "nothing stands out: no edit that was tried had a bearing on the failure"
    if (count := rivals(location.suspects)) > 1:
        return f"nothing stands out: {count} lines bear on the failure about equally"
    return "nothing stands out: no edit that was tried matches the failure well"


def _print_suggestion(console: Console, proposal: Proposal, diff: str | None) -> None:
    for number, line in enumerate(proposal_terms(proposal)):
        say(console, line, "" if number else "bold")
    if not diff:
        say(console, "make it by hand, as the file does not hold these lines in this form:")
    for line in diff.split("\n")[:-1] if diff else proposed_lines(proposal):
        # `say` would expand tabs and hide a CRLF, and then the patch would not apply.
        code = line.removesuffix("\r")
        text = "\t".join(map(printable, code.split("\t"))) + line[len(code) :]
        style = Style.parse(_DIFF_STYLES.get(line[0], "dim"))
        console.print(Segments([Segment(text, style), Segment.line()]), soft_wrap=True)
    say(console)


def locating_to_json(found: Locating) -> dict[str, Any]:
    """`suspects` has those of every failure, best first."""
    failures = list(map(_location_to_json, found.locations))
    suspects = [one | {"variant": each["variant"]} for each in failures for one in each["suspects"]]
    return run_to_json(found.annotated) | {
        "exit_code": found.exit_code,
        "suspects": sorted(suspects, key=lambda one: -one["score"]),
        "failures": failures,
        "unsearched": found.unsearched,
    }


def _location_to_json(location: Location) -> dict[str, Any]:
    return {
        "variant": location.result.id,
        "smallest": result_to_json(location.smallest),
        "stands_out": location.stands_out,
        "suspects": list(map(asdict, location.suspects)),
        "stores": [place._asdict() for place in location.stores],
        "lines": len(location.lines),
        "searched": [place._asdict() for place in location.lines],
        "tried": location.tried,
        "untried": location.untried,
        "halted": location.halted,
    }
