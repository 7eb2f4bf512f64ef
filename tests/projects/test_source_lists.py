"""A `source` of several files, through every command that reads or replaces sources."""

import shutil

import pytest

from cluster_support import local_cluster
from history import CATALOGUE, History, kernel
from kharness.catalogue.selection import Query, select
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.core.results import Status
from kharness.gate.changed import changed_since
from kharness.tools.bisect.bisector import Bisector
from kharness.tools.mutate.score import Outcome
from kharness.tools.mutate.scorer import Budget, mutate


def piece(text):
    return f'// A host includes this.\nR"(\n{text}\n)"\n'


def scaling(factor):
    return piece(f"float scaled(float x) {{ return {factor} * x; }}")


@pytest.fixture
def joined(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write("c.yaml", CATALOGUE.replace("k.cl", "[lib/scale.opencl, k.opencl]"))
    project.write("lib/scale.opencl", scaling(2))
    project.write("k.opencl", piece(kernel("scaled(src[i])")))
    return project


def test_pieces_run_and_an_error_names_the_line_of_its_piece(joined):
    assert joined.results("c.yaml")[0].status is Status.PASS
    joined.write("k.opencl", piece(kernel("scaled(src[j])")))
    assert str(joined.results("c.yaml")[0].findings[0].place) == "k.opencl:6"
    joined.write("lib/scale.opencl", scaling("two"))
    assert str(joined.results("c.yaml")[0].findings[0].place) == "lib/scale.opencl:3"


@pytest.mark.needs("gl")
def test_a_shader_is_joined_too(run_kernel, project):
    project.write("head.glsl", "#version 430\nlayout(local_size_x = 1) in;")
    body = """buffer Src { float src[]; }; buffer Dst { float dst[]; };
        void main() { dst[gl_GlobalInvocationID.x] = src[gl_GlobalInvocationID.x]; }"""
    [result] = run_kernel(body, "source: [head.glsl, k.comp]", "k.comp")
    assert result.status is Status.PASS


def test_an_empty_list_is_no_source(joined):
    joined.write("c.yaml", CATALOGUE.replace("k.cl", "[]"))
    with pytest.raises(InputError, match="needs 'source'"):
        joined.variants("c.yaml")


def test_another_source_replaces_the_piece_of_its_name(joined):
    other = joined.write("new/scale.opencl", scaling(3))
    [variant] = joined.variants("c.yaml", source=other)
    assert list(variant.sources) == [other, joined.folder / "k.opencl"]
    with pytest.raises(InputError, match=r"must be named as one: k\.opencl, scale\.opencl"):
        joined.variants("c.yaml", source=joined.write("other.cl", ""))
    joined.write("c.yaml", CATALOGUE.replace("k.cl", "[lib/scale.opencl, scale.opencl]"))
    with pytest.raises(InputError, match=r"more than one file named scale\.opencl"):
        joined.variants("c.yaml", source=other)


def test_history_follows_every_piece_through_a_rename(joined):
    history = History(joined.folder)
    good = history.commit("Start", {"lib/scale.opencl": None, "old.opencl": scaling(2)})
    bad = history.commit("Break", {"old.opencl": scaling(3)})
    history.commit("Move", {"old.opencl": None, "lib/scale.opencl": scaling(3)})
    selection = select(Query(["c.yaml"]))
    found = Bisector(selection, joined.runner, Options(), lambda step: None).bisect(good, "HEAD")
    assert found.first_bad.hash == bad

    assert joined.cli("explain", "c.yaml", "--rev", bad, "--save", "repro", "-j1").returncode == 1
    assert (joined.folder / "repro/src/old.opencl").read_text() == scaling(3)
    assert joined.results("repro")[0].kinds == {"mismatch"}

    assert not changed_since(selection, "HEAD").choices
    joined.write("lib/scale.opencl", scaling(2))
    assert changed_since(selection, "HEAD").choices


def test_every_piece_is_mutated_at_its_own_lines(joined):
    score = mutate(select(Query(["c.yaml"])), joined.runner, Options(), Budget())
    killed = {str(fate.mutant.place) for fate in score.fates if fate.outcome is Outcome.KILLED}
    assert {"lib/scale.opencl:3", "k.opencl:6"} <= killed


def test_a_cluster_gets_pieces_bases_and_macros(joined, tmp_path_factory):
    shutil.move("c.yaml", "base.yaml")
    joined.write("lib/scale.opencl", scaling("FACTOR"))
    joined.write("cases/c.yaml", "version: 2\nextends: ../base.yaml\ncases: [{name: a}]")
    with local_cluster(tmp_path_factory.mktemp("cluster"), 1) as cluster:
        done = joined.cli("run", "cases", "-DFACTOR=2", "--scheduler", cluster.scheduler_address)
    assert done.returncode == 0, done.stdout + done.stderr


HELPER = "float scaled(float x) { return 2 * x; }"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("scale.cpp", f'#include "host.h"\nconst char *name = "a", *text = R"({HELPER})";'),
        ("scale.cc", f'const char *text = "{HELPER}\\n";'),
        ("scale.opencl", f'R"({HELPER})";'),
        ("scale.h", f'{HELPER}\nvoid say() {{ printf("done;\\n"); }}'),
    ],
)
def test_a_piece_with_no_kernel_may_be_in_a_hosts_string(joined, name, text):
    joined.write(name, text)
    joined.write("k.cpp", f'const char *k = R"({kernel("scaled(src[i])")})";')
    joined.write("c.yaml", CATALOGUE.replace("k.cl", f"[{name}, k.cpp]"))
    assert joined.results("c.yaml")[0].status is Status.PASS


def test_a_raw_string_that_is_not_unwrapped_is_pointed_out(joined):
    joined.write("lib/scale.opencl", f'R"({HELPER})" + more')
    assert "a C++ raw string" in joined.results("c.yaml")[0].findings[0].diagnosis[0]
