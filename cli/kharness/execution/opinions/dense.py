"""A failure without its padding, since a pass then points to strides and offsets."""

from kharness.core.errors import InputError
from kharness.core.results import Kind
from kharness.execution.opinions.opinion import Answers, Opinion, Rerun, Subject, has_passed
from kharness.execution.opinions.scaling import with_witness
from kharness.judge.probes import GAPS

_CLUE = "passes when dense: the fault involves padding, strides or offsets"
_TELLING = {Kind.MISMATCH, Kind.UNWRITTEN, Kind.STRAY_READ, Kind.STRAY_WRITE}


class Dense(Opinion):
    most_groups = 16

    def is_due(self, subject: Subject) -> bool:
        """A fault that only touches the padding goes with it, which would prove nothing."""
        details = [finding.details for finding in subject.result.findings]
        is_more = any(one.get("region") != "padding" for one in details)
        return subject.result.kinds <= _TELLING and is_more and details[0].get("pattern") != GAPS

    def reruns(self, subject: Subject) -> list[Rerun]:
        try:
            dense = subject.choice.case.as_stated(subject.choice.params, dense=True)
        except InputError:
            return []
        layouts = [[t.layout for t in one.tensors.values()] for one in (subject.variant, dense)]
        if layouts[0] == layouts[1]:
            return []
        return [Rerun(dense, with_witness(subject, subject.options))]

    def hear(self, subject: Subject, answers: Answers) -> None:
        if any(map(has_passed, answers)):
            subject.lead_with(_CLUE)
            subject.has_cause = True
