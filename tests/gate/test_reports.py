"""The file reports and GitHub's annotations."""

import json
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import kharness
from gate_support import VERDICTS, fill
from kharness import Finding, Place, Result, Run, Status
from kharness.core.results import Changes
from kharness.report.github import annotations

pytestmark = pytest.mark.needs("gl")

STORED = Path(__file__).parents[1] / "released" / "format1" / "results.json"
NASTY = "<u>&amp;\"'</u> ]]> [bold]*a*|b\\|``` [l](u) %0A\x1b[31m\x00\ud800\r\n::error::x\n```\n# h"
SHOWN = "<u>&amp;\"'</u> ]]> [bold]*a*|b\\|``` [l](u) %0A\\x1b[31m\\x00\\ud800\\r"


def nasty_run():
    place = Place(NASTY, 3)
    finding = Finding("build-error", NASTY, NASTY, NASTY, place, (NASTY,), (NASTY,))
    texts = dict.fromkeys(("case", "reason", "device", "driver", "rerun", "log", "output"), NASTY)
    failed = Result(NASTY, Status.FAIL, {NASTY: NASTY}, place=place, findings=(finding,), **texts)
    failed = replace(failed, kernels=(NASTY,), warnings=(NASTY,), sources={NASTY: "0"})
    skipped = replace(failed, id=f"{NASTY}2", status=Status.SKIP, findings=())
    return Run((failed, skipped), 2, notes=(NASTY,), baseline=Changes(vanished=(NASTY,)))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_markup_stays_text_in_junit():
    root = ElementTree.fromstring(kharness.render(nasty_run(), "junit").encode())
    test = root.find(".//testcase")
    assert test.get("name").startswith(SHOWN)
    assert f"compiler log:\n  {SHOWN[:-2]}" in test.find("failure").text
    assert root.find(".//u") is None


def test_markup_stays_text_in_markdown():
    text = kharness.render(nasty_run(), "markdown")
    page = Page(MarkdownIt("commonmark").enable("table").render(text))
    assert not {"u", "a", "em", "h1"} & set(page.tags)
    assert (page.tags.count("pre"), page.tags.count("td")) == (1, 3)
    assert page.text.count(SHOWN) == text.count("%0A") - 1  # the log's line ends at the \r
    assert text.replace("\n", "").isprintable()


def test_markup_stays_text_in_html():
    page = Page(kharness.render(nasty_run(), "html"))
    assert "u" not in page.tags
    assert SHOWN in page.text and "\x1b" not in page.text


def test_markup_stays_text_in_json_on_the_terminal_and_for_github(project, command):
    project.write("r.json", kharness.render(nasty_run(), "json"))
    assert kharness.read_results("r.json") == nasty_run()
    done = command("merge", "r.json", "--github")
    stop, *report, resume, annotation = done.output.rstrip("\n").split("\n")
    assert resume == f"::{stop.removeprefix('::stop-commands::')}::"
    assert any(SHOWN in line for line in report)
    assert done.output.replace("\n", "").isprintable()
    _, properties, message = annotation.split("::", 2)
    assert [pair.partition("=")[0] for pair in properties.split(",")][1:] == ["line", "title"]
    assert SHOWN.replace("%", "%25") in message


def test_a_real_compiler_log_stays_text(project, command):
    fill(project, "wild")
    project.write("wild.cl", '#error <u>"x"</u> & ]]> ```\nkernel void wild() {}')
    assert command("run", "k.yaml", "--junit", "r.xml", "--markdown", "r.md").exit_code == 1
    assert '<u>"x"</u> & ]]> ```' in ElementTree.parse("r.xml").find(".//failure").text
    assert "u" not in Page(MarkdownIt().render(Path("r.md").read_text())).tags


def test_junit_counts_each_verdict_and_records_the_circumstances(plain):
    run = kharness.read_results(plain.folder / "plain.json")
    root = ElementTree.fromstring(kharness.render(run, "junit"))
    tags = {"pass": [], "fail": ["failure"], "xpass": ["failure"], "error": ["error"]}
    assert {test.get("name"): [child.tag for child in test] for test in root.iter("testcase")} == {
        id: tags.get(status, ["skipped"]) for id, status in VERDICTS.items()
    }
    assert [root.get(total) for total in ("tests", "failures", "errors")] == ["12", "4", "1"]
    names = {one.get("name") for one in root[0].iter("property")}
    assert names == {"seed", "device", "driver", "sha256:scale.comp"}


def test_a_run_that_needs_no_variant_gives_jenkins_one_skipped_test():
    run = Run((), 0, deselected=("k/c",), notes=("--changed: nothing is affected",))
    root = ElementTree.fromstring(kharness.render(run, "junit"))
    (skipped,) = root.findall("testsuite/testcase/*")
    assert (run.exit_code, skipped.tag, skipped.text) == (0, "skipped", run.notes[0])
    assert [root[0].get(key) for key in ("tests", "skipped", "errors")] == ["1", "1", "0"]


def test_github_gets_the_kernel_or_catalogue_line_and_a_summary(project, command):
    fill(project, "wrong", "broken", "raises")
    summary = project.write("summary", "earlier\n")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    env["GITHUB_WORKSPACE"] = str(project.folder.parent)
    output = command("run", "k.yaml", env=env).output
    for file, line, title in (
        ("k.yaml", 13, "FAIL k/wrong"),
        ("scale.comp", 6, "FAIL k/broken"),
        ("refs/scale.py", 8, "ERROR k/raises"),
    ):
        assert f"\n::error file={project.folder.name}/{file},line={line},title={title}::" in output
    assert "::" not in command("run", "k.yaml", "--no-github", env=env).output
    assert summary.read_text().startswith("earlier\n## kharness: ERROR")
    assert summary.read_text().count("## kharness") == 1


def test_many_failures_make_one_annotation_and_a_summary_that_github_takes():
    failed = replace(nasty_run().results[0], log="x" * 100_000)
    run = Run(tuple(replace(failed, id=str(n)) for n in range(200)), 200)
    (annotation,) = annotations(run)
    assert "title=FAIL 0 and 199 more" in annotation
    assert len(kharness.render(run, "markdown").encode()) < 1 << 20


def test_results_survive_being_read_and_written(plain):
    file = plain.folder / "plain.json"
    assert json.loads(kharness.render(kharness.read_results(file), "json")) == plain.json(file)


def test_a_version_1_file_opens_for_ever(project, command):
    """Never regenerate that file: it stands for the files that users have kept."""
    run = kharness.read_results(STORED)
    assert {result.id: result.status for result in run.results} == VERDICTS
    (finding,) = next(result for result in run.results if result.id == "k/wrong").findings
    assert (finding.kind, finding.tensor, finding.details["count"]) == ("mismatch", "dst", 4)
    done = command("merge", STORED, "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")
    assert (done.exit_code, "5 passed, 3 failed" in done.output) == (2, True)
    fill(project, "wrong")
    assert command("run", "k.yaml", "--baseline", STORED).exit_code == 0


ROW = '{"id": "a", "status": "pass", "params": {}, "findings": []}'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "r.json:1: not JSON"),
        ('{"version": 1,\n"results": [', "r.json:2: not JSON, or cut short"),
        ("[" * 100_000, "not JSON"),
        ("\xff\xfe\xfd", "not JSON"),
        ("[]", "not a file that"),
        ('{"version": 1}', "not a file that"),
        ('{"version": 2}', "version 2 is newer than this kharness reads (1); upgrade"),
        ('{"version": 1, "results": [3]}', "results[0]: Input should be an object"),
        (f'{{"version": 1, "results": [{ROW.replace("pass", "fine")}]}}', "results[0].status"),
        (f'{{"version": 1, "results": [{ROW}, {ROW}]}}', "'a' is listed 2 times"),
    ],
    ids=range(10),
)
def test_a_damaged_or_newer_file_is_named_with_its_fault(command, content, cause):
    Path("r.json").write_bytes(content.encode("latin-1"))
    done = command("merge", "r.json")
    assert (done.exit_code, cause in done.output) == (2, True), done.output
