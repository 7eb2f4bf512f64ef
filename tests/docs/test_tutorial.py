"""Follows the tutorial as a reader would: saves its files, types its commands, compares output."""

import os
import re
import subprocess
import sys
from pathlib import Path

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


def test_the_tutorial_leads_to_a_green_gate(tmp_path):
    for language, title, text in blocks(ROOT / "docs" / "tutorial.md"):
        if language == "diff":
            patch(tmp_path / title, text)
        elif title:
            (tmp_path / title).write_text(text)
        elif language == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                type_in(*step.split("\n", 1), tmp_path)
    assert (tmp_path / "junit.xml").read_text().count("<testcase ") == 6
    assert "json-schema.org" in (tmp_path / "kharness.schema.json").read_text()
