"""A failed build as a finding, with what to change if the catalogue can mend it."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from kharness.catalogue.variant import Stage
from kharness.core.errors import InputError, Place
from kharness.core.results import Finding, Kind
from kharness.languages.entries import entries
from kharness.languages.includes import UNFOLLOWED

if TYPE_CHECKING:
    from kharness.languages.unmet_conditions import Unmet

_UNDECLARED = re.compile(
    r"(?:undeclared identifier|unknown type name|declaration of function) '([A-Z][A-Z\d_]+)'"
    r"|`([A-Z][A-Z\d_]+)' undeclared"
)
_BAD_OPTION = re.compile(
    r"^(?:Invalid build option"  # PoCL
    r"|Unrecognized build options"  # Intel
    r"|Error in processing command line"  # NVIDIA
    r"|error: unknown argument): .*",  # Clang itself
    re.MULTILINE,
)


def build_finding(log: str, place: Place | None, stage: Stage) -> Finding:
    """`log` names the user's files, and `place` is its first error."""
    lines = log.splitlines() or ["the build failed"]
    headline = next((line for line in lines if "error" in line.lower()), lines[0])
    if UNFOLLOWED in headline:  # no fault of the kernel's
        raise InputError(headline[headline.index(UNFOLLOWED) :], place)
    if refused := _BAD_OPTION.search(log):
        raise InputError(f"the compiler refuses an option: {refused[0].strip()}")
    hidden = _hidden_definitions(stage, place, is_missing="no entry point" in log)
    advice = (*_why_hidden(stage, hidden), *_advice(log, place, stage))
    return Finding(
        Kind.BUILD_ERROR,
        headline.removeprefix("error: "),
        stage=stage.name,
        place=place or (hidden[0][0].place if hidden else None),
        diagnosis=(*advice, *stage.program.language.advice(log)),
    )


def _advice(log: str, place: Place | None, stage: Stage) -> Iterator[str]:
    unit = stage.program.unit
    if re.search("(identifier|type name) 'R'", log) and 'R"' in unit.text:
        yield (
            "a C++ raw string has reached the compiler; a file is unwrapped if it holds only raw "
            "strings, or if it is a C or C++ file"
        )
    for entry in entries(unit.text):
        first, last = unit.origin_at(entry.start), unit.origin_at(entry.end)
        if entry.name != stage.kernel and place and first <= place <= last:
            yield (
                f"the error is in another kernel, '{entry.name}'; "
                f"'isolate: true' builds '{stage.kernel}' without the others"
            )
    if names := dict.fromkeys(one or other for one, other in _UNDECLARED.findall(log)):
        yield f"nothing defines {', '.join(names)}; a macro from the host goes under 'defines'"


def _hidden_definitions(
    stage: Stage, error_at: Place | None, is_missing: bool
) -> list[list["Unmet"]]:
    """What each of the kernel's definitions lacks; nothing if one of them is compiled."""
    from kharness.languages.kernel_names import made_by_macros, spelled_out
    from kharness.languages.unmet_conditions import unmet_conditions

    program = stage.program
    offsets = spelled_out(program, stage.kernel)
    if is_missing and not offsets:
        offsets = made_by_macros(program, stage.kernel)
    found = [unmet_conditions(program, offset) for offset in offsets]
    if not is_missing and not all(unmet and unmet[0].is_sure for unmet in found):
        return []
    if any(one.place == error_at for unmet in found for one in unmet):
        return []  # the compiler cannot read the condition
    return sorted(filter(None, found), key=len)


def _why_hidden(stage: Stage, found: list[list["Unmet"]]) -> Iterator[str]:
    """Of the definitions, those nearest to being compiled."""
    from kharness.languages.unmet_conditions import listed

    for number, unmet in enumerate(u for u in found if len(u) == len(found[0])):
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
