"""Follows the tutorial and guides as a reader would: saves files, types commands, reads output."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from manual import blocks
from support import ROOT


def steady(text):
    """Without the figures that differ between machines: times and rounding errors."""
    return re.sub(r"\d+\.\d+(e-\d+)?| +<?\d+%", "#", text)


def type_in(command, shown, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env={**os.environ, "PATH": path, "COLUMNS": "80"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == int(command.partition("# exits ")[2] or 0), done.stdout
    pattern = re.escape(steady(shown)).replace(re.escape("...\n"), r"(?:.*\n)*?")
    assert re.fullmatch(pattern, steady(done.stdout)), f"$ {command}\n{done.stdout}"


def patch(path, difference):
    old, new = (
        "".join(line[1:] for line in difference.splitlines(True) if line[0] in (sign, " "))
        for sign in "-+"
    )
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


def follow(page, folder):
    shown = list(blocks(ROOT / "docs" / page))
    assert any(block.language == "console" for block in shown)
    for language, title, text in shown:
        if language == "diff":
            patch(folder / title, text)
        elif title:
            (folder / title).write_text(text)
        elif language == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                type_in(*step.split("\n", 1), folder)


def test_the_tutorial_leads_to_a_green_gate_that_the_guides_build_on(tmp_path):
    for page in ("tutorial.md", "how-to/ci.md", "how-to/phone.md"):
        follow(page, tmp_path)
    for report in ("junit.xml", "merged.xml"):
        assert (tmp_path / report).read_text().count("<testcase ") == 6


def test_the_editor_gets_a_schema(tmp_path):
    follow("how-to/install.md", tmp_path)
    assert "json-schema.org" in (tmp_path / "kharness.schema.json").read_text()


@pytest.mark.needs("opencl")
def test_the_quantised_kernel_passes(tmp_path):
    follow("how-to/quantised-kernel.md", tmp_path)


@pytest.mark.needs("vulkan", "vk-layer")
def test_the_vulkan_shader_goes_from_red_to_green(tmp_path):
    follow("how-to/vulkan-shader.md", tmp_path)


@pytest.mark.needs("gl")
def test_a_fault_is_traced_to_its_line_and_found_outside_the_sweep(tmp_path):
    for page in ("how-to/red-to-line.md", "how-to/find-gaps.md"):
        follow(page, tmp_path)
