"""Second opinions and checked clues, on real kernels; their bounds, on a scripted runner."""

from dataclasses import replace
from pathlib import Path

import pytest

from kharness.catalogue.selection import Query, select
from kharness.core.options import Options
from kharness.core.results import Finding, Kind, Status
from kharness.execution import opinions
from kharness.execution.jobs import result_for
from kharness.judge import diagnosis
from kharness.report.grouping import group_failures
from kharness.tools.explain.explanation import explain, with_opinions

pytestmark = pytest.mark.needs("oclgrind")

CATALOGUE = Path(__file__).parent / "kernels.yaml"
SOURCE = "tests/diagnosis/kernels.cl"
MISMATCH = Finding(Kind.MISMATCH, "wrong", "dst", details={"pattern": "mixed"})
UNWRITTEN = replace(MISMATCH, kind=Kind.UNWRITTEN)
STRAY = replace(MISMATCH, kind=Kind.STRAY_READ)
HANG = Finding(Kind.TIMEOUT, "did not finish", details={"during": "launch"})


def clues(result):
    return [clue for finding in result.findings for clue in finding.diagnosis]


@pytest.fixture(scope="module")
def run(runner):
    return runner.run(select(Query([CATALOGUE])), Options(evidence="failures"))


@pytest.fixture(scope="module")
def shown(run):
    """The example of each case's failures."""
    examples = (group.example for group in group_failures(run.results))
    return {example.case.removeprefix("kernels/"): example for example in examples}


@pytest.mark.parametrize(
    ("case", "clue"),
    [
        ("blocks_of_8", "only the last column (W % 8)"),
        ("narrow_domain", "only the last column"),
        ("last_column_lost", "only the last column"),
        ("stops_at_eight", "only the last column"),
        ("narrow_path", "only the last column"),
    ],
)
def test_a_remainder_is_named_only_if_another_size_bears_it_out(shown, case, clue):
    assert clues(shown[case]) == [clue]


def test_a_remainder_that_is_borne_out_is_named_in_the_whole_group(run):
    assert [clues(result) for result in run.results if result.case == "kernels/blocks_of_4"] == [
        ["only the last column (W % 4)"],
        ["only the last 2 columns (W % 4)"],
        [],
    ]


def test_a_store_that_the_optimiser_removes_leads_the_example_alone(run, shown):
    example = shown["modulo_zero"]
    assert clues(example)[0].startswith("passes with optimisation off, so the optimiser removes")
    assert example.findings[0].details["second_opinions"] == clues(example)[:1]
    [other] = [r for r in run.results if r.case == example.case and r is not example]
    assert clues(other) == ["no element changed"]


def test_a_warning_is_shown_for_its_own_kernel_alone(shown):
    warned = {case for case, result in shown.items() if "compiler warns" in str(clues(result))}
    assert warned == {"start_out_of_range"}
    start = f"the compiler warns at {SOURCE}:26: implicit conversion of out of range value"
    assert any(clue.startswith(start) for clue in clues(shown["start_out_of_range"]))


def test_the_sanitizer_names_the_line_of_a_crash(shown):
    assert shown["misaligned"].kinds == {Kind.CRASH}
    assert clues(shown["misaligned"])[0].startswith(f"the sanitizer reports at {SOURCE}:32: ")
    assert "not aligned" in clues(shown["misaligned"])[0]


def test_the_sanitizer_names_the_line_and_the_tensor_of_a_stray_read(shown):
    assert clues(shown["reads_past_the_end"])[0] == (
        f"the sanitizer reports at {SOURCE}:36: Invalid read of size 4 at global memory, "
        "at offset 216 of 'src', which has 216 bytes"
    )


def test_a_fault_that_also_shows_when_dense_is_not_blamed_on_padding(shown):
    assert clues(shown["padded"]) == ["2 times too large"]


def test_a_stage_is_blamed_only_once_those_before_it_are_checked(shown):
    [unchecked], [checked] = (shown[f"{way}_stage"].findings for way in ("unchecked", "checked"))
    assert (unchecked.stage, checked.stage) == (None, "second")
    assert unchecked.notes[-1].startswith("stage 'first' or 'second' is at fault")
    assert "'between'" in unchecked.notes[-1]


def test_a_stage_that_stores_nothing_may_have_been_told_to(shown):
    [finding] = shown["starved_stage"].findings
    assert (finding.kind, finding.stage) == (Kind.UNWRITTEN, None)
    assert finding.notes[-1].startswith("stage 'first' or 'second' is at fault")


def test_a_failure_with_gaps_keeps_the_clues_of_its_values(shown):
    factor, gaps = clues(shown["doubles_with_gaps"])
    assert factor == "2 times too large"
    assert "may be ignored" in gaps


def test_stated_data_is_never_changed_to_check_a_clue(shown):
    [finding] = shown["stated_table"].findings
    assert finding.kind is Kind.MISMATCH
    assert not any("no diagnosis" in note for note in finding.notes)
    assert not any("holds src" in clue for clue in finding.diagnosis)


def test_a_crash_on_the_data_that_checks_a_clue_leaves_the_finding_standing(shown):
    [finding] = shown["needs_distinct_values"].findings
    assert (finding.kind, finding.tensor, finding.diagnosis) == (Kind.MISMATCH, "dst", ())
    assert any("there is no diagnosis" in note for note in finding.notes)


def test_a_report_on_the_data_that_checks_a_clue_is_no_finding(runner):
    selection = select(Query([CATALOGUE], ["needs_distinct_values"]))
    [result] = runner.run(selection, Options(sanitize=True)).results
    assert result.kinds == {Kind.MISMATCH}


def test_explain_says_what_run_does(runner, shown):
    [choice] = select(Query([CATALOGUE], ["blocks_of_8"])).choices
    alone = explain(choice.variant(), runner, Options())
    found = with_opinions(alone, choice, runner, Options())
    assert clues(found.result) == clues(shown["blocks_of_8"])


def test_a_fault_in_diagnosis_leaves_the_finding_standing(shown, monkeypatch):
    def broken(faults):
        yield "a first clue"
        raise MemoryError("none left")

    result = shown["padded"]
    before = replace(result.findings[0], diagnosis=())
    monkeypatch.setattr(diagnosis, "clues", broken)
    after = diagnosis.diagnosed(before, result.evidence, {}, {}, launch=None)
    assert after.notes[-1] == "diagnosis stopped early: MemoryError: none left"
    assert replace(after, notes=before.notes) == replace(before, diagnosis=("a first clue",))


def test_a_variant_that_outlasts_its_patience_is_skipped(run_kernel):
    source = "kernel void k(global float *src, global volatile float *dst) { for (;;) dst[0] = 1; }"
    [result] = run_kernel(source, patience=0.3)
    assert (result.status, result.findings) == (Status.SKIP, ())


class Script:
    """Failures of one variant that are made up, and reruns that all end in one way."""

    def __init__(self, finding, groups=1, members=1, **fields):
        [choice] = select(Query([CATALOGUE], ["last_column_lost"])).choices
        failure = result_for(choice.variant(), Status.FAIL, None, findings=(finding,), **fields)
        self.choices = [choice] * (groups * members)
        self.failures = {
            n: replace(failure, id=str(n), case=str(n % groups)) for n in range(groups * members)
        }
        self.asked = []

    def heard(self, status, *findings, seconds=900, **options):
        def stream(variants, options):
            for index, variant in enumerate(variants):
                self.asked.append(options)
                yield index, result_for(variant, status, None, findings=findings)

        found = opinions.with_opinions(
            self.failures, self.choices, Options(**options), stream, seconds
        )
        return [found[index] for index in self.failures]


def test_each_group_is_asked_about_once_and_keeps_its_verdict():
    script = Script(MISMATCH, groups=2, members=20)
    results = script.heard(Status.PASS)
    assert [options.optimise for options in script.asked] == [False, False]
    assert [bool(clues(result)) for result in results] == [True] * 2 + [False] * 38
    verdicts = {(r.status, *((f.kind, f.tensor, f.message) for f in r.findings)) for r in results}
    assert verdicts == {(Status.FAIL, (Kind.MISMATCH, "dst", "wrong"))}


@pytest.mark.parametrize(("finding", "most"), [(MISMATCH, 8), (STRAY, 4)])
def test_reruns_are_bounded_in_number_and_time(finding, most):
    script = Script(finding, groups=30)
    script.heard(Status.SKIP)
    assert [options.patience for options in script.asked] == [600] * most
    late, slow = Script(finding), Script(finding, seconds=700.0)
    late.heard(Status.PASS, seconds=0)
    slow.heard(Status.PASS)
    assert late.asked == slow.asked == []


def test_a_hang_is_only_compiled_again():
    script = Script(HANG)
    script.heard(Status.SKIP)
    assert [options.compile_only for options in script.asked] == [True]


@pytest.mark.parametrize("status", [Status.SKIP, Status.ERROR])
@pytest.mark.parametrize("finding", [UNWRITTEN, STRAY])
def test_a_missing_sanitizer_or_a_lost_link_is_no_opinion(finding, status):
    script = Script(finding)
    assert script.heard(status) == list(script.failures.values())
    assert script.asked


def test_the_sanitizer_runs_here_and_the_rest_on_the_remote_device():
    for finding, place in ((STRAY, None), (MISMATCH, "ssh://board")):
        script = Script(finding)
        script.heard(Status.SKIP, remote="ssh://board")
        assert [options.remote for options in script.asked] == [place]


def test_values_that_are_only_written_without_optimisation_are_told():
    [result] = Script(UNWRITTEN).heard(Status.FAIL, MISMATCH)
    assert "the optimiser removes a store" in clues(result)[0]
    assert clues(*Script(UNWRITTEN).heard(Status.FAIL, UNWRITTEN)) == []


@pytest.mark.parametrize(
    ("line", "is_shown"),
    [
        (f"warning: {SOURCE}:12: division by zero is undefined", True),
        (f"{SOURCE}:12: warning: division by zero is undefined", True),
        (f"warning: {SOURCE}:12: unused variable 'x'", False),
        (f"warning: {SOURCE}:12: AVX vector return without 'avx512f' changes the ABI", False),
        (f"warning: {SOURCE}:12: assigning to 'int *' discards qualifiers", False),
        (f"warning: {SOURCE}:3: 'convert_float_sat' macro redefined", False),
        (f"warning: {SOURCE}:19: division by zero is undefined", False),  # another kernel's helper
        ("warning: /usr/include/driver.h:12: division by zero is undefined", False),
    ],
)
def test_only_warnings_that_may_matter_are_shown(line, is_shown):
    [result] = Script(MISMATCH, log=line).heard(Status.SKIP)
    warning = f"the compiler warns at {SOURCE}:12: division by zero is undefined"
    assert clues(result) == ([warning] if is_shown else [])
