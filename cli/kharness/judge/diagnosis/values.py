"""What the wrong values are: NaN, one constant, clamped, or an input that was left as it was."""

from collections.abc import Iterator

import numpy as np

from kharness.judge.diagnosis.chance import are_round, repeated, unlikely
from kharness.judge.diagnosis.faults import Faults
from kharness.judge.elements import plain, spelled
from kharness.tensors.dtypes import Array


def not_finite(faults: Faults) -> Iterator[str]:
    if faults.all(lambda e: np.isnan(e.got)):
        yield "every wrong value is NaN: look for 0/0, inf/inf, inf - inf, or sqrt or log below 0"
    elif faults.all(lambda e: np.isinf(e.got) & np.isfinite(e.want)):
        yield "every wrong value is infinite: look for an overflow, a division by zero or log(0)"
    elif faults.all(lambda e: ~np.isfinite(e.got) & np.isfinite(e.want)):
        yield "every wrong value is NaN or infinite: look for an overflow or a division by zero"
    elif faults.all(lambda e: np.isnan(e.want)):
        yield "only where NaN is expected: min, max and comparisons drop a NaN"
    elif faults.all(lambda e: np.isinf(e.want)):
        yield "only where an infinity is expected"


def constant(faults: Faults) -> Iterator[str]:
    value, variety = faults.sample.got[0], np.unique(faults.typical).size
    if not are_round(faults.typical):
        convincing = faults.count > 1
    else:  # among few possible values, wrong ones can agree by luck
        odds = repeated(1 / max(variety - 1, 1), faults.count - 1)
        convincing = unlikely(odds) or 8 <= faults.count == faults.mask.size
    if not convincing or not faults.all(lambda e: e.got == value):
        return
    word = spelled(plain(faults.got[faults.sample.at[0]]))
    text = f"every {'value' if faults.count == faults.mask.size else 'wrong value'} is {word}"
    yield text + _clamp(faults, value, word)


def _clamp(faults: Faults, value: float, word: str) -> str:
    """Said when the value is also a bound that the output never passes."""
    if np.unique(faults.sample.want).size < 3:
        return ""
    if faults.all(lambda e: e.want < value) and not (faults.got < value).any():
        return f", where less is expected: a clamp, or a maximum that starts at {word}"
    if faults.all(lambda e: e.want > value) and not (faults.got > value).any():
        return f", where more is expected: a clamp, or a minimum that starts at {word}"
    return ""


def unchanged(faults: Faults) -> Iterator[str]:
    """The output still holds its own earlier values, or those of an input."""
    for name, data in faults.judge.data.items():
        if data.shape == faults.shape and _equals(faults, data):
            if name == faults.tensor.name:
                yield "the wrong values are what it held before the launch: they were not updated"
            else:
                yield f"the wrong values are those of '{name}' at the same index, unchanged"
            return


def _equals(faults: Faults, data: Array) -> bool:
    if not faults.all(lambda e: data.flat[e.at] == faults.got[e.at]):
        return False
    distinct = np.unique(faults.sample.got).size
    head = data.flat[:4096]
    return unlikely(repeated(1 / np.unique(head).size if are_round(head) else 1e-3, distinct))


def untouched(faults: Faults) -> Iterator[str]:
    if not faults.output.unwritten[faults.mask].any():
        yield "the kernel reads its output, as += does; if that is meant, give it a 'prefill'"
    elif faults.output.unwritten.all():
        yield "no element changed"
