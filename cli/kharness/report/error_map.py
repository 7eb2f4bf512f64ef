"""A tensor's wrong elements in text: a map of them, and the values round one."""

from collections.abc import Iterator

from kharness.core.results import Output
from kharness.judge.elements import plain
from kharness.report.error_marks import ErrorMap, plane_axes
from kharness.tensors.layout import Shape

_WINDOW = (3, 5)
_COLUMN = 13


def map_lines(found: ErrorMap) -> Iterator[str]:
    (down, across), (high, wide) = found.axes, found.cell
    scale = f"; a character covers {high} x {wide} elements" * (found.cell != (1, 1))
    yield f"{down} runs down, " * bool(down) + f"{across} runs across{scale}"
    margin = len(str((len(found.slices[0].rows) - 1) * high))
    for label, alike, rows in found.slices:
        if label:
            yield f"slice {label}" + f" and {alike} more like it" * bool(alike)
        ticks = "".join(f"{start * wide:<16}" for start in range(0, len(rows[0]), 16))
        yield f"  {'':{margin}} {ticks}".rstrip()
        for number, row in enumerate(rows):
            yield f"  {number * high if down else '':>{margin}} {row}"
    if found.total_slices > 1:
        yield f"{found.marked_slices} of {found.total_slices} slices have marks"


def window_lines(output: Output, index: Shape) -> Iterator[str]:
    """Got over expected, for the neighbours of `index` on the last two axes."""
    assert output.expected is not None
    got, expected, wrong = (
        values[index[:-2]].reshape((1, 1, *values.shape)[-2:])
        for values in (output.got, output.expected, output.wrong | output.unwritten)
    )
    rows, columns = map(_around, (0, 0, *index)[-2:], got.shape, _WINDOW)
    down, across = (name.removeprefix("axis ") for name in plane_axes(output.tensor))

    def named(axis: str, position: int) -> str:
        return str(position) if axis.isdigit() else f"{axis}={position}" * bool(axis)

    margin = len(named(down, rows[-1]))
    heads = "".join(f"{named(across, column):>{_COLUMN - 1}} " for column in columns)
    yield f"{'':{margin + 9}}{heads}".rstrip()
    for row in rows:
        cells = (_cell(got[row, c]) + ("*" if wrong[row, c] else " ") for c in columns)
        yield f"{named(down, row):{margin}} got     {''.join(cells)}".rstrip()
        cells = (f"{_cell(expected[row, c])} " for c in columns)
        yield f"{'':{margin}} expected{''.join(cells)}".rstrip()


def _around(centre: int, length: int, size: int) -> range:
    start = max(0, min(centre - size // 2, length - size))
    return range(start, min(length, start + size))


def _cell(value: object) -> str:
    number = plain(value)
    return f"{number:>{_COLUMN - 1}{'.6g' if isinstance(number, float) else ''}}"
