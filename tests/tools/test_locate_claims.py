"""`locate` claims no more than it has seen. The results here are scripted, and no kernel runs."""

import io
import math
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from rich.console import Console

from kharness.catalogue.selection import Query, select
from kharness.commands import explain_command, locating
from kharness.core.errors import Place
from kharness.core.options import Options
from kharness.core.results import Finding, Kind, Proposal, Result, Run, Status, Suspect
from kharness.execution.jobs import out_of_reach
from kharness.execution.runner import Runner
from kharness.report.text import explanation
from kharness.tools.locate.effects import Effect
from kharness.tools.locate.files import diff_of, runs_on
from kharness.tools.locate.locator import Locating, Location, Locator
from kharness.tools.locate.report import doubts, print_locating
from kharness.tools.locate.search import Field, Halted, Search, Tried
from kharness.tools.locate.subject import subject_of
from kharness.tools.locate.suggestion import Suggestion, Vetting
from kharness.tools.mutate.mutants import Change, Mutant
from kharness.tools.shrink.reducer import Reducer

CATALOGUE = """
version: 2
backend: opencl
source: k.cl
kernel: k
params: {W: [40, 48]}
tensors: {dst: {shape: [W], dtype: float32, role: output}}
global: [W]
expect: {dst: "0"}
cases: [{name: c, domain: {W: {min: 1, max: 5000}}}]
"""
PASS, FAIL, SKIP, ERROR = Status.PASS, Status.FAIL, Status.SKIP, Status.ERROR
FAILED = Result("c[M=0]", FAIL, {}, "c", Place("c.yaml"))
SUSPECT = Suspect("k.cl", 2, 0.8, "wrong;", "an edit here makes the variant pass")


def mending(line="wrong;"):
    return Mutant("value", (Change(Place("k.cl", 2), line, line.replace("wrong", "mended")),))


class Scripted:
    """A scheduler whose `status` is a function of W and of whether the source is edited."""

    size = 1

    def __init__(self, status):
        self.status = status

    def run(self, jobs):
        for job in jobs:
            for index, variant in job.variants:
                is_edited = "mended" in variant.stages[0].program.unit.text
                status = self.status(variant.params["W"], is_edited)
                if status is None:
                    yield index, out_of_reach(variant, job.options, None, "link lost")
                    continue
                kind = {FAIL: Kind.MISMATCH, ERROR: Kind.ERROR}.get(status)
                findings = (Finding(kind, "scripted"),) if kind else ()
                named = (variant.id, status, variant.params, variant.case, Place("c.yaml"))
                yield index, Result(*named, findings=findings)


@pytest.fixture
def selection(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write("k.cl", "__kernel void k(__global float *dst) {\nwrong;\n}\n")
    return select(Query([project.write("c.yaml", CATALOGUE)]))


def shrunk(selection, status, ran=2):
    """The runner, the run of the first `ran` variants, and the subject."""
    runner, unasked = Runner(Scripted(status)), lambda result: False
    run = runner.run(selection, Options(), asks_again=unasked)
    run = replace(run, results=run.results[:ran])
    reducer = Reducer(runner, Options(), asks_again=unasked)
    return runner, run, subject_of(run.results, selection, run, reducer)


def vetted(selection, status, ran=2):
    runner, run, subject = shrunk(selection, status, ran)
    before = {result.id: result.status for result in run.results}
    vetting = Vetting(selection, before, runner, Options(), math.inf, lambda: None)
    return vetting.suggestion(mending(), subject)


def printed(found):
    console = Console(file=io.StringIO())
    print_locating(console, found, 5, 0)
    return console.file.getvalue()


def test_a_suggestion_must_mend_the_smallest_failure(selection):
    assert vetted(selection, lambda w, edited: PASS if w < 21 or edited else FAIL)
    assert not vetted(selection, lambda w, edited: PASS if w < 21 or (edited and w > 21) else FAIL)


def test_a_variant_that_has_not_run_and_skips_costs_no_suggestion(selection):
    found = vetted(selection, lambda w, edited: SKIP if w == 48 else PASS if edited else FAIL, 1)
    assert found.proposal.passed == 1


def test_an_error_is_no_evidence(selection):
    with pytest.raises(Halted, match="could not be judged"):
        vetted(selection, lambda w, edited: ERROR if edited else FAIL)
    *_, subject = shrunk(selection, lambda w, edited: FAIL)
    search = Search(subject, Runner(Scripted(lambda w, edited: ERROR)), Options(), lambda: None)
    search.cross_check([cure := Tried(mending(), Effect(1, 0, passes=True))], math.inf)
    assert cure.agreement is None
    with pytest.raises(Halted, match="could not be judged"):
        next(search.rounds(None, 1, math.inf))


def test_a_lost_link_is_told_and_changes_no_verdict(selection, capsys):
    _, run, _ = shrunk(selection, lambda w, edited: FAIL)
    lost = Runner(Scripted(lambda w, edited: None))
    assert locating.with_suspects(run, selection, lost, Options()) == run
    assert "link lost" in capsys.readouterr().err


def test_a_halt_is_told_beside_a_suspect():
    location = Location(FAILED, FAILED, frozenset(), (SUSPECT,), halted="link lost")
    found = Locating(Run((FAILED,), 1), (location,), (), False)
    assert list(doubts(found)) == ["--locate: c: the search stopped: link lost"]


@pytest.mark.parametrize(("seconds", "is_told"), [(0, True), (1e6, False)])
def test_a_search_that_runs_out_of_time_says_so(selection, project, monkeypatch, seconds, is_told):
    project.write("k.cl", "__kernel void k(__global float *dst) {\ndst[0] = 1;\n}\n")
    selection = select(Query([project.folder / "c.yaml"]))
    runner, run, subject = shrunk(selection, lambda w, edited: FAIL)
    rounds = Search.rounds
    monkeypatch.setattr(Search, "_control", lambda *given: (subject.result, True))
    monkeypatch.setattr(
        Search, "rounds", lambda *given: rounds(*given[:-1], time.monotonic() + seconds)
    )
    found = Locator(selection, runner, Options()).locate(run)
    assert ("the time ran out after 0 of the usual" in printed(found)) is is_told
    assert bool(found.locations[0].halted) is is_told


@pytest.mark.parametrize(("broken", "line"), [(5, 2), (0, 3)])
def test_a_line_whose_removal_only_breaks_right_elements_is_tried_again(broken, line):
    def edits(number):
        change = Change(Place("k.cl", number), "x = min(x, H);", ";")
        return [Mutant("statement", (change,)), Mutant("value", (change,))]

    found = {Place("k.cl", number): edits(number) for number in (2, 3)}
    search = Search(None, None, Options(), lambda: None)
    search.attempts.update(found.keys())
    search.tried = [
        Tried(edits(2)[0], Effect(10, 10, broken=broken)),
        Tried(edits(3)[0], Effect(10, 10, changed=10, broken=10)),
    ]
    [chosen] = search._next(Field(found, dict.fromkeys(found, 1)), 1)
    assert chosen.place.line == line


def test_a_cure_that_adds_one_yields_to_a_later_repair(selection, monkeypatch):
    offset, repair = mending(), replace(mending("wrong ;"), kind="comparison")

    def rounds(search, *given):
        for cure in (offset, repair):
            search.tried.append(Tried(cure, Effect(1, 0, passes=True), agreement=1))
            yield

    good = vetted(selection, lambda w, edited: PASS if edited else FAIL)
    monkeypatch.setattr(Search, "rounds", rounds)
    runner, run, _ = shrunk(selection, lambda w, edited: PASS if edited else FAIL)
    monkeypatch.setattr(Vetting, "suggestion", lambda _, cure, subject: replace(good, mutant=cure))
    [location] = Locator(selection, runner, Options()).locate(run).locations
    assert location.suggestion.mutant == repair


def test_explain_stops_at_ctrl_c(selection, monkeypatch):
    found = SimpleNamespace(result=FAILED)
    monkeypatch.setattr(explain_command, "first_failing", lambda *given: (0, None))
    monkeypatch.setattr(explain_command, "explain", lambda *given: found)
    monkeypatch.setattr(explain_command, "with_opinions", lambda *given: found)
    monkeypatch.setattr(explain_command, "with_suspects", lambda *_: Run((), 1, interrupted=True))
    done = CliRunner().invoke(explain_command.command, ["c.yaml", "--locate"])
    assert done.output.strip() == "Aborted!"


def test_evidence_about_another_variant_names_it():
    other = replace(FAILED, id="c[M=1]")
    location = Location(FAILED, FAILED, frozenset({FAILED.id, other.id}), (SUSPECT,))
    own, alike = Locating(Run((FAILED, other), 2), (location,), (), False).annotated.results
    assert own.suspects == (SUSPECT,)
    assert alike.suspects[0].evidence.startswith("in c[M=0], an edit")


@pytest.mark.parametrize(
    "text", ["a\nwrong;\nb\n", "a\r\nwrong;\r\nb\r\n", "a\n\twrong;\nb\n", "a\nwrong;"]
)
def test_the_printed_diff_applies(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.cl").write_bytes(text.encode())
    mutant = mending(text.splitlines()[1])
    suggestion = Suggestion(mutant, frozenset(), Proposal((), (), 1, 0, 0))
    location = Location(FAILED, FAILED, frozenset(), (SUSPECT,), suggestion)
    assert diff_of(mutant) in printed(Locating(Run((FAILED,), 1), (location,), (), False))
    subprocess.run(["git", "apply", "-p0"], input=diff_of(mutant).encode(), check=True)
    assert Path("k.cl").read_bytes() == text.replace("wrong", "mended").encode()


def test_a_line_in_a_string_gets_no_diff(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.cl").write_text('s =\n"wrong;"\n"and the rest;";\n')
    assert diff_of(mending()) is None
    assert not runs_on(Place("k.cl", 2), "wrong;")
    assert runs_on(Place("k.cl", 2), "wrong;and the rest;")


def test_every_report_gives_the_terms_of_a_suggestion():
    suspect = replace(SUSPECT, suggestion=Proposal(("a\f\fb",), ("c",), 2, 1, 3))
    lines = [line.strip(" ") for _, line in explanation(replace(FAILED, suspects=(suspect,)))]
    assert "suggestion, not applied: it passes 2 selected variants, and 1 fuzzed variant" in lines
    assert {"other cases still fail in 3 variants", "-a\f\fb", "+c"} <= set(lines)


def test_a_run_that_time_cut_short_is_not_called_free_of_failures():
    run = Run((replace(FAILED, status=PASS),), selected=300)
    assert "the time ran out" in printed(Locating(run, (), (), False))
