"""What the fuzzer's draws cover. No device is needed."""

from itertools import product

import pytest

from kharness.tools.fuzz.draws import Draws


def owed_draws(draws, judged=lambda point: True):
    drawn = []
    while points := draws.take(16, only_owed=True):
        drawn += points
        for point in filter(judged, points):
            draws.record(point)
    return drawn


@pytest.mark.parametrize("seed", range(5))
def test_every_value_is_covered_in_as_many_draws_as_the_widest_axis_has(seed):
    sizes = (64, 24, 3, 1)
    drawn = owed_draws(Draws(sizes, lambda point: True, str(seed)))
    assert len(drawn) == 64
    assert tuple(len(set(values)) for values in zip(*drawn, strict=True)) == sizes


@pytest.mark.parametrize("seed", range(5))
def test_coverage_survives_conditions_and_skips(seed):
    def admits(point):
        return point[0] != 5 and (point[0] + point[1]) % 8 == 0

    draws = Draws((40, 30, 2), admits, str(seed))
    drawn = owed_draws(draws, judged=lambda point: point[2] == 0)
    assert all(map(admits, drawn))
    assert len(set(drawn)) == len(drawn)
    assert draws.judged == [set(range(40)) - {5}, set(range(30)), {0}]


def test_a_small_grid_is_exhausted():
    draws = Draws((5, 4), lambda point: point != (2, 2), "0")
    assert sorted(draws.take(100)) == sorted(set(product(range(5), range(4))) - {(2, 2)})
    assert draws.exhausted


def test_a_large_axis_gets_its_low_end_its_top_and_the_powers_of_two():
    drawn = {index for (index,) in owed_draws(Draws((4096,), lambda point: True, "0"))}
    assert drawn >= {*range(128), 1022, 1023, 1024, 4095}
    assert max(drawn) == 4095
