"""No test here asserts a measured time."""

from dataclasses import replace

import pytest

from history import CATALOGUE, History, kernel
from kharness.catalogue.selection import Query, select
from kharness.core.options import Options
from kharness.tools.bench.statistics import Ratio, Timing, ratio_of, timing_of
from kharness.tools.bench.timing import Schedule, bench
from kharness.tools.compare.sides import Contrast, sides_of


def rounds(*times):
    return [[time] for time in times]


def test_the_median_and_spread_ignore_an_outlier():
    timing = timing_of([[9, 10], [11, 8, 1000]])
    assert timing == Timing(median=10, q1=9, q3=11, min=8)
    assert timing.spread == pytest.approx(0.2)


def test_a_drift_that_both_sides_share_hides_no_slowdown():
    drift = [2.0**n for n in range(12)]
    ratio = ratio_of(rounds(*drift), rounds(*(1.25 * time for time in drift)))
    assert ratio == Ratio(1.25, 1.25, 1.25)
    assert ratio.exceeds(24)
    assert not ratio.exceeds(25)


@pytest.mark.parametrize(
    ("times", "verdict"),
    [
        ([2] * 11 + [0.5], "slower"),
        ([2] * 10 + [0.5] * 2, "within noise"),
        ([0.5] * 11 + [9], "faster"),
        ([2] * 8, "slower"),
        ([2] * 7 + [0.5], "within noise"),
        ([2] * 7, "within noise"),
        ([1] * 12, "within noise"),
    ],
)
def test_a_verdict_needs_as_many_rounds_as_the_sign_test_does(times, verdict):
    assert ratio_of(rounds(*[1] * len(times)), rounds(*times)).verdict == verdict


def test_a_timer_that_reads_zero_shows_no_change():
    assert ratio_of(rounds(*[0] * 8), rounds(*[0] * 8)) == Ratio(1, 1, 1)
    assert timing_of(rounds(0)).spread == 0


class Scripted:
    """The real runner, with fixed times in place of those it measures."""

    def __init__(self, runner):
        self.runner, self.order = runner, ""

    def results(self, variants, options):
        assert not options.batch
        (result,) = self.runner.results(variants, options)
        side = variants[0].stages[0].program.unit.path.stem
        self.order += side
        times = (99.0, 99.0, *[{"a": 1.0, "b": 2.0}[side]] * 3)
        return [replace(result, timings=times[: len(result.timings)])]


def scripted(project, b):
    sources = [project.write("a.cl", kernel()), project.write("b.cl", kernel(b))]
    choices = select(Query([project.write("c.yaml", CATALOGUE)])).choices
    runner = Scripted(project.runner)
    sides = sides_of(choices, Options(), Contrast(sources=sources))
    return bench(sides, runner, Schedule(rounds=8, samples=3, warmup=2)), runner.order


def test_the_sides_take_turns_and_a_slowdown_can_fail(project):
    found, order = scripted(project, "src[i] + src[i]")
    (one,) = found.measurements
    assert order == "ab" + "abba" * 4
    assert one.timings == (Timing(1, 1, 1, 1), Timing(2, 2, 2, 2))
    assert [one.bandwidth(timing) for timing in one.timings] == [40, 20]
    codes = [replace(found, max_slowdown=percent).exit_code for percent in (None, 0, 99, 101)]
    assert codes == [0, 1, 1, 0]


def test_a_kernel_that_is_wrong_on_any_pattern_is_not_timed(project):
    found, order = scripted(project, "2 * clamp(src[i], -2.f, 2.f)")
    assert (order, found.measurements[0].rounds, found.exit_code) == ("ab", (), 1)


def test_the_command_sets_a_revision_against_the_work_tree(project):
    commit = History(project.folder).commit("start", {"c.yaml": CATALOGUE, "k.cl": kernel()})
    done = project.cli("bench", "c.yaml", "--rev", "main", "--samples", 2, "--json", "out.json")
    assert done.returncode == 0, done.stderr
    assert "times as long as A" in done.stdout
    document = project.json("out.json")
    assert [side["commit"] for side in document["sides"]] == [commit, None]
    for side in document["results"][0]["sides"]:
        assert list(map(len, side["timing"]["rounds"])) == [2] * 12


def test_a_gate_with_nothing_to_compare_is_refused(project):
    done = project.cli("bench", project.write("c.yaml", CATALOGUE), "--max-slowdown", 5)
    assert done.returncode == 2
    assert "needs two sides" in done.stderr
