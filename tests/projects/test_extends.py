"""Catalogues that take their defaults from other files."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from history import History, kernel
from kharness.catalogue.selection import Query, select
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.core.results import Status
from kharness.gate.changed import changed_since
from kharness.gate.shards import take_shard

BASE = """\
backend: opencl
source: k.cl
kernel: twice
includes: first
options: -I second
references: {ref: ref.py}
params: {N: 4}
tensors:
  src: {shape: [N], dtype: float32, data: {file: src.npy}}
  dst: {shape: [N], dtype: float32, role: output}
global: [N]
expect: {dst: ref.twice(src)}
"""
CHILD = "version: 2\nextends: ../common/base.yaml\n{}\ncases:\n  - name: a\n"


@pytest.fixture
def shared(project, monkeypatch):
    """A base, with all that it names beside it, and a catalogue in another folder."""
    monkeypatch.chdir(project.folder)
    project.write("common/base.yaml", BASE)
    project.write("common/k.cl", kernel("A * B * src[i]", '#include "a.h"\n#include "b.h"'))
    project.write("common/first/a.h", "#define A 1")
    project.write("common/second/b.h", "#define B 2")
    project.write("common/ref.py", "def twice(x): return 2 * x")
    np.save("common/src.npy", np.arange(4.0))
    project.write("cases/c.yaml", CHILD.format(""))
    return project


def refusal(*paths):
    with pytest.raises(InputError) as caught:
        for choice in select(Query(paths or ["cases/c.yaml"])).choices:
            choice.variant()
    return str(caught.value)


def statuses(project):
    return [result.status for result in project.results("cases/c.yaml")]


@pytest.mark.parametrize("version", [1, 2])
def test_paths_in_a_base_start_at_the_base(shared, version):
    shared.write("cases/c.yaml", CHILD.format("").replace("2", str(version)))
    [result] = shared.results("cases/c.yaml")
    assert (result.id, result.status, result.catalogue_version) == ("c/a", Status.PASS, version)


@pytest.mark.parametrize(
    ("keys", "file", "text"),
    [
        ("source: k.cl", "k.cl", kernel("3 * src[i]")),
        ("includes: first", "first/a.h", "#define A 3"),
        ("options: [-Isecond]", "second/b.h", "#define B 3"),
        ("references: {ref: ref.py}", "ref.py", "def twice(x): return 3 * x"),
    ],
)
def test_a_path_that_the_catalogue_replaces_starts_at_the_catalogue(shared, keys, file, text):
    shared.write("common/base.yaml", BASE.replace("first", "[first]").replace("k.cl", "[k.cl]"))
    shared.write(f"cases/{file}", text)
    assert statuses(shared) == [Status.PASS]
    shared.write("cases/c.yaml", CHILD.format(keys))
    [result] = shared.results("cases/c.yaml")
    assert result.kinds == {"mismatch"}


def test_fields_and_expected_values_find_their_files_and_a_module_is_no_path(shared):
    base = BASE.replace("{dst: ref.twice(src)}", "{dst: {file: dst.npy}}")
    base = base.replace("dtype: float32, data: {file: src.npy}", "fields: {x: FIELD}")
    base = base.replace("FIELD", "{dtype: float32, data: {file: src.npy}}")
    shared.write("common/base.yaml", base.replace("ref.py", "numpy.linalg"))
    np.save("common/dst.npy", 2 * np.arange(4.0))
    assert statuses(shared) == [Status.PASS]
    History(shared.folder).commit("Start", {})
    assert not changed_since(select(Query(["cases"])), "HEAD").choices
    np.save("common/dst.npy", np.arange(4.0))
    assert changed_since(select(Query(["cases"])), "HEAD").choices


def test_a_path_in_a_base_may_come_from_a_parameter(shared):
    shared.write("common/base.yaml", BASE.replace("k.cl", "$root/k.cl"))
    elsewhere = shared.write("checkout/k.cl", kernel())
    shared.write("cases/c.yaml", CHILD.format(f"params: {{root: '{elsewhere.parent}'}}"))
    assert list(shared.variants("cases/c.yaml")[0].sources) == [elsewhere]


def test_a_chain_merges_from_the_farthest_and_takes_no_cases(shared):
    shared.write("common/base.yaml", BASE + "defines: {X: 1, Y: 1, Z: 1}\ncases: [FILL_IN]")
    middle = "defines: {Y: 2, Z: 2}\ngroups: [N]\nlocal: [1]"
    shared.write("mid/m.yaml", f"extends: ../common/base.yaml\n{middle}")
    shared.write("cases/c.yaml", CHILD.format("defines: {Z: null}").replace("common/base", "mid/m"))
    [variant] = shared.variants("cases/c.yaml")
    [stage] = variant.stages
    assert [(d.head, d.value, str(d.place)) for d in stage.program.defines] == [
        ("X", "1", "common/base.yaml:13"),
        ("Y", "2", "mid/m.yaml:2"),
    ]
    assert stage.launches[0].size.groups == (4,)


def test_stages_of_a_base_keep_their_own_paths_and_lines(shared):
    shared.write("common/base.yaml", BASE + "stages:\n  - {source: k.cl}\n  - {local: [M]}")
    shared.write("cases/k.cl", kernel())
    shared.write("cases/c.yaml", CHILD.format("source: k.cl"))
    assert refusal().startswith("common/base.yaml:15: unknown name 'M'")
    shared.write("cases/c.yaml", CHILD.format("source: k.cl\nlet: {M: 1}"))
    stages = shared.variants("cases/c.yaml")[0].stages
    assert [stage.program.unit.path.parent.name for stage in stages] == ["common", "cases"]


@pytest.mark.needs("gl")
def test_a_bundled_catalogue_is_a_base(shared):
    shared.write("cases/c.yaml", "version: 2\nextends: bundled:softmax\ncases: [{name: mine}]")
    variants = shared.variants("cases/c.yaml")
    assert {variant.case for variant in variants} == {"c/mine"}
    assert statuses(shared) == [Status.PASS] * len(variants)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("kernel:", "kernl:", "base.yaml:3: unknown key 'kernl'"),
        ("k.cl", "gone.cl", "base.yaml:2: source file 'common/gone.cl' does not exist"),
        ("ref.py", "gone.py", "base.yaml:6: reference file 'common/gone.py' does not exist"),
        ("global: [N]", "global: [M]", "base.yaml:11: unknown name 'M'"),
        ("global: [N]", "global: FILL_IN", "base.yaml:11: replace each FILL_IN"),
        ("twice(src)", "twice(rc)", "base.yaml:12: unknown name 'rc'"),
        ("{N: 4}", "{N: 4", "base.yaml:8: bad YAML"),
        ("backend:", "version: 9\nbackend:", "base.yaml:1: format version 9 is newer"),
        ("backend:", "extends: [a]\nbackend:", "base.yaml:1: 'extends' must be one file"),
        ("backend:", "extends: first\nbackend:", "base.yaml:1: there is no file 'first'"),
        ("backend:", "extends: bundled:im2cl\nbackend:", "base.yaml:1: nothing is bundled as"),
        (
            "backend:",
            "extends: ../cases/c.yaml\nbackend:",
            "base.yaml:1: circular 'extends': cases/c.yaml -> common/base.yaml -> cases/c.yaml",
        ),
        (BASE, "", "base.yaml:1: the file is empty"),
    ],
)
def test_a_fault_in_a_base_names_its_line(shared, old, new, expected):
    shared.write("common/base.yaml", BASE.replace(old, new))
    assert refusal().startswith(f"common/{expected}")


@pytest.mark.parametrize("keys", ["global: M", "global: [M]", "tensors: {src: {shape: M}}"])
def test_a_fault_in_what_replaces_a_default_names_the_catalogue(shared, keys):
    shared.write("cases/c.yaml", CHILD.format(keys))
    assert refusal().startswith("cases/c.yaml:3: unknown name 'M'")


def test_the_catalogue_states_its_own_version(shared):
    shared.write("common/base.yaml", f"version: 2\n{BASE}")
    shared.write("cases/c.yaml", CHILD.format("").replace("version: 2", ""))
    assert refusal() == "cases/c.yaml:1: the catalogue needs 'version: 2'"


def test_a_base_in_a_folder_is_passed_over(shared):
    shared.write("common/other.yaml", f"version: 2\n{BASE}cases: [{{name: b}}]")
    assert [case.id for case in select(Query(["."])).cases] == ["c/a", "other/b"]
    assert [case.id for case in select(Query(["common"])).cases] == ["other/b"]
    assert "this is a base, with no cases; cases/c.yaml extends it" in refusal("common/base.yaml")


@pytest.mark.parametrize(
    "text",
    [f"version: 2\n{BASE}", "version: 2\nextends: ../common/base.yaml\n"],
)
@pytest.mark.parametrize("ending", ["", "cases:", "cases: []"])
def test_a_catalogue_that_lost_its_cases_is_an_error(shared, text, ending):
    shared.write("cases/lost.yaml", text + ending)
    assert refusal(".").startswith("cases/lost.yaml:")


def test_a_base_whose_list_of_cases_is_gone_is_an_error(shared):
    shared.write("common/base.yaml", f"version: 2\n{BASE}cases:")
    assert refusal(".").startswith("common/base.yaml:14: 'cases' must be a list")


def test_pytest_passes_over_a_base_and_not_a_catalogue_that_lost_its_cases(shared):
    words = [sys.executable, "-m", "pytest", "--kharness", "--collect-only", "-q"]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert (done.returncode, "1 test collected" in done.stdout) == (0, True), done.stdout
    shared.write("cases/lost.yaml", CHILD.partition("{")[0])
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert (done.returncode, "cases/lost.yaml:1: 'cases' must" in done.stdout) == (2, True)


def test_an_edit_of_any_base_counts_as_a_change_and_parts_shards(shared):
    shared.write("common/base.yaml", f"extends: far.yaml\n{BASE}")
    History(shared.folder).commit("Start", {"common/far.yaml": "tags: a"})

    def state():
        selection = select(Query(["cases"]))
        changed = changed_since(selection, "HEAD").choices
        return len(changed), take_shard(selection, 1, 2, Options())[1].sources

    count, digest = state()
    shared.write("common/far.yaml", "tags: b")
    assert (count, state()[0]) == (0, 1)
    assert state()[1] != digest


def test_no_report_is_written_over_a_base(shared):
    shared.write("common/base.yaml", f"extends: far.json\n{BASE}")
    far = shared.write("common/far.json", "{}")
    done = shared.cli("run", "cases", "--json", far)
    assert (done.returncode, far.read_text()) == (2, "{}")
    assert "it is also an input" in done.stderr


def test_a_saved_reproduction_needs_no_base(shared):
    shared.write("common/second/b.h", "#define B 3")
    assert shared.cli("explain", "cases", "--save", "repro", "-j1").returncode == 1
    assert np.load("repro/data/dst.actual.npy").tolist() == [0, 3, 6, 9]
    shutil.rmtree("common")
    assert shared.results("repro")[0].kinds == {"mismatch"}
    shared.write("repro/src/second/b.h", "#define B 2")
    assert shared.results("repro")[0].status is Status.PASS


def test_a_shrunk_case_drops_the_sets_of_a_base(shared):
    sweep = "sets: [{N: 5}, {N: 6}]\ndomain: {N: {min: 1, max: 6}}"
    shared.write("common/base.yaml", BASE.replace(", data: {file: src.npy}", "") + sweep)
    shared.write("common/k.cl", kernel("i < 2 ? 2 * src[i] : 9"))
    assert shared.cli("shrink", "cases", "-j1", "--json", "s.json").returncode == 1
    shared.write("cases/c.yaml", CHILD.format("") + shared.json("s.json")["shrunk"][0]["yaml"])
    [added] = shared.results("cases/c.yaml")[2:]
    assert (added.params, added.status) == ({"N": 3}, Status.FAIL)


def test_a_base_that_is_passed_over_gets_a_note_and_one_that_is_named_alone_is_an_error(shared):
    note = "common/base.yaml is not run, as it has no cases; cases/c.yaml extends it"
    assert select(Query(["."])).notes == (note,)
    assert select(Query(["common/base.yaml", "cases/c.yaml"])).notes == (note,)
    with pytest.raises(InputError, match="this is a base, with no cases"):
        select(Query(["common/base.yaml"]))


def test_a_hidden_file_makes_no_base(shared):
    (shared.folder / "cases").rename(shared.folder / ".trash")
    assert "none here does" in refusal("common")


def test_a_misspelt_extends_gets_a_suggestion(shared):
    shared.write("cases/c.yaml", CHILD.format("").replace("extends", "extend"))
    assert "did you mean 'extends'" in refusal()
