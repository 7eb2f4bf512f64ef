"""The flags of `run` that decide what runs and what counts as red."""

import signal
from xml.etree import ElementTree

import psutil
import pytest

from gate_support import CASES, fill, is_gone, started, statuses, until
from history import History
from kharness.commands import run_command
from support import ROOT

pytestmark = pytest.mark.needs("gl")

REPORTS = ("--json", "r.json", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")
WRONG, RIGHT = CASES["wrong"], "tags: []"


def test_the_manual_lists_every_flag():
    manual = (ROOT / "docs" / "reference" / "commands.md").read_text()
    flags = [p.secondary_opts or p.opts for p in run_command.command.params if p.name != "paths"]
    assert [flag for names in flags for flag in names if f"`{flag}" not in manual] == []


def test_fail_on_skip_turns_a_skip_red_in_every_report(project, command):
    fill(project, "good", "lacking")
    assert command("run", "k.yaml").exit_code == 0
    done = command("run", "k.yaml", "--fail-on-skip", "--github", *REPORTS[:6])
    assert done.exit_code == project.json("r.json")["exit_code"] == 1
    assert "--fail-on-skip: 1 skipped\n  k/lacking\nFAILED" in done.output
    assert "title=SKIP k/lacking::skipped: the device lacks" in done.output
    assert ElementTree.parse("r.xml").getroot().get("failures") == "1"
    assert (project.folder / "r.md").read_text().startswith("## kharness: FAILED")


def test_skips_alone_are_not_green_in_junit(project, command):
    fill(project, "lacking")
    assert command("run", "k.yaml", "--junit", "r.xml").exit_code == 3
    assert ElementTree.parse("r.xml").getroot().get("errors") == "1"


def test_a_baseline_excuses_only_the_same_failure_and_lists_the_rest(project, command):
    before = {"same": WRONG, "fixed": WRONG, "gone": WRONG, "hidden": WRONG, "breaks": RIGHT}
    before |= {"worse": WRONG, "woken": CASES["lacking"], "erred": CASES["raises"]}
    fill(project, **before)
    command("run", "k.yaml", "--json", "base.json")

    kept = {"same": WRONG, "fixed": RIGHT, "hidden": CASES["lacking"]}
    fill(project, **kept)
    done = command("run", "k.yaml", "--baseline", "base.json", "-x", *REPORTS[:4])
    assert done.exit_code == 0
    for listed in ("1 fixed\n  k/fixed", "skipped now\n  k/hidden", "5 vanished\n  k/gone"):
        assert listed in done.output
    assert "known failure: mismatch" in (project.folder / "r.xml").read_text()
    assert ElementTree.parse("r.xml").getroot().get("failures") == "0"
    assert command("run", "k.yaml", "--baseline", "base.json", "--fail-on-skip").exit_code == 1

    fill(project, **kept, breaks=WRONG, worse=CASES["broken"], woken=WRONG, erred=WRONG, add=WRONG)
    assert command("run", "k.yaml", "--baseline", "base.json", "--json", "r.json").exit_code == 1
    assert project.json("r.json")["baseline"] == {
        "new": ["k/breaks", "k/worse", "k/woken", "k/erred", "k/add"],
        "known": ["k/same"],
        "fixed": ["k/fixed"],
        "skipped": ["k/hidden"],
        "vanished": ["k/gone"],
    }


def test_an_error_is_never_known(project, command):
    fill(project, "good", "raises")
    command("run", "k.yaml", "--json", "base.json")
    done = command("run", "k.yaml", "--baseline", "base.json")
    assert (done.exit_code, "baseline: 1 new, 0 known" in done.output) == (2, True)


def test_last_failed_reruns_failures_on_their_seed_until_they_pass(project, command):
    def rerun(*words):
        done = command("run", "k.yaml", "--last-failed", "--json", "r.json", *words)
        return list(statuses(project.folder / "r.json")), project.json("r.json")["seed"], done

    fill(project, a=RIGHT, b=WRONG, c=WRONG)
    command("run", "k.yaml", "--seed", "7")
    command("run", "k.yaml", "-k", "k/a")
    assert rerun()[:2] == (["k/b", "k/c"], 7)
    assert project.json("r.json")["deselected"] == ["k/a"]
    fill(project, a=RIGHT, b=RIGHT, c=RIGHT)
    assert rerun("-k", "k/b", "--seed", "0")[:2] == (["k/b"], 0)
    assert rerun()[0] == ["k/c"]
    ids, _, done = rerun()
    assert (len(ids), "none failed last time, so all run" in done.output) == (3, True)


def test_last_failures_belong_to_one_folder_and_may_be_damaged(project, command, monkeypatch):
    cache = project.folder / "cache"
    monkeypatch.setenv("KHARNESS_CACHE_DIR", str(cache))
    fill(project, a=RIGHT, b=WRONG)
    command("run", "k.yaml")
    (record,) = cache.glob("last-failed-1/*")
    monkeypatch.chdir("data")
    assert "so all run" in command("run", "../k.yaml", "--last-failed").output
    monkeypatch.chdir("..")
    record.write_text("[1")
    assert "so all run" in command("run", "k.yaml", "--last-failed").output


def test_x_stops_at_the_first_failure(project, command):
    fill(project, "wrong", "good")
    done = command("run", "k.yaml", "-x", "--json", "r.json")
    assert (done.exit_code, statuses(project.folder / "r.json")) == (1, {"k/wrong": "fail"})
    assert "3 not run" in done.output
    assert command("merge", "r.json", "--baseline", "r.json").exit_code == 1


def test_compile_only_builds_and_never_says_pass(project, command):
    fill(project, "wrong", "raises")
    done = command("run", "k.yaml", "--compile-only", "--fail-on-skip", "--json", "r.json")
    assert (done.exit_code, project.json("r.json")["counts"]) == (0, {"skip": 2})
    fill(project, "wrong", "broken")
    assert command("run", "k.yaml", "--compile-only").exit_code == 1


def test_changed_says_what_it_left_out_and_nothing_affected_is_a_success(project, command):
    fill(project, "wrong", "stored")
    History(project.folder).commit("Start", {".gitignore": "r.*\n", "refs/scale.py": "twice = abs"})
    done = command("run", "k.yaml", "--changed", "HEAD", *REPORTS)
    assert (done.exit_code, "nothing is affected" in done.output) == (0, True)
    assert project.json("r.json")["deselected"] == ["k/wrong", "k/stored"]
    assert ElementTree.parse("r.xml").getroot().get("errors") == "0"
    for name in ("r.md", "r.html"):
        assert "nothing is affected" in (project.folder / name).read_text()
    assert command("merge", "r.json").exit_code == 0
    assert command("run", "k.yaml", "--changed", "no-such-revision").exit_code == 2


def test_changed_runs_what_is_affected(project, command):
    fill(project, "wrong", other="source: other.comp")
    shader = (project.folder / "scale.comp").read_text()
    history = History(project.folder)
    history.commit("Start", {"other.comp": shader, "refs/scale.py": "twice = lambda x: 2 * x"})
    history.commit("Touch", {"other.comp": shader + "\n"})
    done = command("run", "k.yaml", "--changed", "HEAD~1")
    assert done.exit_code == 0
    assert "1 of 2 variants are affected by changes since HEAD~1; left out: k/wrong" in done.output


@pytest.mark.parametrize(
    "words",
    [
        ["missing.yaml"],
        ["k.yaml", "-k", "nothing-has-this"],
        ["k.yaml", "--set", "N"],
        ["k.yaml", "--seed", "seven"],
        ["k.yaml", "--no-such-flag"],
        ["k.yaml", "--shard", "4/3"],
        ["k.yaml", "--baseline", "missing.json"],
        ["k.yaml", "--scheduler", ""],
        ["k.yaml", "--scheduler", "tcp://127.0.0.1:port"],
        [],
    ],
)
def test_no_earlier_report_survives_bad_input(project, command, words):
    fill(project, "good")
    earlier = [project.write(name, "green") for name in REPORTS[1::2]]
    assert command("run", *words, *REPORTS).exit_code == 2
    assert not any(file.exists() for file in earlier)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--junit", "scale.comp/r.xml"], "Not a directory"),
        (["--junit", "x" * 300], "File name too long"),
        (["--json", "r", "--junit", "r"], "--json names it too"),
        (["--json", "scale.comp"], "named like a catalogue or a source"),
        (["--json", "base.json", "--baseline", "base.json"], "also an input"),
    ],
)
def test_an_unusable_report_path_is_refused_before_the_run(project, command, words, cause):
    fill(project, "good")
    inputs = [project.write("base.json", "{}"), project.folder / "scale.comp"]
    done = command("run", "k.yaml", *words)
    assert (done.exit_code, cause in done.output, "passed" in done.output) == (2, True, False)
    assert all(file.exists() for file in inputs)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_reports_what_finished_and_leaves_no_worker(project, number):
    fill(project, "good", "waits")
    marker = project.folder / "marker"
    words = ("run", "k.yaml", "-j", "1", *REPORTS)
    with started(project, *words, env={"HANG_MARKER": str(marker)}) as process:
        until(marker.exists, process)
        workers = psutil.Process(process.pid).children(recursive=True)
        until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_SLEEPING)
        process.send_signal(number)
        output, _ = process.communicate(timeout=180)
    assert (process.returncode, "INTERRUPTED: 3 passed, 1 not run" in output) == (130, True)
    assert workers and all(map(is_gone, workers))
    assert (project.json("r.json")["interrupted"], project.json("r.json")["exit_code"]) == (
        True,
        130,
    )
    assert "interrupted" in ElementTree.parse(project.folder / "r.xml").find(".//error").text
    for name in ("r.md", "r.html"):
        assert "interrupted" in (project.folder / name).read_text().lower()
    assert not list(project.folder.glob(".r.*"))


def test_an_interruption_before_the_first_variant_is_reported_too(project, command, monkeypatch):
    def interrupt(query):
        raise KeyboardInterrupt

    monkeypatch.setattr("kharness.commands.run_command.select", interrupt)
    assert command("run", "k.yaml", *REPORTS).exit_code == 130
    assert command("merge", "r.json").exit_code == 130
