"""For an output that folds one axis of an input: a lost or doubled term, a tie broken otherwise."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kharness.judge.diagnosis.arithmetic import Prediction, predicts
from kharness.judge.diagnosis.chance import repeated, unlikely
from kharness.judge.diagnosis.faults import Elements, Faults
from kharness.judge.diagnosis.words import Axis, axes_of
from kharness.tensors.dtypes import Array

_WIDTHS = (2, 4, 8, 16)


@dataclass(frozen=True)
class _Fold:
    axis: Axis
    lines: Array
    """The input with that axis last and its other axes of length 1 dropped."""

    def terms(self, at: Array, picked: Array | int) -> Array:
        """For each output element, one term of its line."""
        index = np.unravel_index(at, self.lines.shape[:-1])
        return np.asarray(self.lines[(*index, picked)], np.float64)


def _folds(faults: Faults) -> Iterator[_Fold]:
    kept = tuple(length for length in faults.shape if length > 1)
    for name, data in faults.inputs.items():
        for axis in axes_of(faults.judge.oracle.variant.tensors[name]):
            lines = np.moveaxis(data, axis.number, -1).squeeze()
            if lines.shape[:-1] == kept:
                yield _Fold(axis, lines if kept else lines[None])


def lost_terms(faults: Faults) -> Iterator[str]:
    for fold in _folds(faults):
        axis, length = fold.axis, fold.axis.length
        stretches = {range(1): f"first {axis.steps(1)}"}
        for width in _WIDTHS:
            if 0 < (rest := length % width) < length:
                stretches.setdefault(range(length - rest, length), f"last {axis.steps(rest)}")
        stretches.setdefault(range(length - 1, length), f"last {axis.steps(1)}")
        for stretch, text in stretches.items():
            for sign, verb in ((-1, "leaves out"), (1, "counts twice")):
                if predicts(faults, _with_terms(fold, stretch, sign), free=0):
                    if stretch.start and (widths := axis.widths_leaving(len(stretch))):
                        faults.remainders.append(axis.remainder(text, widths))
                    yield f"the sum over '{axis.tensor.name}' {verb} the {text}"
                    return


def _with_terms(fold: _Fold, stretch: range, sign: int) -> Prediction:
    return lambda e: (e.want + sign * sum(fold.terms(e.at, i) for i in stretch), e.limit)


def other_tie(faults: Faults) -> Iterator[str]:
    for fold in _folds(faults) if not faults.judge.is_float else ():
        if _picks_equals(faults, fold):
            later = faults.all(lambda e: e.error > 0)
            earlier = faults.all(lambda e: e.error < 0)
            which = "a later" if later else "an earlier" if earlier else "another"
            name = fold.axis.tensor.name
            yield f"ties: the kernel picks {which} index of an equal value in '{name}'"
            return


def _picks_equals(faults: Faults, fold: _Fold) -> bool:
    length = fold.axis.length

    def equal(e: Elements) -> Array:
        got, want = (np.nan_to_num(v).clip(0, length - 1).astype(int) for v in (e.got, e.want))
        in_range = (got == e.got) & (want == e.want)
        return np.asarray(in_range & (fold.terms(e.at, got) == fold.terms(e.at, want)))

    if not faults.all(equal):
        return False
    at, want = faults.sample.at, faults.sample.want.astype(int)
    others = [(want + step) % length for step in range(1, min(length, 64))]
    tied = np.mean([fold.terms(at, other) == fold.terms(at, want) for other in others])
    return unlikely(repeated(max(float(tied), 1 / length), faults.count))
