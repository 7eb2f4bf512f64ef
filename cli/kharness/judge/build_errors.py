"""A failed build as a finding, with what to change if the catalogue can mend it."""

import re
from collections.abc import Iterator
from itertools import groupby

from kharness.catalogue.variant import Stage
from kharness.core.errors import InputError, Place
from kharness.core.results import Finding, Kind
from kharness.languages.entries import entries
from kharness.languages.includes import UNFOLLOWED
from kharness.languages.lexer import blank_comments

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
    yield from _why_hidden(stage, place, is_missing="no entry point" in log)
    for entry in entries(unit.text):
        first, last = unit.origin_at(entry.start), unit.origin_at(entry.end)
        if entry.name != stage.kernel and place and first <= place <= last:
            yield (
                f"the error is in another kernel, '{entry.name}'; "
                f"'isolate: true' builds '{stage.kernel}' without the others"
            )
    if names := dict.fromkeys(one or other for one, other in _UNDECLARED.findall(log)):
        yield f"nothing defines {', '.join(names)}; a macro from the host goes under 'defines'"


def _why_hidden(stage: Stage, error_at: Place | None, is_missing: bool) -> Iterator[str]:
    """Of the kernel's definitions, those nearest to being compiled; nothing if one of them is."""
    from kharness.languages.unmet_conditions import listed, unmet_conditions

    program, own = stage.program, re.compile(rf"\b{re.escape(stage.kernel)}\s*\(")
    text = blank_comments(program.unit.text)
    # At the name, as the branches of an #if may each give the kernel another head.
    names = (
        own.search(text, e.start) for e in entries(program.unit.text) if e.name == stage.kernel
    )
    found = [unmet_conditions(program, name.start()) for name in names if name]
    if not is_missing and not all(unmet and unmet[0].is_sure for unmet in found):
        return
    if any(one.place == error_at for unmet in found for one in unmet):
        return  # the compiler cannot read the condition
    found = list(filter(None, found))
    for number, unmet in enumerate(u for u in found if len(u) == min(map(len, found))):
        subject = f"another '{stage.kernel}'" if number else f"'{stage.kernel}'"
        for place, parts in groupby(unmet, lambda one: one.place):
            needs = listed(one.need for one in parts)
            if unmet[0].is_sure:
                yield f"{subject} is hidden by {place}, which needs {needs}"
            else:
                doubt = "that depends on the device's own macros"
                yield f"{subject} may be hidden by {place}, which needs {needs}; {doubt}"
    if any(unmet[0].is_sure for unmet in found):
        yield "set macros under 'defines', or with -D NAME=VALUE"
