"""The README and the pages under docs/, as the tests of their examples read them."""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt

from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


class Block(NamedTuple):
    language: str
    title: str | None
    text: str


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page, kind):
    return [part for token in tokens(page) for part in token.children or () if part.type == kind]


def blocks(page):
    for token in tokens(page):
        if token.type in ("fence", "code_block"):
            title = re.search(r'title="(.+)"', token.info)
            yield Block(token.info.partition(" ")[0], title and title[1], token.content)
