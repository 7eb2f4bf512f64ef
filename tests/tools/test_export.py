"""An exported program gives kharness's verdict, with nothing but a C compiler."""

import os
import re
import shutil
import subprocess
from contextlib import nullcontext
from dataclasses import replace
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from kharness.catalogue.selection import Query, select
from kharness.commands.main import cli
from kharness.commands.outputs import save
from kharness.core.errors import InputError
from kharness.core.options import ExportRequest, Options
from kharness.core.results import Kind, Status
from kharness.devices.protocol import Description, Identity, Interface, Parameter
from kharness.execution.recorder import Recorder
from kharness.judge.limits import Expectation
from kharness.judge.ranges import allowed_by
from kharness.languages.language import Kernel
from kharness.launch.binding import bind
from kharness.launch.memory import Trial
from kharness.reference.oracle import Oracle
from kharness.reference.survey import Survey
from kharness.report.terminal import make_console
from kharness.tensors.allocation import GUARD_BYTES
from kharness.tensors.spec import IMAGE_RANKS
from kharness.tools.export.exporter import export, exportable, record
from kharness.tools.export.report import print_written
from support import ROOT

GALLERY = ROOT / "tests" / "gallery"
STRICT = ("-Wall", "-Wextra", "-Werror", "-trigraphs")
QUICK_LINKER = ["-fuse-ld=gold"] if shutil.which("ld.gold") else []
# pyopencl adds this to every build. With it, PoCL's cache serves the programs too.
SAME_CACHE = {"POCL_EXTRA_BUILD_FLAGS": f"-I {Path(find_spec('pyopencl').origin).parent / 'cl'}"}
# What the program must print for each kind of fault.
SIGNS = {
    "mismatch": "wrong in|rejected by the check",
    "unwritten": "wrong in|changed with the poison|left holding poison",
    "stray-write": "written to (?!the input)",
    "input-modified": "written to the input",
    "stray-read": "wrong in|changed with the poison|left holding poison",
    "crash": "FAIL: crash: ",
    "build-error": "undeclared identifier.*FAIL: kernel.cl does not build",
}
FAULTS = {
    f"{file.stem}/{case['name']}": kind
    for file in sorted(GALLERY.glob("*.yaml"))
    for catalogue in [yaml.safe_load(file.read_text())]
    for case in catalogue["cases"]
    if case.get("backend", catalogue.get("backend")) == "opencl"
    for kind in SIGNS
    if f"kind:{kind}" in (case.get("tags") or catalogue["tags"])
}
# These leave every value right on a real device.
SANITIZED = {
    "sanitize/discarded_read": "Invalid read of size 4 at global memory",
    "sanitize/local_overrun": "Invalid write of size 4 at local memory",
    "sanitize/barrier_missing": "data race at local memory",
}
COPY = """
    kernel void k(global const float *src, global float *dst) {
        int x = get_global_id(0);
        dst[x] = src[x] + (x == WRONG_AT);
    }
"""
CATALOGUE = """
    version: 2
    backend: opencl
    source: k.cl
    kernel: k
    defines: {WRONG_AT: 5}
    tensors:
      src: {shape: [8], dtype: float32}
      dst: {shape: [8], axes: [x], dtype: float32, role: output}
    global: [8]
    expect: {dst: src}
    checks: {harsh: false}
"""


class Programs:
    """Builds exported folders. The same C is compiled once."""

    def __init__(self, folders):
        self.folders, self.objects, self.built = folders, [], {}

    def build(self, files):
        folder = self.folders.mktemp("repro")
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        code = tuple(content for name, content in files.items() if name.endswith((".c", ".h")))
        if code in self.built:
            shutil.copy(self.built[code], folder)
            return folder
        self.built[code] = folder / "repro"
        own = [name for name in files if re.fullmatch(r"(main|layout_\d+)\.c", name)]
        if not self.objects:  # some warnings need the optimiser
            shared = [name for name in files if name.endswith(".c") and name not in own]
            subprocess.run(["cc", "-O1", *STRICT, "-c", *shared], cwd=folder, check=True)
            self.objects = list(folder.glob("*.o"))
        command = ["cc", *STRICT, *QUICK_LINKER, *own, *self.objects, "-o", "repro", "-ldl", "-lm"]
        subprocess.run(command, cwd=folder, check=True)
        return folder

    def run(self, files):
        return run(self.build(files))


def run(folder, *arguments, cwd="/", under=(), **env):
    done = subprocess.run(
        [*under, folder / "repro", *arguments],
        cwd=cwd,
        env={**os.environ, **SAME_CACHE, **env},
        capture_output=True,
        errors="replace",
        timeout=600,
        check=False,
    )
    return done.returncode, done.stdout + done.stderr


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return Programs(tmp_path_factory)


@pytest.fixture
def kharness(project, monkeypatch):
    """The command line, in this process and on the workers that are running already."""
    monkeypatch.chdir(project.folder)
    running = nullcontext(project.runner)
    monkeypatch.setattr("kharness.commands.arguments.Runner", lambda *_: running)
    return lambda *words: CliRunner().invoke(cli, words, catch_exceptions=False)


def gallery_pair(case):
    query = Query([GALLERY / f"{case.partition('/')[0]}.yaml"], [case])
    variants = [one.variant() for one in select(query).choices]
    by_fault = {one.params["fault"]: one for one in variants if one.case == case}
    return by_fault[True], by_fault[False]


def write_case(project, source=COPY, version=2, **keys):
    project.write("k.cl", source)
    catalogue = yaml.safe_load(CATALOGUE) | {"version": version, "cases": [{"name": "c"}]} | keys
    project.write("t.yaml", yaml.safe_dump(catalogue, sort_keys=False))
    (variant,) = project.variants("t.yaml")
    return variant


def exported(project, source=COPY, **keys):
    (variant,) = exportable([write_case(project, source, **keys)])
    return export(variant, project.runner, Options())


def recorded(variant, runner, probe="mixed", may_launch=False, **options):
    """The files for some data, whatever the verdict on it."""
    plain = Options(batch=False, cache=False, **options)
    return record(variant, runner, plain, ExportRequest(probe, may_launch)).exported


def edited(files, old, new):
    """As a vendor would change the source."""
    assert old.encode() in files["kernel.cl"]
    return files | {"kernel.cl": files["kernel.cl"].replace(old.encode(), new.encode())}


def test_the_gallery_has_every_kind_to_export():
    assert set(FAULTS.values()) == set(SIGNS)


@pytest.mark.parametrize("case", [case for case in FAULTS if case not in SANITIZED])
def test_a_gallery_fault_fails_when_exported_and_its_twin_passes(runner, programs, case):
    faulty, twin = gallery_pair(case)
    made = export(faulty, runner, Options())
    code, text = programs.run(made.files)
    assert code == 1, text
    assert re.search(SIGNS[FAULTS[case]], text, re.DOTALL), text
    assert str(ROOT).encode() not in b"".join(made.files.values())
    # The twin gets the data that breaks the fault.
    probe = made.result.findings[0].details.get("pattern", "mixed")
    code, text = programs.run(recorded(twin, runner, probe, may_launch=True))
    assert code == 0, text
    assert f"on '{probe}' data" in text
    assert "every value is right" in text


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


@pytest.mark.needs("oclgrind")
@pytest.mark.parametrize("case", SANITIZED)
def test_a_fault_that_only_the_sanitizer_finds_fails_under_it(runner, programs, case):
    is_unasked = "local memory" in SANITIZED[case]
    made = export(gallery_pair(case)[0], runner, Options(sanitize=not is_unasked))
    assert "oclgrind ./repro" in made.files["README.md"].decode()
    folder = programs.build(made.files)
    code, text = run(folder, under=["oclgrind"])
    assert (code, SANITIZED[case] in text.splitlines()[-1]) == (1, True), text
    if case in FAULTS:
        assert run(folder)[0] == 3
    (folder / "kernel.cl").write_bytes(edited(made.files, "#define FAULT", "//")["kernel.cl"])
    assert run(folder, under=["oclgrind"])[0] == 0


@pytest.mark.needs("oclgrind")
@pytest.mark.parametrize(("known", "code"), [("Uninitialized value", 1), ("uninitialised x", 3)])
def test_only_a_known_report_of_the_sanitizer_is_a_failure(runner, programs, known, code):
    variant = gallery_pair("sanitize/accumulator_uninitialised")[0]
    request = ExportRequest("mixed", may_launch=False, sanitizer_reports=("other", known))
    files = record(variant, runner, Options(batch=False, cache=False), request).exported
    assert run(programs.build(files), under=["oclgrind"])[0] == code


@pytest.mark.parametrize("case", [case for case in FAULTS if case in SANITIZED])
def test_the_twin_of_such_a_fault_passes(runner, programs, case):
    assert programs.run(recorded(gallery_pair(case)[1], runner))[0] == 0


@pytest.mark.parametrize("case", ["checked/top_starts_too_high", "images/lanes_reversed"])
def test_a_remote_device_gives_the_same_program(runner, case):
    variant = gallery_pair(case)[0]
    here, there = (export(variant, runner, Options(remote=one)).files for one in (None, "local"))
    assert "main.c" in here
    assert here == there


def test_an_expected_failure_is_exported_as_a_failure(project, programs):
    made = exported(project, xfail="the driver's fault")
    assert (made.result.status, programs.run(made.files)[0]) == (Status.FAIL, 1)


def test_a_hang_fails(runner, programs):
    variant = gallery_pair("fatal/endless_loop")[0]
    code, text = programs.run(recorded(variant, runner, timeout=0.1))
    assert (code, "FAIL: hang: the kernel did not finish" in text) == (1, True)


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


ELEMENTS = ["float16", "float32", "float64", "bfloat16", "complex64", "int4", "uint4", "int8"]
ELEMENTS += ["uint16", "int64", "uint64", "unorm8", "snorm8"]


def edge_case(project, element, tolerance, copies=1):
    """A kernel that does nothing, and an output whose expected values are awkward."""
    is_image, is_whole = "norm" in element, "int" in element
    values = "[0, 1, -1, 0.3, -0.7, 1e-40, 65519.0, 3.4e38, -1e300, np.inf, -np.inf, np.nan]"
    if is_whole:
        low, high = (0, 15) if element[0] == "u" else (-8, 7)
        if "4" not in element.replace("64", ""):
            low, high = np.iinfo(element).min, np.iinfo(element).max
        values = (
            f"np.array([{low}, {low + 1}, 0, 1, {high - 1}, {high}] * 2, 'i8' if {low} else 'u8')"
        )
    dst = {"shape": [12 * copies], "dtype": element, "role": "inout", "tolerance": tolerance}
    return write_case(
        project,
        f"kernel void k({'read_only image1d_t ' if is_image else 'global char *'}dst) {{}}",
        tensors={"dst": dst | ({"storage": "image1d"} if is_image else {})},
        expect={"dst": f"np.tile({values}, {copies})"},
    )


@pytest.mark.parametrize("tolerance", ["exact", {"ulp": 2}, {"atol": 3, "rtol": 0.01}], ids=str)
@pytest.mark.parametrize("element", [one for one in ELEMENTS if one[-2:] not in ("32", "64")])
def test_a_range_holds_exactly_the_words_that_the_judge_accepts(project, element, tolerance):
    survey = Survey(Oracle(edge_case(project, element, tolerance), 0))
    expectation, codec = Expectation(survey, "dst", survey.ordinary), survey.tensors["dst"].codec
    ranges = allowed_by(expectation, np.arange(12), lambda: None)
    with np.errstate(all="ignore"):
        every = codec.decode(np.arange(2**codec.bits).astype(ranges.lowest.dtype))
        ends = zip(codec.decode(ranges.lowest), codec.decode(ranges.highest), strict=True)
        for place, (low, high) in enumerate(ends):
            accepted = expectation.shares(every, np.full(every.size, place)) <= 1
            is_nan = np.isnan(every) & np.isnan(ranges.expected[place])
            assert (accepted == ((low <= every) & (every <= high) | is_nan)).all(), place


@pytest.mark.parametrize("element", ELEMENTS)
def test_the_program_draws_the_line_where_the_judge_does(project, programs, element):
    """The output starts with each end of each range, and with the words on both sides of it."""
    variant = edge_case(project, element, {"atol": 1 if "int" in element else 0.25}, copies=6)
    survey, codec = Survey(Oracle(variant, 0)), variant.tensors["dst"].codec
    files = recorded(variant, project.runner)
    table = np.frombuffer(files["data/region_dst_body.allowed"], np.uint64).reshape(2, 3, -1, 4)
    ends = np.stack([table[0, ..., 0], table[1, ..., 1]])
    near = ends + np.array([[-1], [0], [1]]).astype(np.uint64) & np.uint64(2**codec.bits - 1)
    near = np.ravel(near).astype(f"u{-(-codec.bits // 8)}")
    with np.errstate(all="ignore"):
        expectation = Expectation(survey, "dst", survey.ordinary)
        is_wrong = expectation.shares(codec.decode(near), slice(None)) > 1
        nearest = codec.encode(codec.rounded(expectation.flat))
    folder = programs.build(files)

    def outcome(words):
        stored = (words[::2] | words[1::2] << 4 if codec.bits == 4 else words).view(np.uint8)
        memory = np.frombuffer(files["data/mem_dst.bin"], np.uint8).reshape(4, -1).copy()
        memory[:, GUARD_BYTES : GUARD_BYTES + stored.size] = stored
        (folder / "data/mem_dst.bin").write_bytes(memory.tobytes())
        return run(folder)[1]

    assert "PASS: every value is right" in outcome(np.where(is_wrong, nearest, near))
    assert f"\n{is_wrong.sum()} values wrong in" in outcome(near)


def test_a_catalogue_of_format_1_keeps_its_wider_limit(project, programs):
    source = COPY.replace("src[x] + (x == WRONG_AT)", "src[x] * src[x]")
    limits = {}
    for version in (1, 2):
        keys = {"expect": {"dst": "src * src"}, "checks": {}}
        files = recorded(write_case(project, source, version, **keys), project.runner)
        limits[version] = np.frombuffer(files["data/region_dst_body.allowed"])[3::4]
        assert programs.run(files)[0] == 0
    assert (limits[1] >= limits[2]).all()
    assert (limits[1] > limits[2]).any()


def test_writable_padding_may_be_written(project, programs):
    dst = {"shape": [7], "padding": [[0, 1]], "dtype": "float32", "role": "output"}
    codes = []
    for is_writable in (True, False):
        tensors = {"src": {"shape": [8], "dtype": "float32"}}
        tensors["dst"] = dst | {"pad_writable": is_writable}
        keys = {"tensors": tensors, "expect": {"dst": "src[:7]"}, "defines": {"WRONG_AT": 9}}
        codes.append(programs.run(recorded(write_case(project, **keys), project.runner))[0])
    assert codes == [0, 1]


@pytest.mark.parametrize(("limit", "size"), [(500, "512"), (100_000, r"3\d\d,\d+")])
def test_an_export_that_would_be_huge_is_refused(project, monkeypatch, limit, size):
    variant = write_case(project)
    monkeypatch.setenv("KHARNESS_MAX_TENSOR_BYTES", str(limit))
    with pytest.raises(InputError, match=f"the export would take {size} bytes"):
        export(variant, project.runner, Options())


def test_a_guard_zone_needs_one_record(project):
    files = recorded(write_case(project), project.runner)
    assert {len(content) for name, content in files.items() if name.endswith(".places")} == {24}
