"""The pytest plugin and the Python API."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import kharness
from gate_support import CASES, VERDICTS, fill, outcomes

pytestmark = pytest.mark.needs("gl")

# Logs the ids of each call of the runner.
SPY = """
import json
from kharness.execution.runner import Runner

real = Runner.run

def spy(self, selection, *rest, **named):
    with open("calls", "a") as calls:
        print(json.dumps([choice.id for choice in selection.choices]), file=calls)
    return real(self, selection, *rest, **named)

Runner.run = spy
"""


def python(project, *words):
    return subprocess.run(
        [sys.executable, *words], cwd=project.folder, capture_output=True, text=True, check=False
    )


def pytest_in(project, *words):
    project.write("conftest.py", SPY)
    done = python(project, "-m", "pytest", "--kharness", "--kharness-jobs=1", *words)
    log = project.folder / "calls"
    return done, list(map(json.loads, log.read_text().splitlines() if log.exists() else ()))


def test_the_plugin_gives_the_plain_verdicts_and_diagnosis_from_one_batch(plain, project):
    fill(project).write("mkdocs.yml", "site_name: not a catalogue")
    done, calls = pytest_in(project, "--junitxml=r.xml")
    assert (done.returncode, calls) == (1, [list(VERDICTS)]), done.stdout
    tests = ElementTree.parse(project.folder / "r.xml").iter("testcase")
    found = {f"k/{test.get('name')}": [c for c in test if c.tag != "properties"] for test in tests}
    tags = {"skip": "pytest.skip", "xfail": "pytest.xfail", "error": "error"}
    for result in kharness.read_results(plain.folder / "plain.json").results:
        marks = [mark.get("type", mark.tag) for mark in found[result.id]]
        assert marks == ([] if result.status == "pass" else [tags.get(result.status, "failure")])
        if result.status.is_red:
            assert found[result.id][0].text == kharness.describe(result)


def test_only_selected_variants_run_and_x_stops(project):
    fill(project, "good", "wrong", "broken")
    done, calls = pytest_in(project, "-x", "-k", "[N:2] or wrong or broken")
    assert "1 failed, 1 passed, 2 deselected" in done.stdout
    assert calls == [["k/good[N=2]", "k/wrong", "k/broken"]]


def test_under_xdist_each_variant_runs_once_and_in_batches(project):
    fill(project, "wrong", many="params: {N: {min: 1, max: 40}}")
    done, calls = pytest_in(project, "-n", "2")
    assert "1 failed, 40 passed" in done.stdout
    assert sorted(id for call in calls for id in call) == sorted(
        kharness.variant_ids(project.folder / "k.yaml")
    )
    assert max(map(len, calls)) > 2


def test_skips_alone_are_not_green_in_pytest(project):
    fill(project, "good", "lacking")
    assert pytest_in(project, "k.yaml::lacking")[0].returncode == 5
    assert "1 failed, 3 passed" in pytest_in(project, "--kharness-fail-on-skip")[0].stdout


def test_a_wrong_catalogue_is_a_collection_error_without_a_traceback(project):
    fill(project, typo="globl: [N]")
    done, _ = pytest_in(project)
    assert (done.returncode, "k.yaml:13: unknown key 'globl'" in done.stdout) == (2, True)
    assert "InputError" not in done.stdout


def test_the_plugin_costs_nothing_unless_asked_for(project):
    fill(project, "wrong").write(
        "test_own.py",
        """
        import sys

        def test_modules():
            ours = {name for name in sys.modules if name.startswith("kharness")}
            assert ours == {"kharness", "kharness.pytest_plugin"}
        """,
    )
    done = python(project, "-m", "pytest")
    assert (done.returncode, "collected 1 item" in done.stdout) == (0, True), done.stdout


def test_a_plain_run_imports_nothing_optional(project):
    fill(project, "stored")
    done = python(project, "-X", "importtime", "-m", "kharness", "run", "k.yaml", "-j", "1")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    optional = {"distributed", "jinja2", "pytest", "xml.etree", "kharness.report.json_reader"}
    assert (done.returncode, "kharness.execution.runner" in loaded, loaded & optional) == (
        0,
        True,
        set(),
    )


def test_the_api_gives_the_plain_results(plain, monkeypatch):
    monkeypatch.chdir(plain.folder)
    run = kharness.run("k.yaml", k=["good", "wrong"], jobs=1)
    found, whole = json.loads(kharness.render(run, "json")), outcomes(plain.json("plain.json"))
    assert outcomes(found) == {id: whole[id] for id in list(VERDICTS)[:4]}
    assert (run.ok, run.exit_code) == (False, kharness.Exit.FAILED)
    assert kharness.describe(run.results[3]).startswith("FAIL k/wrong\n  mismatch: ")


def test_the_api_selects_as_the_command_line_does_and_refuses_bad_input(project):
    path = fill(project, good=CASES["good"]).folder / "k.yaml"
    assert kharness.variant_ids(path, params={"N": range(8, 10)}) == ["k/good[N=8]", "k/good[N=9]"]
    assert kharness.variant_ids(path, k="N=2") == ["k/good[N=2]"]
    for arguments in ({"k": "nothing"}, {"params": {"N": []}}, {"jobs": 0}, {"params": {"M": 1}}):
        with pytest.raises(kharness.InputError):
            kharness.run(path, **arguments)
    assert all(getattr(kharness, name) for name in dir(kharness))
    assert not hasattr(kharness, "Runner")
