"""Ways to ask about a large variant that cost less than running it again."""

import math
from dataclasses import replace

from kharness.catalogue.case import Case, values_of
from kharness.catalogue.variant import Params, Variant
from kharness.core.errors import InputError
from kharness.core.options import Options, Witness
from kharness.core.results import Finding, Kind
from kharness.execution.opinions.opinion import Subject
from kharness.judge.probes import GAPS, LANES, OLD_CONTENTS

_MINIATURE = 1 << 17  # elements: enough for a single wrong one at an end to be no coincidence


def with_witness(subject: Subject, options: Options) -> Options:
    """For a rerun that tells something only if a fault is gone."""
    if not subject.variant.is_large:
        return options
    findings = [one for one in subject.result.findings if "worst" in one.details]
    findings.sort(key=lambda finding: finding.kind is not Kind.UNWRITTEN)
    if not findings or findings[0].details["pattern"] in (GAPS, LANES, OLD_CONTENTS):
        return options
    return replace(options, witness=_witness(findings[0]))


def _witness(finding: Finding) -> Witness:
    worst, pattern = finding.details["worst"], finding.details["pattern"]
    slack = abs(float(worst["got"]) - float(worst["expected"])) - float(worst["limit"])
    if finding.kind is Kind.UNWRITTEN or not math.isfinite(slack):
        slack = 0
    index = tuple(worst["index"])
    return Witness(finding.kind, pattern, finding.tensor or "", index, worst["got"], slack)


def miniature(subject: Subject, period: int) -> tuple[Params, Variant]:
    """A large variant with its sizes cut by multiples of `period`, as far as the case allows."""
    case, params, variant = subject.choice.case, subject.choice.params, subject.variant
    names = [name for name, value in params.items() if type(value) is int]
    while subject.variant.is_large and names and variant.most_elements > _MINIATURE:
        name = max(names, key=lambda name: params[name])
        cut = params[name] // 2 // period * period
        smaller = changed(case, params, name, -cut) if cut > 0 else None
        if smaller and smaller.most_elements < variant.most_elements:
            params, variant = {**params, name: params[name] - cut}, smaller
        else:
            names.remove(name)
    return params, variant


def changed(case: Case, params: Params, name: str, step: int) -> Variant | None:
    """With `step` added to one parameter, unless the case's `domain` or `where` forbids that."""
    params = {**params, name: params[name] + step}
    domain = case.model.domain.get(name)
    if domain is not None and params[name] not in values_of(domain):
        return None
    try:
        return case.as_stated(params) if case.admits(params) else None
    except InputError:
        return None
