"""The reduction reference agrees with worked examples and with a plain loop."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest

REFERENCE = runpy.run_path(str(Path(__file__).parents[2] / "references/reduction.py"))
reduce, fill_pixel = REFERENCE["reduce"], REFERENCE["fill_pixel"]

PLAIN = {
    "sum": sum,
    "mean": lambda values: sum(values) / len(values),
    "product": math.prod,
    "max": max,
    "min": min,
}


def row(*values, dtype=np.float64):
    return np.array(values, dtype).reshape(1, 1, 1, -1)


@pytest.mark.parametrize(
    ("operation", "expected"),
    [("sum", 2), ("mean", 0.5), ("product", -24), ("max", 3), ("min", -4)],
)
def test_worked_example(operation, expected):
    assert reduce(row(1, -4, 3, 2), "width", operation).tolist() == [[[[expected]]]]


@pytest.mark.parametrize(("values", "expected"), [((3, 4), 3), ((-3, -4), -3), ((-1, 0), 0)])
def test_an_integer_mean_truncates_toward_zero(values, expected):
    assert reduce(row(*values, dtype=np.int32), "width", "mean").item() == expected


def test_an_integer_sum_does_not_wrap():
    assert reduce(row(2**31 - 1, 1, dtype=np.int32), "width", "sum").item() == 2**31


@pytest.mark.parametrize(("channels", "expected"), [(1, [1, 0, 0, 0]), (4, [1, 1, 1, 1])])
def test_fill_pixel_zeroes_the_spare_lanes(channels, expected):
    assert fill_pixel(np.ones((1, channels, 1, 1))).ravel().tolist() == expected


@pytest.mark.parametrize("dtype", [np.float64, np.int32])
@pytest.mark.parametrize("operation", PLAIN)
@pytest.mark.parametrize(
    ("index", "axis"), list(enumerate(["batch", "channel", "height", "width"]))
)
def test_matches_a_plain_loop(index, axis, operation, dtype):
    tensor = np.random.default_rng(index).uniform(-9, 9, (2, 3, 4, 5)).astype(dtype)

    shape = [1 if i == index else size for i, size in enumerate(tensor.shape)]
    expected = np.zeros(shape, dtype)
    for at in np.ndindex(*shape):
        line = [tensor[*at[:index], i, *at[index + 1 :]].item() for i in range(tensor.shape[index])]
        expected[at] = PLAIN[operation](line)  # storing into int32 truncates toward zero

    result = reduce(tensor, axis, operation)
    assert result.shape == expected.shape
    np.testing.assert_allclose(result, expected, rtol=1e-12)
