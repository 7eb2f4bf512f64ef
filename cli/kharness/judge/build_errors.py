"""A failed build as a finding, with what to change if the catalogue can mend it."""

import re
from collections.abc import Iterator

from kharness.catalogue.variant import Stage
from kharness.core.errors import InputError, Place
from kharness.core.results import Finding, Kind
from kharness.languages.entries import entries
from kharness.languages.includes import UNFOLLOWED

_UNDECLARED = re.compile(
    r"(?:undeclared identifier|unknown type name|declaration of function) '([A-Z][A-Z\d_]+)'"
    r"|`([A-Z][A-Z\d_]+)' undeclared"
)


def build_finding(log: str, place: Place | None, stage: Stage) -> Finding:
    """`log` names the user's files, and `place` is its first error."""
    lines = log.splitlines() or ["the build failed"]
    headline = next((line for line in lines if "error" in line.lower()), lines[0])
    if UNFOLLOWED in headline:  # no fault of the kernel's
        raise InputError(headline[headline.index(UNFOLLOWED) :], place)
    return Finding(
        Kind.BUILD_ERROR,
        headline.removeprefix("error: "),
        stage=stage.name,
        place=place,
        diagnosis=(*_advice(log, place, stage), *stage.program.language.advice(log)),
    )


def _advice(log: str, place: Place | None, stage: Stage) -> Iterator[str]:
    unit = stage.program.unit
    for entry in entries(unit.text):
        first, last = unit.origin_at(entry.start), unit.origin_at(entry.end)
        if entry.name == stage.kernel:
            if "no entry point" in log and entry.guards:
                where = f"'{entry.name}' ({first})"
                yield f"{where} is compiled only if {entry.condition}; see 'defines'"
        elif place and first <= place <= last:
            yield (
                f"the error is in another kernel, '{entry.name}'; "
                f"'isolate: true' builds '{stage.kernel}' without the others"
            )
    if names := dict.fromkeys(one or other for one, other in _UNDECLARED.findall(log)):
        yield f"nothing defines {', '.join(names)}; a macro from the host goes under 'defines'"
