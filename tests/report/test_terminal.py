"""The report on the terminal."""

from dataclasses import replace
from io import StringIO

import pytest
from rich.console import Console

from kharness.core.results import Finding, Run, Status
from kharness.report.terminal import print_run

LONG = Finding(
    "mismatch",
    "144 of 1,008 values in 'dst' are out of tolerance",
    "dst",
    notes=("first at (n=0, group=0, row=4, column=3): got 0.30985272, expected -0.458660722",),
    diagnosis=("a clue with rather many words in it, " * 3,),
)


@pytest.fixture
def printed(monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)

    def render(results, verbose=False, terminal=True):
        console = Console(file=StringIO(), width=80, force_terminal=terminal, color_system=None)
        print_run(console, Run(results, len(results)), verbose)
        return console.file.getvalue()

    return render


def test_like_failures_print_once_and_verbose_prints_each(printed, sweep):
    results = sweep(lambda W, H: W % 4 != 0, W=range(1, 17), H=[1, 2])
    brief = printed(results)
    assert brief.count("FAIL ") == brief.count("rerun: ") == 1
    assert "24 of 32 variants fail like this one\n  fails exactly when W % 4 != 0\n" in brief
    full = printed(results, verbose=True)
    assert all((f"FAIL {r.id}" in full) == r.status.is_red for r in results)


def test_a_repeated_error_prints_once(printed, sweep):
    text = printed(sweep(lambda W: (Finding("error", "no such argument"),), W=range(50)))
    assert text.count("no such argument") == 1
    assert "all 50 variants have this error" in text


def test_a_passing_case_takes_two_lines_however_many_parameters_it_has(printed, sweep):
    results = sweep(lambda W: False, W=range(1, 10))
    wide = [replace(r, params={f"p{n}": r.params["W"] for n in range(18)}, used=0) for r in results]
    assert printed(tuple(wide)).splitlines()[1:4] == [
        "k/case  (entry)",
        "  pass        9       exact  p0=1..9 p1=1..9 p2=1..9 p3=1..9 p4=1..9 +13 more",
        "",
    ]


@pytest.mark.parametrize("verbose", [False, True])
def test_only_ids_and_commands_pass_80_columns(printed, sweep, verbose):
    axes = {f"parameter{n}": [100, 200] for n in range(6)}
    text = printed(sweep(lambda parameter5, **_: (LONG,) * (parameter5 > 100), **axes), verbose)
    assert {line.split()[0] for line in text.splitlines() if len(line) > 80} == {"FAIL", "rerun:"}
    assert "got 0.30985272,\n      expected -0.458660722\n" in text


def test_a_pipe_gets_whole_sentences(printed, sweep):
    assert LONG.diagnosis[0].strip() in printed(sweep(lambda W: (LONG,), W=[1]), terminal=False)


def test_a_skip_gives_its_reason_once(printed, sweep):
    skips = sweep(lambda W: Status.SKIP, W=[1, 2, 3])
    text = printed(tuple(replace(result, reason="the device lacks fp16") for result in skips))
    assert text.count("skip: the device lacks fp16 (3 variants)") == 1
    assert "passed" not in text


def test_markup_and_control_characters_stay_text(printed, sweep):
    odd = "[bold red]:smile:[/x]\x1b[2J\x07"
    finding = Finding("build-error", odd, notes=(odd * 9,), diagnosis=(odd,))
    results = sweep(lambda mode: (finding,), odd, mode=[odd, "b"])
    text = printed(tuple(replace(result, log=odd, kernels=(odd,)) for result in results))
    assert text.count(r"[bold red]:smile:[/x]\x1b[2J\x07") >= 8
    assert not {"\x1b", "\x07", "\0"} & set(text)
