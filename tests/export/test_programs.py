"""An exported program gives kharness's verdict, with nothing but a C compiler."""

import re
import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from export_support import COPY, edited, exported, gallery_pair, recorded, run, write_case
from kharness.core.options import ExportRequest, Options
from kharness.core.results import Kind, Status
from kharness.devices.protocol import Description, Identity, Interface, Parameter
from kharness.execution.recorder import Recorder
from kharness.languages.language import Kernel
from kharness.launch.binding import bind
from kharness.launch.memory import Trial
from kharness.reference.oracle import Oracle
from kharness.tensors.spec import IMAGE_RANKS
from kharness.tools.export.exporter import export


def test_an_expected_failure_is_exported_as_a_failure(project, programs):
    made = exported(project, xfail="the driver's fault")
    assert (made.result.status, programs.run(made.files)[0]) == (Status.FAIL, 1)


def test_a_crash_is_exported_with_the_data_that_causes_it(project, programs):
    source = COPY.replace("dst[x] = src[x] + (x == WRONG_AT)", "dst[x + FAR] = src[x]")
    made = exported(
        project, source, defines={"FAR": "(fabs(src[x]) > 20 ? 1UL << 56 : 0)"}, checks={}
    )
    code, text = programs.run(made.files)
    assert made.result.kinds == {Kind.CRASH}
    assert (code, "on 'large' data" in text, "FAIL: crash" in text) == (1, True, True)
    assert programs.run(edited(made.files, "x + FAR", "x"))[0] == 0


def test_a_program_that_builds_after_all_says_that_no_value_was_judged(project, programs):
    made = exported(project, COPY.replace("WRONG_AT", "UNKNOWN"))
    assert "kernel.cl:4:" in made.files["README.md"].decode()
    assert b"UNKNOWN" in made.files["kernel.cl"].splitlines()[3]
    assert str(project.folder).encode() not in b"".join(made.files.values())
    code, text = programs.run(edited(made.files, "UNKNOWN", "5"))
    assert (code, "not judged: any value" in text) == (3, True)


@pytest.mark.parametrize("at", [5, 9])
def test_an_output_that_its_check_has_not_seen_is_undecided(project, programs, at):
    keys = {"expect": {}, "check": {"dst": "dst == src"}, "defines": {"WRONG_AT": at}}
    files = recorded(write_case(project, **keys), project.runner, may_launch=True)
    code, text = programs.run(edited(files, "x == WRONG_AT", "x == 2"))
    assert (code, "not judged: 'dst' holds values" in text) == (3, True)


def test_the_checked_output_of_a_crash_never_passes(project, programs):
    variant = write_case(project, expect={}, check={"dst": "dst == src"})
    files = recorded(variant, project.runner, may_launch=False)
    assert programs.run(files)[0] == 3
    code, text = programs.run(edited(files, "dst[x] =", "(void)dst, (void)0,"))
    assert (code, "'dst' is as it was before the launch" in text) == (1, True)


def test_a_fault_that_comes_and_goes_is_recorded(project, programs):
    """The device is a stand-in that adds 1 to an element on its seventh run only."""
    variant = write_case(project, expect={}, check={"dst": "dst == src"})
    oracle, runs = Oracle(variant, 0), count(1)

    def launch(data, fill):
        return Trial(
            fill, {"dst": data["src"] + (next(runs) == 7) * (np.arange(8) == 5).astype("f4")}, []
        )

    memory = Mock(variant=variant, run=launch, holds_any_poison=lambda *_: np.zeros(8, bool))
    parameters = [Parameter(name, "buffer", "float*", "global") for name in ("src", "dst")]
    kernel = Kernel(0, "k", Interface(tuple(parameters)))
    recorder = Recorder(
        oracle,
        ExportRequest("mixed", may_launch=True, check_may_fail=True),
        Description(Identity("opencl", 0, "", "", False), frozenset()),
        lambda one: [bind(kernel, one.stages[0], one)[0]],
        lambda _: memory,
    )
    files = recorder.files(60)
    assert programs.run(files)[0] == 1
    assert programs.run(edited(files, "WRONG_AT 5", "WRONG_AT 9"))[0] == 0


@pytest.mark.parametrize(
    ("check", "at", "code"),
    [
        ("sorted(dst[:len(src)]) == sorted(src)", 5, 1),
        ("np.sort(dst) == np.sort(src)", 9, 0),
        ("sorted(dst[:7]) == sorted(src[:7])", 9, 3),
        ("np.sort(dst) == dst", 5, 3),
    ],
)
def test_order_is_ignored_only_where_the_check_sorts(project, programs, check, at, code):
    variant = write_case(project, expect={}, check={"dst": check}, defines={"WRONG_AT": at})
    files = recorded(variant, project.runner, may_launch=True)
    assert programs.run(edited(files, "dst[x]", "dst[7 - x]"))[0] == code


def test_a_kernel_may_pass_any_layout_with_gaps(project, programs):
    source = """
        kernel void k(global const float *src, global float *dst, int pitch) {
            int x = get_global_id(0), y = get_global_id(1);
            dst[y * 5 + x] = src[y * 5 + x];
        }
    """
    src = {"shape": [3, 5], "dtype": "float32"}
    tensors = {"src": src, "dst": src | {"role": "output"}}
    keys = {"tensors": tensors, "args": {"pitch": "src.stride[0]"}, "global": [5, 3]}
    files = exported(project, source, **keys).files
    assert b"checks:" not in files["README.md"]
    folder = programs.build(files)
    code, text = run(folder)
    assert (code, "layout 2 of 2: 'src' has strides [10, 1]" in text) == (1, True)
    for old in ("src[y * 5", "y * 5"):
        mended = edited(files, old, old.replace("5", "pitch"))
        (folder / "kernel.cl").write_bytes(mended["kernel.cl"])
        assert run(folder)[0] == 0


def test_a_crash_names_its_stage(project, programs):
    source = COPY + COPY.replace("void k", "void far").replace("dst[x]", "dst[x + (1UL << 56)]")
    stages = [{"name": "near", "kernel": "k"}, {"name": "wild", "kernel": "far"}]
    variant = write_case(
        project, source, kernel=None, stages=[*stages, {"name": "z", "kernel": "k"}]
    )
    code, text = programs.run(recorded(variant, project.runner))
    assert (code, "crash: the kernel 'far' of stage 'wild' died" in text) == (1, True)


def test_a_hole_on_any_data_fails(project, programs):
    source = COPY.replace("dst[x] = src[x] + (x == WRONG_AT)", "if (x < 7) dst[x] = src[x]")
    made = exported(project, source, expect={}, check={"dst": "dst[:7] == src[:7]"})
    code, text = programs.run(made.files)
    assert "on any data" in made.result.findings[0].message
    assert (code, "left holding poison in 'dst':\n  dst(x=7)" in text) == (1, True)


def test_it_says_why_it_cannot_run(project, programs):
    folder = programs.build(recorded(write_case(project), project.runner))
    elsewhere = shutil.copy(folder / "repro", project.folder)
    assert run(Path(elsewhere).parent, cwd=folder)[0] == 1
    assert run(folder, "--no-fork", "CPU")[0] == 1
    outcomes = {
        "cannot read kernel.cl": run(Path(elsewhere).parent),
        "no device matches 'abacus'": run(folder, "abacus"),
        "there is no OpenCL device": run(folder, KHARNESS_OPENCL=str(folder / "none.so")),
        "usage:": run(folder, "--what"),
    }
    (table,) = folder.glob("data/*.allowed")
    table.write_bytes(table.read_bytes()[:-1])
    outcomes["should have 256 bytes"] = run(folder)
    assert {words: (code, words in text) for words, (code, text) in outcomes.items()} == (
        dict.fromkeys(outcomes, (2, True))
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("CL_FLOAT", "0x7777", "lacks the format of the image 'src'"),
        (
            "enqueue(",
            "require_subgroup_size(kernel_lanes_reversed, 1, NULL, 3); enqueue(",
            "subgroups",
        ),
        ('"images"', '"cl_no_such_thing"', "the device lacks cl_no_such_thing"),
    ],
)
def test_a_device_that_lacks_something_is_not_blamed(runner, programs, old, new, words):
    files = recorded(gallery_pair("images/lanes_reversed")[0], runner)
    main = files["main.c"].replace(old.encode(), new.encode())
    code, text = programs.run(files | {"main.c": main})
    assert (code, words in text) == (2, True)


def test_every_kind_of_argument_is_spelled_out_and_arrives(project, programs):
    source = """
        typedef struct { char a; long b; float3 c; } Odd;
        kernel void k(global long *dst, Odd odd, ulong big, long least, float2 pair, double fine,
                      global int *none, local int *room, constant int *table, sampler_t how,
                      int step) {
            room[0] = table[0];
            long all[] = {odd.a, odd.b, as_int(odd.c.z), big, least, as_int(pair.x),
                          as_int(pair.y), as_long(fine), none == 0, room[0] - table[0]};
            dst[step] = all[step];
        }
    """
    bits = "np.float32([2.5, 0.1, -np.inf]).view('i4').tolist()"
    wanted = f"[-3, 2**62 + 1, {bits}[0], -1, -2**63, *{bits}[1:], 4599676419421066581, 1, 0]"
    made = exported(
        project,
        source,
        tensors={
            "table": {"shape": [2], "dtype": "int32"},
            "dst": {"shape": [10], "dtype": "int64", "role": "output"},
        },
        types={"Odd": "char, long, float3"},
        args={
            "odd": [-3, 2**62 + 1, [0.5, 1.5, 2.5]],
            "big": 2**64 - 1,
            "least": -(2**63),
            "pair": [0.1, float("-inf")],
            "fine": 1 / 3,
            "none": "null",
            "room": "local(4, 'int32')",
            "how": "sampler('clamp')",
        },
        repeat={"step": 10},
        expect={"dst": f"np.array({wanted})"},
        checks={"harsh": False, "races": False},
        **{"global": [1]},
    )
    assert made.result.status is Status.PASS, made.result.findings
    main = made.files["main.c"].decode()
    assert "cl_float, 0.1f, -INFINITY);  // float2 pair" in main
    assert (main.count("// float2 pair"), main.count("// int step")) == (1, 1)
    assert "i < 10; i++" in main
    assert programs.run(made.files)[0] == 0
    code, text = programs.run(edited(made.files, "odd.b,", "odd.b - 1,"))
    assert (code, f"dst(1): got {2**62}, expected {2**62 + 1}" in text) == (1, True)


def test_every_kind_of_image_arrives(project, programs):
    places = {"1d": "1", "1d_buffer": "1", "1d_array": "(int2)(1, 2)", "2d": "(int2)(1, 2)"}
    places |= dict.fromkeys(("2d_array", "3d"), "(int4)(1, 2, 3, 0)")
    shapes = {kind: [4, 3, 2, 4][-(IMAGE_RANKS[f"image{kind}"] + 1) :] for kind in places}
    parameters = "".join(f"read_only image{kind}_t i{kind}, " for kind in places)
    reads = ", ".join(f"read_imagef(i{kind}, {at}).y" for kind, at in places.items())
    source = f"""
        kernel void k({parameters}global float *dst) {{
            float all[] = {{{reads}}};
            dst[get_global_id(0)] = all[get_global_id(0)];
        }}
    """
    tensors = {
        f"i{kind}": {"shape": shape, "dtype": "float32", "storage": f"image{kind}"}
        for kind, shape in shapes.items()
    }
    tensors["dst"] = {"shape": [6], "dtype": "float32", "role": "output"}
    last = ", ".join(f"i{kind}.reshape(-1)[-3]" for kind in places)
    keys = {"tensors": tensors, "expect": {"dst": f"np.array([{last}])"}, "global": [6]}
    assert programs.run(recorded(write_case(project, source, **keys), project.runner))[0] == 0


def test_users_text_stays_text(project, programs):
    odd = '"); */ %n%s ??/ é /usr/lib/x ``` <b>\\'
    tensors = {
        "größe": {"shape": [8], "dtype": "float32"},
        "gr_e": {"shape": [8], "dtype": "float32", "role": "output"},
        "GR_E": {"shape": [8], "dtype": "float32", "role": "scratch"},
    }
    keys = {
        "tensors": tensors,
        "args": {"src": "größe", "dst": "gr_e"},
        "expect": {"gr_e": "größe"},
    }
    source = COPY.replace("dst[x] =", 'if (!x) printf("unended"); dst[x] =')
    variant = replace(write_case(project, source, **keys), id=f"{odd}\n#error {odd}")
    made = export(variant, project.runner, Options())
    code, text = programs.run(made.files)
    assert (code, text.startswith(variant.id)) == (1, True)
    assert text.splitlines().count("unended") == 4
    assert len({name.lower() for name in made.files}) == len(made.files)
    assert all(re.fullmatch(r"(data/)?\w+\.\w+", name, re.ASCII) for name in made.files)
    lines = made.files["README.md"].decode().splitlines()
    assert [line[:4] for line in lines if odd in line] == ["    "] * 2
