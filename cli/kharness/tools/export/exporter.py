"""Runs a variant, and makes the files of a program that repeats the run that decided it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError
from kharness.core.limits import Limit
from kharness.core.options import ExportRequest, Options
from kharness.core.results import FATAL_KINDS, Kind, Result, Status
from kharness.execution.runner import Runner
from kharness.judge.probes import GAPS
from kharness.languages.recording import Recording, Step
from kharness.tensors.patterns import PATTERNS
from kharness.tensors.poison import Fill
from kharness.tensors.sharing import buffer_size, by_buffer
from kharness.tools.export.readme import readme

_RANGE_BYTES = 32  # for each value of an output
_OF_VALUES = (Kind.MISMATCH, Kind.NONDETERMINISTIC, Kind.UNWRITTEN, Kind.STRAY_READ)
_ONLY_BUILT = "any value: the program is only built, since its arguments depend on the build"


@dataclass(frozen=True)
class Export:
    result: Result
    """Of kharness's own run, with no failure excused."""
    files: dict[str, bytes]
    refusal: str = ""
    """Why there are no files."""
    needs_sanitizer: bool = False


def exportable(variants: Sequence[Variant]) -> list[Variant]:
    """Without their expected failures, which are what one wants to hand to a vendor."""
    able = [one for one in variants if one.stages[0].program.language.exporter()]
    if not able:
        first = variants[0]
        message = f"only OpenCL kernels can be exported, and {first.id} is for {first.backend}"
        raise InputError(f"{message}; 'kharness explain --save' takes any", first.place)
    return [replace(variant, xfail=()) for variant in able]


def export(
    variant: Variant, runner: Runner, options: Options, seen: Result | None = None
) -> Export:
    """`seen` is a red result of the variant, which stands if the failure does not recur."""
    plain = replace(options, batch=False, cache=False, sanitize=False)
    (result,) = runner.results([variant], plain)
    needs_sanitizer = False
    if result.status is Status.PASS and options.sanitize:
        (sanitized,) = [seen] if seen else runner.results([variant], options)
        if sanitized.status is Status.FAIL:
            result, needs_sanitizer = sanitized, True
    elif result.status is Status.PASS and seen:
        result = seen
    if result.status is Status.SKIP:
        return Export(result, {}, f"it was skipped: {result.reason}")
    if result.status is Status.ERROR:
        return Export(result, {}, "mend the error first")
    needs_sanitizer |= _is_from_sanitizer(result)
    if _is_unbuilt(result):
        files = _building(variant, options)
    else:
        request = _request(variant, result, needs_sanitizer)
        _require_room(_least_size(variant, request), variant)  # before it costs the memory
        recorded = record(variant, runner, plain, request)
        if not recorded.exported:
            cause = recorded.findings[0].message if recorded.findings else recorded.reason
            return Export(result, {}, f"its run could not be recorded: {cause}")
        files = dict(recorded.exported)
        _require_room(sum(map(len, files.values())), variant)
    files["README.md"] = readme(variant, result, files, needs_sanitizer).encode(errors="replace")
    return Export(result, files, needs_sanitizer=needs_sanitizer)


def record(variant: Variant, runner: Runner, options: Options, request: ExportRequest) -> Result:
    (result,) = runner.results([variant], replace(options, export=request))
    if request.may_launch and result.kinds & FATAL_KINDS:  # the kernel dies only sometimes
        return record(variant, runner, options, replace(request, may_launch=False))
    return result


def _least_size(variant: Variant, request: ExportRequest) -> int:
    """Of the data and the ranges. Guard zones and the tables of places come on top."""
    layouts = list(map(variant.with_gaps, variant.gapped)) if request.probe == GAPS else [variant]
    groups = (group for one in layouts for group in by_buffer(one.tensors.values()).values())
    values = sum(prod(one.shape) for name, one in variant.tensors.items() if name in variant.expect)
    return len(Fill) * sum(map(buffer_size, groups)) + len(layouts) * _RANGE_BYTES * values


def _require_room(size: int, variant: Variant) -> None:
    what = "the export would take {} bytes or more; 'kharness shrink' may find a smaller variant"
    Limit.MAX_TENSOR_BYTES.enforce(size, what, variant.place)


def _is_from_sanitizer(result: Result) -> bool:
    """A kernel with local memory gets a sanitized run unasked."""
    return any("work_item" in finding.details for finding in result.findings)


def _is_unbuilt(result: Result) -> bool:
    in_compiler = any(finding.details.get("during") == "build" for finding in result.findings)
    return in_compiler or Kind.BUILD_ERROR in result.kinds


def _request(variant: Variant, result: Result, needs_sanitizer: bool) -> ExportRequest:
    patterns = (finding.details.get("pattern") for finding in result.findings)
    on_any_data = (one for one in result.findings if "pattern" not in one.details)
    of_values = (one for one in result.findings if one.kind in _OF_VALUES)
    return ExportRequest(
        probe=next(filter(None, patterns), PATTERNS[0]),
        may_launch=not result.kinds & FATAL_KINDS,
        unwritten=tuple(one.tensor or "" for one in on_any_data if one.kind is Kind.UNWRITTEN),
        check_may_fail=any(one.tensor in (None, *variant.check) for one in of_values),
        sanitizer_reports=_reports(result) if needs_sanitizer else (),
    )


def _reports(result: Result) -> tuple[str, ...]:
    """In the sanitizer's own words, without the tensor and the count that kharness adds."""
    added = r"(, at offset .*| \(\d+ times\))$"
    messages = (re.sub(added, "", one.message) for one in result.findings)
    return tuple(dict.fromkeys(messages))


def _building(variant: Variant, options: Options) -> dict[str, bytes]:
    steps = [Step(one.name, one.program, one.kernel, one.types) for one in variant.stages]
    recording = Recording(variant.id, options.timeout, steps, variant.requires)
    return replace(recording, unjudged=[_ONLY_BUILT]).files()
