"""Which data and which gaps a variant gets. No device is needed."""

import json

import numpy as np
import pytest

from kharness.reference.oracle import Oracle
from kharness.reference.plan import harsh_draws
from kharness.reference.survey import Survey


@pytest.fixture
def variant(project):
    def make(expect, src, dst, **keys):
        tensors = {
            "src": {"dtype": "float32"} | src,
            "dst": {"dtype": "float32", "role": "output"} | dst,
        }
        case = {"name": "c", "backend": "opencl", "source": "k.cl", "kernel": "k", "global": [1]}
        case |= {"tensors": tensors, "expect": {"dst": expect}} | keys
        project.write("k.cl", "kernel void k() {}")
        project.write("k.yaml", json.dumps({"version": 2, "cases": [case]}))
        return project.variants("k.yaml")[0]

    return make


def draws(variant, seed=0):
    return list(harsh_draws(Survey(Oracle(variant, seed)), lambda pattern: True))


def test_a_copy_pays_for_two_harsh_patterns(variant):
    found = draws(variant("np.pad(src.T, 1)", {"shape": [3, 4]}, {"shape": [6, 5]}))
    assert [draw.pattern.family for draw in found] == ["large", "nan"]


@pytest.mark.parametrize(
    ("expect", "dtype"),
    [("src", "float16"), ("np.asarray(src, np.int32)", "int32"), ("np.int32(src)", "int32")],
)
def test_a_conversion_is_no_copy(variant, expect, dtype):
    found = draws(variant(expect, {"shape": [64]}, {"shape": [64], "dtype": dtype}))
    assert {"huge", "tiny"} <= {draw.pattern.family for draw in found}


def test_tall_spikes_reach_much_of_a_long_half_row(variant):
    rows = {"shape": [4, 4096], "dtype": "float16"}
    expect = "(lambda e: e / e.sum(1, keepdims=True))(np.exp(src - src.max(1, keepdims=True)))"
    found = draws(variant(expect, rows, rows))
    reached = np.logical_or.reduce([d.data["src"] > 9 for d in found if d.pattern.is_tall])
    assert reached.any(axis=0).mean() > 0.45


def test_spikes_run_only_along_axes_that_a_result_combines(variant):
    found = draws(variant("src.sum(1)", {"shape": [3, 4, 5]}, {"shape": [3, 5]}))
    assert {draw.pattern.axis for draw in found if draw.pattern.family == "spike"} == {1}


@pytest.mark.parametrize("shape", [[1, 7], [4, 8], [6, 9], [2, 128]])
def test_spikes_reach_every_position_of_a_small_tensor(variant, shape):
    found = draws(variant("src.max(1)", {"shape": shape}, {"shape": shape[:1]}))
    spikes = [d.data["src"] > 0 for d in found if d.pattern.name.startswith("spike")]
    assert np.logical_or.reduce(spikes).all()


@pytest.mark.parametrize("seed", range(20))
def test_a_stated_range_bounds_every_pattern(variant, seed):
    rng = np.random.default_rng(seed)
    dtype = str(rng.choice(["float16", "float32", "int8", "int32"]))
    low, high = sorted(rng.choice([-100, -3, 0, 1, 2, 50], 2, replace=False).tolist())
    src = {"shape": [3, 5], "dtype": dtype, "data": {"min": low, "max": high}}
    found = draws(variant("np.floor(src * 0.3).max(1)", src, {"shape": [3]}), seed)
    assert found
    assert all(((d.data["src"] >= low) & (d.data["src"] <= high)).all() for d in found)


def test_data_with_no_answer_that_the_output_can_hold_is_dropped(variant):
    found = draws(variant("np.exp(src)", {"shape": [64]}, {"shape": [64], "dtype": "float16"}))
    finite = [d.expected["dst"] for d in found if d.pattern.family != "nan"]
    assert finite
    assert all(values.max() < 65504 for values in finite)


@pytest.mark.parametrize("seed", range(40))
def test_gaps_keep_alignment_and_every_element_apart(variant, seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 3, 4, 6, 16], 3).tolist()
    layout = str(rng.choice(["c h w", "h w c", "c/4 h w c%4", "h c/2 c%2 w"]))
    padding = rng.integers(0, 2, (3, 2)).tolist()
    src = {"shape": shape, "axes": ["c", "h", "w"], "layout": layout, "padding": padding}
    args = {"sh": "src.stride[1]", "first": "src.offset"}
    stated = variant("src.sum()", src, {"shape": [1]}, args=args)
    before, after = stated.tensors["src"].layout, stated.gapped[0].layouts["src"]
    assert after.stride[1] > before.stride[1]
    assert after.offset > before.offset
    assert all(after.stride[1] % n == 0 for n in (2, 3, 4, 8, 16) if before.stride[1] % n == 0)
    assert stated.gapped[0].launches[0][0].args == {"sh": after.stride[1], "first": after.offset}
    stored = np.zeros(after.size, int)
    after.write(stored, 1 + np.arange(np.prod(shape)).reshape(shape))
    assert np.count_nonzero(stored) == np.prod(shape)
    masks = (stored > 0, after.padding_mask(), after.unused_mask(), after.gap_mask())
    assert (sum(mask.astype(int) for mask in masks if mask is not None) == 1).all()
    assert after.index_of(int(stored.argmax())) == tuple(n - 1 for n in shape)


@pytest.mark.parametrize(
    "keys",
    [
        {"defines": {"PITCH": "$(src.stride[0])"}},
        {"global": ["src.stride[0]"]},
        {"checks": {"gaps": False}},
    ],
)
def test_no_gaps_where_a_stride_decides_more_than_arguments(variant, keys):
    tensors, args = ({"shape": [3, 4]}, {"shape": [1]}), {"pitch": "src.stride[0]"}
    assert variant("src.sum()", *tensors, args=args).gapped
    assert not variant("src.sum()", *tensors, args=args, **keys).gapped


def test_a_stride_counts_that_only_a_later_launch_depends_on(variant):
    keys = {"repeat": {"b": 2}, "args": {"first": "b * src.stride[0]"}}
    assert variant("src.sum()", {"shape": [2, 4]}, {"shape": [1]}, **keys).gapped
