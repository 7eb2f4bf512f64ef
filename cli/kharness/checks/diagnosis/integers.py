"""Faults of range and rounding: wrap-around, saturation, overflow, off by one."""

from collections.abc import Iterator

import numpy as np

from kharness.checks.diagnosis.chance import repeated, unlikely
from kharness.checks.diagnosis.scene import Scene


def unrepresentable(scene: Scene) -> Iterator[str]:
    """No kernel could store what the reference gives."""
    dtype = scene.tensor.dtype
    if scene.judge.is_float:
        top = float(np.finfo(dtype).max)
        if scene.all(lambda e: np.isfinite(e.want) & (np.abs(e.want) > top)):
            yield f"the expected values do not fit {dtype}, whose largest is {top:g}"
        return
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if scene.all(lambda e: (e.want < low) | (e.want > high)):
        text = f"the expected values do not fit {dtype}"
        if scene.all(lambda e: e.got == np.clip(e.want, low, high)):
            text += ": the kernel saturates and the reference does not"
        elif scene.all(lambda e: (np.trunc(e.want) - e.got) % (high - low + 1.0) == 0):
            text += ": the kernel wraps around and the reference does not"
        yield text
    elif scene.judge.exact and scene.all(lambda e: np.abs(e.want % 1) > 0):
        yield f"the expected values do not fit {dtype}: they have fractions, so round them"


def out_of_range(scene: Scene) -> Iterator[str]:
    if scene.judge.is_float:
        return
    info = np.iinfo(scene.tensor.dtype)
    ends, sample = [float(info.min), float(info.max)], scene.sample
    if scene.all(lambda e: np.isin(e.want, ends)):
        share = max(np.isin(scene.typical, ends).mean(), 1 / scene.typical.size)
        far = scene.all(lambda e: np.abs(e.error) > (ends[1] - ends[0]) / 2)
        # An unsigned 0 is more often padding or a mask than a saturated value.
        if unlikely(repeated(share / 2 if far else share, scene.count)) and sample.want.any():
            yield f"only where the reference saturates {info.dtype}: the kernel may wrap around"
    elif scene.all(lambda e: np.isin(e.got, ends)) and sample.got.any():
        reached = np.isin(scene.typical, ends).mean() + 2 / (ends[1] - ends[0])
        if unlikely(repeated(reached, scene.count)) and np.unique(sample.want).size > 1:
            yield f"every wrong value is a limit of {info.dtype}: the kernel saturates there"
    elif info.bits < 64:
        common = int(np.bitwise_or.reduce(np.nan_to_num(np.abs(sample.error)).astype(np.int64)))
        power = (common & -common).bit_length() - 1
        distinct = np.unique(sample.want).size
        wraps = power >= 7 and scene.all(lambda e: e.error % 2**power == 0)
        if wraps and unlikely(repeated(2.0**-power, distinct - 1)):
            yield f"every error is a multiple of 2**{power}: an intermediate value wraps around"


def off_by_one(scene: Scene) -> Iterator[str]:
    # With few possible values, most errors are 1 whatever their cause.
    variety = np.unique(scene.typical).size
    if scene.judge.is_float or scene.got.itemsize > 4 or variety < 8:
        return
    distinct = np.unique(scene.sample.want).size
    if scene.all(lambda e: np.abs(e.error) == 1) and unlikely(repeated(2 / variety, distinct)):
        if scene.all(lambda e: e.error == -1):
            way = "too low"
        elif scene.all(lambda e: e.error == 1):
            way = "too high"
        elif scene.all(lambda e: np.abs(e.got) < np.abs(e.want)):
            way = "toward zero"
        else:
            way = "either way"
        cause = ": check how it rounds" * (scene.count < scene.mask.size)
        yield f"off by one, {way}{cause}"
