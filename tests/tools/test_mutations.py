"""Which edits are made, and which lines count as live. No device is needed."""

import pytest

from kharness.languages.files import SourceFiles
from kharness.languages.includes import Request
from kharness.languages.liveness import live_lines
from kharness.languages.opencl.language import OpenClC
from kharness.languages.program import Define, Program
from kharness.tools.mutate.mutants import mutants_of


@pytest.fixture
def unit(project):
    return lambda text, name="k.cl", **request: SourceFiles().unit(
        Request(project.write(name, text), **request), {}
    )


def edits(unit, kind=None):
    mutants = [mutant for mutant in mutants_of(unit) if kind in (None, mutant.kind)]
    return {" ".join(change.after.strip() for change in m.changes).strip() for m in mutants}


@pytest.mark.parametrize(
    ("line", "kind", "expected"),
    [
        ("a = 4u;", "off-by-one", {"a = 5u;", "a = 3u;"}),
        ("a = 0;", "off-by-one", {"a = 1;"}),
        ("a = 0x1F;", "off-by-one", {"a = 0x20;", "a = 0x1e;"}),
        ("a = .5f;", "off-by-one", {"a = 1.5f;"}),
        ("a = b[i];", "off-by-one", {"a = b[i + 1];"}),
        ("if (i < n) f();", "comparison", {"if (i <= n) f();", "if (i >= n) f();"}),
        ("a = b << c;", "comparison", set()),
        ("a = b * c;", "operator", {"a = b + c;"}),
        ("a = -b;", "operator", {"a = b;"}),
        ("a = max(b, c);", "operator", {"a = min(b, c);"}),
        ("global T *p = (global T *)&q;", "operator", set()),
        ("T *p = q; *p = (float)*r;", "operator", set()),
        ("a = id.x;", "axis", {"a = id.y;"}),
        ("a = get_global_id(2);", "axis", {"a = get_global_id(1);"}),
        ("int step_y = step_x;", "axis", {"int step_y = step_y;"}),
        ("if (a) b++; else return;", "statement", {"if (a) ; else return;", "if (a) b++; else ;"}),
        ("for (i = a; b; i++) p.x = f(i);", "statement", {"for (i = a; b; i++) ;"}),
        ("int a = f(); VEC(T, n) b = c; T *p; return a;", "statement", set()),
        ("barrier(CLK_LOCAL_MEM_FENCE);", "barrier", {";"}),
        ("store(a,\n b);", "statement", {";"}),
    ],
)  # fmt: skip
def test_edits_of_one_statement(unit, line, kind, expected):
    assert edits(unit(f"void run()\n{{\n{line}\n}}\n"), kind) == expected


def test_comments_conditions_interfaces_and_preludes_are_left_alone(unit):
    text = """
        // a + 1
        #if N > 1
        layout(binding = 2) buffer B { float data[]; };
        shared float tile[N + 1];
        #endif
        __attribute__((reqd_work_group_size(8, 1, 1))) void run(global float *x, int y);
    """
    assert edits(unit(text, prelude="#define TWICE(a) (2 * a)")) == set()


def test_a_macro_keeps_its_line_continuations(unit):
    source = unit("#define STEP(a) f(a, \\\n  b); \\\n  g(a)\nint c;\n")
    [mutant] = mutants_of(source)
    assert mutant.applied_to(source).text.startswith("#define STEP(a) ;\\\n \\\n  g(a)\nint c;\n")


def test_a_kernel_in_a_string_is_mutated_at_the_host_file_s_line(unit):
    source = unit('int n = 7;\nauto k = R"(\nkernel void k() {\n a = b - c;\n})";\n', "k.cpp")
    assert {mutant.place.line for mutant in mutants_of(source)} == {4}


LIVE = """
    #include "helpers.h"
    #define USED(a) \\
        (INNER + \\
         (a))
    #define INNER OUTER
    #define UNUSED 3
    #define CALL(n) pick##n()
    constant int table[2] = {1, 2};
    constant int spare = 2;
    int orphan(void);
    int orphan(void) { return UNUSED; }
    kernel void first(global int *out) {
    #if WIDE > 1
        out[0] = USED(
            table[1]);
    #else
        out[0] = CALL(1);
    #endif
    }
    kernel void second(global int *out) { out[0] = orphan(); }
"""


@pytest.mark.parametrize(
    ("entry", "wide", "lines", "header"),
    [
        ("first", "2", {3, 4, 5, 8, 12, 14, 15, 19}, set()),
        ("first", "1", {7, 12, 17, 19}, {2}),
        ("second", "1", {6, 10, 11, 20}, set()),
    ],
)
def test_live_lines_follow_conditions_macros_and_calls(project, unit, entry, wide, lines, header):
    project.write("helpers.h", "int pick0(void) { return 0; }\nint pick1(void) { return 1; }\n")
    defines = (Define("WIDE", wide, None), Define("OUTER", "5", None))
    live = live_lines(Program(OpenClC(), unit(LIVE), defines), entry, {})
    assert {p.line for p in live if p.file.endswith("k.cl")} == lines
    assert {p.line for p in live if p.file.endswith("helpers.h")} == header
