"""What is not run is named, what is ignored is warned of, and no input is written over."""

import subprocess
import sys

import pytest

from gate_support import fill

pytestmark = pytest.mark.needs("gl")


def snapshot(project):
    return {path: path.read_bytes() for path in project.folder.rglob("*") if path.is_file()}


def test_a_variant_with_no_output_is_an_error_and_the_rest_run(project, command):
    fill(project, "good", none="params: {on: [true, false]}, tensors: {dst: {when: 'on'}}")
    assert command("run", "k.yaml", "--json", "r.json").exit_code == 2
    assert project.json("r.json")["counts"] == {"pass": 4, "error": 1}
    assert "nothing is judged in k/none[on=false]" in command("check", "k.yaml").output


@pytest.mark.parametrize("name", ["run", "list", "check"])
def test_an_emptied_case_and_a_hidden_catalogue_are_named(project, command, name):
    fill(project, "good", never="where: N > 9")
    project.write(".old/h.yaml", "cases: []")
    project.write(".github/ci.yml", "jobs: {}")
    done = command(name, ".")
    assert (done.exit_code, "ci.yml" in done.output) == (0, False)
    assert "k/never is not run" in done.output
    assert ".old/h.yaml is not run" in done.output


def test_a_walk_follows_a_linked_folder_once(project, command):
    fill(project, "wrong")
    (project.folder / "suite").mkdir()
    (project.folder / "suite/linked").symlink_to(project.folder)
    project.write("mkdocs.yml", "site_name: another project's")
    (project.folder / "suite/absent").symlink_to("nowhere")
    done = command("list", "suite")
    assert (done.stdout, "suite/absent is not run" in done.stderr) == ("k/wrong\n", True)


def test_pytest_runs_or_names_every_catalogue(project):
    text = (fill(project, "good", never="where: N > 9").folder / "k.yaml").read_text()
    project.write("build/b.yaml", text)
    project.write("suite/.keep", "")
    (project.folder / "suite/linked").symlink_to("../build")
    (project.folder / "wide.yaml").write_text(text, encoding="utf-16")
    words = [sys.executable, "-m", "pytest", "--kharness", "--collect-only", "-Werror"]
    output = subprocess.run(words, cwd=project.folder, capture_output=True, text=True).stdout
    for named in ("k/never is not run", "build/b.yaml is not run", "linked/b.yaml", "not UTF-8"):
        assert named in output


@pytest.mark.parametrize(
    ("keys", "ignored"),
    [
        ("options: -cl-fast-relaxed-math", "options"),
        ("options: -I refs", None),
        ("kernel: scale", "kernel"),
        ("kernel: main", None),
        ("isolate: true", "isolate"),
        ("types: {real: float}", "types"),
        ("signature: [int n]", "signature"),
        ("symbol: text", "symbol"),
        ("glsl: 310 es", "glsl"),
        ("glsl: 430", None),
        ("tensors: {src: {filter: linear}}", "filter"),
        ("backend: opencl, source: wild.cl, kernel: wild, glsl: 310 es", "glsl"),
    ],
)
def test_a_key_that_the_back_end_ignores_is_warned_of(project, command, keys, ignored):
    fill(project, case=keys)
    for words in (["check"], ["run", "--compile-only"]):
        output = command(*words, "k.yaml").output
        assert (
            f"k.yaml:13: '{ignored}' has no effect" in output
            if ignored
            else "warning" not in output
        )


@pytest.mark.parametrize("flag", ["--json", "--junit"])
@pytest.mark.parametrize("count", [1, 3])
def test_a_glob_after_a_flag_of_merge_costs_no_shard(project, command, flag, count):
    fill(project, "good")
    shards = [f"shard-{index}.json" for index in range(1, count + 1)]
    for index, name in enumerate(shards, 1):
        command("run", "k.yaml", "--shard", f"{index}/{count}", "--json", name)
    before = snapshot(project)
    assert (command("merge", flag, *shards).exit_code, snapshot(project)) == (2, before)


def test_merge_replaces_its_own_earlier_report_and_no_other_whole_run(project, command):
    fill(project, "good", "wrong")
    for case in ("good", "wrong"):
        command("run", "k.yaml", "-k", case, "--json", f"{case}.json")
    before = snapshot(project)
    assert command("merge", "--json", "good.json", "wrong.json").exit_code == 2
    assert command("merge", "--json", "good.json", "absent.json").exit_code == 2
    assert snapshot(project) == before
    for _ in range(2):
        assert command("merge", "--json", "all.json", "good.json", "wrong.json").exit_code == 1
    assert command("merge", "good.json", "absent.json", "--json", "all.json").exit_code == 2
    assert not (project.folder / "all.json").exists()


@pytest.mark.parametrize(
    "target", ["k.yaml", "scale.cs", "part.inc", "refs/helpers/factor.txt", "gain.json"]
)
@pytest.mark.parametrize(
    "words",
    [
        ["run"],
        ["run", "--seed", "x"],
        ["run", "--set", "N=0"],
        ["explain"],
        ["fuzz"],
        ["shrink"],
        ["mutate"],
        ["bench"],
    ],
    ids=" ".join,
)
def test_no_report_takes_the_place_of_an_input(project, command, words, target):
    fill(project, case="""source: scale.cs, expect: {dst: "np.loadtxt('gain.json') * src"}""")
    project.write("gain.json", "[2]")
    project.write("scale.cs", (project.folder / "scale.comp").read_text() + '#include "part.inc"')
    project.write("part.inc", "// part")
    before = snapshot(project)
    done = command(*words, "k.yaml", "--json", target)
    assert (done.exit_code, snapshot(project)) == (2, before)


def test_a_reproduction_is_not_saved_over_itself_nor_a_draft_over_a_header(project, command):
    fill(project, "wrong")
    command("explain", "k.yaml", "--save", "repro")
    project.write("a.cl", '#include "a.inc"\nkernel void k(global int *y) {}')
    project.write("a.inc", "// mine")
    before = snapshot(project)
    assert command("explain", "repro", "--save", "repro", "--force").exit_code == 2
    assert command("init", "a.cl", "-o", "a.inc", "--force").exit_code == 2
    assert snapshot(project) == before
