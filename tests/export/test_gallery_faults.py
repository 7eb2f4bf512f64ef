"""The gallery's faults fail when exported, and their twins pass."""

import re

import pytest
import yaml

from export_support import GALLERY, edited, gallery_pair, recorded, run
from kharness.core.options import ExportRequest, Options
from kharness.tools.export.exporter import export, record
from support import ROOT

# What the program must print for each kind of fault.
SIGNS = {
    "mismatch": "wrong in|rejected by the check",
    "unwritten": "wrong in|changed with the poison|left holding poison",
    "stray-write": "written to (?!the input)",
    "input-modified": "written to the input",
    "stray-read": "wrong in|changed with the poison|left holding poison",
    "crash": "FAIL: crash: ",
    "build-error": "undeclared identifier.*FAIL: kernel.cl does not build",
}
FAULTS = {
    f"{file.stem}/{case['name']}": kind
    for file in sorted(GALLERY.glob("*.yaml"))
    for catalogue in [yaml.safe_load(file.read_text())]
    for case in catalogue["cases"]
    if case.get("backend", catalogue.get("backend")) == "opencl"
    for kind in SIGNS
    if f"kind:{kind}" in (case.get("tags") or catalogue["tags"])
}
# These leave every value right on a real device.
SANITIZED = {
    "sanitize/discarded_read": "Invalid read of size 4 at global memory",
    "sanitize/local_overrun": "Invalid write of size 4 at local memory",
    "sanitize/barrier_missing": "data race at local memory",
}


def test_the_gallery_has_every_kind_to_export():
    assert set(FAULTS.values()) == set(SIGNS)


@pytest.mark.parametrize("case", [case for case in FAULTS if case not in SANITIZED])
def test_a_gallery_fault_fails_when_exported_and_its_twin_passes(runner, programs, case):
    faulty, twin = gallery_pair(case)
    made = export(faulty, runner, Options())
    code, text = programs.run(made.files)
    assert code == 1, text
    assert re.search(SIGNS[FAULTS[case]], text, re.DOTALL), text
    assert str(ROOT).encode() not in b"".join(made.files.values())
    # The twin gets the data that breaks the fault.
    probe = made.result.findings[0].details.get("pattern", "mixed")
    code, text = programs.run(recorded(twin, runner, probe, may_launch=True))
    assert code == 0, text
    assert f"on '{probe}' data" in text
    assert "every value is right" in text


@pytest.mark.needs("oclgrind")
@pytest.mark.parametrize("case", SANITIZED)
def test_a_fault_that_only_the_sanitizer_finds_fails_under_it(runner, programs, case):
    is_unasked = "local memory" in SANITIZED[case]
    made = export(gallery_pair(case)[0], runner, Options(sanitize=not is_unasked))
    assert "oclgrind ./repro" in made.files["README.md"].decode()
    folder = programs.build(made.files)
    code, text = run(folder, under=["oclgrind"])
    assert (code, SANITIZED[case] in text.splitlines()[-1]) == (1, True), text
    if case in FAULTS:
        assert run(folder)[0] == 3
    (folder / "kernel.cl").write_bytes(edited(made.files, "#define FAULT", "//")["kernel.cl"])
    assert run(folder, under=["oclgrind"])[0] == 0


@pytest.mark.needs("oclgrind")
@pytest.mark.parametrize(("known", "code"), [("Uninitialized value", 1), ("uninitialised x", 3)])
def test_only_a_known_report_of_the_sanitizer_is_a_failure(runner, programs, known, code):
    variant = gallery_pair("sanitize/accumulator_uninitialised")[0]
    request = ExportRequest("mixed", may_launch=False, sanitizer_reports=("other", known))
    files = record(variant, runner, Options(batch=False, cache=False), request).exported
    assert run(programs.build(files), under=["oclgrind"])[0] == code


@pytest.mark.parametrize("case", [case for case in FAULTS if case in SANITIZED])
def test_the_twin_of_such_a_fault_passes(runner, programs, case):
    assert programs.run(recorded(gallery_pair(case)[1], runner))[0] == 0


@pytest.mark.parametrize("case", ["checked/top_starts_too_high", "images/lanes_reversed"])
def test_a_remote_device_gives_the_same_program(runner, case):
    variant = gallery_pair(case)[0]
    here, there = (export(variant, runner, Options(remote=one)).files for one in (None, "local"))
    assert "main.c" in here
    assert here == there


def test_a_hang_fails(runner, programs):
    variant = gallery_pair("fatal/endless_loop")[0]
    code, text = programs.run(recorded(variant, runner, timeout=0.1))
    assert (code, "FAIL: hang: the kernel did not finish" in text) == (1, True)
