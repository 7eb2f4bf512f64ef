"""Gathers all that is known of one variant: how it was built and bound, and how it went wrong."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np

from kharness.catalogue.selection import Choice
from kharness.catalogue.variant import Variant
from kharness.core.options import Options
from kharness.core.results import Kind, Output, Result, Status
from kharness.execution.runner import Runner
from kharness.tensors.dtypes import bits
from kharness.tensors.patterns import PATTERNS


class Effect(StrEnum):
    """What turning optimisation off did."""

    NONE = "none"
    VALUES = "values"
    """The same verdict on the same elements, with other values."""
    VERDICT = "verdict"
    UNKNOWN = "unknown"
    """The variant could not run so."""


@dataclass(frozen=True)
class Explanation:
    variant: Variant
    result: Result
    pattern: str
    """The data that shows the failure, or the first pattern."""
    arguments: tuple[str, ...]
    log: str
    unoptimised: Result | None = None
    effect: Effect | None = None


def first_failing(
    variants: Sequence[Variant], runner: Runner, options: Options
) -> tuple[int, Result | None]:
    """The first variant that is red, with that result; else one that fails as expected, or runs."""
    if len(variants) == 1:
        return 0, None
    found: dict[int, Result] = {}
    settled = 0
    with closing(runner.stream(variants, options)) as results:
        for index, result in results:
            found[index] = result
            while settled in found and not found[settled].status.is_red:
                settled += 1
            if settled in found:
                return settled, found[settled]
    preferred = (Status.XFAIL, Status.PASS, Status.SKIP)
    return min(found, key=lambda index: (preferred.index(found[index].status), index)), None


def explain(
    variant: Variant, runner: Runner, options: Options, seen: Result | None = None
) -> Explanation:
    """`seen` is a red result of the variant, which stands if the failure does not recur."""
    # Only a plain build has a compiler log of its own.
    options = replace(options, batch=False, cache=False, evidence="all")

    def run(subject: Variant = variant, **changes: Any) -> Result:
        return runner.results([subject], replace(options, **changes))[0]

    result = run()
    if seen and not result.status.is_red:
        warning = "it did not fail again when it was run for this explanation"
        result = replace(seen, warnings=(*seen.warnings, warning))
    unbuilt = Kind.BUILD_ERROR in result.kinds or result.status in (Status.SKIP, Status.ERROR)
    if result.evidence:
        built, pattern = result, result.evidence.pattern
    elif unbuilt:
        built, pattern = result, PATTERNS[0]
    else:  # the worker died, and what it knew with it
        built = run(compile_only=True)
        pattern = next((f.details.get("pattern") for f in result.findings), None) or PATTERNS[0]
    result = replace(result, arithmetic=built.arithmetic, subgroup_sizes=built.subgroup_sizes)
    found = Explanation(variant, result, pattern, built.arguments, built.log)
    if unbuilt or options.sanitize:  # Oclgrind never optimises
        return found
    only = (pattern,) if any("pattern" in f.details for f in result.findings) else ()
    unoptimised = run(replace(variant, xfail=()), optimise=False, patterns=only)
    return replace(found, unoptimised=unoptimised, effect=_effect(result, unoptimised))


def with_opinions(
    found: Explanation, choice: Choice, runner: Runner, options: Options
) -> Explanation:
    """With what `run` would add to a failure."""
    if found.result.status is not Status.FAIL:
        return found
    heard = runner.with_opinions({0: found.result}, [choice], options)
    return replace(found, result=heard[0])


def _effect(usual: Result, unoptimised: Result) -> Effect:
    if unoptimised.status in (Status.SKIP, Status.ERROR) or Kind.BUILD_ERROR in unoptimised.kinds:
        return Effect.UNKNOWN
    if usual.kinds != unoptimised.kinds:
        return Effect.VERDICT
    if not (usual.evidence and unoptimised.evidence):
        return Effect.NONE
    pairs = [(o, unoptimised.evidence.outputs[n]) for n, o in usual.evidence.outputs.items()]
    if any((one.wrong != other.wrong).any() for one, other in pairs):
        return Effect.VERDICT
    return Effect.NONE if all(_same_values(*pair) for pair in pairs) else Effect.VALUES


def _same_values(one: Output, other: Output) -> bool:
    both_nan = np.isnan(one.got) & np.isnan(other.got)
    return bool(((bits(one.got) == bits(other.got)) | both_nan).all())
