"""Each compiler's way to name a line leads to the user's file."""

import pytest

from kharness.core.errors import Place
from kharness.languages.opencl.language import OpenClC
from kharness.languages.program import Define, Program, Unit

UNIT = Unit("a\nb\nc\n", (Place("k.cl", 1), Place("a.h", 7), Place("k.cl", 2)), {}, None)
PROGRAM = Program(OpenClC(), UNIT, (Define("N", "1", Place("c.yaml", 5)),))
LOGS = {
    "PoCL": "error: /home/a b/.cache/pocl/tempfile_x.cl:3:9: no such name",
    "NVIDIA": "<kernel>:3:9: error: no such name",
    "older NVIDIA": ":3:9: error: no such name",
    "Intel": "Compilation started\n1:3:9: error: no such name",
    "AMD ROCm": "/tmp/comgr-01e5ad/input/CompileSource:3:9: error: no such name",
    "older AMD": '"/tmp/OCL1234T1.cl", line 3: error: no such name',
    "AMD on Windows": r'"C:\Temp\OCL63B9.tmp.cl", line 3: error: no such name',
    "Mali": "<source>:3:9: error: no such name",
    "Adreno": "BC-src-code:3:9: error: no such name",
    "Mesa GLSL": "0:3(9): error: no such name",
    "NVIDIA GLSL": "0(3) : error C1503: no such name",
    "AMD, Intel and Adreno GLSL": "ERROR: 0:3: 'x' : no such name\nERROR: 1 compilation errors.",
    "Mali GLSL": "0:3: L0002: no such name",
    "after a warning": "<source>:2:1: warning: unused\n<source>:3:9: error: no such name",
}


@pytest.mark.parametrize("compiler", LOGS)
def test_the_first_error_is_at_the_users_line(compiler):
    log, place = PROGRAM.map_log(LOGS[compiler])
    assert place == Place("a.h", 7)
    assert any("a.h:7: " in line and "no such name" in line for line in log.splitlines())


def test_a_line_of_the_compilers_own_header_is_left_alone():
    log = "/usr/include/opencl-c.h:3:9: note: candidate function"
    assert PROGRAM.map_log(log) == (log, None)
