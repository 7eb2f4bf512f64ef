"""The compiler's warnings on the user's lines, which only a plain build keeps."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kharness.catalogue.variant import Variant
from kharness.core.errors import Place
from kharness.core.results import FATAL_KINDS, Kind
from kharness.execution.opinions.opinion import Answers, Opinion, Rerun, Subject
from kharness.languages.liveness import live_lines

_MOST_SHOWN = 3
_LABEL = re.compile(r"\bwarning(?: \w+)?: ", re.IGNORECASE)  # NVIDIA's GLSL adds a number
_REDEFINED = re.compile(r"'(\w+)' macro redefined")
_HARMLESS = re.compile(
    r"\bunused\b|\bextension\b|#pragma|newline|deprecated|changes the ABI|discards qualifiers",
    re.IGNORECASE,
)
# Any other failure has been confirmed on a plain build, and carries its log.
_UNCONFIRMED = {*FATAL_KINDS, Kind.NONDETERMINISTIC, Kind.RACE, Kind.BARRIER_DIVERGENCE}


class CompilerWarnings(Opinion):
    most_groups = 8

    def is_due(self, subject: Subject) -> bool:
        return all(finding.details.get("during") != "build" for finding in subject.result.findings)

    def reruns(self, subject: Subject) -> list[Rerun]:
        result, first = subject.result, subject.first_options
        is_confirmed = first.confirm and not result.kinds & _UNCONFIRMED
        is_plain = first.sanitize and not result.kinds & FATAL_KINDS
        if result.log or is_confirmed or is_plain:
            return []
        alone = replace(subject.options, compile_only=True, batch=False, cache=False)
        return [Rerun(subject.variant, alone)]

    def hear(self, subject: Subject, answers: Answers) -> None:
        log = subject.result.log or "\n".join(answer.log for answer in answers if answer)
        if not _LABEL.search(log):
            return
        found = list(dict.fromkeys(_warnings(log, subject.variant)))
        if (more := len(found) - _MOST_SHOWN) > 0:
            found[_MOST_SHOWN - 1 :] = [f"{found[_MOST_SHOWN - 1]} (and {more} more)"]
        subject.lead_with(*found)


def _warnings(log: str, variant: Variant) -> Iterator[str]:
    """Those in code that the entry point cannot reach have nothing to do with this failure."""
    units = [stage.program.unit for stage in variant.stages]
    live = {line for one in variant.stages for line in live_lines(one.program, one.kernel, {})}
    files = "|".join({re.escape(place.file) for unit in units for place in unit.origins})
    for line in filter(_LABEL.search, log.splitlines()):
        if found := re.match(rf"({files}):(\d+):\s*(.+)", _LABEL.sub("", line, 1).strip()):
            place = Place(found[1], int(found[2]))
            if _may_matter(found[3], place in live, variant):
                yield f"the compiler warns at {place}: {found[3]}"


def _may_matter(warning: str, is_live: bool, variant: Variant) -> bool:
    """Libraries redefine a driver's macros by the dozen. It matters when the case's own is lost."""
    if redefined := _REDEFINED.search(warning):
        heads = (head for stage in variant.stages for head in stage.program.macros)
        return redefined[1] in {head.partition("(")[0] for head in heads}
    return is_live and not _HARMLESS.search(warning)
