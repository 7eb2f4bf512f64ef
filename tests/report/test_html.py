"""The HTML page: what it holds, how large it gets, and that users' text stays text."""

import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from kharness.catalogue.selection import Query, select
from kharness.core.options import Options
from kharness.core.results import Finding, Run
from kharness.report.html import render_html
from support import ROOT


class Page(HTMLParser):
    def __init__(self, results):
        super().__init__()
        self.source = render_html(Run(tuple(results), len(results)))
        self.tags, self.pieces = [], []
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.pieces.append((self.tags[-1] if self.tags else ("", {}), data))

    @property
    def text(self):
        return "".join(data for (tag, _), data in self.pieces if tag not in ("script", "style"))

    @property
    def maps(self):
        return json.loads(next(d for (_, attrs), d in self.pieces if attrs.get("id") == "maps"))


def test_real_faults_are_drawn_and_marked(runner):
    names = ["tail_unwritten[", "write_into_padding[", "/read_past_end["]
    query = Query([ROOT / "tests/gallery/memory.yaml"], names, settings={"fault": True})
    page = Page(runner.run(select(query), Options(evidence="failures", confirm=False)).results)
    unwritten, written, read = (drawing["slices"][0] for [drawing] in page.maps.values())
    assert unwritten["marks"] == "0000000033"
    assert {tuple(cell[:2]) for cell in written["stray"]} == {
        (y, x) for y in range(3) for x in (10, 11)
    }
    assert read["marks"] == "0000000002"
    assert "diagnosis: only the last 2 elements (W % 4)" in page.text


def test_the_page_fetches_nothing(failure, with_arrays):
    page = Page([with_arrays(failure, np.zeros(3), np.ones(3))])
    links = [attrs[key] for _, attrs in page.tags for key in ("src", "href") if key in attrs]
    assert links == ["#v0"]
    assert not any(word in page.source for word in ("http:", "https:", "url(", "@import"))


def test_results_without_evidence_are_grouped_and_listed(sweep):
    crash = (Finding("crash", "the worker died of SIGSEGV"),)
    results = sweep(lambda W: crash if W > 14 else W % 4 != 0, W=range(1, 17))
    page = Page(results)
    assert page.maps == {}
    assert [attrs.get("class") for tag, attrs in page.tags if tag == "section"] == ["group"] * 2
    assert "fails exactly when W % 4 != 0" in page.text
    assert "crash: the worker died of SIGSEGV" in page.text
    assert [a["data-status"] for tag, a in page.tags if tag == "tr" and a] == [
        result.status for result in results
    ]


def test_one_wrong_element_of_a_large_tensor_survives_reduction(failure, with_arrays):
    expected = np.zeros((40, 300, 500), np.float32)
    got = expected.copy()
    got[33, 123, 457] = 7
    page = Page([with_arrays(failure, expected, got)])
    [plane] = [one for one in page.maps["v0"][0]["slices"] if one["faults"]]
    cell = plane["marks"].index("1")
    assert (plane["at"], divmod(plane["positions"][cell], 500)) == ([33], (123, 457))
    assert plane["got"].split()[cell] == "7"
    assert len(page.source) < 500_000


def test_many_failures_make_a_bounded_page(sweep, with_arrays):
    values = np.random.default_rng(0).random((8, 48, 64))
    results = sweep(lambda W: True, W=range(6000))
    evidence = with_arrays(results[0], values, -values).evidence
    source = render_html(Run(tuple(replace(r, evidence=evidence) for r in results), 6000))
    assert len(source) < 6_000_000
    assert "5500 more failures are not explained" in source
    assert "1000 more variants are not listed" in source


@pytest.mark.parametrize("shape", [(), (1,), (5000,), (3, 1, 1), (2, 1, 3, 2, 2)])
def test_every_rank_is_drawn_with_its_exact_values(failure, with_arrays, shape):
    page = Page([with_arrays(failure, np.full(shape, np.nan), np.full(shape, 2**63 - 1))])
    plane = page.maps["v0"][0]["slices"][0]
    assert set(plane["got"].split()) == {"9223372036854775807"}
    assert plane["expected"].split() == ["nan"] * plane["rows"] * plane["columns"]


def test_markup_quotes_and_control_characters_stay_text(sweep, with_arrays):
    def page(word):
        finding = Finding("mismatch", word, "dst", word, notes=(word,), diagnosis=(word,))
        fields = {"output": word, "kernels": (word,), "warnings": (word,), "device": word}
        results = sweep(lambda mode: (finding,), word, mode=[word, "b"])
        arrays = np.zeros(2), np.ones(2), (word,)
        return Page([with_arrays(replace(result, **fields), *arrays) for result in results])

    odd = "</script><b id='x'>\"&amp; {{ 7 }} <!--\x1b\x00\ud800"
    hostile, tame = page(odd), page("plain")
    assert [(tag, [*attrs]) for tag, attrs in hostile.tags] == [
        (tag, [*attrs]) for tag, attrs in tame.tags
    ]
    spelled = odd[:-3] + r"\x1b\x00\ud800"
    assert hostile.text.count(spelled) == tame.text.count("plain")
    assert hostile.maps["v0"][0]["axes"] == [odd]
    assert not {0, 0x1B} & set(hostile.source.encode())


def test_an_empty_run_does_not_look_green():
    page = Page([])
    assert ("h1", {"class": "skip"}) in page.tags
    assert "nothing ran" in page.text
