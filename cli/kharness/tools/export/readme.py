"""The README of an exported folder, for a reader who has never heard of kharness."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from kharness.catalogue.checks import opt_out
from kharness.catalogue.variant import Variant
from kharness.core.errors import shown
from kharness.core.results import Finding, Result, Status
from kharness.languages.recording import BUILD, SANITIZER
from kharness.report.text import headline, printable

_FOLDERS = re.compile(r"(?<![\w.)\]/])/(?:[^\s/:'\"()]+/)+")
_FAILS = "The fault, as the test harness kharness found it:"
_PASSES = "The test harness kharness found no fault in it. This is the first of its runs."
_TEXT = """\
# An OpenCL test case

{opening}

{facts}

## Run it

It needs a C compiler, and no OpenCL SDK.

    {build} && ./repro

`./repro NAME` chooses a device by part of its name, or by `cpu` or `gpu`; a GPU is the default.
`KHARNESS_OPENCL` in the environment names the OpenCL library, if that is in no usual place.
`--no-fork` keeps the test in one process, for a debugger.

| Exit status | Meaning |
|---|---|
| 0 | Everything was judged, and is right |
| 1 | A wrong value, a write outside the outputs, a crash, a hang or a failed build |
| 2 | It cannot run: there is no device, the device lacks something, or a file is missing |
| 3 | Undecided: no fault is certain, but something could not be judged. It says what |
{sections}
## Android

With the NDK; for 32 bits, use `armv7a-linux-androideabi24-clang`.

    $NDK/toolchains/llvm/prebuilt/*/bin/aarch64-linux-android24-clang *.c -o repro -ldl -lm
    adb push . /data/local/tmp/repro
    adb shell 'cd /data/local/tmp/repro && chmod +x repro && ./repro'

## Files

| File | Holds |
|---|---|
| `kernel*.cl` | The source as it was built, with its macros and headers |
| `main.c` | The buffers, build options, arguments and launches |
| `expected.h`, `data/` | What memory holds before the launch, and must after. See `repro.h` |
| The rest | The same for every kernel |

Guard zones, padding and the outputs start out holding poison. The kernels run four times, each time
with another poison, and a right kernel's results do not depend on it.
"""
_CHECKED = """
## Outputs with several right answers

A condition in Python judges such an output. The program knows only what that condition said of the
values that the device above gave. Other values may be right or wrong, so they give status 3.
"""
_SANITIZED = f"""
## Run it under Oclgrind

The fault can leave every value right, so on a real device the program exits 3 at best. Under the
Oclgrind simulator it exits 1 while the fault is there, and 0 once it is mended.

    {SANITIZER} ./repro
"""
_LAYOUTS = """
## Several layouts

The kernel is told some strides, and may use each for one tensor or for several. So `main.c` and
each `layout_N.c` lay the tensors out in one of the possible ways, and it has to pass only one.
The program prints the strides of each.
"""


def readme(
    variant: Variant, result: Result, files: Mapping[str, bytes], needs_sanitizer: bool
) -> str:
    """Users' text is all in one indented block, where Markdown reads nothing into it."""
    facts = [result.id, f"on {result.device} ({result.driver})"]
    for finding in result.findings:
        lines = _exported_lines(variant, finding, files)
        facts += (_without_paths(fact, variant, lines) for fact in _facts(finding))
    sections = {
        _SANITIZED: needs_sanitizer,
        _CHECKED: bool(variant.check),
        _LAYOUTS: "layout_2.c" in files,
    }
    return _TEXT.format(
        opening=_FAILS if result.status is Status.FAIL else _PASSES,
        facts="\n".join(f"    {line}" for line in printable("\n".join(facts)).splitlines()),
        build=BUILD,
        sections="".join(text for text, applies in sections.items() if applies),
    )


def _facts(finding: Finding) -> Iterator[str]:
    yield headline(finding)
    advice = f"add '{opt_out(finding.details.get('pattern', ''))}'"
    for note in finding.notes:
        if note.endswith(advice):  # the reader has no catalogue
            note = note.rpartition("; ")[0]
        if note:
            yield f"  {note}"


def _exported_lines(
    variant: Variant, finding: Finding, files: Mapping[str, bytes]
) -> dict[str, str]:
    """For each of the user's source lines, where it is in the folder."""
    names = {content: name for name, content in files.items()}
    lines: dict[str, str] = {}
    for stage in sorted(variant.stages, key=lambda stage: stage.name != finding.stage):
        program = stage.program
        name = names[program.text.encode(errors="replace")]
        for number, place in enumerate(program.unit.origins, program.header.count("\n") + 1):
            if place.line:
                lines.setdefault(str(place), f"{name}:{number}")
    return lines


def _without_paths(text: str, variant: Variant, lines: Mapping[str, str]) -> str:
    """Files that are not exported keep their names. The folders are the sender's own business."""
    places = [variant.place, *(code.place for code in variant.check.values())]
    places += [place for stage in variant.stages for place in stage.program.unit.origins]
    files = {place.file for place in places} | {shown(path) for path in variant.sources}
    any_file = "|".join(map(re.escape, sorted(files, key=len, reverse=True)))
    text = re.sub(
        rf"(?<![\w./-])({any_file})(:\d+)?(?!\w)",
        lambda match: lines.get(match[0], Path(match[1]).name + (match[2] or "")),
        text,
    )
    return _FOLDERS.sub(lambda match: "" if os.path.lexists(match[0]) else match[0], text)
