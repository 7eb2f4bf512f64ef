"""Every faulty kernel is caught with the right kind of finding, and no correct twin is flagged.

A case sweeps `fault`, and its tags say what the fault must be reported as: `kind:...` and, for a
pipeline, `stage:...`; `pattern:...` is the data or the check that must show it.
`sanitize` marks what needs `--sanitize`, and `slow` a crash or a hang.
`diagnoses.toml` has all that each fault is told.
"""

import json
import tomllib
from pathlib import Path

import pytest
import yaml

from kharness import Kind
from kharness.catalogue.settings import parse_setting
from kharness.core.options import Options
from kharness.report.json_file import result_to_json
from support import ROOT, kharness, remote_results

GALLERY = Path(__file__).parent
TAGS = {
    f"{file.stem}/{case['name']}": case.get("tags") or catalogue["tags"]
    for file in sorted(GALLERY.glob("*.yaml"))
    for catalogue in [yaml.safe_load(file.read_text())]
    for case in catalogue["cases"]
}
DIAGNOSES = tomllib.loads((GALLERY / "diagnoses.toml").read_text())
FATAL = [GALLERY / "fatal.yaml"]
SANITIZED = sorted(GALLERY.glob("*sanitize.yaml"))
ORDINARY = [file for file in sorted(GALLERY.glob("*.yaml")) if file not in FATAL + SANITIZED]
KINDS = set(Kind) - {Kind.ERROR, Kind.INVALID_ACCESS}

pytestmark = pytest.mark.needs("gl", "oclgrind", "vulkan", "vk-layer")


def tagged(case, key):
    return next((tag.partition(":")[2] for tag in TAGS[case] if tag.startswith(f"{key}:")), None)


def run(folder, *arguments):
    report = folder / "report.json"
    report.unlink(missing_ok=True)
    done = kharness("run", *arguments, "--json", report, env={"KHARNESS_CACHE_DIR": str(folder)})
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return json.loads(report.read_text())["results"]


def run_gallery(folder, *options):
    return [
        *run(folder, *ORDINARY, *options),
        *run(folder, *FATAL, "--timeout", "4", *options),
        *run(folder, *SANITIZED, "--sanitize", *options),
    ]


def verdicts(results):
    return {r["id"]: (r["status"], {f["kind"] for f in r["findings"]}) for r in results}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the program cache, which starts empty."""
    return tmp_path_factory.mktemp("gallery")


@pytest.fixture(scope="module")
def results(folder):
    return run_gallery(folder)


@pytest.mark.parametrize("case", TAGS)
def test_the_fault_is_caught_with_its_kind(results, case):
    (faulty,) = [r for r in results if r["case"] == case and r["params"]["fault"]]
    assert faulty["status"] == "fail"
    first = faulty["findings"][0]
    assert (first["kind"], first["stage"]) == (tagged(case, "kind"), tagged(case, "stage"))
    if pattern := tagged(case, "pattern"):
        assert first["pattern"].split()[0] == pattern


@pytest.mark.parametrize("case", TAGS)
def test_the_fault_is_told_what_the_table_says_and_no_more(results, case):
    (faulty,) = [r for r in results if r["case"] == case and r["params"]["fault"]]
    findings = faulty["findings"]
    assert not any("stopped early" in note for finding in findings for note in finding["notes"])
    clues = [clue for finding in findings for clue in finding["diagnosis"]]
    told = [clue.replace(f"{GALLERY.relative_to(ROOT)}/", "") for clue in clues]
    file, name = case.split("/")
    expected = DIAGNOSES[file][name]
    if not any(map(is_sanitizers, told)):  # only the first few groups of a run get those
        expected = [clue for clue in expected if not is_sanitizers(clue)]
    assert told == expected


def is_sanitizers(clue):
    return clue.startswith("the sanitizer reports")


@pytest.mark.parametrize("case", TAGS)
def test_the_twin_passes(results, case):
    twins = [r for r in results if r["case"] == case and not r["params"]["fault"]]
    assert twins
    for twin in twins:
        assert (twin["status"], twin["findings"], twin["warnings"]) == ("pass", [], [])


def test_every_kind_has_a_fault():
    assert {tagged(case, "kind") for case in TAGS} == KINDS


@pytest.fixture
def known(results, tmp_path):
    """A baseline, which changes no status, and spares later runs the second opinions."""
    file = tmp_path / "baseline.json"
    file.write_text(json.dumps({"version": 1, "results": results}))
    return "--baseline", file


def test_a_warm_cache_gives_the_same_verdicts(results, folder, known):
    assert any(folder.rglob("*.bin"))
    again = run_gallery(folder, *known)
    assert not any("second_opinions" in f for result in again for f in result["findings"])
    assert verdicts(again) == verdicts(results)


def test_single_uncached_builds_give_the_same_verdicts(results, tmp_path, known):
    assert verdicts(run_gallery(tmp_path, "--no-batch", "--no-cache", *known)) == verdicts(results)
    assert not any(tmp_path.rglob("*.bin"))


def test_a_remote_device_gives_the_same_verdicts_and_findings(results, project, remote):
    def facts(result):
        found = [(f["kind"], f["tensor"], f["stage"], f.get("pattern")) for f in result["findings"]]
        return result["status"], found, list(result["warnings"])

    groups = [
        [one for file in files for one in project.variants(file) if one.backend == "opencl"]
        for files in (ORDINARY, FATAL)
    ]
    there = list(map(result_to_json, remote_results(remote, groups, timeout=4)))
    here = {result["id"]: facts(result) for result in results}
    assert len(there) > 150
    assert {one["id"]: facts(one) for one in there} == {one["id"]: here[one["id"]] for one in there}


@pytest.mark.parametrize(
    ("case", "setting"),
    [
        ("tail_columns_wrong", "W=12"),
        ("later_batches_wrong", "N=1"),
        ("pitch_ignored", "border=0"),
        ("padding_dilated", "dilation=1"),
        ("padding_dilated", "pad=0"),
    ],
)
def test_a_fault_that_is_not_reached_is_not_reported(project, case, setting):
    settings = dict([parse_setting(setting)])
    variants = project.variants(GALLERY / "shapes.yaml", patterns=[case], settings=settings)
    results = project.runner.results(variants, Options())
    assert [result.status for result in results] == ["pass", "pass"]
