"""A tensor's axes in the catalogue's own terms."""

from collections.abc import Iterable
from dataclasses import dataclass

from kharness.core.results import Remainder
from kharness.tensors.spec import Tensor

BLOCK_WIDTHS = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
_NOUNS = {
    **dict.fromkeys(("w", "x", "width", "col", "column"), "column"),
    **dict.fromkeys(("h", "y", "height", "row"), "row"),
    **dict.fromkeys(("c", "channel"), "channel"),
    **dict.fromkeys(("n", "b", "batch"), "batch"),
}


@dataclass(frozen=True)
class Axis:
    tensor: Tensor
    number: int

    @property
    def length(self) -> int:
        return self.tensor.shape[self.number]

    @property
    def name(self) -> str:
        return self.tensor.axes[self.number] if self.tensor.axes else f"axis {self.number}"

    @property
    def noun(self) -> str | None:
        """What one step along the axis is called, if it has a usual name."""
        axes, rank = self.tensor.axes, len(self.tensor.reference_shape)
        from_end = rank - self.number
        if not from_end:
            return "part"  # of a complex number
        if not axes:
            return ({1: "column", 2: "row"} if rank > 1 else {1: "element"}).get(from_end)
        if from_end == 1 and self.name.lower() in ("n", "b"):  # as in a matrix of m by n
            return None
        nouns = [_NOUNS.get(name.lower()) for name in axes]
        return nouns[self.number] if nouns.count(nouns[self.number]) == 1 else None

    @property
    def size(self) -> str:
        """The length as the catalogue writes it, ready to go before an operator."""
        text = self.tensor.sizes[self.number] if self.tensor.sizes else ""
        if text.isidentifier() or text.isdecimal():
            return text
        return f"({text})" if 0 < len(text) <= 16 else str(self.length)

    def steps(self, count: int) -> str:
        """`column`, `3 columns`, or `3 indices of k`."""
        if self.noun is None:
            return f"index of {self.name}" if count == 1 else f"{count} indices of {self.name}"
        return self.noun if count == 1 else f"{count} {self._plural}"

    def at(self, indices: str, several: bool = False) -> str:
        """`batch 1`, `columns 2 to 5`, or `k = 1`."""
        if self.noun == "part":
            return "the real part" if indices == "0" else "the imaginary part"
        if self.noun is None:
            return (
                f"{self.name} = {indices}"
                if self.tensor.axes
                else f"index {indices} of {self.name}"
            )
        return f"{self._plural if several else self.noun} {indices}"

    def widths_leaving(self, count: int) -> tuple[int, ...]:
        """Of the blocks after which so many indices are left over."""
        lanes = (*self.tensor.layout.lanes, *(1 for _ in self.tensor.inner))[self.number]
        return tuple(
            width for width in sorted({lanes, *BLOCK_WIDTHS}) if self.length % width == count
        )

    def remainder(self, phrase: str, widths: tuple[int, ...], operator: str = "%") -> Remainder:
        return Remainder(phrase, f"{self.size} {operator}", self.tensor.name, self.number, widths)

    @property
    def _plural(self) -> str:
        return "batches" if self.noun == "batch" else f"{self.noun}s"


def axes_of(tensor: Tensor) -> list[Axis]:
    """The axes along which anything can vary."""
    return [Axis(tensor, number) for number, length in enumerate(tensor.shape) if length > 1]


def listed(items: Iterable[object], joiner: str = "and") -> str:
    *rest, last = map(str, items)
    return f"{', '.join(rest)} {joiner} {last}" if rest else last


def ordinal(number: int) -> str:
    ending = {1: "st", 2: "nd", 3: "rd"}.get(0 if 10 < number % 100 < 14 else number % 10, "th")
    return f"{number}{ending}"
