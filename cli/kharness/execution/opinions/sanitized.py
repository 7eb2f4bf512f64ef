"""A crash or a stray access under the sanitizer, which names the line and the tensor."""

from dataclasses import replace

from kharness.core.results import Finding, Kind, Status
from kharness.devices.registry import sanitizer_sees_memory, sanitizer_simulates
from kharness.execution.opinions.opinion import Answers, Opinion, Rerun, Subject
from kharness.execution.races import is_runnable
from kharness.judge.probes import GAPS

_STRAY = (Kind.STRAY_READ, Kind.STRAY_WRITE)
_MOST_SHOWN = 2


class Sanitized(Opinion):
    most_groups = 4  # a report uses up its worker, so each costs a new process

    def is_due(self, subject: Subject) -> bool:
        result = subject.result
        if subject.options.sanitize or not any(map(_may_show, result.findings)):
            return False
        return sanitizer_sees_memory(result.backend) and is_runnable(subject.variant)

    def reruns(self, subject: Subject) -> list[Rerun]:
        pattern = subject.result.findings[0].details.get("pattern")
        options = replace(subject.options, sanitize=True, patterns=(pattern,) if pattern else ())
        if sanitizer_simulates(subject.result.backend):
            options = replace(options, remote=None)
        return [Rerun(subject.variant, options)]

    def hear(self, subject: Subject, answers: Answers) -> None:
        seen = [
            finding
            for answer in answers
            if answer and answer.status is Status.FAIL
            for finding in answer.findings
            if finding.place and finding.kind in (*_STRAY, Kind.INVALID_ACCESS)
        ]
        seen.sort(key=lambda finding: finding.kind not in subject.result.kinds)
        subject.lead_with(
            *(f"the sanitizer reports at {one.place}: {one.message}" for one in seen[:_MOST_SHOWN])
        )
        subject.has_cause |= bool(seen)


def _may_show(finding: Finding) -> bool:
    """Padding, lanes and gaps lie inside a buffer, where a sanitizer sees nothing wrong."""
    details = finding.details
    if details.get("pattern") == GAPS:  # it would run the variant as stated
        return False
    if finding.kind is Kind.CRASH:
        return details.get("during") in ("launch", "earlier run")
    is_outside = details.get("region") in ("before", "after", None)
    return finding.kind in _STRAY and is_outside and not finding.place
