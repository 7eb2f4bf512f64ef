"""-D and --options."""

import shlex
import subprocess
import sys

import pytest

import kharness
from history import CATALOGUE, kernel
from kharness.catalogue.build_flags import BuildFlags
from kharness.catalogue.selection import Query, select
from kharness.commands.main import cli
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.core.results import Status
from kharness.gate.shards import take_shard

SOURCE = kernel("FACTOR * src[i]", "#if defined(OLD) || !__FAST_RELAXED_MATH__\n#error old\n#endif")
FLAGS = ("-D", "FACTOR=(1 + 2)", "--options", "-UOLD -cl-fast-relaxed-math")


@pytest.fixture
def scaled(project, monkeypatch):
    """It builds only with `FLAGS`, and is then wrong."""
    monkeypatch.chdir(project.folder)
    project.write("k.cl", SOURCE)
    keys = "defines: {FACTOR: 2, OLD: true}\ncases:\n  - name: twice\n"
    project.write("c.yaml", CATALOGUE.replace("cases: [{name: twice}]\n", keys))
    return project


@pytest.mark.parametrize(
    ("keys", "defines", "options", "header", "left"),
    [
        ("defines: {A: 1, B: 1}", ["A=2", "C", "E="], "", "B 1|A 2|C 1|E", ""),
        ("defines: {A: false}", ["A=false", "B=$N", "C=x=y"], "", "A false|B $N|C x=y", ""),
        ("defines: {'F(a)': a, M_$N: 1}", ["F(a,b)=b", "M_5=2"], "", "F(a,b) b|M_5 2", ""),
        ("defines: {A: 1}", ["B=3", "B=4"], "-U A -D B=2 '-DC=a b'", "B 4|C a b", ""),
        ("options: -D A=1 -DAB -w", ["A=2"], "-cl-mad-enable", "A 2", "-DAB -w -cl-mad-enable"),
        ("options: -cl-std=CL1.2 -w", [], "-cl-std=CL3.0", "", "-w -cl-std=CL3.0"),
    ],
)
def test_the_command_line_has_the_last_word(scaled, keys, defines, options, header, left):
    scaled.write("c.yaml", CATALOGUE + keys)
    [variant] = scaled.variants("c.yaml", flags=BuildFlags.parse(defines, [options]))
    program = variant.stages[0].program
    lines = [line.removeprefix("#define ").strip() for line in program.header.splitlines()]
    assert ("|".join(lines), " ".join(program.options)) == (header, left)
    assert variant.id == "c/twice"


@pytest.mark.parametrize(
    ("defines", "options", "message"),
    [
        (["1A"], "", "-D needs NAME or NAME=VALUE, not '1A'"),
        (["A=\udcff"], "", "need UTF-8 text"),
        (["A=a\\"], "", "cannot end in a backslash"),
        ([""], "", "-D needs NAME"),
        ([], "-UA=1", "-U needs a macro's name"),
        ([], "-I nowhere", "there is no folder 'nowhere'"),
        ([], "'-w", "cannot read 'options'"),
        ([], "c.yaml", "needs options such as"),
        ([], "-include a.h", "under 'prelude'"),
    ],
)
def test_bad_flags_are_refused(defines, options, message):
    with pytest.raises(InputError, match=message):
        BuildFlags.parse(defines, [options])


def test_every_command_that_selects_variants_takes_them():
    commands = (cli.get_command(None, name) for name in cli.list_commands(None))
    flags = [{flag for one in command.params for flag in one.opts} for command in commands]
    assert {{"-D", "--options"} <= own for own in flags if "--set" in own} == {True}


def test_a_rerun_command_and_a_reproduction_keep_them(scaled):
    scaled.write("k.cl", f'#include "a.h"\n{SOURCE}')
    scaled.write("my headers/a.h", "")
    words = ("c.yaml", *FLAGS, "--options", "-I 'my headers'", "-j1")
    assert scaled.cli("run", *words, "--json", "r.json").returncode == 1
    [result] = scaled.json("r.json")["results"]
    assert result["findings"][0]["kind"] == "mismatch"
    again = shlex.split(result["rerun"])[2:]
    scaled.cli("explain", *again, "-j1", "--save", "repro")
    [replayed] = scaled.results("repro")
    assert replayed.kinds == {"mismatch"}


def test_a_shrunk_case_fails_without_them(scaled):
    assert scaled.cli("shrink", "c.yaml", *FLAGS, "-j1", "--json", "s.json").returncode == 1
    with (scaled.folder / "c.yaml").open("a") as catalogue:
        catalogue.write(scaled.json("s.json")["shrunk"][0]["yaml"])
    assert [result.kinds for result in scaled.results("c.yaml")] == [{"build-error"}, {"mismatch"}]


def test_shards_with_other_flags_have_other_fingerprints(scaled):
    def fingerprint(text):
        selection = select(Query(["c.yaml"], flags=BuildFlags.parse([], [text])))
        return take_shard(selection, 1, 2, Options())[1].sources

    texts = ("", "-DA", "-DA=2", "-UA", "-w")
    assert len(set(map(fingerprint, texts))) == len(texts)
    assert fingerprint(f"-DA -I{scaled.folder}") == fingerprint("-D A=1 -I..")


def test_the_api_and_the_plugin_take_them(scaled):
    options = "-UOLD -cl-fast-relaxed-math"
    assert kharness.run("c.yaml", defines="FACTOR=2.f", options=options, jobs=1).ok
    with pytest.raises(InputError, match="not a mapping"):
        kharness.run("c.yaml", defines={"FACTOR": 2})
    flags = ["--kharness-define=FACTOR=3", f"--kharness-options={options}", "--kharness-jobs=1"]
    flags.append("--kharness-define=IDLE")
    words = [sys.executable, "-m", "pytest", "--kharness", *flags]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert (done.returncode, "mismatch" in done.stdout) == (1, True)
    assert "-D IDLE: no selected case" in done.stdout


@pytest.mark.needs("gl")
def test_a_shader_gets_macros_and_a_warning_for_other_options(run_kernel, project):
    source = """layout(local_size_x = 1) in;
        buffer Src { float src[]; }; buffer Dst { float dst[]; };
        void main() { dst[I] = src[I] * FACTOR; }"""
    assert run_kernel(source, "defines: {FACTOR: 2.0}", "k.comp")[0].status is Status.FAIL
    flags = BuildFlags.parse(["FACTOR=1.0"], ["-DI=gl_GlobalInvocationID.x -w"])
    [result] = project.runner.results(project.variants("t.yaml", flags=flags), Options())
    assert result.status is Status.PASS
    assert "--options: '-w' has no effect with 'backend: gl'" in result.warnings


def test_a_shrunk_case_keeps_folders_and_removed_options(scaled):
    guard = '#include "a.h"\n#ifdef SAFE\n#define FACTOR 2\n#endif'
    scaled.write("k.cl", kernel("FACTOR * src[i]", guard))
    scaled.write("good/a.h", "#define FACTOR 2")
    scaled.write("bad/a.h", "#define FACTOR 3")
    keys = "options: -DSAFE -I good\ncases:\n  - name: twice\n"
    scaled.write("c.yaml", CATALOGUE.replace("cases: [{name: twice}]\n", keys))
    scaled.cli("shrink", "c.yaml", "--options=-USAFE -I bad", "-j1", "--json", "s.json")
    with (scaled.folder / "c.yaml").open("a") as catalogue:
        catalogue.write(scaled.json("s.json")["shrunk"][0]["yaml"])
    assert [result.kinds for result in scaled.results("c.yaml")] == [set(), {"mismatch"}]


@pytest.mark.parametrize(
    ("options", "idle"),
    [
        ("-DFACTOR=INNER -DINNER=2 -UOLD", []),
        ("-DFACTRO=2 -U__FAST_RELAXED_MATH__", ["-D FACTRO", "-U__FAST_RELAXED_MATH__"]),
    ],
)
def test_a_macro_that_nothing_uses_gets_a_warning(scaled, options, idle):
    found = select(Query(["c.yaml"], flags=BuildFlags.parse([], [options]))).notes
    assert len(found) == len(idle)
    assert all(map(str.startswith, found, idle))


def test_changed_says_that_flags_are_no_change(scaled):
    for words in ("init -q", "add .", "-c user.name=a -c user.email=a@b commit -qm a"):
        subprocess.run(["git", *words.split()], check=True)
    done = scaled.cli("run", "c.yaml", "--changed", "HEAD", "-D", "FACTRO")
    said = " ".join((done.stdout + done.stderr).split())
    assert "do not count as changes" in said
    assert "-D FACTRO: no selected case or source names" in said


def test_an_option_that_the_compiler_refuses_is_bad_input(run_kernel):
    [result] = run_kernel(kernel("src[i]"), "options: -cl-bogus")
    assert (result.status, "-cl-bogus" in result.findings[0].message) == (Status.ERROR, True)


def test_a_catalogues_macro_cannot_end_in_a_backslash(scaled):
    scaled.write("c.yaml", CATALOGUE + "defines: {A: 'a\\'}")
    with pytest.raises(InputError, match="cannot end in a backslash"):
        scaled.variants("c.yaml")
