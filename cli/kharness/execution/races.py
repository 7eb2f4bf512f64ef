"""Gives kernels that use local memory a short run under the sanitizer.

A device may survive a race for years, so no amount of running it there finds one. A sanitizer
that cannot find races still finds barrier divergence.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from kharness.catalogue.checks import warning
from kharness.catalogue.variant import Variant
from kharness.core.options import Options
from kharness.core.results import FATAL_KINDS, Kind, Result, Status
from kharness.devices.registry import sanitizer_simulates

NO_DETECTOR = "there is no detector for them"

_VARIANTS_PER_PROGRAM = 4
_MOST_BYTES = 1 << 23  # the simulator keeps about 50 bytes of state for each
_SECONDS = 10.0
_CHECKS = {Kind.RACE: "races", Kind.BARRIER_DIVERGENCE: "barriers"}
_BARRIERS = "barrier divergence"
_TURNED_OFF = "it has a fault whose check is turned off"

Run = Callable[[Sequence[Variant], Options], Sequence[Result]]


def is_due(result: Result, variant: Variant, options: Options) -> bool:
    is_whole_run = not (options.sanitize or options.patterns)
    is_candidate = result.status is Status.PASS and result.uses_local_memory
    # Most shaders have no race detector, and silencing that warning must not cost their barriers.
    for_barriers = variant.checks("barriers") and not _is_simulated(variant)
    return is_whole_run and is_candidate and (variant.checks("races") or for_barriers)


def with_races(
    passes: Mapping[int, Result], variants: Sequence[Variant], options: Options, run: Run
) -> Iterator[tuple[int, Result]]:
    """A few variants stand for their program. If one of them races, the others are run too.

    So they are where that is quick, since a barrier may diverge at one ragged size alone.
    """
    programs: dict[Hashable, list[int]] = defaultdict(list)
    for index in sorted(passes, key=lambda index: (variants[index].nbytes, index)):
        programs[variants[index].program_identity].append(index)
    kept = Options(options.seed, options.devices, cache=options.cache)
    whole = replace(kept, timeout=_SECONDS, sanitize=True, only_races=True)

    def sanitized(indices: list[int]) -> dict[int, Result]:
        found: dict[int, Result] = {}
        small = [index for index in indices if is_runnable(variants[index])]
        for is_lone in (True, False):  # a later launch needs all that the earlier ones wrote
            some = [index for index in small if _has_one_launch(variants[index]) == is_lone]
            results = run([variants[i] for i in some], replace(whole, outer_groups_only=is_lone))
            for index, result in zip(some, results, strict=True):
                found[index] = _as_asked(result, variants[index])
        return found

    found = sanitized([i for same in programs.values() for i in _sample(same, variants)])
    racy = [same for same in programs.values() if any(_races(found.get(i)) for i in same)]
    quick = [same for same in programs.values() if _are_quick(same, variants, found)]
    found |= sanitized(sorted({index for same in racy + quick for index in same} - found.keys()))
    for same in programs.values():
        tried = [found[index] for index in same if index in found]
        is_clear = any(one.status is Status.PASS for one in tried) and same not in racy
        for index in same:
            own, result = found.get(index), passes[index]
            if own and _races(own):
                yield index, _failed(result, own)
                continue
            gaps = _gaps(variants[index], own, next(iter(tried), None), is_clear)
            yield index, replace(result, warnings=(*result.warnings, *gaps))


def _gaps(
    variant: Variant, own: Result | None, sample: Result | None, is_clear: bool
) -> Iterator[str]:
    """Warnings of what went unchecked, for a variant in which nothing was found."""
    has_passed = own is not None and own.status is Status.PASS
    if variant.checks("races") and not (is_clear or has_passed):
        reason = _reason(variant, own or sample)
        yield warning(f"races in local memory went unchecked: {reason}", "races")
    if _is_simulated(variant) or not variant.checks("barriers"):
        return
    if own is None or not (has_passed or own.reason == _TURNED_OFF or _lacks_detector(own)):
        reason = (
            _reason(variant, own) if own else "other variants were too slow under the sanitizer"
        )
        yield warning(f"{_BARRIERS} went unchecked: {reason}", "barriers")
    elif any(_BARRIERS in blind_spot for blind_spot in own.warnings):
        yield warning(f"{_BARRIERS} went unchecked in this shader", "barriers")


def _lacks_detector(result: Result) -> bool:
    """Of races. Such a run has taken place, and has checked the barriers."""
    return NO_DETECTOR in (result.reason or "")


def _as_asked(result: Result, variant: Variant) -> Result:
    """Without the findings of a check that the case turns off."""
    unwanted = {kind for kind, check in _CHECKS.items() if not variant.checks(check)}
    kept = tuple(finding for finding in result.findings if finding.kind not in unwanted)
    if result.findings and not kept:
        return replace(result, status=Status.SKIP, findings=(), reason=_TURNED_OFF)
    return replace(result, findings=kept)


def _has_one_launch(variant: Variant) -> bool:
    return sum(len(stage.launches) for stage in variant.stages) == 1


def _is_simulated(variant: Variant) -> bool:
    return sanitizer_simulates(variant.backend)


def is_runnable(variant: Variant) -> bool:
    """Whether it is small enough for the sanitizer."""
    return not _is_simulated(variant) or variant.nbytes <= _MOST_BYTES


def _are_quick(same: list[int], variants: Sequence[Variant], found: Mapping[int, Result]) -> bool:
    timed_out = any(Kind.TIMEOUT in found[index].kinds for index in same if index in found)
    return not (timed_out or _is_simulated(variants[same[0]]))


def _sample(same: list[int], variants: Sequence[Variant]) -> list[int]:
    """Evenly spread, from the smallest to the largest that can run."""
    small = [index for index in same if is_runnable(variants[index])]
    if len(small) <= _VARIANTS_PER_PROGRAM:
        return small
    last = _VARIANTS_PER_PROGRAM - 1
    return [small[step * (len(small) - 1) // last] for step in range(last + 1)]


def _races(result: Result | None) -> bool:
    if result is None or result.status is not Status.FAIL:
        return False
    return not result.kinds & {*FATAL_KINDS, Kind.BUILD_ERROR}


def _failed(result: Result, sanitized: Result) -> Result:
    note = "found by the sanitizer; this device gave the right values, and another may not"
    findings = tuple(replace(one, notes=(*one.notes, note)) for one in sanitized.findings)
    return replace(result, status=Status.FAIL, findings=findings, used=None)


def _reason(variant: Variant, tried: Result | None) -> str:
    if tried is None or not is_runnable(variant):
        return f"the sanitizer needs a variant of at most {_MOST_BYTES >> 20} MiB"
    if Kind.TIMEOUT in tried.kinds:
        return f"the sanitizer took over {_SECONDS:g} s; add a smaller variant"
    cause = tried.reason or tried.findings[0].message
    return f"under the sanitizer, {cause}" if tried.device and not _lacks_detector(tried) else cause
