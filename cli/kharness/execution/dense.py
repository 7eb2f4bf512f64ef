"""Reruns failures without their padding, since a pass then points to strides and offsets."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from kharness.catalogue.selection import Choice
from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError
from kharness.core.results import Kind, Result, Status

CLUE = "passes when dense: the fault involves padding, strides or offsets"
_MOST_RERUNS = 16
_MOST_ALIKE = 2
_TELLING = {Kind.MISMATCH, Kind.UNWRITTEN, Kind.STRAY_READ, Kind.STRAY_WRITE}


def with_dense_clues(
    found: Mapping[int, Result],
    choices: Sequence[Choice],
    run: Callable[[Sequence[Variant]], Sequence[Result]],
) -> dict[int, Result]:
    """Those of the results, by their index in `choices`, that gain the clue. No status changes."""
    twins: dict[int, Variant] = {}
    tried: Counter[object] = Counter()
    for index, result in sorted(found.items()):
        like = result.case, result.kinds
        worth = result.status is Status.FAIL and result.kinds and result.kinds <= _TELLING
        room = len(twins) < _MOST_RERUNS and tried[like] < _MOST_ALIKE
        if worth and room and (twin := _dense_twin(choices[index])):
            twins[index] = twin
            tried[like] += 1
    reruns = zip(twins, run(list(twins.values())) if twins else (), strict=True)
    return {index: _noted(found[index]) for index, rerun in reruns if rerun.status is Status.PASS}


def _dense_twin(choice: Choice) -> Variant | None:
    padded = choice.case.as_stated(choice.params)
    try:
        dense = choice.case.as_stated(choice.params, dense=True)
    except InputError:
        return None
    layouts = ([tensor.layout for tensor in one.tensors.values()] for one in (padded, dense))
    return None if next(layouts) == next(layouts) else replace(dense, xfail=())


def _noted(result: Result) -> Result:
    *rest, last = result.findings
    return replace(result, findings=(*rest, replace(last, diagnosis=(*last.diagnosis, CLUE))))
