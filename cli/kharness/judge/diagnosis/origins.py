"""For a kernel that moves data: which input element arrived, and which should have.

The reference is run once more on an input that holds its own indices, which shows where each
output should come from even when values repeat. What arrived is looked up by value, and
borne out by a launch with that one input element changed.
"""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from kharness.core.errors import InputError
from kharness.core.results import Kind
from kharness.judge.diagnosis.chance import are_round, repeated, unlikely, ways
from kharness.judge.diagnosis.faults import Faults
from kharness.judge.elements import spelled
from kharness.tensors.dtypes import Array
from kharness.tensors.spec import Tensor

_LARGEST = 1 << 22  # elements; the reference works on 8 bytes for each
_BASE = 1 << 20  # keeps indices apart from the constants that a reference fills in
_MOST_CANDIDATES = 64


def origins(faults: Faults) -> Iterator[str]:
    for name, data in sorted(faults.inputs.items(), key=lambda item: -item[1].size):
        if 1 < data.size <= _LARGEST and (should := _sources(faults, name)) is not None:
            source = faults.judge.oracle.variant.tensors[name]
            if text := _account(faults, source, np.ravel(data), should):
                yield text
                return


def _sources(faults: Faults, name: str) -> Array | None:
    """Per sampled element, its flat index in the input, or -1. None unless values only move."""
    data, judge = faults.inputs[name], faults.judge
    if judge.flat.size > _LARGEST or np.isin(faults.typical[:256], data).mean() < 0.1:
        return None
    numbered = np.arange(_BASE, _BASE + data.size, dtype="f8" if data.dtype.kind == "f" else "i8")
    try:
        traced = judge.oracle.expected({**judge.data, name: numbered.reshape(data.shape)})
    except InputError:  # the reference is entitled to refuse inputs that it was never promised
        return None
    found = np.ravel(traced[faults.tensor.name]).astype(np.float64)
    moved = (found >= _BASE) & (found < _BASE + data.size) & (found % 1 == 0)
    index = np.where(moved, found - _BASE, -1).astype(np.int64)
    copied = np.array_equal(np.where(moved, data.flat[index], found), judge.flat, equal_nan=True)
    return index[faults.sample.at] if copied and moved.any() else None


def _account(faults: Faults, source: Tensor, data: Array, should: Array) -> str | None:
    def element(tensor: Tensor, flat: int) -> str:
        return tensor.name + tensor.label(tuple(map(int, np.unravel_index(flat, tensor.shape))))

    at = faults.sample.at
    may_change = source.name in faults.free_inputs  # stated data may be a table that must hold
    if faults.kind == Kind.MISMATCH and may_change and (arrived := _arrivals(faults, data, should)):
        pick, came = min(arrived.items())
        if not _follows(faults, source, came, at[pick]):
            return None
        due = (
            element(source, should[pick])
            if should[pick] >= 0
            else spelled(faults.sample.want[pick])
        )
        text = f"{element(faults.tensor, at[pick])} holds {element(source, came)}, not {due}"
        return text + _common_step(faults, source, arrived, should)
    in_place = source.shape == faults.shape and should[0] == at[0]
    if should[0] < 0 or in_place:
        return None
    return f"{element(faults.tensor, at[0])} should hold {element(source, should[0])}"


def _follows(faults: Faults, source: Tensor, came: int, at: int) -> bool:
    """Whether an output element takes on the value that one input element is given.

    That value is another of the input's own, so the kernel meets nothing new.
    """
    changed = faults.inputs[source.name].copy()
    others = changed[(changed != changed.flat[came]) & ~np.isnan(changed)]
    if not others.size:
        return False
    changed.flat[came] = others[0]
    return bool(faults.got_with({source.name: changed})[at] == others[0])


def _arrivals(faults: Faults, data: Array, should: Array) -> dict[int, int]:
    """For the sampled elements where it is beyond doubt, the input element that they hold."""
    got = faults.got[faults.sample.at]
    present = np.flatnonzero(np.isin(data, got))
    order = present[data[present].argsort(kind="stable")]
    starts, ends = (np.searchsorted(data[order], got, side) for side in ("left", "right"))
    spread = _possible_values(data)
    # A 0 is far more often a default than a copy.
    unique = np.flatnonzero((ends - starts == 1) & (got != 0))
    hits = np.unique(got[(ends > starts) & (got != 0)]).size
    if unique.size and unlikely(ways(got.size, hits) + repeated(data.size / spread, hits)):
        return {int(pick): int(order[starts[pick]]) for pick in unique}
    # Values repeat, so look for one distance that explains many different ones.
    votes: Counter[int] = Counter()
    voters = [p for p in np.unique(got, return_index=True)[1] if should[p] >= 0]
    for pick in voters:
        steps = order[starts[pick] : ends[pick]] - should[pick]
        votes.update(steps[np.abs(steps).argsort(kind="stable")[:_MOST_CANDIDATES]].tolist())
    step, count = votes.most_common(1)[0] if votes else (0, 0)
    luck = max(float((ends - starts).mean()) / data.size, 1 / spread)
    if not count or not unlikely(ways(len(voters), count) + repeated(luck, count), data.size):
        return {}
    came = should + step
    fits = (should >= 0) & (came >= 0) & (came < data.size) & (data.take(came, mode="clip") == got)
    return {int(pick): int(came[pick]) for pick in np.flatnonzero(fits)}


def _possible_values(data: Array) -> int:
    """How many values the data might have had. Round floats are as few as small integers."""
    if data.dtype.kind != "f":
        return int(data.max()) - int(data.min()) + 1
    head = data[:4096]
    return np.unique(head).size if are_round(head) else 2 << np.finfo(data.dtype).nmant


def _common_step(faults: Faults, source: Tensor, arrived: dict[int, int], should: Array) -> str:
    """Said when nearly every element is taken from the same distance away."""
    picks = [pick for pick in arrived if should[pick] >= 0]
    if len(picks) < max(3, math.ceil(faults.sample.at.size / 2)):
        return ""
    came = np.unravel_index([arrived[pick] for pick in picks], source.shape)
    steps = np.subtract(came, np.unravel_index(should[picks], source.shape))
    names = source.axes or [f"axis {number}" for number in range(len(source.shape))]
    if (steps == steps[:, :1]).all():
        moves = [f"{s:+} in {name}" for name, s in zip(names, steps[:, 0], strict=True) if s]
        share = "all" if len(picks) == faults.count else "most"
        return f"; {share} are off by {' and '.join(moves)}"
    wrong = [name for name, row in zip(names, steps, strict=True) if row.any()]
    return f"; the index is off in {wrong[0]} alone" if len(wrong) == 1 < len(names) else ""
