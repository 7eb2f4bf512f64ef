"""Turns the trials that raised an alarm into findings, with their causes, clues and advice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kharness.catalogue.checks import opt_out
from kharness.core.errors import InputError
from kharness.core.results import Evidence, Finding, Kind
from kharness.devices.protocol import Unsupported
from kharness.judge.causes import CauseFinder
from kharness.judge.checks import Checks
from kharness.judge.limits import Expectation
from kharness.judge.probes import GAPS, LANES, OLD_CONTENTS, Probe
from kharness.judge.repeats import Record
from kharness.judge.stages import attribute
from kharness.launch.memory import DeviceMemory, Trial
from kharness.reference.survey import Survey
from kharness.tensors.harsh import described

# What it means to pass on all the data, and then to fail one of these checks.
_MEANINGS = {
    GAPS: "a stride or an offset may be ignored or misused, or code that only gaps reach is wrong",
    OLD_CONTENTS: "the result depends on old contents that should not matter; even 0 * NaN is NaN",
}
_UNDIAGNOSED = "there is no diagnosis, as a crash or a hang ended the search for one"


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...] = ()
    used: float | None = None
    warnings: tuple[str, ...] = ()
    evidence: Evidence | None = None
    rules: Mapping[str, str] = field(default_factory=dict)
    record: Record | None = None
    """Of a large variant that failed in the memory that its catalogue states."""


def failure(
    probe: Probe,
    memory: DeviceMemory,
    expectations: Mapping[str, Expectation],
    checks: Checks,
    seen: Sequence[Trial],
    passed: Sequence[Probe],
    begin_diagnosis: Callable[[], bool],
) -> Verdict:
    try:
        verdict = _found(probe, memory, expectations, checks, seen)
    except Unsupported as error:  # a skip must not hide what has been seen
        kind = Kind.STRAY_WRITE if any(trial.damage for trial in seen) else Kind.MISMATCH
        note = f"the runs that would say more could not be made: {error}"
        message = f"the result is wrong with '{probe.name}' data"
        verdict = Verdict((Finding(kind, message, notes=(note,)),))
    else:
        if begin_diagnosis():
            verdict = _diagnosed(verdict, probe, memory, expectations, checks)
        else:
            verdict = _noted(verdict, _UNDIAGNOSED)
    notes = _circumstances(probe, memory, [one.name for one in passed])
    findings = (
        replace(f, notes=f.notes + notes, details={**f.details, "pattern": probe.name})
        for f in verdict.findings
    )
    return replace(verdict, findings=tuple(findings))


def _found(
    probe: Probe,
    memory: DeviceMemory,
    expectations: Mapping[str, Expectation],
    checks: Checks,
    seen: Sequence[Trial],
) -> Verdict:
    finder = CauseFinder(memory, probe.data, expectations, checks, seen)
    checked = {*expectations, *checks.names}
    findings = attribute(finder.findings(), memory, probe.data, checked) or [
        # The alarm was real, so it must never end as a pass.
        Finding(Kind.NONDETERMINISTIC, "was wrong on one run and right on the next")
    ]
    is_recorded = memory.variant.is_large and not probe.variants
    record = Record.of(probe.data, finder.trials) if is_recorded else None
    return Verdict(tuple(findings), evidence=finder.evidence(probe.name), record=record)


def _diagnosed(
    verdict: Verdict,
    probe: Probe,
    memory: DeviceMemory,
    expectations: Mapping[str, Expectation],
    checks: Checks,
) -> Verdict:
    """The same findings with more words, whatever the launches on other data run into."""
    reported = len(memory.reports)
    try:
        return replace(verdict, findings=_with_clues(verdict, probe, memory, expectations, checks))
    except (Unsupported, InputError, MemoryError) as error:
        return _noted(verdict, f"diagnosis stopped early: {type(error).__name__}: {error}")
    finally:
        del memory.reports[reported:]


def _with_clues(
    verdict: Verdict,
    probe: Probe,
    memory: DeviceMemory,
    expectations: Mapping[str, Expectation],
    checks: Checks,
) -> tuple[Finding, ...]:
    from kharness.judge.advice import advice, harsh_only, launcher  # a green run pays for neither
    from kharness.judge.diagnosis import diagnosed

    findings, evidence = verdict.findings, verdict.evidence
    assert evidence is not None
    remedies: Sequence[str] = ()
    is_explained = False  # then a pattern in the wrong values would only lead away from the cause
    if probe.name in _MEANINGS:
        # Gaps may send a kernel down another path, with a fault of any kind.
        remedies, is_explained = [_MEANINGS[probe.name]], probe.name != GAPS
    elif not probe.variants:
        kinds = {finding.kind for finding in findings}
        remedies, is_explained = advice(probe, memory, expectations, evidence, kinds)
        if not remedies and {f.tensor for f in findings} <= {*checks.names}:
            remedies = list(harsh_only(Survey(checks.oracle), probe.draw))
    if not is_explained:
        tensors, launch = memory.variant.tensors, launcher(memory)
        has_gaps = probe.name == GAPS
        findings = tuple(
            diagnosed(one, evidence, expectations, tensors, launch, has_gaps) for one in findings
        )
    *others, last = findings
    return (*others, replace(last, diagnosis=(*last.diagnosis, *remedies)))


def _noted(verdict: Verdict, note: str) -> Verdict:
    *others, last = verdict.findings
    return replace(verdict, findings=(*others, replace(last, notes=(*last.notes, note))))


def _circumstances(probe: Probe, memory: DeviceMemory, passed: Sequence[str]) -> tuple[str, ...]:
    unless = f"if that never happens, add '{opt_out(probe.name)}'"
    if probe.name == OLD_CONTENTS:
        return (f"with poison in an 'inout' whose old contents the reference ignores; {unless}",)
    if probe.name == LANES:
        return (f"if nothing relies on those lanes, add '{opt_out(LANES)}'",)
    if probe.name == GAPS:
        layouts = {name: tensor.layout for name, tensor in memory.variant.declared.items()}
        changed = ", ".join(
            f"'{name}' has strides {list(layout.stride)} and offset {layout.offset}"
            for name, layout in layouts.items()
            if layout.gaps or layout.lead
        )
        return (f"passes as stated, but not with gaps: {changed}; {unless}",)
    if probe.draw.pattern.is_harsh:
        ordinary = "; passes with the ordinary patterns" if "mixed" in passed else ""
        return (f"with '{probe.name}' data: {described(probe.draw.pattern)}{ordinary}",)
    return (f"with '{probe.name}' data; passes with {', '.join(passed)}",) if passed else ()
