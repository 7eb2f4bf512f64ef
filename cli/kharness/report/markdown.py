"""A summary in GitHub's Markdown. Users' text goes in as code, where nothing is markup."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from kharness.core.results import Run, Status
from kharness.report.gate import account, gate_remarks, one_line, shortfall, verdict
from kharness.report.text import by_case, devices, summary

# GitHub refuses a job summary above 1 MiB.
_MOST_FAILURES = 30
_MOST_ITEMS = 100
_MOST_CHARACTERS = 6000


def render_markdown(run: Run) -> str:
    return "\n\n".join(filter(None, _blocks(run))) + "\n"


def _blocks(run: Run) -> Iterator[str]:
    yield f"## kharness: {verdict(run)}"
    yield f"{summary(run)} in {run.seconds:.1f} s (seed {run.seed})"
    if problem := shortfall(run):
        yield f"**{problem.capitalize()}.**"
    for remark in gate_remarks(run):
        yield re.sub(r"[\\`*_\[\]<>&|~#!$@]", r"\\\g<0>", one_line(remark.text))
        yield _list([_code(id) for id in remark.ids])
    yield _table(run)
    failures = [result for result in run.results if result.status.is_red and run.blocks(result)]
    for result in failures[:_MOST_FAILURES]:
        yield f"### {result.status.upper()} {_code(result.id)}"
        yield _fenced(account(result))
    if (more := len(failures) - _MOST_FAILURES) > 0:
        yield f"... and {more} more failures."
    reasons = Counter(
        (r.status, r.reason or "") for r in run.results if r.status in (Status.SKIP, Status.XFAIL)
    )
    lines = [f"{count} {status}: {_code(reason)}" for (status, reason), count in reasons.items()]
    warnings = dict.fromkeys(f"{r.case}: {line}" for r in run.results for line in r.warnings)
    lines += [f"warning: {_code(warning)}" for warning in warnings]
    yield _list([f"on {_code(device)}" for device in devices(run)] + lines)


def _table(run: Run) -> str:
    if not run.results:
        return ""
    counts = run.counts
    statuses = [status for status in Status if counts[status]]
    rows = [["case", *statuses], ["---", *["---:"] * len(statuses)]]
    for case, results in by_case(run.results).items():
        own = Counter(result.status for result in results)
        rows.append([_code(case).replace("|", r"\|"), *(str(own[s] or "") for s in statuses)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _list(items: Sequence[str]) -> str:
    if (more := len(items) - _MOST_ITEMS) > 0:
        items = [*items[:_MOST_ITEMS], f"... and {more} more"]
    return "\n".join(f"- {item}" for item in items)


def _ticks(text: str, least: int) -> str:
    """More backticks than the text has in a row."""
    return "`" * max([least, *(len(found) + 1 for found in re.findall("`+", text))])


def _code(text: str) -> str:
    ticks = _ticks(text, 1)
    pad = " " if len(ticks) > 1 or not text else ""
    return f"{ticks}{pad}{one_line(text)}{pad}{ticks}"


def _fenced(text: str) -> str:
    body, _, rerun = text.rpartition("\n")
    if len(body) > _MOST_CHARACTERS:
        text = f"{body[: _MOST_CHARACTERS - 1000]}\n[...]\n{body[-1000:]}\n{rerun}"
    ticks = _ticks(text, 3)
    return f"{ticks}text\n{text}\n{ticks}"
