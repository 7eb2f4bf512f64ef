"""The HTML page's filters and heat maps, as they behave in Chromium."""

import os
from dataclasses import replace

import numpy as np
import pytest

from browser import CHROMIUM, browser
from kharness.catalogue.selection import Query, select
from kharness.core.options import Options
from kharness.core.results import Finding, Run, Status
from kharness.report.html import render_html
from support import ROOT

ROWS = "tbody td:nth-child(2)"
EXPLAINED = ".variant > summary"
PANELS = {"expected": 1, "got": 2, "error": 3}
RIGHT, WORST = [223, 229, 234], [110, 0, 13]
LOWEST, HIGHEST, BLACK = [38, 24, 95], [250, 232, 60], [0, 0, 0]
UNWRITTEN, STRAY_READ, STRAY_WRITE = [87, 96, 106], [163, 71, 255], [240, 138, 0]


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    if not (os.environ.get("CI") or CHROMIUM):
        pytest.skip("there is no Chromium; ./dev test installs one")
    with browser(tmp_path_factory.mktemp("chromium")) as opened:
        yield opened


@pytest.fixture
def show(tab, tmp_path):
    def open_page(results, anchor=""):
        file = tmp_path / "report.html"
        file.write_text(render_html(Run(tuple(results), len(results))), encoding="utf-8")
        tab.open(file.as_uri() + anchor)
        return tab

    return open_page


@pytest.fixture
def mixed(sweep):
    crash = (Finding("crash", "the worker died of SIGSEGV"),)
    pool = sweep(lambda W: W > 1, "k/pool", W=[1, 2, 3, 4])
    return pool + sweep(lambda W: crash if W == 5 else Status.SKIP, "k/blur", W=[5, 6])


def canvas(panel, variant="v0"):
    return f"#{variant} .panels figure:nth-child({PANELS[panel]}) canvas"


def colours(page, selector, rows, columns):
    """Of each cell, near its corner, which no stroke reaches."""
    x, y = f"x * node.width / {columns} + 1", f"y * node.height / {rows} + 1"
    pixel = f"[...node.getContext('2d').getImageData({x}, {y}, 1, 1).data].slice(0, 3)"
    (grid,) = page.visible(
        selector, f"{[*range(rows)]}.map(y => {[*range(columns)]}.map(x => {pixel}))"
    )
    return np.array(grid)


def cells_of(colour, grid):
    return np.argwhere((grid == colour).all(axis=-1)).tolist()


def test_a_status_can_be_hidden_and_shown_again(show, mixed):
    page = show(mixed)
    assert page.visible("output") == ["6 of 6 shown"]
    page.click("input[value=fail]")
    assert page.visible(ROWS) == ["k/pool[W=1]", "k/blur[W=6]"]
    assert page.visible("output") == ["2 of 6 shown"]
    assert page.visible("#failures, .group") == []
    page.click("input[value=fail]")
    assert page.visible(ROWS) == [result.id for result in mixed]
    assert len(page.visible("#failures, .group")) == 3


@pytest.mark.parametrize(
    ("typed", "rows", "explained"),
    [
        ({"case": "k/blur"}, ["k/blur[W=5]", "k/blur[W=6]"], ["k/blur[W=5]"]),
        ({"kind": "crash"}, ["k/blur[W=5]"], ["k/blur[W=5]"]),
        ({"case": "k/pool", "kind": "crash"}, [], []),
        ({"text": "sigsegv"}, ["k/blur[W=5]"], ["k/blur[W=5]"]),
        ({"text": "w=1"}, ["k/pool[W=1]"], []),
        ({"text": "Tolerance W=4\r"}, ["k/pool[W=4]"], ["k/pool[W=4]"]),
    ],
    ids=str,
)
def test_the_filters_narrow_the_table_and_the_failures(show, mixed, typed, rows, explained):
    page = show(mixed)
    for name, text in typed.items():
        page.type(f"#filters [name={name}]", text)
    assert (page.visible(ROWS), page.visible(EXPLAINED)) == (rows, explained)


def test_a_link_opens_a_folded_failure_and_draws_it_once(show, sweep, with_arrays):
    results = [with_arrays(r, np.zeros(3), np.ones(3)) for r in sweep(lambda W: True, W=[1, 2, 3])]
    page = show(results)
    assert page.visible(".map", "node.parentElement.id") == ["v0"]
    page.click("a[href='#v2']")
    assert page.visible(".map", "node.parentElement.id") == ["v0", "v2"]
    page.click("#v2 > summary")
    assert page.visible(".map", "node.parentElement.id") == ["v0"]
    page.click("#v2 > summary")
    assert page.visible(".map", "node.parentElement.id") == ["v0", "v2"]


def test_an_address_opens_its_failure(show, mixed):
    assert show(mixed, "#v3").visible("#v3 code") == ["kharness run -k 'k/pool[W=4]'"]


def test_a_map_colours_each_cell_and_tells_its_values(show, failure, with_arrays):
    expected = np.arange(24.0).reshape(2, 3, 4)
    got = expected.copy()
    got[1, 2, 1], got[1, 0, 3] = 100, np.nan
    page = show([with_arrays(failure, expected, got, ("c", "y", "x"))])
    assert page.visible("button[aria-pressed=true]") == ["c=1: 2 bad"]
    assert page.visible("figcaption") == ["expected, 12 to 23", "got", "error, up to 79"]
    wanted, found, error = (colours(page, canvas(panel), 3, 4) for panel in PANELS)
    assert (cells_of(LOWEST, wanted), cells_of(HIGHEST, wanted)) == ([[0, 0]], [[2, 3]])
    assert (cells_of(BLACK, found), cells_of(HIGHEST, found)) == ([[0, 3]], [[2, 1], [2, 3]])
    assert (cells_of(WORST, error), len(cells_of(RIGHT, error))) == ([[2, 1]], 10)
    page.point(canvas("error"), 1.5 / 4, 2.5 / 3)
    assert page.visible(".readout") == ["(c=1, y=2, x=1): got 100, expected 21; wrong"]

    page.click("button[aria-pressed=false]")
    assert page.visible("button[aria-pressed=true]") == ["c=0: ok"]
    assert len(cells_of(RIGHT, colours(page, canvas("error"), 3, 4))) == 12


def test_one_wrong_element_of_a_large_tensor_can_be_pointed_at(show, failure, with_arrays):
    expected = np.zeros((300, 500), np.float32)
    got = expected.copy()
    got[299, 0] = 7
    page = show([with_arrays(failure, expected, got)])
    page.point(canvas("error"), 0.006, 0.99)
    assert page.visible(".readout") == ["(299, 0): got 7, expected 0; wrong"]


@pytest.mark.parametrize("shape", [(), (1,), (5000,), (3, 1, 1), (2, 1, 3, 2, 2)], ids=str)
def test_every_rank_is_drawn(show, failure, with_arrays, shape):
    page = show([with_arrays(failure, np.full(shape, np.nan), np.full(shape, 2**63 - 1))])
    assert cells_of(BLACK, colours(page, canvas("expected"), 1, 1)) == [[0, 0]]
    page.point(canvas("got"))
    assert page.visible(".readout")[0].endswith(": got 9223372036854775807, expected nan; wrong")


def test_real_faults_get_their_marks(show, runner):
    names = ["tail_unwritten[", "write_into_padding[", "/read_past_end["]
    query = Query([ROOT / "tests/gallery/memory.yaml"], names, settings={"fault": True})
    page = show(runner.run(select(query), Options(evidence="failures", confirm=False)).results)
    assert cells_of(UNWRITTEN, colours(page, canvas("got", "v0"), 1, 10)) == [[0, 8], [0, 9]]
    strays = [[y, x] for y in range(3) for x in (10, 11)]
    assert cells_of(STRAY_WRITE, colours(page, canvas("got", "v1"), 3, 12)) == strays
    assert cells_of(STRAY_READ, colours(page, canvas("got", "v2"), 1, 10)) == [[0, 9]]


def test_users_text_stays_text_and_a_command_is_copied_whole(show, failure, with_arrays):
    odd = "</script><img src=x>  &amp;"
    rerun = f"kharness run -k '{odd}' " + "--long-flag " * 30 + "--seed 0"
    page = show([with_arrays(replace(failure, rerun=rerun), np.zeros(2), np.ones(2), (odd,))])
    page.point(canvas("got"), 0.25)
    assert page.visible(".readout") == [f"({odd}=0): got 1, expected 0; wrong"]
    assert page.evaluate("document.images.length") == 0
    page.click(".role-rerun code")
    assert page.evaluate("getSelection().toString()") == rerun
