"""The runs that a variant gets, and which of them can only give a warning."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kharness.catalogue.checks import UPGRADE
from kharness.catalogue.variant import Variant
from kharness.launch.memory import DeviceMemory
from kharness.reference.oracle import Draw
from kharness.reference.plan import harsh_draws
from kharness.reference.survey import Survey
from kharness.tensors.dtypes import Arrays, is_float
from kharness.tensors.patterns import Pattern, span
from kharness.tensors.spec import Generated, Tensor

OLD_CONTENTS, LANES, GAPS = "old-contents", "lanes", "gaps"
_FORMAT_1_WARNINGS = {
    OLD_CONTENTS: "the result depends on old contents that the reference ignores",
    LANES: "an output's unused lanes do not hold its 'lane_value'",
    GAPS: "the result is wrong once the strides or offsets in 'args' have gaps",
}


class Caution(NamedTuple):
    """The warning that a probe gives in place of a failure. Each check warns once."""

    text: str
    check: str


IsWanted = Callable[[str, Caution | None], bool]
"""Of a probe's name and its warning."""


class Probe(NamedTuple):
    name: str
    draw: Draw
    warning: Caution | None = None
    """What a fault gives, if it does not fail the variant."""
    variants: Sequence[Variant] = ()
    """Run in place of the variant as it is stated."""

    @property
    def data(self) -> Arrays:
        if not self.variants:
            return self.draw.data
        tensors = self.variants[0].tensors
        return {n: values for n, values in self.draw.data.items() if tensors[n].data is not None}


def data_probes(survey: Survey, is_wanted: IsWanted) -> Iterator[Probe]:
    variant = survey.oracle.variant
    for name in survey.oracle.patterns:
        if is_wanted(name, None):
            yield Probe(name, survey.draw(name))
    if not variant.checks("harsh"):
        return

    def may_run(pattern: Pattern) -> bool:
        return variant.checks(pattern.family) and is_wanted(
            pattern.name, _unasked(variant, pattern)
        )

    for draw in harsh_draws(survey, may_run):
        caution = _unasked(variant, draw.pattern) or _past_format_1(survey, draw)
        if is_wanted(draw.pattern.name, caution):
            yield Probe(draw.pattern.name, draw, caution)


def _unasked(variant: Variant, pattern: Pattern) -> Caution | None:
    """The warning for NaN or -inf that the catalogue has not asked for."""
    if pattern.family not in ("nan", "masked") or pattern.tensor is None:
        return None
    data = variant.tensors[pattern.tensor].data
    assert isinstance(data, Generated)
    if pattern.family == "masked" and {"inf", "-inf"} & set(data.special):
        return None
    what, special = ("NaN", "nan") if pattern.family == "nan" else ("a run of -inf", "-inf")
    return Caution(
        f"with {what} in '{pattern.tensor}' the result departs from the reference; "
        f"'data: {{special: {special}}}' makes this a failure",
        pattern.family,
    )


def _past_format_1(survey: Survey, draw: Draw) -> Caution | None:
    if survey.oracle.variant.version > 1 or not beyond_ordinary(survey, draw):
        return None
    return Caution(f"the result is wrong with data past ±8; {UPGRADE}", "harsh")


def beyond_ordinary(survey: Survey, draw: Draw) -> list[Tensor]:
    """The inputs that have finite values outside the range of every ordinary pattern."""
    found = []
    for tensor in survey.generated:
        assert isinstance(tensor.data, Generated)
        if is_float(tensor.dtype):
            low, high = np.array(span(tensor.dtype, tensor.data, "wide"), tensor.dtype)
            values = draw.data[tensor.name]
            if (np.isfinite(values) & ((values < low) | (values > high))).any():
                found.append(tensor)
    return found


def memory_probes(survey: Survey, is_wanted: IsWanted, memory: DeviceMemory) -> Iterator[Probe]:
    """Ordinary data, in memory that takes less for granted."""
    variant = survey.oracle.variant
    makers: dict[str, Callable[[], Sequence[Variant]]] = {
        OLD_CONTENTS: lambda: _changed(variant, survey.ignored, role="output", data=None),
        LANES: lambda: _changed(variant, _with_lane_values(variant), lanes_are_expected=True),
        GAPS: lambda: _gapped(memory),
    }
    for name, make in makers.items():
        caution = None
        if variant.version == 1:
            caution = Caution(f"{_FORMAT_1_WARNINGS[name]}; {UPGRADE}", name)
        if name == GAPS and not variant.gaps_are_sure:
            caution = Caution(
                f"{_FORMAT_1_WARNINGS[GAPS]}, unless only some tensors share them", name
            )
        if variant.checks(name) and is_wanted(name, caution) and (variants := make()):
            yield Probe(name, survey.ordinary, caution, variants)


def _gapped(memory: DeviceMemory) -> list[Variant]:
    """None unless each kernel takes the strides and offsets of the tensors that it is given."""
    variant = memory.variant
    for told in variant.told:
        for keys, stage, calls in zip(told.keys, variant.stages, memory.stages, strict=True):
            if any(told.tensor in call.tensors for call in calls):
                is_bound = any(argument.key in keys for argument in calls[0].arguments)
                language, program = stage.program.language, stage.program
                if not (is_bound or language.declares_unused(memory.device, program, keys)):
                    return []
    return [variant.with_gaps(gapped) for gapped in variant.gapped]


def _with_lane_values(variant: Variant) -> list[str]:
    return [
        name
        for name, tensor in variant.tensors.items()
        if tensor.is_output and tensor.lane_value != "poison" and tensor.layout.has_unused_lanes
    ]


def _changed(variant: Variant, names: Sequence[str], **changes: Any) -> list[Variant]:
    tensors = {name: replace(variant.tensors[name], **changes) for name in names}
    return [replace(variant, tensors={**variant.tensors, **tensors})] if tensors else []
