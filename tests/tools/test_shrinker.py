"""Properties of the search for a small failing point, on predicates with no kernel behind them."""

from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from kharness.tools.shrink.shrinker import Answer, OutOfBudget, Shrinker, size_of

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)


def shrinker(sizes, fails, admits=lambda point: True, budget=10**9):
    asked = set()

    def ask(points):
        if len(asked) >= budget:
            raise OutOfBudget
        for point in points:
            assert point not in asked
            assert admits(point)
            assert all(0 <= index < size for index, size in zip(point, sizes, strict=True))
            asked.add(point)
        return [Answer.FAILS if fails(point) else Answer.PASSES for point in points]

    return Shrinker(sizes, admits, ask)


def points(sizes):
    return st.tuples(*(st.integers(0, size - 1) for size in sizes))


@seeded
@given(st.data(), st.lists(st.integers(1, 5), min_size=1, max_size=3).map(tuple))
def test_on_a_small_grid_any_failure_shrinks_to_the_true_minimum(data, sizes):
    failing = data.draw(st.sets(points(sizes), min_size=1))
    start = data.draw(st.sampled_from(sorted(failing)))
    refused = data.draw(st.sets(points(sizes))) - {start}
    search = shrinker(sizes, failing.__contains__, lambda point: point not in refused)
    assert search.shrink(start)
    assert search.best == min(failing - refused, key=size_of)
    assert search.trail == sorted(set(search.trail), key=size_of, reverse=True)


@seeded
@given(st.lists(st.sets(st.integers(0, 199), min_size=1), min_size=1, max_size=4))
def test_scattered_failing_values_shrink_to_the_lowest_on_each_axis(bad):
    search = shrinker((200,) * len(bad), lambda p: all(map(set.__contains__, bad, p)))
    search.shrink(tuple(map(max, bad)))
    assert search.best == tuple(map(min, bad))


@seeded
@given(points((10**9, 10**4)))
def test_thresholds_in_huge_ranges_are_found_exactly_and_cheaply(least):
    search = shrinker((10**9, 10**4), lambda p: p[0] >= least[0] and p[1] >= least[1])
    search.shrink((10**9 - 1, 10**4 - 1))
    assert search.best == least
    assert len(search.answers) < 2000


@settings(seeded, max_examples=20)
@given(st.integers(0, 60), st.integers(0, 30), st.booleans())
def test_axes_tied_by_the_failure_or_by_a_condition_go_down_together(least, gap, by_condition):
    def tied(point):
        return point[0] == point[1] + gap

    admits = tied if by_condition else lambda point: True
    search = shrinker((100, 100, 9), lambda p: tied(p) and p[1] >= least, admits)
    search.shrink((69 + gap, 69, 8))
    assert search.best == (least + gap, least, 0)


@seeded
@given(st.data(), st.integers(0, 40))
def test_a_spent_budget_still_leaves_a_failing_point(data, budget):
    start = data.draw(points((50, 50, 50)))
    search = shrinker((50, 50, 50), lambda p: sum(p) % 7 == sum(start) % 7, budget=budget)
    search.shrink(start)
    assert sum(search.best) % 7 == sum(start) % 7
    assert size_of(search.best) <= size_of(start)


@seeded
@given(st.data())
def test_an_adjacent_passing_point_is_found_if_there_is_one(data):
    grid = set(product(range(4), repeat=3))
    start = data.draw(points((4, 4, 4)))
    passing = data.draw(st.sets(points((4, 4, 4)))) - {start}
    search = shrinker((4, 4, 4), (grid - passing).__contains__)
    adjacent = {p for p in passing if sum(abs(a - b) for a, b in zip(p, start, strict=True)) == 1}
    found = set(search.neighbours(start))
    assert found <= passing
    assert bool(found & adjacent) == bool(adjacent)
