"""What the fuzzer's draws cover. No device is needed."""

from itertools import product

import pytest

from kharness.catalogue.selection import Query, select
from kharness.languages.block_sizes import constants_in
from kharness.languages.lexer import words_of
from kharness.tools.fuzz.coverage import coverage
from kharness.tools.fuzz.coverage_report import details, reach
from kharness.tools.fuzz.draws import Draws
from kharness.tools.shrink.domain import domain_of

CATALOGUE = """
version: 2
backend: opencl
source: k.cl
kernel: k
params: {W: 8, H: 1, B: 4, mode: 0}
tensors:
  dst: {shape: [H, W], dtype: float32, role: output}
global: [W]
expect: {dst: "0"}
cases:
- {name: c, %s}
"""
SIZES = "W: {min: 1, max: 100}"
BLOCKS = (4, 8, 16, 32, 64)


@pytest.fixture
def draws_of(tmp_path):
    def make(keys, seed=0, body=""):
        (tmp_path / "k.cl").write_text(f"kernel void k(global float *dst, int W) {{\n{body}\n}}")
        (tmp_path / "k.yaml").write_text(CATALOGUE % keys)
        selection = select(Query([tmp_path / "k.yaml"]))
        sweep = (choice.params for choice in selection.choices)
        return Draws(domain_of(selection.cases[0], sweep), str(seed))

    return make


def owed(draws, judged=lambda params: True):
    """The parameters of all that the default plan is sure to draw."""
    drawn = []
    while points := draws.take(16, only_owed=True):
        for point in points:
            drawn.append(draws.quantities.domain.params(point))
            if judged(drawn[-1]):
                draws.record(point)
    return drawn


def tails(drawn, size, block):
    """Each block size and remainder that came after a whole block."""
    return {(block(p), size(p) % block(p)) for p in drawn if size(p) >= block(p)}


def every_tail(top, blocks):
    return {(b, w % b) for b in blocks for w in range(b, top + 1)}


@pytest.mark.parametrize("seed", range(20))
def test_every_remainder_of_every_block_size_is_drawn_on_any_seed(draws_of, seed):
    keys = f"domain: {{{SIZES}, B: {list(BLOCKS)}}}, defines: {{W: $W}}"
    drawn = owed(draws_of(keys, seed))
    assert tails(drawn, lambda p: p["W"], lambda p: p["B"]) == every_tail(100, BLOCKS)
    assert {(p["B"], p["W"] % p["B"]) for p in drawn} >= {(64, r) for r in range(64)}
    assert len(drawn) <= 124 * 1.3  # the remainders, and a little for the rest


BY_MODE = "".join(f"#if MODE == {m}\n#define TILE ({b})\n#endif\n" for m, b in enumerate(BLOCKS))
MODES = "domain: {W: {min: 1, max: 200}, H: {min: 1, max: 30}, mode: [0, 1, 2, 3, 4]}"


@pytest.mark.parametrize(
    ("keys", "body"),
    [
        ("defines: {MODE: $mode, W: $W}", f"{BY_MODE}dst[0] = W % TILE;"),
        ("let: {block: 4 * 2 ** mode}, defines: {W: $W}", ""),
        ("tags: []", "dst[0] = mode == 2 ? W & 15 : W >> 6;"),
    ],
    ids=["chosen by #if", "a let", "chosen as it runs"],
)
def test_a_block_size_need_not_be_a_parameter(draws_of, keys, body):
    drawn = owed(draws_of(f"{MODES}, {keys}", body=body))
    assert tails(drawn, lambda p: p["W"], lambda p: BLOCKS[p["mode"]]) == every_tail(200, BLOCKS)


def test_a_size_may_be_a_let_a_product_or_too_large_to_list(draws_of):
    keys = "domain: {W: {min: 1, max: 100000}, H: {min: 1, max: 40}, B: [16, 32]}"
    drawn = owed(draws_of(f"{keys}, let: {{OH: (H * 7) // 3}}", body="dst[0] = W % 200;"))
    for size in (lambda p: p["W"], lambda p: p["W"] * p["H"]):
        assert tails(drawn, size, lambda p: p["B"]) == every_tail(100, (16, 32))
    assert {p["W"] % 200 for p in drawn} == set(range(200))
    possible = {(b, h * 7 // 3 % b) for b in (16, 32) for h in range(1, 41)}
    assert {(p["B"], p["H"] * 7 // 3 % p["B"]) for p in drawn} == possible
    assert {p["W"] for p in drawn} >= {*range(1, 129), 1023, 1024, 1025, 100000}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x = n % 12 + n / (6) + 10 * i; i += 5u; y = n + 7; z = 2.0f * n;", {12, 6, 10, 5}),
        ("x = n & 15; y = n >> 3; z = n & ~0x1F; flag = n & 4;", {16, 8, 32}),
        ("const int T = 3 * 8; x = n % T; y = n & (T + 8 - 1); z = n % (uint)(2 * 7);", {24, 14}),
        ("layout(local_size_x = 48) in; vec4 v; ivec3 at; x = vload16(0, p);", {48, 4, 16}),
    ],
)
def test_constants_are_those_that_cut_into_blocks(code, expected):
    assert constants_in(words_of(code)) == expected


def test_small_pairs_and_the_values_of_let_are_all_drawn(draws_of):
    domain = "domain: {W: [1, 2, 3, 4, 5, 6, 7], H: [1, 2, 3, 4, 5, 6, 7], mode: [0, 1, 2, 3]}"
    keys = f"{domain}, defines: {{W: $W, H: $H}}, let: {{odd: W * H + 50 * (mode == W)}}"
    drawn = owed(draws_of(keys))
    assert len({(p["mode"], p["H"]) for p in drawn}) == 28
    grid = product(range(1, 8), range(1, 8), range(4))
    seen = {p["W"] * p["H"] + 50 * (p["mode"] == p["W"]) for p in drawn}
    assert seen == {w * h + 50 * (mode == w) for w, h, mode in grid}
    assert len(drawn) < 100


@pytest.mark.parametrize("seed", range(3))
def test_coverage_survives_conditions_and_skips(draws_of, seed):
    keys = "domain: {W: {min: 1, max: 40}, H: {min: 1, max: 30}, mode: [0, 1]}"
    draws = draws_of(f"{keys}, where: [W != 5, (W + H) % 8 == 0], params: {{W: 7}}", seed)
    drawn = owed(draws, judged=lambda params: params["mode"] == 0)
    assert all(p["W"] != 5 and (p["W"] + p["H"]) % 8 == 0 for p in drawn)
    assert len(set(map(repr, drawn))) == len(drawn)
    assert coverage(draws, len(drawn), None).missed == {"W": [5], "mode": [1]}


def test_sizes_below_a_block_will_do_where_there_are_no_others(draws_of):
    keys = f"domain: {{{SIZES}, H: {{min: 1, max: 60}}, B: [16, 32]}}, params: {{B: 16}}"
    draws = draws_of(f"{keys}, where: [W != 3, B == 16 or W < B], defines: {{W: $W}}")
    drawn = owed(draws)
    assert {p["W"] for p in drawn if p["B"] == 32} == set(range(1, 32)) - {3}
    found = coverage(draws, len(drawn), None)
    assert "  not run: B=32, W % B = 0; B=32, W % B = 3" in details(found, skipped=False)


def test_a_small_grid_is_exhausted(draws_of):
    draws = draws_of("domain: {W: [1, 2, 3, 4, 5], H: [1, 2, 3]}, where: [W != 2 or H != 2]")
    assert len(set(draws.take(100))) == 14
    assert draws.exhausted


def test_what_was_left_is_counted_and_named(draws_of):
    draws = draws_of(f"domain: {{{SIZES}, B: {list(BLOCKS)}}}")
    drawn = owed(draws, judged=lambda p: (p["B"], p["W"] % 16) != (16, 9))
    found = coverage(draws, len(drawn), None)
    [remainders] = [goals for goals in found.goals if goals.kind == "remainder"]
    assert (remainders.total, remainders.missed) == (124, [{"B": 16, "W % B": 9}])
    assert reach(found) == ", the whole domain"
    assert list(details(found, skipped=True))[:4] == [
        "remainders: 123 of 124 ran (W % B)",
        "  not run: B=16, W % B = 9",
        "pairs of values: 494 of 500 ran",
        "  not run: W=9, B=16; W=25, B=16; W=41, B=16 and 3 more",
    ]


def test_a_remainder_counts_as_run_only_after_a_whole_block(draws_of):
    draws = draws_of("domain: {W: {min: 1, max: 31}}", body="dst[W % 16] = 0;")

    def met_after(widths):
        for width in widths:
            draws.record(next(row.point for row in draws.pool.rows if row.values["W"] == width))
        return next(one.met for one in coverage(draws, 0, None).goals if one.of == ("W % 16",))

    assert met_after(range(1, 16)) == 0
    assert met_after([25]) == 1
