"""The README of an exported folder, for a reader who has never heard of kharness."""

import re
from collections.abc import Iterator
from pathlib import Path

from kharness.catalogue.variant import Variant
from kharness.core.errors import shown
from kharness.core.results import Result, Status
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

    cc *.c -o repro -ldl -lm && ./repro

`./repro NAME` chooses a device by part of its name, or by `cpu` or `gpu`; a GPU is the default.
`KHARNESS_OPENCL` in the environment names the OpenCL library, if that is in no usual place.
`--no-fork` keeps the test in one process, for a debugger.

| Exit status | Meaning |
|---|---|
| 0 | No fault was found. Anything that was not judged is listed |
| 1 | A wrong value, a write outside the outputs, a crash, a hang or a failed build |
| 2 | It cannot run: there is no device, the device lacks something, or a file is missing |
{undecided}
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
_UNDECIDED = """\
| 3 | The output that was rejected is gone, and the new one cannot be judged here |

An output has several right answers, and a condition in Python judges it. The program knows only
what that condition said of the output on the device above, and compares the bits with that.
"""


def readme(variant: Variant, result: Result) -> str:
    """Users' text is all in one indented block, where Markdown reads nothing into it."""
    facts = _without_paths("\n".join(_facts(result)), variant)
    return _TEXT.format(
        opening=_FAILS if result.status is Status.FAIL else _PASSES,
        facts="\n".join(f"    {line}" for line in printable(facts).splitlines()),
        undecided=_UNDECIDED if variant.check else "",
    )


def _facts(result: Result) -> Iterator[str]:
    yield result.id
    yield f"on {result.device} ({result.driver})"
    for finding in result.findings:
        yield headline(finding)
        yield from (f"  {note}" for note in finding.notes)


def _without_paths(text: str, variant: Variant) -> str:
    """Files keep their names. The folders are the sender's own business."""
    places = [variant.place, *(code.place for code in variant.check.values())]
    places += [place for stage in variant.stages for place in stage.program.unit.origins]
    files = {place.file for place in places} | {shown(path) for path in variant.sources}
    for file in sorted(files, key=len, reverse=True):
        text = text.replace(file, Path(file).name)
    return _FOLDERS.sub("", text)
