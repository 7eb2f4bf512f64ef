"""An exported program allows exactly the values that kharness does."""

import numpy as np
import pytest

from export_support import COPY, recorded, run, write_case
from kharness.judge.limits import Expectation
from kharness.judge.ranges import allowed_by
from kharness.reference.oracle import Oracle
from kharness.reference.survey import Survey
from kharness.tensors.allocation import GUARD_BYTES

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


def test_a_guard_zone_needs_one_record(project):
    files = recorded(write_case(project), project.runner)
    assert {len(content) for name, content in files.items() if name.endswith(".places")} == {24}
