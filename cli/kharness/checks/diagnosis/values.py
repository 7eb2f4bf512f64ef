"""What the wrong values are: NaN, one constant, clamped, or an input that was left as it was."""

from collections.abc import Iterator

import numpy as np

from kharness.checks.diagnosis.chance import are_round, repeated, unlikely
from kharness.checks.diagnosis.scene import Scene
from kharness.checks.elements import plain, spelled
from kharness.tensors.dtypes import Array


def not_finite(scene: Scene) -> Iterator[str]:
    if scene.all(lambda e: np.isnan(e.got)):
        yield "every wrong value is NaN: look for 0/0, inf - inf, or a root or log of a negative"
    elif scene.all(lambda e: np.isinf(e.got) & np.isfinite(e.want)):
        yield "every wrong value is infinite: look for an overflow or a division by zero"
    elif scene.all(lambda e: ~np.isfinite(e.got) & np.isfinite(e.want)):
        yield "every wrong value is NaN or infinite: look for an overflow or a division by zero"
    elif scene.all(lambda e: np.isnan(e.want)):
        yield "only where NaN is expected: min, max and comparisons drop a NaN"
    elif scene.all(lambda e: np.isinf(e.want)):
        yield "only where an infinity is expected"


def constant(scene: Scene) -> Iterator[str]:
    value, variety = scene.sample.got[0], np.unique(scene.typical).size
    if not are_round(scene.typical):
        convincing = scene.count > 1
    else:  # among few possible values, wrong ones can agree by luck
        odds = repeated(1 / max(variety - 1, 1), scene.count - 1)
        convincing = unlikely(odds) or 8 <= scene.count == scene.mask.size
    if not convincing or not scene.all(lambda e: e.got == value):
        return
    word = spelled(plain(scene.got[scene.sample.at[0]]))
    text = f"every {'value' if scene.count == scene.mask.size else 'wrong value'} is {word}"
    yield text + _clamp(scene, value, word)


def _clamp(scene: Scene, value: float, word: str) -> str:
    """Said when the value is also a bound that the output never passes."""
    if np.unique(scene.sample.want).size < 3:
        return ""
    if scene.all(lambda e: e.want < value) and not (scene.got < value).any():
        return f", where less is expected: a clamp, or a maximum that starts at {word}"
    if scene.all(lambda e: e.want > value) and not (scene.got > value).any():
        return f", where more is expected: a clamp, or a minimum that starts at {word}"
    return ""


def unchanged(scene: Scene) -> Iterator[str]:
    """The output still holds its own earlier values, or those of an input."""
    for name, data in scene.judge.data.items():
        if data.shape == scene.shape and _equals(scene, data):
            if name == scene.tensor.name:
                yield "the wrong values are what it held before the launch: they were not updated"
            else:
                yield f"the wrong values are those of '{name}' at the same index, unchanged"
            return


def _equals(scene: Scene, data: Array) -> bool:
    if not scene.all(lambda e: data.flat[e.at] == scene.got[e.at]):
        return False
    distinct = np.unique(scene.sample.got).size
    head = data.flat[:4096]
    return unlikely(repeated(1 / np.unique(head).size if are_round(head) else 1e-3, distinct))


def untouched(scene: Scene) -> Iterator[str]:
    if not scene.output.unwritten[scene.mask].any():
        yield "the kernel reads its output, as += does; if that is meant, give it a 'prefill'"
    elif scene.output.unwritten.all():
        yield "no element changed: the kernel stores nothing here"
