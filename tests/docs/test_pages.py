"""Every page's command lines, catalogue examples and links hold against the product."""

import re
import shlex
from itertools import pairwise, takewhile
from urllib.parse import unquote, urlsplit

import click
import pytest
from jsonschema import Draft202012Validator

from kharness.catalogue.document import parse_document
from kharness.catalogue.editor_schema import editor_schema
from kharness.commands.main import cli
from manual import PAGES, blocks, inline, tokens
from support import ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
COMMAND = re.compile(
    r"^\s*(?:\$ |(?:- )?(?:re)?run: )?(?:\w+=\S+ )*(?:\S*bin/)?kharness ([a-z-].*)"
)
SCHEMA = editor_schema()


def misuse(line, whole):
    """Why the command line would be refused. In a sentence, a command may lack its arguments."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    name, *words = takewhile(lambda word: word.strip("<>|&;"), lexer)
    command = cli if name.startswith("-") else cli.get_command(None, name)
    if command is None:
        return "no such command"
    words = [name, *words] if command is cli else words
    context = click.Context(command, help_option_names=["-h", "--help"])
    try:
        given, extra, _ = command.make_parser(context).parse_args(words)
    except click.UsageError as error:
        return error.message if whole or isinstance(error, click.NoSuchOption) else None
    if not whole or "help" in given:
        return None
    for parameter in command.params:
        value = given.get(parameter.name)
        if parameter.required and not (value and isinstance(value, str | tuple | list)):
            return f"no {parameter.name}"
    return f"extra arguments {extra}" if extra else None


def misused(texts, whole):
    lines = (line for text in texts for line in text.replace("\\\n", " ").splitlines())
    found = (match[1] for line in lines if (match := COMMAND.match(line)))
    return [(line, fault) for line in found if (fault := misuse(line, whole))]


def anchors(page):
    """As GitHub makes them."""
    headings = [text.content for tag, text in pairwise(tokens(page)) if tag.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def yaml_examples(page):
    for block in blocks(page):
        if block.language == "yaml":
            data = parse_document(block.text, page.name).data
            if isinstance(data, dict) and "jobs" not in data:  # that would be a workflow
                yield block.text, data


@pytest.mark.parametrize(
    "line", ["rn k.yaml", "run k.yaml --sed 1", "run k.yaml --seed", "run", "schema a.yaml"]
)
def test_a_wrong_command_line_would_be_noticed(line):
    assert misused([f"$ kharness {line} > log"], whole=True)


@each_page
def test_command_lines_parse(page):
    assert misused((block.text for block in blocks(page)), whole=True) == []
    assert misused((code.content for code in inline(page, "code_inline")), whole=False) == []


@pytest.mark.parametrize("name", cli.list_commands(None))
def test_examples_in_help_parse(name):
    examples = re.search(r"Examples?:\n((?:.+\n?)+)", cli.get_command(None, name).help)
    assert misused([examples[1]], whole=True) == []


@each_page
def test_yaml_examples_use_the_real_keys(page):
    for text, data in yaml_examples(page):
        if data.keys() & SCHEMA["properties"].keys():
            whole = {"version": 1, "cases": []} | data
            assert [e.message for e in Draft202012Validator(SCHEMA).iter_errors(whole)] == [], text


@each_page
def test_complete_catalogues_resolve(page, project):
    """With empty files for the sources and references that the page does not show."""
    for text, data in yaml_examples(page):
        if {"version", "cases"} <= data.keys():
            for name in re.findall(r"[\w/.-]+\.(?:cl|comp|glsl|cs|py)\b", text):
                project.write(f"cases/{name}", "")
            project.write("cases/example.yaml", text)
            assert project.variants("cases/example.yaml")


@each_page
def test_links_and_anchors_resolve(page):
    targets = [link.attrs["href"] for link in inline(page, "link_open")]
    targets += [image.attrs["src"] for image in inline(page, "image")]
    broken = []
    for url in (url for url in map(urlsplit, targets) if not url.scheme):
        file = page.parent / unquote(url.path) if url.path else page
        checks_anchor = url.fragment and file.suffix == ".md"
        if not file.exists() or (checks_anchor and url.fragment not in anchors(file)):
            broken.append(url.geturl())
    assert broken == []
