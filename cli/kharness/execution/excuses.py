"""Applies a case's expected failures to a result."""

from dataclasses import replace

from kharness.catalogue.checks import UPGRADE
from kharness.catalogue.variant import Variant
from kharness.core.results import FATAL_KINDS, Kind, Result, Status

_MUST_BE_NAMED = FATAL_KINDS | {Kind.BUILD_ERROR}
"""A kernel that never finished has not shown the failure that its case expects."""


def with_xfails(result: Result, variant: Variant) -> Result:
    device = f"{result.device} ({result.driver})".lower()
    xfails = [xfail for xfail in variant.xfail if (xfail.device or "").lower() in device]
    if xfails and result.status is Status.PASS:
        return replace(result, status=Status.XPASS, reason=xfails[0].reason)
    if result.status is not Status.FAIL:
        return result
    matching = [xfail for xfail in xfails if xfail.kind is None or result.kinds == {xfail.kind}]
    if not matching:
        return result
    excused = replace(result, status=Status.XFAIL, reason=matching[0].reason)
    unnamed = sorted(result.kinds & _MUST_BE_NAMED)
    if not unnamed or any(xfail.kind for xfail in matching):
        return excused
    text = f"a plain 'xfail' does not excuse a {unnamed[0]}; give it 'kind: {unnamed[0]}'"
    if variant.version == 1:
        return replace(excused, warnings=(*result.warnings, f"{text}, as {UPGRADE}"))
    *others, last = result.findings
    return replace(result, findings=(*others, replace(last, notes=(*last.notes, text))))
