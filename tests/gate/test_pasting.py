"""A printed command means the same when a shell reads it back."""

import os
import subprocess
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import kharness
from gate_support import fill, statuses
from kharness import Finding, Place, Result, Run, Status
from kharness.core.shell import command_line
from kharness.report.terminal import make_console, print_run, say

FAILURE = Result("k/c", Status.FAIL, {}, "k/c", Place("k.yaml"))


def pasted(line):
    """The arguments that bash gives to `kharness`."""
    script = f"kharness() {{ printf '%s\\0' \"$@\"; }}\n{line}"
    given = subprocess.run(["bash"], input=script.encode(), capture_output=True, check=True).stdout
    return os.fsdecode(given).split("\0")[:-1]


def printed_after(label, output):
    return next(line for line in output.splitlines() if label in line).partition(label)[2]


@settings(max_examples=40, deadline=None, database=None, derandomize=True)
@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1)), min_size=1))
@example(["", "a  b", 'it\'s "$HOME" `id` \\ ~ * !x', "\t1\n'\\\x1b[0m", "caf\udce9", "[b]\u2028"])
def test_any_word_survives_the_terminal_and_the_shell(words):
    console = make_console()
    console.width = 20
    with console.capture() as screen:
        say(console, command_line(["kharness", *words]))
    (line,) = screen.get().splitlines()
    assert pasted(line) == words


@pytest.mark.needs("gl")
@pytest.mark.parametrize("name", ["-n.yaml", "bundled:k.yaml", "it's a\t$b.yaml"])
def test_a_rerun_and_a_replay_run_the_same_variant(project, command, name):
    fill(project, wrong="params: {mode: [a, b]}, defines: {FACTOR: 3.0}")
    (project.folder / "k.yaml").rename(project.folder / name)
    (project.folder / "scale.comp").rename(project.folder / "-s.comp")
    project.write("scale.comp", "this is no shader")
    flags = ("--source", "-s.comp", "--set", "mode=-x 'y'", "--seed", "-3", "--options=-DA=-1")
    first = command("run", f"./{name}", *flags, "--json", "1.json", env={"COLUMNS": "30"})
    words = pasted(printed_after("rerun: ", first.output))
    assert (first.exit_code, command(*words, "--json", "2.json").exit_code) == (1, 1)
    (one,), (other,) = (project.json(file)["results"] for file in ("1.json", "2.json"))
    assert (one["rerun"], one["findings"]) == (other["rerun"], other["findings"])

    saved = command("explain", *words[1:], "--save", name.removesuffix(".yaml"))
    command(*pasted(printed_after("replay with: ", saved.output)), "--json", "3.json")
    assert list(statuses(project.folder / "3.json").values()) == ["fail"]


def test_the_command_after_a_draft_finds_it(project, command):
    project.write("-n.cl", "kernel void k(global int *y) { y[get_global_id(0)] = 1; }")
    words = pasted(command("init", "./-n.cl").output.splitlines()[-1])
    assert words == ["run", "./-n.yaml"]
    assert "FILL_IN" in command(*words).output


@pytest.mark.parametrize(
    "advice",
    ["'apt install libvulkan1 mesa-vulkan-drivers glslc'", "\"pip install 'pyopencl[pocl]'\""],
)
def test_a_command_within_a_sentence_is_not_wrapped(advice, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "24")
    skip = replace(FAILURE, status=Status.SKIP, reason=f"there is no driver: {advice} gives one")
    print_run(make_console(), Run((skip,), 1))
    assert advice in capsys.readouterr().out


def test_a_long_command_is_whole_in_a_shortened_summary():
    rerun = "kharness run k.yaml" + " -D NAME=1" * 200
    long = replace(FAILURE, findings=(Finding("mismatch", "wrong " * 2000),), rerun=rerun)
    tokens = MarkdownIt().parse(kharness.render(Run((long,), 1), "markdown"))
    (block,) = [token.content for token in tokens if token.type == "fence"]
    assert ("[...]" in block, printed_after("rerun: ", block)) == (True, rerun)
