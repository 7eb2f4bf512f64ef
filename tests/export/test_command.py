"""What `kharness export` writes, prints and refuses."""

import re
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest
from click.testing import CliRunner

from export_support import (
    COPY,
    exported,
    write_case,
)
from kharness.commands.main import cli
from kharness.commands.outputs import save
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.report.terminal import make_console
from kharness.tools.export.exporter import export
from kharness.tools.export.report import print_written


@pytest.fixture
def kharness(project, monkeypatch):
    """The command line, in this process and on the workers that are running already."""
    monkeypatch.chdir(project.folder)
    running = nullcontext(project.runner)
    monkeypatch.setattr("kharness.commands.arguments.Runner", lambda *_: running)
    return lambda *words: CliRunner().invoke(cli, words, catch_exceptions=False)


def test_the_documented_commands_work(project, programs, kharness):
    write_case(project, defines={"WRONG_AT": "$at"}, params={"at": 5})
    done = project.cli("export", "t.yaml", "--set", "at=[9,5,6]", "-o", "out")
    assert done.returncode == 0, done.stderr
    assert "one of 3 variants" in done.stdout
    assert "the program agrees: FAIL" in done.stdout
    folder = project.folder / "out"
    assert not (folder / "repro").exists()
    line = "cc *.c -o repro -ldl -lm && ./repro"
    readme = (folder / "README.md").read_text()
    assert all(part in readme for part in (line, "mismatch: 1 of 8 values", "android24-clang"))
    ran = subprocess.run(line, shell=True, cwd=folder, capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stderr) == (1, "")
    assert re.search(r"^device: \S", ran.stdout, re.MULTILINE)
    assert re.search(r"dst\(x=5\): got \S+, expected \S+ \(limit \S+\)", ran.stdout)

    (folder / "main.c").write_text("mine")
    again = ("export", "t.yaml", "--set", "at=9", "-o", "out", "--no-verify")
    refused = kharness(*again)
    assert (refused.exit_code, (folder / "main.c").read_text()) == (2, "mine")
    assert "--force" in refused.stderr
    (folder / "data" / "old.bin").write_text("mine")
    forced = kharness(*again, "--force")
    assert (forced.exit_code, "of this export: repro, data/old.bin" in forced.stdout) == (0, True)
    assert (folder / "data" / "old.bin").read_text() == "mine"
    written = folder.rglob("*.*")
    assert (
        programs.run({str(path.relative_to(folder)): path.read_bytes() for path in written})[0] == 0
    )


def test_a_loop_of_links_is_bad_input(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError, match="cannot write: Too many levels"):
        save(tmp_path / "loop" / "main.c", b"")


def test_a_folder_is_not_printed_as_an_option(capsys):
    print_written(make_console(), Path("-y"), needs_sanitizer=False)
    assert "cd ./-y && cc" in capsys.readouterr().out


def test_a_skip_is_not_exported(project, kharness):
    write_case(project, requires=["cl_no_such_thing"])
    done = kharness("export", "t.yaml", "-o", "out")
    assert (done.exit_code, "nothing was exported: it was skipped" in done.stdout) == (3, True)
    assert not (project.folder / "out").exists()


def test_an_error_is_not_exported(project):
    made = exported(project, expect={"dst": "1 // 0"})
    assert (made.files, made.refusal) == ({}, "mend the error first")


def test_a_shader_is_not_exported(project):
    with pytest.raises(InputError, match="only OpenCL kernels can be exported"):
        exported(project, backend="gl", kernel="main")


def test_the_kernel_under_test_is_never_overwritten(project, kharness):
    project.write("kernel.cl", COPY)
    write_case(project, cases=[{"name": "c", "source": "kernel.cl"}])
    done = kharness("export", "t.yaml", "-o", ".", "--force")
    assert (done.exit_code, "it is also an input" in done.stderr) == (2, True)
    assert not (project.folder / "main.c").exists()


@pytest.mark.parametrize(("limit", "size"), [(500, "512"), (100_000, r"3\d\d,\d+")])
def test_an_export_that_would_be_huge_is_refused(project, monkeypatch, limit, size):
    variant = write_case(project)
    monkeypatch.setenv("KHARNESS_MAX_TENSOR_BYTES", str(limit))
    with pytest.raises(InputError, match=f"the export would take {size} bytes"):
        export(variant, project.runner, Options())
