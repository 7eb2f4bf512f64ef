"""The line to add to a catalogue that may be at fault itself. Advice never changes a verdict."""

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kharness.catalogue.checks import opt_out
from kharness.core.results import Evidence, Kind, Output
from kharness.judge.diagnosis import account_of
from kharness.judge.diagnosis.faults import Faults, Launch
from kharness.judge.limits import Expectation
from kharness.judge.probes import Probe, beyond_ordinary
from kharness.launch.memory import DeviceMemory
from kharness.reference.indices import range_line
from kharness.reference.oracle import Draw
from kharness.reference.survey import Survey
from kharness.reference.widening import widened
from kharness.tensors.dtypes import Arrays, is_float
from kharness.tensors.patterns import span
from kharness.tensors.poison import Fill
from kharness.tensors.spec import Generated, Python, Tolerance

_FEW = 0.1  # of the elements; truncating where one should round gets half of them wrong
_FEWEST_FOR_BIAS, _MOST_LEAN = 6, 0.8  # nine errors in ten lie one way
_MOST_SHARE = 0.01  # of the value
_SAMPLE = 1 << 16
_MOST_ROUNDING = 32  # times the limit: a step that loses five more bits than the reference's


class Advice(NamedTuple):
    lines: Sequence[str] = ()
    clears_kernel: bool = False
    """Whether the kernel was seen to be right once the advice is followed."""


def advice(
    probe: Probe,
    memory: DeviceMemory,
    expectations: Mapping[str, Expectation],
    evidence: Evidence,
    kinds: Set[Kind],
) -> Advice:
    unchecked = (one for name, one in expectations.items() if name not in memory.variant.check)
    wrong = [one for one in unchecked if evidence.outputs[one.tensor.name].wrong.any()]
    if not wrong:
        return Advice()
    survey, got = wrong[0].survey, {name: out.got for name, out in evidence.outputs.items()}
    only_values = kinds == {Kind.MISMATCH}
    with np.errstate(all="ignore"):
        found = list(_wrapping(wrong, got)) if only_values else []
        if found := found or list(_ranges(survey, probe.draw, memory)):
            return Advice(found, clears_kernel=True)
        if not only_values:
            return Advice()
        for one in wrong:
            found += _rounding(one, evidence.outputs[one.tensor.name], launcher(memory))
        return Advice([*found, *harsh_only(survey, probe.draw)])


def launcher(memory: DeviceMemory) -> Launch:
    return lambda data: memory.run(data, Fill.NAN).kept().outputs


def _wrapping(wrong: list[Expectation], got: Arrays) -> Iterator[str]:
    """NumPy computes in the operands' own type, where C widens them first."""
    survey, draw = wrong[0].survey, wrong[0].draw
    narrow = {
        name: tensor.dtype
        for name, tensor in survey.tensors.items()
        if tensor.is_read and not is_float(tensor.dtype) and tensor.itemsize < 8
    }
    wide = {name: draw.data[name].astype(np.int64) for name in narrow}
    if not narrow or (expected := survey.oracle.attempt({**draw.data, **wide})) is None:
        return
    for one in wrong:
        name = one.tensor.name
        if np.array_equal(expected[name], one.values):
            continue
        other = draw._replace(data={**draw.data, **wide}, expected=expected)
        source = survey.oracle.variant.expect[name]
        if (
            isinstance(source, Python)
            and Expectation(survey, name, other).compare(got[name]).wrong is None
        ):
            text, used = widened(source.text, narrow.keys())
            types = " and ".join(sorted({narrow[n] for n in used} or {*narrow.values()}))
            yield (
                f"the reference wraps around in {types}, and the kernel is right without that; "
                f"write expect: {{{name}: {text}}}"
            )


def _ranges(survey: Survey, draw: Draw, memory: DeviceMemory) -> Iterator[str]:
    """Each is borne out by one more launch."""
    oracle = survey.oracle
    indices = oracle.index_ranges(draw.data)
    clipped = {name: draw.data[name].clip(0) for name in indices}
    if indices and _passes(survey, draw, memory, clipped):
        for name, top in indices.items():
            yield f"NumPy counts a negative index from the end; {range_line(name, top)}"
        return
    for tensor in survey.generated if oracle.divides_by_zero(draw.data) else ():
        values = draw.data[tensor.name]
        without = {tensor.name: np.where(values == 0, 1, values).astype(values.dtype)}
        is_divisor = not oracle.divides_by_zero({**draw.data, **without})
        if is_divisor and _passes(survey, draw, memory, without):
            least = 0.001 if is_float(tensor.dtype) else 1
            yield (
                f"the reference divides by zero, and all is well where '{tensor.name}' is not 0; "
                f"if it never is, give it 'data: {{min: {least}}}'"
            )


def _passes(survey: Survey, draw: Draw, memory: DeviceMemory, changed: Arrays) -> bool:
    data = {**draw.data, **changed}
    if (expected := survey.oracle.attempt(data)) is None:
        return False
    trial, other = memory.run(data, Fill.NAN), draw._replace(data=data, expected=expected)
    return not trial.damage and all(
        Expectation(survey, n, other).compare(trial.outputs[n]).wrong is None for n in expected
    )


def _rounding(expectation: Expectation, output: Output, launch: Launch) -> Iterator[str]:
    """Only for errors with no pattern, since this advice would hide a fault that has one."""
    tensor, survey, got = expectation.tensor, expectation.survey, output.got

    def used_with(tolerance: Tolerance) -> float:
        changed = replace(tensor, tolerance=tolerance)
        return Expectation(survey, tensor.name, expectation.draw, tensor=changed).compare(got).used

    if tensor.tolerance.stated or tensor.tolerance.exact:
        if used_with(Tolerance()) <= 1:
            yield f"the errors are within honest rounding; drop the 'tolerance' of '{tensor.name}'"
        return
    if not survey.may_round:
        return
    faults, line = Faults(Kind.MISMATCH, output, output.wrong, expectation, launch), None
    used = expectation.compare(got).used * tensor.tolerance.factor
    if not expectation.is_float:
        is_rare = faults.count < got.size * _FEW
        is_one_way = faults.count >= _FEWEST_FOR_BIAS and np.ptp(faults.sample.error) == 0
        if survey.has_steps and is_rare and not is_one_way and used_with(Tolerance(atol=1)) <= 1:
            line = "atol: 1"
    elif tensor.element == "bfloat16" and used_with(Tolerance(ulp=1)) <= 1:
        line = "ulp: 1"  # as if it cuts the lower half off
    elif _is_biased(faults) or _is_large(faults):
        return
    elif _is_like_half(faults) and used_with(Tolerance(precision="float16")) <= 1:
        line = "precision: float16"
    elif used <= _MOST_ROUNDING and _is_scattered(faults, expectation.draw):
        line = f"factor: {2 ** math.ceil(math.log2(4 * used))}"  # other data may be worse
    if line:
        yield (
            "this may be honest rounding; if the kernel is less exact on purpose, "
            f"give '{tensor.name}' 'tolerance: {{{line}}}'"
        )


def _is_like_half(faults: Faults) -> bool:
    return "half rounding" in (account_of(faults) or "")


def _is_large(faults: Faults) -> bool:
    """Beside a half-precision limit, an error as large as the value is only a small multiple."""
    usual = np.median(np.nan_to_num(np.abs(faults.typical)))
    return not faults.all(lambda e: np.abs(e.error) <= _MOST_SHARE * (np.abs(e.want) + usual))


def _is_scattered(faults: Faults, draw: Draw) -> bool:
    """Data with a structure is there to bring out faults, and shows nothing about rounding."""
    is_random = not draw.pattern.is_harsh or draw.pattern.reach != 1
    return is_random and account_of(faults) is None


def _is_biased(faults: Faults) -> bool:
    want = np.nan_to_num(faults.judge.flat[:_SAMPLE])  # those within the limit lean as much
    error = np.nan_to_num(np.ravel(faults.output.got)[:_SAMPLE] - want)
    lean = max(abs(np.sign(error).mean()), abs(np.sign(error * want).mean()))
    return bool(error.size >= _FEWEST_FOR_BIAS and lean > _MOST_LEAN)


def harsh_only(survey: Survey, draw: Draw) -> Iterator[str]:
    if not draw.pattern.is_harsh:
        return
    if beyond := beyond_ordinary(survey, draw):
        lines = []
        for tensor in beyond:
            assert isinstance(tensor.data, Generated)
            low, high = span(tensor.dtype, tensor.data, "wide")
            lines.append(f"'{tensor.name}' 'data: {{min: {low:g}, max: {high:g}}}'")
        yield f"if the kernel never meets such values, state its range: give {', '.join(lines)}"
    else:
        yield f"if the kernel never meets such data, add '{opt_out(draw.pattern.family)}'"
