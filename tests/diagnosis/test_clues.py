"""Each kind of clue, on an output that was spoiled in just that way."""

import tracemalloc

import numpy as np
import pytest

NHW = {"N": 3, "H": 6, "W": 11}
ORDER = [1, 0, 2, 5, 3, 4]
s_ = np.s_


def spoiled(values, where):
    got = values.copy()
    got[where] += np.random.default_rng(1).uniform(1, 2, got[where].shape)
    return got


@pytest.mark.parametrize(
    ("where", "clue"),
    [
        (s_[..., 8:], "only the last 3 columns"),
        (s_[..., 10:], "only the last column"),
        (s_[..., :2], "only the first 2 columns"),
        (s_[..., :-1], "only columns 0 to 9 of 11"),
        (s_[..., ::10], "only the first and last column"),
        (s_[..., 3::4], "only every 4th column (w % 4 == 3)"),
        (s_[..., [1, 2, 7]], "only columns 1, 2 and 7"),
        (s_[:, 2], "only row 2"),
        (s_[1:], "only batch 1 and up"),
        (s_[2, 4:], "only the last batch, and only the last 2 rows"),
    ],
)
def test_regions_are_named_in_the_tensors_terms(bench, where, clue):
    b = bench(NHW)
    assert b.clues(spoiled(b.want, where)) == [clue]


def test_one_column_that_is_spared_makes_no_border_of_the_others(bench):
    b = bench(NHW)
    assert b.clues(spoiled(b.want, s_[..., np.arange(11) != 4])) == []
    uneven = spoiled(b.want, s_[..., [0, 9, 10]])
    assert b.clues(uneven) == ["only the first 1 and the last 2 columns"]


def test_a_shuffle_that_spares_the_ends_is_no_reversal(bench):
    b = bench(NHW)
    clues = b.clues(b.want[:, [0, 4, 3, 2, 1, 5]])
    assert clues[0] == "only rows 1 to 4"
    assert not any("reversed" in clue for clue in clues)


def test_two_sides_of_the_border(bench):
    b = bench(NHW)
    got = spoiled(spoiled(b.want, s_[:, 0]), s_[..., -2:])
    assert b.clues(got) == ["only the border: the first row and last 2 columns"]


def test_a_side_that_passes_the_middle_is_no_border(bench):
    b = bench(NHW)
    got = spoiled(b.want, s_[..., [0, 10]])
    nearly_all = spoiled(got, s_[:, 1:])
    nearly_all[:, 3, [1, 9]] = b.want[:, 3, [1, 9]]
    assert b.clues(nearly_all) == []
    assert b.clues(spoiled(got, s_[:, 4:])) == [
        "only the border: the last 2 rows, first column and last column"
    ]


@pytest.mark.parametrize(
    ("where", "clue"),
    [
        (s_[40:], "only flat index 40 and up, of 198"),
        (s_[1::4], "only every 4th element (flat index % 4 == 1)"),
    ],
)
def test_patterns_that_ignore_the_shape(bench, where, clue):
    b = bench(NHW)
    assert b.clues(spoiled(b.want.ravel(), where).reshape(b.want.shape)) == [clue]


@pytest.mark.parametrize(
    ("fault", "clue"),
    [
        (lambda v: -v, "the sign is flipped"),
        (lambda v: v / 11, "11 times too small (W = 11)"),
        (lambda v: v * -2, "2 times too large, with the sign flipped"),
        (lambda v: v * 1.01, "1% too large"),
        (lambda v: v + 0.5, "a constant offset: 0.5 too high"),
        (lambda v: v * 0, "every value is 0"),
        (lambda v: np.minimum(v, 2), "every wrong value is 2, where more is expected: a clamp"),
        (lambda v: v * np.nan, "every wrong value is NaN"),
        (lambda v: v * np.inf, "every wrong value is infinite"),
        (np.abs, "only where a negative value is expected"),
        (lambda v: (v - 1) / 3, "the wrong values are those of 'src' at the same index"),
        (lambda v: v / v.max(2, keepdims=True), "off by a factor that is constant along w"),
        (lambda v: v + np.arange(1, 7)[:, None], "off by an offset that is constant along n and w"),
        (lambda v: np.roll(v, 1, 1), "shifted by one in h: it holds what belongs at h - 1"),
        (lambda v: np.roll(v, (1, -2), (1, 2)), "shifted by one in h and 2 in w"),
        (lambda v: v[:, ::-1], "reversed in h"),
        (lambda v: v.swapaxes(1, 2).reshape(v.shape), "axes swapped: h and w"),
        (lambda v: v.reshape(3, 11, 6).swapaxes(1, 2), "axes swapped: h and w"),
        (lambda v: v.transpose(1, 2, 0).reshape(v.shape), "axes out of order: n"),
        (lambda v: np.random.default_rng(0).permuted(v), "the wrong values are right for other"),
        (lambda v: v.astype("f2"), "errors are the size of half rounding"),
    ],
)
def test_float_faults(bench, fault, clue):
    b = bench(NHW)
    assert b.clues(fault(b.want))[0].startswith(clue)


def test_float_rounding_in_a_double(bench):
    b = bench(NHW, dtype="float64")
    assert "the size of float rounding" in b.clues(b.want.astype("f4"))[0]


@pytest.mark.parametrize(
    ("expect", "fault", "clue"),
    [
        ("src * 2.0", lambda x: x * 2 % 256, "do not fit uint8: the kernel wraps around"),
        ("src * 2.0", lambda x: np.minimum(x * 2, 255), "do not fit uint8: the kernel saturates"),
        ("src / 2", lambda x: x // 2, "do not fit uint8: they have fractions"),
        ("np.minimum(src * 2.0, 255)", lambda x: x * 2 % 256, "the reference saturates uint8"),
        ("src * 2", lambda x: np.minimum(x * 2, 255), "every wrong value is a limit of uint8"),
        ("(src + 1.0) // 2", lambda x: x // 2, "off by one, too low: check how it rounds"),
    ],
)
def test_integer_faults(bench, expect, fault, clue):
    b = bench(NHW, expect, "uint8")
    assert any(clue in found for found in b.clues(fault(b.src.astype(int))))


def test_a_sum_that_drops_its_remainder(bench):
    b = bench({"H": 9, "W": 23}, "src.sum(1)", dst={"shape": ["H"], "axes": ["h"]})
    clue = "the sum over 'src' leaves out the last 3 columns"
    assert b.clues(b.src[:, :20].sum(1)) == [clue]
    assert [(guess.tensor, guess.gloss, guess.widths) for guess in b.remainders] == [
        ("src", "W %", (4,))
    ]


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
def test_a_mover_is_traced_even_when_values_repeat(bench, dtype):
    b = bench(NHW, "src[:, ::2]", dtype, dst={"shape": ["N", 3, "W"], "tolerance": "exact"})
    assert b.clues(lambda src: src[:, 1::2]) == [
        "dst(n=0, h=0, w=0) holds src(n=0, h=1, w=0), not src(n=0, h=0, w=0); "
        f"{'all' if dtype != 'float16' else 'most'} are off by +1 in h"
    ]


def test_an_element_that_only_equals_another_is_not_said_to_come_from_it(bench):
    b = bench(NHW, "src")
    assert "dst(n=0, h=0, w=0) holds src(n=0, h=1, w=0)" in b.clues(lambda x: x[:, ORDER])[-1]
    assert not any("holds src" in clue for clue in b.clues(b.src[:, ORDER]))


def test_a_rough_formula_is_not_taken_for_a_step_in_half_precision(bench):
    b = bench(NHW, "np.exp(src)")
    [clue] = b.clues(lambda x: np.exp(x.astype("f2").astype("f4")))
    causes = "a step in half precision, or terms that cancel"
    assert clue == f"errors are the size of half rounding: look for {causes}"
    assert b.clues(lambda x: np.exp(x) + 2e-4 * np.sin(5 * x)) == []


@pytest.mark.parametrize(("narrow", "name"), [("f2", "half"), ("f4", "float")])
def test_integers_that_pass_through_a_float(bench, narrow, name):
    b = bench(NHW, "src", "int32", "extremes")

    def kernel(x):
        return x.astype(narrow).astype("f8").clip(-(2**31), 2**31 - 1)

    assert f"lost precision: the values pass through a {name}" in b.clues(kernel)[0]


def test_integers_that_only_overflow_are_not_said_to_pass_through_a_half(bench):
    b = bench(NHW, "src", "int32", "extremes")
    assert not any("half" in clue for clue in b.clues(lambda x: x.clip(-70000, 70000)))


def test_a_mover_that_fills_its_padding_with_data(bench):
    pads = ((0, 0), (0, 0), (1, 0))
    b = bench(NHW, f"np.pad(src, {pads})", dst={"shape": ["N", "H", "W + 1"]})
    assert b.clues(lambda src: np.pad(src, pads, "edge")) == [
        "only the first column",
        "shifted by one in w: it holds what belongs at w + 1",
        "dst(n=0, h=0, w=0) holds src(n=0, h=0, w=0), not 0",
    ]


def test_an_unwritten_element_of_a_mover_names_its_source(bench):
    b = bench(NHW, "src[..., ::-1]")
    assert b.clues(spoiled(b.want, s_[..., 8:]), "unwritten") == [
        "only the last 3 columns",
        "dst(n=0, h=0, w=8) should hold src(n=0, h=0, w=2)",
    ]


def test_one_exception_beyond_the_sample_refutes_a_clue(bench):
    b = bench({"H": 300, "W": 300})
    got = b.want * 4
    assert b.clues(got) == ["4 times too large"]
    got[277, 123] = 1000
    assert b.clues(got) == []


@pytest.mark.parametrize("sizes", [{}, {"W": 1}, {"H": 1, "W": 2}])
@pytest.mark.parametrize("dtype", ["float16", "int64", "uint8"])
def test_the_smallest_tensors_get_no_clue(bench, sizes, dtype):
    b = bench(sizes, "src // 2", dtype)
    assert b.clues(b.want + np.array([5, 90])[: b.want.size].reshape(b.want.shape)) == []


def test_a_large_tensor_needs_less_memory_than_its_expected_values(bench):
    b = bench({"H": 2500, "W": 2500}, dst={"tolerance": {"atol": 1e-5}})
    got = np.roll(b.want, -1, 1).astype("f4")
    tracemalloc.start()
    found = b.clues(got)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found[0].startswith("shifted by one in w")
    assert peak - got.nbytes < b.want.nbytes
