"""A failure with optimisation off, since undefined behaviour often shows only with it on."""

from dataclasses import replace

from kharness.core.results import Kind, Result, Status
from kharness.execution.opinions.opinion import Answers, Opinion, Rerun, Subject, has_passed
from kharness.execution.opinions.scaling import with_witness
from kharness.judge.probes import GAPS, LANES, OLD_CONTENTS

_CAUSE = "look for undefined behaviour, such as a division by zero or an overflow"
_TELLING = {Kind.MISMATCH, Kind.UNWRITTEN, Kind.CRASH}


class Unoptimised(Opinion):
    most_groups = 8  # each is compiled anew

    def is_due(self, subject: Subject) -> bool:
        """What reads poison or fails by chance may pass by chance on any other build."""
        result, options = subject.result, subject.options
        if subject.has_cause or options.sanitize or not options.optimise:
            return False
        for details in (finding.details for finding in result.findings):
            is_of_memory = details.get("pattern") in (GAPS, LANES, OLD_CONTENTS)
            if (
                is_of_memory
                or "depends_on" in details
                or details.get("during", "launch") != "launch"
            ):
                return False
        programs = (stage.program for stage in subject.variant.stages)
        return result.kinds <= _TELLING and any(p.language.is_optimised(p) for p in programs)

    def reruns(self, subject: Subject) -> list[Rerun]:
        options = replace(subject.options, optimise=False, cache=False)
        return [Rerun(subject.variant, with_witness(subject, options))]

    def hear(self, subject: Subject, answers: Answers) -> None:
        lacks_stores = Kind.UNWRITTEN in subject.result.kinds
        if any(map(has_passed, answers)):
            effect = "removes a store" if lacks_stores else "changes the result"
            subject.lead_with(f"passes with optimisation off, so the optimiser {effect}: {_CAUSE}")
        elif lacks_stores and any(_only_mismatches(one, subject.result) for one in answers):
            subject.lead_with(
                "with optimisation off every value is written, though not all are right, "
                f"so the optimiser removes a store: {_CAUSE}"
            )


def _only_mismatches(answer: Result | None, usual: Result) -> bool:
    """On the same data, as other data may well reach the store."""
    if answer is None or answer.status is not Status.FAIL or answer.kinds != {Kind.MISMATCH}:
        return False
    return answer.findings[0].details.get("pattern") == usual.findings[0].details.get("pattern")
