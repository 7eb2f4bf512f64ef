"""Tells which of a case's quantities are sizes, and what may cut them into blocks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError
from kharness.languages.block_sizes import LARGEST_BLOCK, block_sizes
from kharness.tools.fuzz.pool import Pool
from kharness.tools.fuzz.quantities import Quantity, Row

FEW = 16
"""A quantity with no more values than this is a choice, such as a mode or a block size."""
_SURELY_RUN = 64
"""So many remainders fit into the default count."""


class Constant(NamedTuple):
    value: int
    only_with: tuple[int, int] | None = None
    """An axis and an index, if the source has it for that one but not for all."""


def whole_values(quantity: Quantity, pool: Pool) -> set[int]:
    """Those in the pool. Empty unless all are whole numbers that could count something."""
    values = {row.values[quantity.name] for row in pool.rows} - {None}
    return values if all(type(value) is int and value >= 0 for value in values) else set()


def sizes(pool: Pool) -> list[Quantity]:
    """Of quantities that are always equal, the first."""
    distinct: dict[tuple[int, ...], Quantity] = {}
    for quantity in pool.quantities.all:
        # With fewer values there is little to cut, and pairs of parameters see to them.
        if len(whole_values(quantity, pool)) > FEW // 2:
            distinct.setdefault(tuple(row.values[quantity.name] for row in pool.rows), quantity)
    return list(distinct.values())


def blocks(pool: Pool) -> Iterator[Quantity]:
    """Those with a few small values, unless they are a plain range of a tensor's extents."""
    shapes = (tensor.shape for tensor in pool.quantities.domain.case.model.tensors.values())
    extents = {str(extent) for shape in shapes if isinstance(shape, list) for extent in shape}
    for quantity in pool.quantities.all:
        values = whole_values(quantity, pool)
        if quantity.kind == "tensor" or not values or not 2 <= max(values) <= LARGEST_BLOCK:
            continue
        is_range = len(values) > 1 and max(values) - min(values) < len(values)
        most = FEW if quantity.kind == "parameter" else FEW // 2  # or it is a size in its own right
        if len(values) <= most and not (is_range and quantity.name in extents):
            yield quantity


def constants(pool: Pool) -> list[Constant]:
    """From the source as one variant compiles it, and as it does with each other choice."""
    if not pool.rows:
        return []
    base = pool.rows[0]
    choices = {
        (axis, index): row
        for axis, size in enumerate(pool.sizes)
        for index in (range(size) if 1 < size <= FEW else ())
        if (row := _nearest_with(pool, base, axis, index))
    }
    ends = [extreme(pool.rows, key=lambda row: sum(row.point)) for extreme in (min, max)]
    found = _in_source(pool, [*choices.values(), base, *ends])
    by_choice, conditional = dict(zip(choices, found, strict=False)), []
    for (axis, index), own in by_choice.items():
        common = own.intersection(*(other for (at, _), other in by_choice.items() if at == axis))
        conditional += [Constant(value, (axis, index)) for value in sorted(own - common)]
    general = set().union(*found) - {constant.value for constant in conditional}
    found_in_all = [Constant(value) for value in sorted(general) if not _is_implied(value, general)]
    return found_in_all + conditional


def _is_implied(value: int, others: set[int]) -> bool:
    """Every remainder by 16 takes in every remainder by 4."""
    return any(other % value == 0 and value < other <= _SURELY_RUN for other in others)


def _nearest_with(pool: Pool, base: Row, axis: int, index: int) -> Row | None:
    def distance(row: Row) -> int:
        return sum(a != b for a, b in zip(row.point, base.point, strict=True))

    changed = (*base.point[:axis], index, *base.point[axis + 1 :])
    others = (row for row in pool.rows if row.point[axis] == index)
    return pool.quantities.row(changed) or min(others, key=distance, default=None)


def _in_source(pool: Pool, rows: Sequence[Row]) -> list[set[int]]:
    domain, variants = pool.quantities.domain, dict[int, Variant]()
    for number, row in enumerate(rows):
        params = domain.params(row.point)
        try:
            variants[number] = domain.case.pinned(params).as_stated(params)
        except InputError:  # it is reported if the point is ever drawn
            continue
    stages = [(number, stage) for number, variant in variants.items() for stage in variant.stages]
    found = [set[int]() for _ in rows]
    in_text = block_sizes([(stage.program, stage.kernel) for _, stage in stages])
    for (number, _), values in zip(stages, in_text, strict=True):
        found[number] |= values
    groups = (
        {size for stage in variant.stages for size in stage.launches[0].size.local or ()}
        for variant in variants.values()
    )
    fixed = set.intersection(*list(groups) or [set()]) - {1}
    return [values | fixed for values in found]
