"""Like failures read as one, with the rule that picks them out."""

import random
from dataclasses import replace

import pytest

from kharness.core.errors import Place
from kharness.core.results import Finding, Status
from kharness.report.grouping import group_failures, overview
from kharness.report.rules import separating_rule

AXES = {
    "W": [1, 4, 7, 8, 10, 16],
    "dilation": [1, 2, 3],
    "pad": [0, 1, 2],
    "dtype": ["float32", "float16", "uint8"],
    "bias": [False, True],
}
MISMATCH = Finding("mismatch", "wrong", "dst")
STRAY = Finding("stray-write", "1 value written", "dst")


def said(group):
    return [text for _, text in overview(group)]


@pytest.mark.parametrize(
    "rule",
    [
        "dilation > 1 and pad > 0",
        "W % 4 != 0",
        "dtype == 'float16'",
        "dtype != 'uint8' and bias == true",
        "W > 8",
        "W == 7",
        "W % 4 != 0 or pad > 1",
        "W > 4 and dilation > 1 and pad == 0",
        "pad > dilation or dtype == 'uint8'",
    ],
)
def test_the_rule_behind_the_failures_is_recovered(sweep, rule):
    results = sweep(lambda **params: eval(rule, {"true": True}, params), **AXES)
    [group] = group_failures(results)
    assert set(group.rule.terms) == set(rule.split(f" {group.rule.joiner} "))
    assert len(group.results) == sum(result.status is Status.FAIL for result in results)


def test_the_overview_gives_the_count_and_the_rule(sweep):
    results = sweep(lambda dilation, pad, **_: dilation > 1 and pad > 0, **AXES)
    assert said(*group_failures(results)) == [
        "144 of 324 variants fail like this one",
        "fails exactly when dilation > 1 and pad > 0",
        "  this rests on 144 variants against 180",
    ]


@pytest.mark.parametrize("widths", [[7, 33, 64], [33, 64]])
def test_one_failing_size_is_not_made_into_a_threshold(sweep, widths):
    results = sweep(lambda W, **_: W == 64, W=widths, N=[1, 2])
    assert said(*group_failures(results))[1] == "fails exactly when W == 64"


def test_a_rule_says_when_it_rests_on_one_value(sweep):
    results = sweep(lambda pad, **_: pad > 0, pad=[0, 1], N=[1, 2])
    assert said(*group_failures(results))[2:] == [
        "  this rests on 2 variants against 2; pad > 0 was tried only at pad=1"
    ]


def with_lets(results, **lets):
    return [replace(r, let={name: f(**r.params) for name, f in lets.items()}) for r in results]


def test_a_rule_may_use_a_let_value(sweep):
    results = sweep(lambda W, K: (W - K + 1) % 4 != 0, W=range(6, 14), K=[1, 2, 3])
    [group] = group_failures(with_lets(results, OW=lambda W, K: W - K + 1))
    assert str(group.rule) == "OW % 4 != 0"


def test_a_parameter_is_preferred_to_a_let_value_that_says_the_same(sweep):
    results = sweep(lambda W, N: W > 8, W=range(1, 17), N=[1, 2])
    [group] = group_failures(with_lets(results, blocks=lambda W, N: -(-W // 8)))
    assert (str(group.rule), group.rule.twins) == ("W > 8", (("W > 8", "blocks > 1"),))


def test_many_let_values_rarely_give_a_rule_by_luck():
    rng, rules = random.Random(0), 0
    lets = [f"v{n}" for n in range(12)]
    for _ in range(60):
        rows = [{"W": w} | {name: rng.randrange(6) for name in lets} for w in range(8)]
        rng.shuffle(rows)
        cut = rng.randrange(2, 7)
        rules += "v" in str(separating_rule(rows[:cut], rows[cut:], lets))
    assert rules <= 3


def test_one_exception_means_no_rule(sweep):
    results = list(sweep(lambda pad, **_: pad > 0, **AXES))
    results[100] = replace(results[100], status=Status.PASS, findings=())
    assert results[100].params["pad"] > 0
    assert group_failures(results)[0].rule is None


def test_random_failures_get_no_rule(sweep):
    rng = random.Random(0)
    for share in (0.02, 0.1, 0.5, 0.9) * 5:
        results = sweep(lambda share=share, **_: rng.random() < share, **AXES)
        assert [group.rule for group in group_failures(results) if group.rule] == []


def test_few_sets_of_many_parameters_rarely_get_a_rule_by_luck():
    """Some rule fits nearly every such outcome, and repeats of a set are no new evidence."""
    rng, rules = random.Random(0), 0
    for _ in range(60):
        sets = [{f"p{n}": rng.randrange(4) for n in range(12)} for _ in range(9)]
        rows = [{**one, "border": border} for one in sets for border in (0, 1, 2)]
        cut = 3 * rng.randrange(1, 9)
        rules += separating_rule(rows[:cut], rows[cut:]) is not None
    assert rules <= 3


def test_parameters_that_move_together_are_both_named():
    rows = [{"W": w, "KW": 1 + 2 * (w > 9), "n": n} for w in range(1, 20) for n in (1, 2)]
    rule = separating_rule(rows[18:], rows[:18])
    assert (str(rule), rule.twins) == ("W > 9", (("W > 9", "KW > 1"),))


def test_skips_and_broken_builds_do_not_hide_the_rule(sweep):
    def outcome(W, dtype, **_):
        if dtype == "float32":
            return W % 4 != 0
        return Status.SKIP if dtype == "float16" else (Finding("build-error", "no such type"),)

    rules = [str(group.rule) for group in group_failures(sweep(outcome, **AXES))]
    assert rules == ["W % 4 != 0", "dtype == 'uint8'"]


def test_a_symptom_that_only_some_have_is_still_told(sweep):
    results = sweep(lambda W, pad, **_: (MISMATCH, STRAY)[: (W > 8) * (1 + (pad > 1))], **AXES)
    assert said(*group_failures(results))[1:] == [
        "fails exactly when W > 8",
        "  this rests on 108 variants against 216",
        "stray-write in 36 of them, exactly when W > 8 and pad > 1",
        "  this rests on 36 variants against 288; pad > 1 was tried only at pad=2",
        "  such as stray-write: 1 value written",
    ]


def test_two_faults_with_their_own_diagnoses_are_two_groups(sweep):
    def outcome(dtype, pad, **_):
        clue = "the sign is flipped" if dtype == "uint8" else "only the border" * (pad > 0)
        return (replace(MISMATCH, diagnosis=(clue,)),) * bool(clue)

    rules = {str(group.rule) for group in group_failures(sweep(outcome, **AXES))}
    assert rules == {"dtype == 'uint8'", "pad > 0 and dtype != 'uint8'"}


def test_the_example_is_the_best_explained_and_then_the_smallest(sweep):
    def outcome(W):
        return (replace(MISMATCH, diagnosis=("a clue",) * (W > 2), details={"total": W}),)

    [group] = group_failures(sweep(outcome, W=[9, 1, 5, 7]))
    assert group.example.params == {"W": 5}


def test_one_error_over_many_cases_is_one_group(sweep):
    def outcome(W):
        return (Finding("error", f"has shape ({W},)", place=Place("ref.py", 4)),)

    results = sweep(outcome, "k/a", W=[1, 2]) + sweep(outcome, "k/b", W=[3])
    assert said(*group_failures(results)) == ["all 3 variants of 2 cases have this error"]


def test_known_failures_hide_no_new_one(sweep):
    results = sweep(lambda W: W > 2, W=range(8))
    new, old = group_failures(results, {result.id for result in results[3:7]})
    assert (new.results, new.known) == (results[7:], False)
    assert (old.results, old.known, old.rule) == (results[3:7], True, None)
