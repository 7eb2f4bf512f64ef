import shutil

import numpy as np
import pytest

from history import CATALOGUE, kernel
from kharness.catalogue.selection import Query, select
from kharness.core.options import Options
from kharness.tools.explain.reproduction import replay, reproduction
from support import ROOT, kharness


def saved(project, catalogue, *patterns):
    """The first variant's result, and the folder of its reproduction."""
    choice = select(Query([catalogue], patterns)).choices[0]
    (result,) = project.runner.results([choice.variant()], Options(seed=3, evidence="all"))
    folder = project.folder / "repro"
    for name, content in reproduction(choice, 3, result.evidence.pattern).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return result, folder


def facts(result):
    keys = ("count", "first", "region")
    return [(f.kind, f.tensor, f.stage, *map(f.details.get, keys)) for f in result.findings]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_replays_elsewhere_without_the_originals_and_passes_once_fixed(project):
    keys = "includes: ../inc\nreferences: {ref: ref.py}\nexpect: {dst: ref.twice(src)}"
    project.write("old/cases/c.yaml", CATALOGUE.replace("expect: {dst: 2 * src}", keys))
    project.write("old/cases/ref.py", "from sibling import twice")
    project.write("old/cases/sibling.py", "def twice(x): return 2 * x")
    project.write("old/cases/k.cl", kernel("2 * LIMITED(src[i])", '#include "f.h"'))
    project.write("old/inc/f.h", "#define LIMITED(x) clamp(x, -2.f, 2.f)")
    done = project.cli("explain", "old/cases", "--save", "repro", "-j", 1)
    assert done.returncode == 1, done.stderr
    assert "replayed just now: fail (mismatch)" in done.stdout
    shutil.rmtree(project.folder / "old")
    folder = shutil.move(project.folder / "repro", project.folder / "moved $here")
    again = kharness("run", folder, "--seed", 9, cwd="/")
    assert again.returncode == 1, again.stderr
    assert "mismatch" in again.stdout
    assert np.abs(np.load(folder / "data/src.npy")).max() > 2
    edit(folder / "src/inc/f.h", "clamp(x, -2.f, 2.f)", "x")
    assert replay(folder, project.runner, Options()).status == "pass"


@pytest.mark.parametrize(
    ("catalogue", "case"),
    [
        ("shapes", "pitch_ignored"),
        ("shapes", "rounded_to_half"),
        ("harsh", "exp_not_shifted"),
        ("harsh", "halves_round_away"),
        ("assumptions", "scales_old_contents_by_zero"),
        ("assumptions", "lanes_not_zeroed"),
        ("assumptions", "stride_ignored"),
        ("stages", "second_stage_wrong"),
        ("gl_buffers", ""),
        ("gl_textures", ""),
    ],
)
@pytest.mark.needs("gl")
def test_a_fault_replays_with_the_same_findings_and_limits(project, catalogue, case):
    path = ROOT / "tests/gallery" / f"{catalogue}.yaml"
    result, folder = saved(project, path, f"{case}[*fault=true")
    assert result.findings
    assert facts(replay(folder, project.runner, Options())) == facts(result)
    edit(folder / "repro.yaml", "fault: [true]", "fault: [false]")
    assert replay(folder, project.runner, Options()).status == "pass"


def test_keeps_repeats_conditions_prefills_and_odd_values(project):
    catalogue = """
    version: 1
    backend: opencl
    source: k.cl
    kernel: twice
    params: {saved: '1e-5', pair: [[1, 2]]}
    defines: {TEXT: $(len(saved)), TOP: 0xFFFFFFFF}
    tensors:
      src: {shape: [4], dtype: int32}
      dst: {shape: [4], dtype: int32, role: output, prefill: "pair[1]"}
      gone: {shape: [4], dtype: float32, role: output, when: false}
    global: [4]
    expect: {dst: "2 + 3 * 4 * src.astype(np.int64)", gone: src}
    cases:
      - name: c
        stages: [{when: false, source: missing.cl}, {repeat: {n: 3}}]
    """
    source = kernel("dst[i] + TEXT * src[i] + (src[i] == INT_MAX ? 1 : src[i] == -1)")
    project.write("k.cl", source.replace("float", "int"))
    project.write("c.yaml", catalogue.replace("[4]", "[64]"))
    result, folder = saved(project, project.folder / "c.yaml")
    assert result.evidence.pattern in ("mixed", "negative", "extremes")
    assert facts(replay(folder, project.runner, Options())) == facts(result) != []
    edit(folder / "src/k.cl", "src[i] == -1", "0")
    assert replay(folder, project.runner, Options()).status == "pass"


def test_an_include_by_absolute_path_is_spliced_in(project):
    header = project.write("far/f.h", "#define FACTOR 3")
    project.write("k.cl", kernel("FACTOR * src[i] + BIAS", f'#include "{header}"'))
    project.write("c.yaml", CATALOGUE + "prelude: 'constant int BIAS = 0;'")
    result, folder = saved(project, project.folder / "c.yaml")
    header.unlink()
    assert facts(replay(folder, project.runner, Options())) == facts(result) != []


def test_a_folder_with_files_is_written_only_by_force(project):
    project.write("c.yaml", CATALOGUE)
    project.write("k.cl", kernel())
    mine = [project.write(name, "mine") for name in ("out/saved.py", "out/notes")]
    done = project.cli("explain", "c.yaml", "--save", "out")
    assert (done.returncode, mine[0].read_text()) == (2, "mine")
    assert "--force" in done.stderr
    assert project.cli("explain", "c.yaml", "--save", "out", "--force").returncode == 0
    assert [path.read_text() == "mine" for path in mine] == [False, True]
