"""What fails in version 2 only warns in version 1, unless it breaks that format's own terms."""

from pathlib import Path

import pytest

from kharness.catalogue.checks import CHECKS
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.tensors.harsh import FAMILIES

GALLERY = Path(__file__).parents[1] / "gallery"

pytestmark = pytest.mark.needs("oclgrind")


def faulty(project, stem, case, version, checks="{}"):
    text = (GALLERY / f"{stem}.yaml").read_text().replace("version: 2", f"version: {version}")
    project.write(f"{stem}.cl", (GALLERY / f"{stem}.cl").read_text())
    project.write("c.yaml", f"checks: {checks}\n{text}")
    variants = project.variants("c.yaml", patterns=[f"c/{case}[fault=true]"])
    (result,) = project.runner.results(variants, Options())
    return result


@pytest.mark.parametrize(
    ("stem", "case", "check"),
    [
        ("harsh", "exp_not_shifted", "harsh"),
        ("harsh", "store_not_saturated", "harsh"),
        ("harsh", "half_store_off_by_a_step", "limit"),
        ("assumptions", "scales_old_contents_by_zero", "old-contents"),
        ("assumptions", "lanes_not_zeroed", "lanes"),
        ("assumptions", "stride_ignored", "gaps"),
    ],
)
def test_version_1_warns_and_the_warning_says_how_to_silence_it(project, stem, case, check):
    result = faulty(project, stem, case, version=1)
    (warning,) = (text for text in result.warnings if "'version: 2'" in text)
    assert result.status == "pass"
    assert f"checks: {{{check}: false}}" in warning
    quiet = faulty(project, stem, case, 1, f"{{{check}: false}}")
    assert quiet.status == "pass"
    assert warning not in quiet.warnings


@pytest.mark.parametrize(
    ("stem", "case"),
    [
        ("harsh", "norm_of_zeros"),
        ("harsh", "max_skips_one"),
        ("harsh", "sum_in_16_bits"),
        ("assumptions", "adds_past_the_end"),
        ("assumptions", "relies_on_order"),
    ],
)
def test_a_plain_miss_fails_in_version_1_too(project, stem, case):
    assert faulty(project, stem, case, version=1).status == "fail"


@pytest.mark.parametrize(
    ("stem", "case", "check"),
    [
        ("harsh", "variance_cancels", "harsh"),
        ("harsh", "max_starts_at_minus_1e9", "far-negative"),
        ("assumptions", "stride_ignored", "gaps"),
        ("assumptions", "relies_on_order", "races"),
    ],
)
def test_a_case_can_opt_out(project, stem, case, check):
    result = faulty(project, stem, case, 2, f"{{{check}: false}}")
    assert (result.status, result.warnings) == ("pass", ())


def test_every_family_can_be_turned_off():
    assert set(FAMILIES) < set(CHECKS)


def test_an_unknown_check_is_refused_with_its_line(run_kernel):
    with pytest.raises(InputError, match=r"t.yaml:13.*gaps"):
        run_kernel("", "checks: {gap: false}")


CRASHES_ON_LARGE = """
kernel void k(global const float *src, global float *dst) {
    float x = src[get_global_id(0)];
    dst[get_global_id(0) + (fabs(x) > 9 && isfinite(x) ? 1 << 28 : 0)] = 3 * x;
}"""


def test_a_crash_on_harsh_data_names_it(run_kernel):
    (result,) = run_kernel(CRASHES_ON_LARGE, "expect: {dst: 3 * src}")
    assert [(f.kind, f.details["pattern"]) for f in result.findings] == [("crash", "large")]


def test_a_crash_past_the_terms_of_version_1_is_a_warning(run_kernel):
    (result,) = run_kernel(CRASHES_ON_LARGE, "expect: {dst: 3 * src}", version=1)
    assert result.status == "pass"
    assert any("died" in warning and "'large'" in warning for warning in result.warnings)


def test_a_reference_that_dies_on_harsh_data_costs_only_that_family(project, run_kernel):
    project.write(
        "ref.py",
        "import os\ndef thrice(x):\n    return os.abort() if abs(x).max() > 500 else 3 * x",
    )
    source = CRASHES_ON_LARGE.replace("1 << 28", "0")
    (result,) = run_kernel(source, "references: {ref: ref.py}\nexpect: {dst: ref.thrice(src)}")
    assert result.status == "pass"
    assert any("checks: {offset: false}" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("version", "xfail", "status", "warns"),
    [
        (2, "known", "fail", False),
        (2, "{reason: known, kind: build-error}", "xfail", False),
        (1, "known", "xfail", True),
    ],
)
def test_a_plain_xfail_does_not_excuse_a_build_error(run_kernel, version, xfail, status, warns):
    (result,) = run_kernel("kernel void k() { oops }", f"xfail: {xfail}", version=version)
    assert (result.status, bool(result.warnings)) == (status, warns)


@pytest.mark.parametrize(
    ("later", "version", "code"),
    [
        ("i < 3 ? 1e-3f : 0", 2, 0),
        ("i < 40 ? 1e-3f : 0", 2, 1),
        ("i < 2 ? 5.0f : 0", 2, 1),
        ("i < 2 ? NAN : 0", 2, 1),
        ("i < 40 ? 1e-3f : 0", 1, 0),
    ],
)
def test_a_baseline_does_not_excuse_what_grew_much_worse(project, run_kernel, later, version, code):
    source = """
    kernel void k(global const float *src, global float *dst) {{
        int i = get_global_id(0);
        dst[i] = src[i] + ({});
    }}"""
    run_kernel(source.format("i < 2 ? 1e-3f : 0"), "params: {N: 64}", version=version)
    assert project.cli("run", "t.yaml", "--json", "before.json").returncode == 1
    project.write("k.cl", source.format(later))
    done = project.cli("run", "t.yaml", "--baseline", "before.json", "--seed", 1)
    assert done.returncode == code
    assert ("much worse" in done.stdout) == (code == 1 or version == 1)
