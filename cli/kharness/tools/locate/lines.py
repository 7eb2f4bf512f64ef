"""The lines that a failing variant uses, and what is known of them before any edit."""

import time
from dataclasses import replace

from kharness.core.errors import Place, shown
from kharness.core.lines import Lines, combined
from kharness.core.options import Options
from kharness.core.results import FATAL_KINDS
from kharness.execution.lines import traced_lines
from kharness.execution.runner import Runner
from kharness.tools.locate.ranking import Clues
from kharness.tools.locate.subject import Subject
from kharness.tools.mutate.scorer import users_of_lines


def named_lines(subject: Subject) -> tuple[dict[Place, str], dict[Place, str]]:
    """The text of the lines that the compiler or a sanitizer names, and what names each."""
    source = _source(subject)
    named: dict[Place, str] = {}
    for finding in subject.findings:
        for clue in filter(lambda clue: "sanitizer" in clue, finding.diagnosis):
            named |= {place: "the sanitizer" for place in source if f" at {place}: " in clue}
        if finding.place and finding.place in source:
            named[finding.place] = f"the {finding.kind} finding"
    return {place: source[place] for place in named}, named


def lines_of(subject: Subject, runner: Runner, options: Options, until: float) -> Clues:
    """After `until`, all the lines that are compiled are taken to run."""
    source, (_, named) = _source(subject), named_lines(subject)
    users = users_of_lines([subject.variant, *subject.passing], runner, options)
    ours = {place for place, variants in users.items() if variants[0] is subject.variant}
    passed = {variant.id for variant in subject.passing}
    only_failing = {place for place in ours if passed.isdisjoint(one.id for one in users[place])}
    if time.monotonic() < until and not subject.result.kinds & FATAL_KINDS:
        failing, passing = _traced(subject, runner, options)
        ours -= failing.missed
        if passing and not any(one.unknown for one in passing):
            only_failing |= failing.executed - combined(passing).executed
    only_failing = only_failing & ours if subject.passing else set()
    text = {place: line for place, line in source.items() if place in ours or place in named}
    own_files = {shown(stage.program.unit.path) for stage in subject.variant.stages}
    shared = {place for place in text if place.file not in own_files}
    return Clues(text, named, only_failing, shared)


def _traced(subject: Subject, runner: Runner, options: Options) -> tuple[Lines, list[Lines]]:
    """The lines that run on the failing data, in the failing variant and in those that pass."""
    options = replace(options, patterns=(subject.pattern,) if subject.pattern else ())
    failing, *passing = traced_lines(runner, [subject.variant, *subject.passing], options)
    return failing, passing


def _source(subject: Subject) -> dict[Place, str]:
    """The lines that hold more than brackets."""
    return {
        place: text
        for unit in (stage.program.unit for stage in subject.variant.stages)
        for place, text in zip(unit.origins, unit.text.split("\n"), strict=False)
        if any(map(str.isalnum, text))
    }
