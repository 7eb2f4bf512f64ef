"""A spliced source means what its files mean to a real compiler, which is given them with -I.

The files add numbers to a sum, and the compiler reports that as the required group size.
"""

# ruff: noqa: E501
import random

import pytest

from kharness.devices.protocol import BuildError, DeviceRequest
from kharness.languages.files import SourceFiles
from kharness.languages.includes import Request
from piped import REAL_DEVICES, PipeDevice

SUM = "enum {{ SUM = 1\n{}\n}};\n__attribute__((reqd_work_group_size(SUM, 1, 1))) kernel void k(int n) {{}}\n"
STRINGS = "#define STR_(x) #x\n#define STR(x) STR_(x)\n#define CAT_(a, b) a##b\n#define CAT(a, b) CAT_(a, b)\n"


@pytest.fixture(scope="module")
def device():
    return PipeDevice(REAL_DEVICES, DeviceRequest("opencl"))


@pytest.fixture
def both(project, device):
    """The sum from the files themselves, and from the spliced text. None if it does not build."""

    def total(text, *options):
        try:
            built = device.compile(text, options)
        except BuildError:
            return None
        return device.reflect(built.program, "k").group_size[0]

    def compare(body, files, macros=None):
        for name, text in files.items():
            project.write(name, text)
        source, macros = project.write("src/k.cl", SUM.format(body)), macros or {}
        folders = (project.folder / "one", project.folder / "two")
        header = "".join(f"#define {head} {value}\n" for head, value in macros.items())
        unit = SourceFiles().unit(Request(source, folders), macros)
        options = [f"-I{folder}" for folder in (*folders, source.parent)]
        return total(f'{header}#include "{source}"\n', *options), total(header + unit.text)

    return compare


def guarded(name, body):
    return f"#ifndef G_{name}\n#define G_{name}\n{body}\n#endif\n"


A = '#include "a.h"\n'
CASES = {
    "has_include": ('#if __has_include("a.h") && !__has_include(<b.h>)\n+2\n#endif', {"one/a.h": ""}, 3),
    "has_include in a macro": (
        '#ifdef __has_include\n#define HAS(x) __has_include(x)\n#else\n#define HAS(x) 0\n#endif\n'
        '#if HAS("a.h") && !HAS(<no.h>)\n+2\n#endif',
        {"two/a.h": ""},
        3,
    ),
    "has_include of a macro": (
        '#define H "a.h"\n#if defined(__has_include) && __has_include(H)\n+2\n#endif', {"two/a.h": ""}, 3
    ),
    "has_include_next": (
        "#include <a.h>",
        {"one/a.h": "#if __has_include_next(<a.h>)\n+2\n#endif", "two/a.h": "+4"},
        3,
    ),
    "include_next": ("#include <a.h>", {"one/a.h": "+2\n#include_next <a.h>", "two/a.h": "+4"}, 7),
    "include_next with no next": ("#include <a.h>", {"two/a.h": "#include_next <a.h>"}, None),
    "import twice": ('#import "a.h"\n#import "a.h"\n' + A, {"one/a.h": "+2"}, 3),
    "import after include": (A + A + '#import "a.h"\n' + A, {"one/a.h": "+2"}, 5),
    "import in dead code": ('#if 0\n#import "a.h"\n#endif\n' + A + A, {"one/a.h": "+2"}, 5),
    "angles skip the own folder": ("#include <a.h>", {"src/a.h": "+2", "two/a.h": "+4"}, 5),
    "quotes start there": (A, {"src/a.h": "+2", "one/a.h": "+4"}, 3),
    "once under a condition": (A + A + "#define X\n" + A + A, {"one/a.h": "#ifdef X\n#pragma once\n#endif\n+2"}, 7),
    "once, first in dead code": (f"#if 0\n{A}#endif\n{A}{A}", {"one/a.h": "#pragma once\n+2"}, 3),
    "a guard undone": (A + "#undef G_a\n" + A + A, {"one/a.h": guarded("a", "+2")}, 5),
    "a guard set beforehand": (
        "#define G_a\n" + A + '#include "b.h"',
        {"one/a.h": guarded("a", '+2\n#include "b.h"'), "one/b.h": guarded("b", "+4")},
        5,
    ),
    "a guard with an else": (A + A, {"one/a.h": guarded("a", "+2\n#else\n+4")}, 7),
    "a cycle": (A, {"one/a.h": guarded("a", '+2\n#include "b.h"'), "one/b.h": guarded("b", A + "+4")}, 7),
    "a counted recursion": (
        A,
        {"one/a.h": f"+2\n#ifndef X\n#define X\n{A}#elif !defined(Y)\n#define Y\n{A}#endif"},
        7,
    ),
    "an endless recursion": (A, {"one/a.h": A}, None),
    "many times unguarded": (A * 40, {"one/a.h": "+1"}, 41),
    "a name that the driver picks": (
        '#ifdef __OPENCL_VERSION__\n#define H "a.h"\n#else\n#define H "b.h"\n#endif\n#include H',
        {"one/a.h": "+2", "one/b.h": "+4"},
        3,
    ),
    "a name redefined": (
        '#define H "a.h"\n#include H\n#undef H\n#define H <b.h>\n#include H',
        {"one/a.h": "+2", "one/b.h": "+4"},
        7,
    ),
    "a name made by macros": (STRINGS + "#define N 4\n#include STR(CAT(v, N).h)", {"one/v4.h": "+2"}, 3),
    "a pasted macro": (STRINGS + '#define N 4\n#define H_4 "a.h"\n#include CAT(H_, N)', {"one/a.h": "+2"}, 3),
    "a name that is never defined": ('#if 0\n#define H "a.h"\n#endif\n#include H', {"one/a.h": ""}, None),
    "odd spellings": ('/* a\n */ # /**/ inc\\\nlude "a.h" /* b\n */\n%:include <a.h>', {"one/a.h": "+2"}, 5),
    "an include in a comment": ('// \\\n#include "a.h"\n/*\n#include "a.h"\n*/', {"one/a.h": "+2"}, 1),
    "an open comment": (A + "*/", {"one/a.h": "/* "}, None),
    "an open conditional": (A + "#endif", {"one/a.h": "#if 1"}, None),
    "a stray endif": ("#if 1\n" + A, {"one/a.h": "#endif"}, None),
    "a last line that goes on": (A + "+4", {"one/a.h": "+2 // \\"}, 7),
    "a version line": ("#version 430", {}, None),
    "line numbers": (A + "+__LINE__\n#line 100\n+__LINE__", {"one/a.h": "//\n//\n+__LINE__"}, 107),
    "line numbers in a macro": (A + "/*\n*/ +HERE\n+HERE", {"one/a.h": "#define HERE (2 * __LINE__)"}, 19),
    "a call over two lines": ("#define AT(a, b) __LINE__\n+AT(1,\n2)\n+AT(1, (\n\n2))", {}, 12),
    "two calls from one line": ("#define AT(a) __LINE__\n#define HERE __LINE__\n+HERE +AT(\n1)", {}, 10),
    "a call by another name": ("#define AT(a) __LINE__\n#define ALIAS AT\n+ALIAS(\n1)", {}, 6),
    "a line in an argument": ("#define ID(a) a\n#define HERE __LINE__\n+ID(\nHERE + __LINE__\n)", {}, 11),
    "a line macro that is pasted": (STRINGS + "#define AT_1 __LINE__\n+CAT(AT_, 1)", {}, 8),
    "a dead renumbering": ("#if 0\n#line 100\n#endif\n+__LINE__", {}, 6),
    "a renumbering that is chosen": (
        "#define HERE __LINE__\n#ifdef __OPENCL_VERSION__\n#line 20\n#else\n#line 50\n#endif\n+HERE", {}, 24
    ),
    "a renumbered header twice": (A + A, {"one/a.h": "+__LINE__\n#line 50\n+__LINE__"}, 103),
    "spaces after a backslash": ('// \\ \n#include "a.h"\n#include \\\t\n"a.h"', {"one/a.h": "+2"}, 3),
    "once as an operator": (A + A, {"one/a.h": '_Pragma("once") +2'}, 3),
    "once through a macro": ("#define DO(x) _Pragma(#x)\n" + A + A, {"one/a.h": "DO(once)\n+2"}, 3),
    "once in a macro that is empty": (
        '#if 0\n#define ONCE _Pragma("once")\n#else\n#define ONCE\n#endif\n' + A + A, {"one/a.h": "ONCE +2"}, 5
    ),
    "once as an operator in a cycle": (A, {"one/a.h": '_Pragma("once")\n+2\n' + A}, 3),
    "many copies and a standard macro": (
        A * 17 + f'#if 0\n#include "b.h"\n#endif\n#if defined(M_PI_F) && INT_MAX > 32767\n{A}#include "b.h"\n#endif',
        {"one/a.h": "+1", "one/b.h": guarded("b", "+2")},
        21,
    ),
    "many copies and a macro that the driver decides": (
        A * 17 + f"#ifdef __OPENCL_VERSION__\n#define X\n#endif\n#ifdef X\n{A}#endif", {"one/a.h": "+1"}, 19
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_a_habit_of_real_headers(both, name):
    body, files, expected = CASES[name]
    assert both(body, files) == (expected, expected)


def test_a_linked_header_looks_beside_the_link(both, project):
    project.write("far/a.h", '#include "b.h"')
    project.write("one/b.h", "+2")
    (project.folder / "one/a.h").symlink_to("../far/a.h")
    assert both(A, {"far/b.h": "+4"}) == (3, 3)


def random_body(rng, number, headers):
    lines = []
    for _ in range(rng.randint(1, 4)):
        macro, other = f"M{rng.randrange(3)}", f"h{rng.randrange(number + 1, headers + 1)}.h"
        line = rng.choice(
            [f'#include "{other}"'] * 4
            + [f"#include <{other}>", f'#import "{other}"', f"#define {macro}", f"#undef {macro}"]
            + [f"#undef G_h{rng.randrange(headers)}", f"#define G_h{rng.randrange(headers)}"]
        )
        condition = rng.choice(
            [f"defined({macro})", f"!defined({macro})", "0", "__ENDIAN_LITTLE__"]
        )
        lines.append(f"#if {condition}\n{line}\n#endif" if rng.random() < 0.4 else line)
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(40))
def test_generated_trees_of_headers(both, seed):
    rng, count = random.Random(seed), 7
    files = {f"one/h{count}.h": "+1"}
    for number in range(count):
        body = f"+{3 + 7 * number**2}\n{random_body(rng, number, count)}"
        styles = [guarded(f"h{number}", body)] * 3 + [f"#pragma once\n{body}", body]
        files[f"{rng.choice(['one', 'two', 'src'])}/h{number}.h"] = rng.choice(styles)
    real, spliced = both(random_body(rng, -1, 2) + '\n#include "h0.h"', files, {"M0": ""})
    assert real is not None
    assert spliced == real


@pytest.mark.parametrize("order", [1, -1], ids=["forward", "backward"])
@pytest.mark.parametrize("style", ["guard", "once", "conditional"])
def test_headers_that_include_all_their_predecessors_stay_small(both, project, order, style):
    files = {}
    for number in range(30):
        lines = [f'#include "h{other}.h"' for other in range(number)][::order]
        if style == "conditional":
            lines = [f"#ifndef SKIP_{at}\n{line}\n#endif" for at, line in enumerate(lines)]
        body = "\n".join([*lines, "+1"])
        files[f"one/h{number}.h"] = (
            f"#pragma once\n{body}" if style == "once" else guarded(number, body)
        )
    assert both('#include "h29.h"', files) == (31, 31)
    unit = SourceFiles().unit(Request(project.folder / "src/k.cl", (project.folder / "one",)), {})
    assert unit.text.count("\n") < 5 * sum(text.count("\n") + 1 for text in files.values())


def test_variants_share_a_unit_only_while_their_macros_have_no_say(project):
    project.write("a.h", guarded("a", "int a;"))
    project.write("b.h", "int b;")
    files, request = SourceFiles(), Request(project.write("k.cl", "#include H"))
    first = files.unit(request, {"H": '"a.h"', "N": "1"})
    assert files.unit(request, {"H": '"a.h"', "N": "2"}) is first
    assert "int b;" in files.unit(request, {"H": '"b.h"', "N": "1"}).text


def test_a_header_that_appears_is_never_a_stale_hit(run_kernel, project):
    source = """
        kernel void k(global const float *src, global float *dst) {
            dst[get_global_id(0)] = src[get_global_id(0)] + OFFSET;
        }"""
    source = (
        '#if __has_include("tune.h")\n#define OFFSET 1\n#else\n#define OFFSET 0\n#endif\n' + source
    )
    assert run_kernel(source)[0].status == "pass"
    project.write("tune.h", "")
    assert run_kernel(source)[0].status == "fail"


def test_once_as_an_operator_draws_no_warning(run_kernel, project):
    project.write("a.h", '_Pragma("once")\nconstant int one = 1;')
    source = A + A + "kernel void k(global float *src, global float *dst) {\n"
    source += "dst[get_global_id(0)] = src[get_global_id(0)] * one; }"
    assert run_kernel(source, "options: -Werror")[0].status == "pass"
