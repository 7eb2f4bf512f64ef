"""Masks, checks, files and modules as the judge of an output."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from kharness.core.options import Options

COPY = "kernel void k(global float *src, global float *dst) { int x = get_global_id(0); %s; }"
RIGHT, WRONG = COPY % "dst[x] = 2 * src[x]", COPY % "dst[x] = 2 * src[x] + (x == 5)"
GALLERY = Path(__file__).parents[1] / "gallery"
VALUES = np.linspace(-1, 1, 8, dtype=np.float32)


def statuses(run_kernel, keys, **options):
    return [run_kernel(source, keys, **options)[0].status for source in (RIGHT, WRONG)]


def message(results):
    return results[0].status, results[0].findings[0].message


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("free", "status"), [(5, "pass"), (4, "fail")])
def test_only_the_masked_element_is_free(run_kernel, version, free, status):
    keys = f"expect: {{dst: 'np.ma.masked_where(np.arange(N) == {free}, 2 * src)'}}"
    (result,) = run_kernel(WRONG, keys, version=version)
    assert result.status == status and "estimated" not in result.rules["dst"]


def test_a_mask_over_everything_is_no_pass(run_kernel):
    results = run_kernel(WRONG, "expect: {dst: 'np.ma.masked_array(src, True)'}")
    assert message(results) == (
        "error",
        "nothing is judged: the reference masks every element, on every pattern",
    )


def test_a_mask_does_not_excuse_a_stray_write(run_kernel):
    keys = "expect: {dst: 'np.ma.masked_where(np.arange(N) == 7, 2 * src)'}"
    (result,) = run_kernel(COPY % "dst[x + (x == 7)] = 2 * src[x]", keys)
    assert [finding.kind for finding in result.findings] == ["stray-write"]


@pytest.mark.parametrize(
    "check", ["dst == 2 * src", "(dst == 2 * src).all()", "list(dst[1:] == 2 * src[1:])"]
)
def test_a_check_may_give_a_truth_or_an_array(run_kernel, check):
    keys = f"expect: {{dst: null}}\ncheck: {{dst: '{check}'}}"
    assert statuses(run_kernel, keys, version=1) == ["pass", "fail"]


def test_a_check_and_an_expect_must_both_hold(run_kernel):
    assert statuses(run_kernel, "expect: {dst: 2 * src}\ncheck: {dst: dst < inf}") == [
        "pass",
        "fail",
    ]
    assert statuses(run_kernel, "expect: {dst: 2 * src}\ncheck: {dst: dst > 0}") == ["fail", "fail"]


def test_a_check_sees_what_an_inout_held_before(run_kernel):
    keys = "tensors: {dst: {role: inout}}\nexpect: {dst: null}\ncheck: {dst: dst == -before.dst}"
    assert run_kernel(COPY % "dst[x] = -dst[x]", keys)[0].status == "pass"
    assert run_kernel(COPY % "dst[x] = -fabs(dst[x])", keys)[0].status == "fail"


@pytest.mark.parametrize(
    ("check", "outcome"),
    [
        ("abs(dst - src).max()", ("error", "the check of 'dst' gives np.float64(")),
        ("dst.sort()", ("error", "the check of 'dst' gives None, not true or false")),
        ("dst.sorted()", ("error", "the check of 'dst' raised AttributeError")),
        ("dst > 0 and src > 0", ("error", "the check of 'dst' raised ValueError: The truth")),
        ("src[dst] > 0", ("error", "the check of 'dst' raised IndexError: arrays used")),
        ("src[dst.astype(int) + 99] > 0", ("fail", "the check of 'dst' raised IndexError")),
        ("np.diff(dst) > 9", ("fail", "the check of 'dst' is false in 7 of its 7 places")),
    ],
)
def test_a_check_that_gives_no_truth_is_no_pass(run_kernel, check, outcome):
    status, text = message(run_kernel(RIGHT, f"expect: {{dst: null}}\ncheck: {{dst: '{check}'}}"))
    assert (status, text[: len(outcome[1])]) == outcome


def test_a_check_that_zeros_pass_is_named(run_kernel):
    (result,) = run_kernel(RIGHT, "expect: {dst: null}\ncheck: {dst: dst * src >= 0}")
    assert result.status == "pass" and "zeros would pass for 'dst'" in result.warnings[0]


@pytest.mark.parametrize(
    ("data", "expect"),
    [
        ("{file: src.npy}", "{file: dst.npy}"),
        ("{file: both.npz}", "{file: both.npz}"),
        ("{file: other.npz, member: a}", "{file: other.npz, member: b}"),
        ("{file: src.bin}", "{file: dst.raw}"),
        ("{file: padded.bin}", "{file: renamed.dat}"),
    ],
)
def test_files_hold_data_and_expected_values(run_kernel, project, data, expect):
    folder = project.folder
    np.save(folder / "src.npy", VALUES)
    np.save(folder / "dst.npy", 2 * VALUES)
    (folder / "renamed.dat").write_bytes((folder / "dst.npy").read_bytes())
    np.savez(folder / "both.npz", src=VALUES, dst=2 * VALUES)
    np.savez_compressed(folder / "other.npz", a=VALUES, b=2 * VALUES)
    VALUES.tofile(folder / "src.bin")
    np.pad(VALUES, (0, 3), constant_values=9).tofile(folder / "padded.bin")
    (2 * VALUES).tofile(folder / "dst.raw")
    keys = f"tensors: {{src: {{data: {data}, padding: [[0, 3]]}}}}\nexpect: {{dst: {expect}}}"
    assert statuses(run_kernel, keys) == ["pass", "fail"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("{file: short.bin}", "has 28 bytes in"),
        ("{file: two.npz}", "give as 'member' one of a, b"),
        ("{file: short.bin, member: a}", "has 28 bytes in"),
    ],
)
def test_a_file_that_does_not_fit_is_an_error(run_kernel, project, data, cause):
    VALUES[:7].tofile(project.folder / "short.bin")
    np.savez(project.folder / "two.npz", a=VALUES, b=VALUES)
    status, text = message(run_kernel(RIGHT, f"tensors: {{src: {{data: {data}}}}}"))
    assert status == "error" and cause in text


def test_a_dump_of_structs_reaches_the_reference_as_fields(run_kernel, project):
    blocks = np.zeros(8, [("scale", "f4"), ("count", "i4")])
    blocks["scale"], blocks["count"] = VALUES, range(8)
    blocks.tofile(project.folder / "blocks.bin")
    source = COPY % "dst[x] = src[2 * x] * as_int(src[2 * x + 1])"
    keys = """
        tensors: {src: {dtype: null, fields: {scale: float32, n: int32}, data: {file: blocks.bin}}}
        expect: {dst: "src.scale * src['n'] + 0 * src[::-1].n"}
    """
    assert run_kernel(source, keys)[0].status == "pass"


def test_a_reference_may_be_a_module(run_kernel):
    assert statuses(
        run_kernel, "references: {op: operator}\nexpect: {dst: 'op.add(src, src)'}"
    ) == [
        "pass",
        "fail",
    ]
    status, text = message(run_kernel(RIGHT, "references: {m: numpy.no_such}"))
    assert status == "error" and "importing 'numpy.no_such' raised ModuleNotFoundError" in text


def test_a_complex_limit_goes_by_the_whole_number(run_kernel):
    source = COPY % "dst[2 * x] = 100 + src[x]; dst[2 * x + 1] = 0.01f"
    keys = "tensors: {dst: {dtype: complex64, tolerance: {rtol: %s}}}\nexpect: {dst: src + 100}"
    assert [run_kernel(source, keys % rtol)[0].status for rtol in (1e-2, 1e-5)] == [
        "pass",
        "fail",
    ]


@pytest.mark.parametrize(
    "case",
    [
        "elements/conjugate_forgotten",
        "elements/bfloat16_truncated",
        "elements/quantiser_truncates",
        "views/unsafe_in_place",
        "views/overhang_too_early",
        "checked/compaction_keeps_zeros",
    ],
)
def test_a_reproduction_fails_as_saved_and_passes_once_mended(project, case):
    catalogue = GALLERY / f"{case.partition('/')[0]}.yaml"
    done = project.cli("explain", catalogue, "-k", f"{case}[fault=true]", "--save", "out", "-j1")
    assert done.returncode == 1, done.stdout + done.stderr
    assert list((project.folder / "out" / "data").glob("dst*.actual.npy"))
    for fault, status in ((True, "fail"), (False, "pass")):
        (variant,) = project.variants("out/repro.yaml", settings={"fault": fault})
        assert project.runner.results([variant], Options())[0].status == status


def test_a_reproduction_takes_along_the_reference_of_a_check(run_kernel, project):
    project.write("lib/helper.py", "FACTOR = 2")
    project.write("lib/ref.py", "import helper\ndef ok(a, b): return a * helper.FACTOR == b")
    keys = "references: {r: lib/ref.py}\nexpect: {dst: null}\ncheck: {dst: 'r.ok(src, dst)'}"
    run_kernel(WRONG, keys)
    project.cli("explain", "t.yaml", "--save", "out", "-j1")
    shutil.rmtree(project.folder / "lib")
    assert message(project.results("out/repro.yaml")) == (
        "fail",
        "1 of 8 values in 'dst' fail its 'check'",
    )


@pytest.mark.parametrize(("index", "status"), [("x * step", "pass"), ("x", "fail")])
def test_a_view_leaves_other_tensors_their_gaps(run_kernel, index, status):
    source = f"""kernel void k(global float *src, global float *dst, int step, int first) {{
        int x = get_global_id(0); dst[x] = src[first + {index}]; }}"""
    keys = """
        tensors: {src: {offset: 3}, other: {shape: [2, 5], dtype: int8, strides: [0, 7]}}
        args: {step: "src.stride[0]", first: src.offset}
    """
    assert run_kernel(source, keys)[0].status == status


def test_a_mismatch_on_harsh_data_names_the_rule_that_gave_its_limit(run_kernel):
    keys = "tensors: {dst: {tolerance: {atol: 1e-6}}}\nexpect: {dst: 2 * src}"
    (result,) = run_kernel(COPY % "dst[x] = 2 * clamp(src[x], -50.0f, 50.0f)", keys)
    assert "default for float32" in result.findings[0].notes[0]


@pytest.mark.parametrize(
    "taken",
    ["dst[:n]", "dst.ravel()[:n]", "dst.tolist()[:n]", "[v for v, _ in zip(dst, range(n))]"],
)
def test_a_compaction_may_leave_its_tail_however_the_check_is_spelt(run_kernel, taken):
    source = COPY % "if (!x) for (int at = 0; at < 8; ++at) if (src[at] > 0) dst[x++] = src[at]"
    check = f"(lambda n: list({taken}) == list(src[src > 0]))((src > 0).sum())"
    (result,) = run_kernel(source, f'expect: {{dst: null}}\ncheck: {{dst: "{check}"}}')
    assert (result.status, result.warnings) == ("pass", ())


@pytest.mark.parametrize(
    ("statement", "check", "count"),
    [("", "dst != 7", 8), ("if (x < 7) dst[x] = src[x]", "dst[:-1] == src[:-1]", 1)],
)
def test_a_lax_check_does_not_pass_a_hole_that_is_always_there(run_kernel, statement, check, count):
    results = run_kernel(COPY % statement, f"expect: {{dst: null}}\ncheck: {{dst: '{check}'}}")
    text = f"{count} of 8 values in 'dst' were not written, on any data"
    assert message(results) == ("fail", text)


def test_a_check_may_mask_what_is_never_written(run_kernel):
    keys = "expect: {dst: null}\ncheck: {dst: 'np.ma.masked_where(np.arange(N) == 7, dst == src)'}"
    assert run_kernel(COPY % "if (x < 7) dst[x] = src[x]", keys)[0].status == "pass"


def test_a_mask_within_a_list_holds(run_kernel):
    keys = "expect: {dst: '[np.ma.masked if x == 5 else 2 * src[x] for x in range(N)]'}"
    assert run_kernel(WRONG, keys)[0].status == "pass"


def test_a_later_expect_inherits_a_mask(run_kernel):
    source = WRONG.replace("*dst)", "*dst, global float *more)").replace(
        "; }", "; more[x] = -dst[x]; }"
    )
    keys = """
        tensors: {more: {shape: [N], dtype: float32, role: output}}
        expect: {dst: 'np.ma.masked_where(np.arange(N) == 5, 2 * src)', more: -dst}
    """
    assert run_kernel(source, keys)[0].status == "pass"


@pytest.mark.parametrize(
    "keys",
    [
        "tensors: {dst: {role: inout, dtype: null, fields: {v: float32}}}\n"
        "expect: {dst: 'dict(v=src)'}",
        "tensors: {dst: {role: inout}}\ncheck: {dst: dst < inf}",
    ],
)
def test_old_contents_are_poisoned_in_a_struct_and_beside_a_check(run_kernel, keys):
    (result,) = run_kernel(COPY % "dst[x] = src[x] + 0.0f * dst[x]", keys)
    assert result.findings[0].details["pattern"] == "old-contents"
    assert run_kernel(COPY % "dst[x] = src[x]", keys)[0].status == "pass"


def test_an_output_in_place_starts_as_its_input(run_kernel):
    keys = "tensors: {dst: {within: src}}\ncheck: {dst: dst == before.dst}\nexpect: {dst: null}"
    assert run_kernel(COPY % "", keys)[0].status == "pass"
    (result,) = run_kernel(COPY % "", "tensors: {dst: {within: src}}")
    assert "doing nothing would pass" in result.warnings[0]


@pytest.mark.parametrize(("factor", "status"), [("3.0f", "pass"), ("3.5f", "fail")])
def test_a_bfloat16_between_two_stages_sets_the_precision(run_kernel, factor, status):
    source = f"""
        kernel void k(global float *src, global ushort *mid) {{
            mid[get_global_id(0)] = as_uint(src[get_global_id(0)] * 0.3f) + 0x8000 >> 16; }}
        kernel void back(global ushort *mid, global float *dst) {{
            dst[get_global_id(0)] = as_float((uint)mid[get_global_id(0)] << 16) * {factor}; }}"""
    keys = """
        tensors: {mid: {shape: [N], dtype: bfloat16, role: scratch}}
        stages: [{kernel: k}, {kernel: back}]
        expect: {dst: src * 0.3 * 3}
    """
    (result,) = run_kernel(source, keys)
    assert (result.status, result.rules["dst"]) == (status, "default for bfloat16, traced")


def test_a_normalised_image_is_not_expected_to_hold_bytes(run_kernel):
    source = "kernel void k(write_only image1d_t dst) { write_imagef(dst, 0, (float4)1); }"
    keys = """
        tensors: {dst: {shape: [1, 4], dtype: unorm8, storage: image1d}}
        expect: {dst: "np.full((1, 4), 200)"}
    """
    status, text = message(run_kernel(source, keys))
    assert status == "error" and "gives integers up to 200, but unorm8 ends at 1.0" in text


def test_compare_ignores_what_is_masked(run_kernel, project):
    run_kernel(RIGHT, "expect: {dst: 'np.ma.masked_where(np.arange(N) == 5, 2 * src)'}")
    project.write("other.cl", WRONG)
    done = project.cli("compare", "t.yaml", "--source", "other.cl", "-j1")
    assert (done.returncode, "1 identical" in done.stdout) == (0, True)
