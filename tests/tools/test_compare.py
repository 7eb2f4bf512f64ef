import pytest

from history import CATALOGUE, History, kernel
from kharness.catalogue.selection import Query, select
from kharness.core.errors import InputError
from kharness.core.options import Options
from kharness.tools.compare.pairs import Agreement, compare
from kharness.tools.compare.sides import Contrast, sides_of

RIGHT, WRONG = "2 * src[i]", "3 * src[i]"
ROUNDED = "2.0000002f * src[i]"
CRASH = "src[i]; dst[i + (1L << 40)] = 0"
NO_REFERENCE = CATALOGUE.replace("expect: {dst: 2 * src}", "")


def compared(project, contrast):
    choices = select(Query([project.folder / "c.yaml"])).choices
    return compare(sides_of(choices, Options(), contrast), project.runner)


def two_sources(project, a, b, catalogue=CATALOGUE):
    project.write("c.yaml", catalogue)
    sources = [project.write("a.cl", kernel(a)), project.write("b.cl", kernel(b))]
    return compared(project, Contrast(sources=sources))


@pytest.mark.parametrize(
    ("a", "b", "agreement", "nearer", "exit_code"),
    [
        (RIGHT, "src[i] + src[i]", "identical", [], 0),
        (ROUNDED, RIGHT, "close", ["B"], 0),
        (RIGHT, WRONG, "different", ["A"], 1),
        ("9 * src[i]", WRONG, "different", ["B"], 1),
        (WRONG, WRONG, "both-fail", [], 1),
        (RIGHT, "2 * src[i", "different", [], 1),
        (CRASH, RIGHT, "different", [], 1),
    ],
)
def test_says_how_two_sources_agree_and_which_is_nearer(
    project, a, b, agreement, nearer, exit_code
):
    found = two_sources(project, a, b)
    (pair,) = found.pairs
    assert pair.agreement == agreement
    assert [difference.nearer for difference in pair.differences] == nearer
    assert found.exit_code == exit_code


@pytest.mark.parametrize("catalogue", [CATALOGUE, NO_REFERENCE])
def test_both_sides_see_the_pattern_that_only_one_fails_on(project, catalogue):
    (pair,) = two_sources(project, RIGHT, "2 * clamp(src[i], -2.f, 2.f)", catalogue).pairs
    (difference,) = pair.differences
    assert (pair.agreement, pair.pattern) == (Agreement.DIFFERENT, "wide")
    assert abs(difference.a) > abs(difference.b) == 4


def test_with_no_reference_the_tolerance_still_decides(project):
    assert two_sources(project, RIGHT, ROUNDED, NO_REFERENCE).pairs[0].agreement == "close"
    exact = NO_REFERENCE.replace("role: output", "role: output, tolerance: exact")
    assert two_sources(project, RIGHT, ROUNDED, exact).pairs[0].agreement == "different"


def test_with_no_reference_nothing_is_called_a_pass(project):
    project.write("c.yaml", NO_REFERENCE)
    project.write("k.cl", kernel())
    project.write("b.cl", kernel(ROUNDED))
    done = project.cli("compare", "c.yaml", "--source", "b.cl", "--json", "out.json")
    assert done.returncode == 0, done.stderr
    assert "pass" not in done.stdout
    assert "may both be wrong" in done.stdout
    (result,) = project.json("out.json")["results"]
    assert [side["status"] for side in result["sides"]] == ["unverified"] * 2


def test_two_devices_run_in_one_call(project):
    """PoCL offers two devices when asked."""
    project.write("c.yaml", CATALOGUE)
    project.write("k.cl", kernel(f"i == 3 ? 7 : {RIGHT}"))
    devices = ("--device", "opencl:0", "--device", "opencl:1", "--json", "out.json")
    done = project.cli(
        "compare", "c.yaml", "-j", 1, *devices, env={"POCL_DEVICES": "basic pthread"}
    )
    assert done.returncode == 1, done.stderr
    assert "same device" not in done.stdout
    (result,) = project.json("out.json")["results"]
    assert result["agreement"] == "both-fail"
    assert len({side["device"] for side in result["sides"]}) == 2


def test_a_missing_device_compares_nothing(project):
    project.write("c.yaml", CATALOGUE)
    project.write("k.cl", kernel())
    found = compared(project, Contrast(devices=["cpu", "no such device"]))
    assert (found.pairs[0].agreement, found.exit_code) == (Agreement.SKIPPED, 3)


def test_a_revision_does_not_see_a_header_that_is_new_in_the_work_tree(project):
    repo = History(project.folder)
    files = {"c.yaml": CATALOGUE + "includes: inc", "inc/f.h": "#define FACTOR 2"}
    repo.commit("start", files | {"k.cl": kernel("FACTOR * src[i]", '#include "f.h"')})
    assert compared(project, Contrast(revisions=["HEAD"]).with_work_tree()).is_one_thing
    repo.write({"f.h": "#define FACTOR (i == 3 ? 3 : 2)"})
    done = project.cli("compare", "c.yaml", "--rev", "HEAD")
    assert done.returncode == 1, done.stderr
    for line in ("B: the work tree", "1 of 5 values in 'dst' differ", "...X.", "A is nearer"):
        assert line in done.stdout


def test_there_are_at_most_two_sides(project):
    project.write("c.yaml", CATALOGUE)
    with pytest.raises(InputError, match="--device at most twice"):
        compared(project, Contrast(devices=["a", "b", "c"]))
