"""Runs a variant, and makes the files of a program that repeats the run that decided it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError
from kharness.core.limits import Limit
from kharness.core.options import ExportRequest, Options
from kharness.core.results import FATAL_KINDS, Kind, Result, Status
from kharness.execution.runner import Runner
from kharness.languages.recording import Recording, Step
from kharness.tensors.patterns import PATTERNS
from kharness.tensors.poison import Fill
from kharness.tools.export.readme import readme

_TABLE_BYTES = {"input": 16, "scratch": 0, "output": 48, "inout": 48}  # for each value
_ON_ANY_DATA = FATAL_KINDS | {Kind.BUILD_ERROR, Kind.UNWRITTEN}
_ONLY_SANITIZED = "only the sanitizer finds this fault, and a program on a device would pass"
_ONLY_BUILT = "any value: the program is only built, since its arguments depend on the build"


@dataclass(frozen=True)
class Export:
    result: Result
    """Of kharness's own run, with no failure excused."""
    files: dict[str, bytes]
    refusal: str = ""
    """Why there are no files."""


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
    if result.status is Status.PASS and options.sanitize:
        (sanitized,) = [seen] if seen else runner.results([variant], options)
        if sanitized.status is Status.FAIL:
            return Export(sanitized, {}, _ONLY_SANITIZED)
    elif result.status is Status.PASS and seen:
        result = seen
    if result.status is Status.SKIP:
        return Export(result, {}, f"it was skipped: {result.reason}")
    if result.status is Status.ERROR:
        return Export(result, {}, "mend the error first")
    if _is_from_sanitizer(result):
        return Export(result, {}, _ONLY_SANITIZED)
    if _is_unbuilt(result):
        files = _building(variant, options)
    else:
        _require_room(variant)
        recorded = record(variant, runner, plain, _request(result))
        if not recorded.exported:
            cause = recorded.findings[0].message if recorded.findings else recorded.reason
            return Export(result, {}, f"its run could not be recorded: {cause}")
        files = dict(recorded.exported)
    return Export(result, files | {"README.md": readme(variant, result).encode(errors="replace")})


def record(variant: Variant, runner: Runner, options: Options, request: ExportRequest) -> Result:
    (result,) = runner.results([variant], replace(options, export=request))
    if request.may_launch and result.kinds & FATAL_KINDS:  # the kernel dies only sometimes
        return record(variant, runner, options, replace(request, may_launch=False))
    return result


def _require_room(variant: Variant) -> None:
    size = sum(
        len(Fill) * one.nbytes + _TABLE_BYTES[one.role] * prod(one.shape)
        for one in variant.tensors.values()
    )
    what = "the export would take {} bytes, and 'kharness shrink' may find a smaller variant"
    Limit.MAX_TENSOR_BYTES.enforce(size, what, variant.place)


def _is_from_sanitizer(result: Result) -> bool:
    """A kernel with local memory gets a sanitized run unasked. Its findings name no pattern."""
    has_pattern = any("pattern" in finding.details for finding in result.findings)
    return result.status is Status.FAIL and not (has_pattern or result.kinds & _ON_ANY_DATA)


def _is_unbuilt(result: Result) -> bool:
    in_compiler = any(finding.details.get("during") == "build" for finding in result.findings)
    return in_compiler or Kind.BUILD_ERROR in result.kinds


def _request(result: Result) -> ExportRequest:
    patterns = (finding.details.get("pattern") for finding in result.findings)
    on_any_data = (one for one in result.findings if "pattern" not in one.details)
    return ExportRequest(
        probe=next(filter(None, patterns), PATTERNS[0]),
        may_launch=not result.kinds & FATAL_KINDS,
        unwritten=tuple(one.tensor or "" for one in on_any_data if one.kind is Kind.UNWRITTEN),
        faulty=_faulty(result),
    )


def _faulty(result: Result) -> tuple[str, ...]:
    of_values = (Kind.MISMATCH, Kind.NONDETERMINISTIC)
    return tuple(one.tensor for one in result.findings if one.tensor and one.kind in of_values)


def _building(variant: Variant, options: Options) -> dict[str, bytes]:
    steps = [Step(one.name, one.program, one.kernel, one.types) for one in variant.stages]
    exporter = variant.stages[0].program.language.exporter()
    assert exporter
    return exporter(
        Recording(variant.id, options.timeout, steps, variant.requires, unjudged=[_ONLY_BUILT])
    )
