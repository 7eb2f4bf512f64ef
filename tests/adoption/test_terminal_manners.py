"""Help, completion, colour and width, as a person at a terminal meets them."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from kharness.commands.main import cli

COMMANDS = cli.list_commands(None)
COLOUR = re.compile(r"\x1b\[(?:\d+;)*(?:3|4|9|10)[0-8][;m]")
CONTROL = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
KERNEL = """
    __kernel void a_kernel_with_a_long_name(__global const float *first_operand,
                                            __global float *the_result) {
        the_result[get_global_id(0)] = first_operand[get_global_id(0) + (WIDTH > 4)];
    }
"""
CATALOGUE = """
    version: 1
    backend: opencl
    source: k.cl
    cases:
      - name: copy
        kernel: a_kernel_with_a_long_name
        params: {width: [3, 40], flavour: [plain_and_simple, rather_more_elaborate], a: [1, 2]}
        defines: {WIDTH: $width}
        tensors:
          first_operand: {shape: [width], dtype: float32}
          the_result: {shape: [width], dtype: float32, role: output}
        global: [width]
        expect: {the_result: first_operand}
"""


def on_a_terminal(folder, *arguments, **variables):
    """What the command writes to an 80-column pseudo-terminal."""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    env = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS", "LINES")}
    env |= {"TERM": "xterm-256color", **variables}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    written = b""
    command = [sys.executable, "-m", "kharness", *arguments]
    with subprocess.Popen(command, cwd=folder, env=env, **streams), suppress(OSError):
        os.close(terminal)
        while chunk := os.read(screen, 65536):  # OSError once the last writer has gone
            written += chunk
    os.close(screen)
    return written.decode()


@pytest.fixture
def red(project):
    project.write("k.cl", KERNEL)
    project.write("k.yaml", CATALOGUE)
    return project.folder


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_has_an_example_and_fits_80_columns(name):
    text = CliRunner().invoke(cli, [*name.split(), "--help"], terminal_width=78).output
    assert re.search(rf"Examples?:\n(.+\n)*? +kharness {name}", text)
    assert [line for line in text.splitlines() if len(line) > 80] == []


def test_no_summary_of_a_command_is_cut_short():
    text = CliRunner().invoke(cli, ["--help"], terminal_width=78).output
    assert [line for line in text.partition("Commands:")[2].splitlines() if "..." in line] == []


def test_a_terminal_gets_colour_unless_no_color_is_set(red):
    assert COLOUR.search(on_a_terminal(red, "run", "k.yaml", "-j1"))
    plain = on_a_terminal(red, "run", "k.yaml", "-j1", NO_COLOR="1")
    assert "4 failed" in plain
    assert not COLOUR.search(plain)


@pytest.mark.parametrize("arguments", ["run k.yaml -j1 -v", "devices"])
@pytest.mark.needs("gl")
def test_reports_fit_80_columns(red, arguments):
    lines = CONTROL.sub("", on_a_terminal(red, *arguments.split())).splitlines()
    assert any("opencl" in line for line in lines)
    # A command stays on one line, so that it can be copied.
    assert [line for line in lines if len(line) > 80 and "kharness " not in line] == []


@pytest.mark.parametrize(("typed", "offered"), [("ini", "init"), ("run --sani", "--sanitize")])
def test_bash_completes_commands_and_options(typed, offered):
    script = f"""
        eval "$(_KHARNESS_COMPLETE=bash_source kharness)"
        COMP_WORDS=(kharness {typed}); COMP_CWORD={len(typed.split())}
        _kharness_completion kharness; echo "${{COMPREPLY[@]}}"
    """
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)
    assert done.stdout.split() == [offered]
