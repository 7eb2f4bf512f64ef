"""Chooses a variant's harsh patterns by what its reference is sensitive to."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, product
from math import prod

import numpy as np

from kharness.core.errors import InputError
from kharness.reference.oracle import Draw
from kharness.reference.survey import Survey
from kharness.tensors.dtypes import Array, is_float
from kharness.tensors.harsh import harsh_span
from kharness.tensors.patterns import Pattern, span
from kharness.tensors.spec import Generated, Tensor

Ladder = Sequence[Pattern]
"""One pattern at ever smaller reaches. The first whose answer the outputs can hold is run."""

_REACHES = {
    "tiny": (1e-3,),
    "large": (100, 30),  # exp overflows float32 past 89
    "far-negative": (1000, 100, 30),  # and gives zero below -104
    "offset": (1000, 100, 30),
    "huge": (1000, 300),  # a square overflows float16 past 256
}
_CHECKED_FAMILIES = ("zeros", "top", "bottom", "ramp", "spike", "dip", "large", "far-negative")
_PAST_ANY_START = 1e12  # for a maximum that starts at -1e9, say; it computes nothing that overflows
_PAST_16_BITS = 1e5
_TALL_DRAWS = 3
_SMALL = 256  # elements: each gets a spike of its own
_SPIKE_BUDGET = 1 << 21  # elements of all tensors, over the launches for one axis
_MOST_SPIKES = 256
_STEP_COST = 64  # one call from Python takes as long as so many elements do
_MOST_TEETH = 8  # a sum that loses one of these is far out, even in half precision
# Dense data shows one lost term of n while 1 / n is above the limit, which is about n * 2^-25.
_LONGEST_DENSE_SUM = 1024
_LONGEST_HALF_SUM = 16
_HEADROOM = 16  # partial sums may be this much larger than the largest result


def harsh_draws(survey: Survey, wanted: Callable[[Pattern], bool]) -> Iterator[Draw]:
    """Those that format 1's data could have held come first, and NaN and -inf last."""
    variant, tried = survey.oracle.variant, set()
    if not survey.generated:
        return
    ladders = _ladders(survey) if variant.expect else iter(())
    if variant.check:
        ladders = chain(_for_checks(survey), ladders)
    for ladder in ladders:
        if ladder[0].name not in tried and wanted(ladder[0]):
            tried.add(ladder[0].name)
            yield from next(([d] for pattern in ladder if (d := _answerable(survey, pattern))), [])


def draw_named(survey: Survey, name: str) -> Draw:
    harsh = harsh_draws(survey, lambda pattern: pattern.name == name)
    if name in survey.oracle.patterns:
        return survey.draw(name)
    return next(harsh, survey.ordinary)


def _ladders(survey: Survey) -> Iterator[Ladder]:
    inputs = [tensor for tensor in survey.generated if tensor.name not in survey.ignored]
    floats = [tensor for tensor in inputs if is_float(tensor.dtype)]
    if survey.only_moves:  # by way of arithmetic, a kernel would lose these
        yield from (ladder for ladder in _scaled(survey, floats) if ladder[0].family == "large")
        yield from (
            ladder for ladder in _not_finite(survey, floats, {}) if ladder[0].family == "nan"
        )
        return
    around_zero = [tensor for tensor in inputs if _span(tensor)[0] <= 0 <= _span(tensor)[1]]
    if around_zero:
        yield [Pattern("zeros")]
    yield from ([Pattern("top")], [Pattern("bottom")])
    if len(inputs) > 1 and len(inputs) > len(floats):
        yield from ([Pattern("top", tensor=tensor.name)] for tensor in inputs)
    if floats and survey.has_steps:
        yield [Pattern("round")]
    if len(floats) > 1:
        dwarfable = [tensor for tensor in floats if tensor in around_zero]
        yield from ([Pattern("small", tensor=tensor.name)] for tensor in dwarfable)
        if len(dwarfable) > 2:
            yield from ([Pattern("dominant", tensor=tensor.name)] for tensor in floats)
    axes = {tensor.name: survey.combined_axes(tensor) for tensor in inputs}
    for tensor in inputs:
        yield from _along_axes(survey, tensor, axes[tensor.name])
    yield from _scaled(survey, floats)
    for tensor in floats if survey.selects else ():
        yield from _tall(survey, tensor, axes[tensor.name])
    yield from _not_finite(survey, floats, axes)


def _for_checks(survey: Survey) -> Iterator[Ladder]:
    """A `check` cannot be surveyed. These upset sorting and selecting, and nothing cancels."""
    inputs = survey.generated
    if any(_span(tensor)[0] <= 0 <= _span(tensor)[1] for tensor in inputs):
        yield [Pattern("zeros")]
    yield from ([Pattern("top")], [Pattern("bottom")])
    for tensor in inputs:
        for axis in (axis for axis, length in enumerate(tensor.shape) if length > 1):
            for family, number in product(("ramp", "spike", "dip"), (0, 1)):
                yield [Pattern(family, 1, tensor.name, axis, number)]
    for family in ("large", "far-negative"):
        pattern = Pattern(family, _REACHES[family][0])
        if any(harsh_span(tensor, _data(tensor), pattern) for tensor in inputs):
            yield [pattern]


def suits_checks(pattern: Pattern) -> bool:
    """Whether a `check` has to hold on such data. Its own tolerances were chosen for other data."""
    return not pattern.is_harsh or (pattern.family in _CHECKED_FAMILIES and not pattern.is_tall)


def _span(tensor: Tensor, pattern: str = "mixed") -> tuple[float, float]:
    return span(tensor.dtype, _data(tensor), pattern)


def _data(tensor: Tensor) -> Generated:
    assert isinstance(tensor.data, Generated)
    return tensor.data


def _scaled(survey: Survey, floats: Sequence[Tensor]) -> Iterator[Ladder]:
    only_selects = survey.roundings == [] and not survey.has_steps
    for family, reaches in _REACHES.items():
        is_half = any(tensor.dtype == "float16" for tensor in floats)
        if only_selects and family in ("huge", "far-negative") and not is_half:
            reaches = (_PAST_ANY_START, *reaches)
        elif family == "huge" and any(
            t.is_output and "int16" in t.dtype for t in survey.tensors.values()
        ):
            reaches = (_PAST_16_BITS, *reaches)
        ladder = [Pattern(family, reach) for reach in reaches]
        spans = [(t, harsh_span(t, _data(t), ladder[-1])) for t in floats]
        spans += [(t, harsh_span(t, _data(t), ladder[0])) for t in floats]
        if any(ends not in (None, _span(tensor, "wide")) for tensor, ends in spans):
            yield ladder


def _along_axes(survey: Survey, tensor: Tensor, axes: Sequence[int]) -> Iterator[Ladder]:
    size = prod(tensor.shape)
    is_coarse = _has_halves(survey) or (
        survey.has_steps and survey.roundings != []
    )  # as in a rounded mean
    # Where all axes go into one result, a spike in each row would hide the others.
    for axis in [*axes, None] if len(axes) > 1 else axes:
        length = size if axis is None else tensor.shape[axis]
        count, teeth = 0, 1
        if survey.selects or is_coarse or length > _LONGEST_DENSE_SUM:
            count, teeth = _spike_draws(survey, size, length, 1 if survey.selects else _MOST_TEETH)
        for family in ("spike", "dip") if survey.selects else ("spike",):
            for number in range(2 + count):
                yield [
                    Pattern(family, 1, tensor.name, axis, number, teeth=teeth if number > 1 else 1)
                ]
        yield from ([Pattern("ramp", 1, tensor.name, axis, number)] for number in (0, 1))


def _spike_draws(survey: Survey, size: int, length: int, most_teeth: int) -> tuple[int, int]:
    """How many draws, with how many spikes to a row, come nearest to reaching every position."""
    cost = sum(prod(one.shape) for one in survey.tensors.values()) + _STEP_COST * survey.steps_taken
    affordable = min(_MOST_SPIKES, max(1, _SPIKE_BUDGET // cost))
    needed = length if size <= _SMALL else -(-length * length // size)
    teeth = min(most_teeth, -(-needed // affordable))
    return min(affordable, -(-needed // teeth)), teeth


def _tall(survey: Survey, tensor: Tensor, axes: Sequence[int]) -> Iterator[Ladder]:
    """Under exp, only a tall spike decides its row, or overflows if a maximum overlooks it."""
    for axis in axes if _data(tensor).high is None else ():
        length, count, teeth = tensor.shape[axis], 0, 1
        if survey.has_exp and length > (
            _LONGEST_HALF_SUM if _has_halves(survey) else _LONGEST_DENSE_SUM
        ):
            count, teeth = _spike_draws(survey, prod(tensor.shape), length, _MOST_TEETH)
        for number in range(_TALL_DRAWS + count):
            own = teeth if number >= _TALL_DRAWS else 1
            yield [Pattern("spike", r, tensor.name, axis, number, True, own) for r in (1000, 100)]


def _has_halves(survey: Survey) -> bool:
    return survey.oracle.variant.has_halves or survey.oracle.arithmetic.half


def _not_finite(
    survey: Survey, floats: Sequence[Tensor], axes: dict[str, list[int]]
) -> Iterator[Ladder]:
    """Those that a catalogue asks for decide the verdict, and so come before the others."""
    if survey.oracle.arithmetic.finite_only:
        return
    asked = [tensor for tensor in floats if {"inf", "-inf"} & set(_data(tensor).special)]
    unbounded = [tensor for tensor in floats if _data(tensor).low is None]
    for tensor in [*asked, *(tensor for tensor in unbounded if tensor not in asked)]:
        along: Sequence[int | None] = axes.get(tensor.name) or [None]
        yield from ([Pattern("masked", tensor=tensor.name, axis=axis)] for axis in along)
    for tensor in floats:
        data = _data(tensor)
        if data.low is None and data.high is None and "nan" not in data.special:
            yield [Pattern("nan", tensor=tensor.name)]


def _answerable(survey: Survey, pattern: Pattern) -> Draw | None:
    """None if the reference refuses the data, or has no answer that the outputs can hold."""
    try:
        draw = survey.oracle.draw(pattern)
    except InputError:
        return None
    if pattern.family == "nan":
        integers = [n for n in draw.expected if not is_float(survey.tensors[n].dtype)]
        return None if integers else draw
    for name, values in draw.expected.items():
        if not _can_hold(survey, survey.tensors[name], values, pattern):
            return None
    return draw


def _can_hold(survey: Survey, tensor: Tensor, values: Array, pattern: Pattern) -> bool:
    if not is_float(tensor.dtype):
        low, high = tensor.codec.range
        return bool(values.min() >= low and values.max() <= high)
    top = float(np.finfo(tensor.dtype).max)
    if survey.oracle.arithmetic.half:
        top = float(np.finfo(np.float16).max)
    if -top / _HEADROOM <= float(values.min()) and float(values.max()) <= top / _HEADROOM:
        return True
    fits = np.abs(values, dtype=np.float64) <= top / _HEADROOM
    if pattern.family == "masked":
        fits |= np.isinf(values)
    usual = survey.ordinary.expected[tensor.name]  # such as the -inf of a causal mask
    return bool((fits | (np.isinf(values) & (values == usual))).all())
