"""Results as JUnit XML: a suite per case and a test per variant.

Only what keeps the run from being green is a failure or an error, and only a pass is a pass.
"""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from kharness.core.results import Result, Run, Status
from kharness.report.gate import account, gate_remarks, shortfall
from kharness.report.text import by_case, printable


def render_junit(run: Run) -> str:
    root = Element("testsuites", name="kharness", time=f"{run.seconds:.3f}")
    for case, results in by_case(run.results).items():
        suite = _add(root, "testsuite", name=case, time=f"{sum(r.seconds for r in results):.3f}")
        properties = _add(suite, "properties")
        for name, value in dict.fromkeys(pair for r in results for pair in _properties(r)):
            _add(properties, "property", name=name, value=value)
        for result in results:
            _add_test(suite, result, run)
    if problem := shortfall(run):
        _add(_add_whole_run(root), "error", problem, message=problem, type="incomplete")
    elif not run.results:  # Jenkins fails a build whose reports hold no test; a skipped one counts
        reasons = "\n".join(remark.text for remark in gate_remarks(run))
        _add(_add_whole_run(root), "skipped", reasons, message="no variant was selected")
    for group in (root, *root):
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            group.set(total, str(len(group.findall(f".//{tag}"))))
    for suite in root:  # the schema of Jenkins allows this total on a suite only
        suite.set("skipped", str(len(suite.findall(".//skipped"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_whole_run(root: Element) -> Element:
    suite = _add(root, "testsuite", name="kharness", time="0")
    return _add(suite, "testcase", classname="kharness", name="the whole run", time="0")


def _properties(result: Result) -> Iterable[tuple[str, str]]:
    yield "seed", str(result.seed)
    if result.device:
        yield from (("device", result.device), ("driver", result.driver or ""))
    yield from ((f"sha256:{file}", digest) for file, digest in result.sources.items())


def _add_test(suite: Element, result: Result, run: Run) -> None:
    time = f"{result.seconds:.3f}"
    test = _add(suite, "testcase", classname=result.case, name=result.id, time=time)
    text = account(result)
    first = text.partition("\n")[0]
    if run.blocks(result):
        kind = result.findings[0].kind if result.findings else result.status.value
        tag = "error" if result.status is Status.ERROR else "failure"
        _add(test, tag, text, message=first, type=kind)
    elif result.status is Status.XFAIL:
        _add(test, "skipped", text, message=f"expected failure: {result.reason}")
    elif result.status is Status.SKIP:
        _add(test, "skipped", message=result.reason or "")
    elif result.status.is_red:
        _add(test, "skipped", text, message=f"known failure: {first}")
    if result.warnings:
        _add(test, "system-err", "\n".join(f"warning: {line}" for line in result.warnings))


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    """XML cannot hold control characters, even escaped."""
    child = SubElement(parent, tag, {key: printable(value) for key, value in attributes.items()})
    child.text = printable(text)
    return child
