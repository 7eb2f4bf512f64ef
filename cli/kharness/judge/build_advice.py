"""What to change in the catalogue when a build fails for a reason that it can mend."""

import re
from collections.abc import Iterator

from kharness.catalogue.variant import Stage
from kharness.core.errors import Place
from kharness.languages.entries import entries

_UNDECLARED = re.compile(
    r"(?:undeclared identifier|unknown type name|declaration of function) '([A-Z][A-Z\d_]+)'"
    r"|`([A-Z][A-Z\d_]+)' undeclared"
)


def build_advice(log: str, place: Place | None, stage: Stage) -> Iterator[str]:
    """`log` names the user's files, and `place` is its first error."""
    unit = stage.program.unit
    for entry in entries(unit.text):
        first, last = (
            unit.origins[unit.text.count("\n", 0, at)] for at in (entry.start, entry.end)
        )
        if entry.name == stage.kernel:
            if "no entry point" in log and entry.guards:
                conditions = " and ".join(one for level in entry.guards for one in level)
                yield f"'{entry.name}' ({first}) is compiled only if {conditions}; see 'defines'"
        elif place and first <= place <= last:
            yield (
                f"the error is in another kernel, '{entry.name}'; "
                f"'isolate: true' builds '{stage.kernel}' without the others"
            )
    if names := dict.fromkeys(one or other for one, other in _UNDECLARED.findall(log)):
        yield f"nothing defines {', '.join(names)}; a macro from the host goes under 'defines'"
    if "Token pasting (##) is illegal in GLES" in log:
        yield "Mesa has no ## in ES shaders; build it as desktop GLSL, version 430"
