"""Faults of range and rounding: wrap-around, saturation, overflow, off by one."""

from collections.abc import Iterator

import numpy as np

from kharness.judge.diagnosis.chance import repeated, unlikely
from kharness.judge.diagnosis.faults import Faults


def unrepresentable(faults: Faults) -> Iterator[str]:
    """No kernel could store what the reference gives."""
    dtype = faults.tensor.dtype
    if faults.judge.is_float:
        top = float(np.finfo(dtype).max)
        if faults.all(lambda e: np.isfinite(e.want) & (np.abs(e.want) > top)):
            yield f"the expected values do not fit {dtype}, whose largest is {top:g}"
        return
    dtype, (low, high) = faults.tensor.element, faults.tensor.codec.range
    if faults.all(lambda e: (e.want < low) | (e.want > high)):
        text = f"the expected values do not fit {dtype}"
        if faults.all(lambda e: e.got == np.clip(e.want, low, high)):
            text += ": the kernel saturates and the reference does not"
        elif faults.all(lambda e: (np.trunc(e.want) - e.got) % (high - low + 1.0) == 0):
            text += ": the kernel wraps around and the reference does not"
        yield text
    elif faults.judge.exact and faults.all(lambda e: np.abs(e.want % 1) > 0):
        yield f"the expected values do not fit {dtype}: they have fractions, so round them"


def out_of_range(faults: Faults) -> Iterator[str]:
    if faults.judge.is_float or faults.tensor.encoding:
        return
    info = np.iinfo(faults.tensor.dtype)
    ends, sample = [float(info.min), float(info.max)], faults.sample
    if faults.all(lambda e: np.isin(e.want, ends)):
        share = max(np.isin(faults.typical, ends).mean(), 1 / faults.typical.size)
        far = faults.all(lambda e: np.abs(e.error) > (ends[1] - ends[0]) / 2)
        # An unsigned 0 is more often padding or a mask than a saturated value.
        if unlikely(repeated(share / 2 if far else share, faults.count)) and sample.want.any():
            yield f"only where the reference saturates {info.dtype}: the kernel may wrap around"
    elif faults.all(lambda e: np.isin(e.got, ends)) and sample.got.any():
        reached = np.isin(faults.typical, ends).mean() + 2 / (ends[1] - ends[0])
        if unlikely(repeated(reached, faults.count)) and np.unique(sample.want).size > 1:
            yield f"every wrong value is a limit of {info.dtype}: the kernel saturates there"
    elif info.bits < 64:
        common = int(np.bitwise_or.reduce(np.nan_to_num(np.abs(sample.error)).astype(np.int64)))
        power = (common & -common).bit_length() - 1
        distinct = np.unique(sample.want).size
        wraps = power >= 7 and faults.all(lambda e: e.error % 2**power == 0)
        if wraps and unlikely(repeated(2.0**-power, distinct - 1)):
            yield f"every error is a multiple of 2**{power}: an intermediate value wraps around"


def off_by_one(faults: Faults) -> Iterator[str]:
    # With few possible values, most errors are 1 whatever their cause.
    variety = np.unique(faults.typical).size
    if faults.judge.is_float or faults.got.itemsize > 4 or variety < 8:
        return
    distinct = np.unique(faults.sample.want).size
    if faults.all(lambda e: np.abs(e.error) == 1) and unlikely(repeated(2 / variety, distinct)):
        if faults.all(lambda e: e.error == -1):
            way = "too low"
        elif faults.all(lambda e: e.error == 1):
            way = "too high"
        elif faults.all(lambda e: np.abs(e.got) < np.abs(e.want)):
            way = "toward zero"
        else:
            way = "either way"
        cause = ": check how it rounds" if faults.count < faults.mask.size else ""
        yield f"off by one, {way}{cause}"
