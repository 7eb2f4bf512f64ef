"""The lowest and the highest stored word that are right for each element.

They are found by asking the judge itself, so no rule of its is stated a second time. That works
because what it accepts is one unbroken range around the nearest value that can be stored.
"""

from collections.abc import Callable

import numpy as np

from kharness.judge.limits import Expectation
from kharness.languages.recording import Allowed
from kharness.tensors.codec import Codec
from kharness.tensors.dtypes import Array, Mask, is_float

Accepts = Callable[[Array, Array], Mask]
"""Of words, and of the places that they are meant for."""

_CHUNK = 1 << 18


class _Order:
    """Numbers a type's words from its least value to its greatest. NaNs lie beyond both ends."""

    def __init__(self, codec: Codec) -> None:
        self.codec = codec
        self._is_float = is_float(codec.dtype) and not codec.is_normalised
        self._ones = np.uint64(2**codec.bits - 1)
        self._sign = np.uint64(2 ** (codec.bits - 1) if codec.range[0] < 0 else 0)
        self.least, self.greatest = np.uint64(0), self._ones
        if self._is_float:
            self.least, self.greatest = self.nearest(np.array([-np.inf, np.inf]))

    def nearest(self, values: Array) -> Array:
        """The ranks of the values that can be stored. NaN counts as zero."""
        codec, values = self.codec, np.where(np.isnan(values), 0, values)
        if not is_float(codec.dtype):
            values = _clipped(values, codec)
        words = codec.encode(codec.rounded(values)).astype(np.uint64)
        is_reversed = self._is_float & (words & self._sign != 0)
        return np.asarray(words ^ np.where(is_reversed, self._ones, self._sign))

    def words(self, ranks: Array) -> Array:
        is_reversed = self._is_float & (ranks & self._sign == 0)
        words = ranks ^ np.where(is_reversed, self._ones, self._sign)
        return np.asarray(words.astype(f"u{-(-self.codec.bits // 8)}"))


def _clipped(values: Array, codec: Codec) -> Array:
    """As an integer type. A 64-bit end is no float, so it is put in after the conversion."""
    low, high = (np.array(end, codec.dtype) for end in codec.range)
    whole = np.rint(values) if values.dtype.kind == "f" else values
    inside = whole.astype(codec.dtype)
    return np.where(whole <= low, low, np.where(whole >= high, high, inside))


def allowed_by(expectation: Expectation, places: Array, progress: Callable[[], None]) -> Allowed:
    """For the elements at these flat indices, under the whole limit."""
    expectation.refine_fully()
    codec, parts = expectation.tensor.codec, []

    def accepts(words: Array, where: Array) -> Mask:
        return np.asarray(expectation.shares(codec.decode(words), where) <= 1)

    for chunk in np.array_split(places, max(1, places.size // _CHUNK)):
        progress()
        with np.errstate(all="ignore"):
            limit = expectation.limit(chunk)
        parts.append(allowed(codec, accepts, chunk, expectation.flat[chunk], limit))
    return Allowed(*map(np.concatenate, zip(*parts, strict=True)))


def allowed(codec: Codec, accepts: Accepts, places: Array, wanted: Array, limit: Array) -> Allowed:
    """`limit` only shortens the search, and is passed on to be printed."""
    order, expected = _Order(codec), wanted.astype(np.float64)

    def is_right(ranks: Array, where: Array) -> Mask:
        return accepts(order.words(ranks), places[where])

    with np.errstate(all="ignore"):
        start = order.nearest(wanted)
        has_any = is_right(start, np.arange(start.size))
        # The way down is the way up among the complements.
        down, up = ~order.nearest(expected - limit), order.nearest(expected + limit)
        lowest = ~_last(lambda ranks, where: is_right(~ranks, where), ~start, ~order.least, down)
        highest = _last(is_right, start, order.greatest, up)
    lowest, highest = (
        np.where(has_any, lowest, order.greatest),
        np.where(has_any, highest, order.least),
    )
    return Allowed(order.words(lowest), order.words(highest), expected, limit)


def _last(is_right: Accepts, start: Array, end: np.uint64, guess: Array) -> Array:
    """The greatest right rank from `start` to `end`, by bisection. Most guesses are within one."""
    one = np.uint64(1)
    right, most = start.copy(), np.full(start.shape, end)
    guesses = [guess - one, guess + one, guess]
    while (where := np.flatnonzero(right < most)).size:
        low, high = right[where] + one, most[where]
        tried = np.clip(guesses.pop()[where], low, high) if guesses else low + ((high - low) >> one)
        holds = is_right(tried, where)
        right[where[holds]] = tried[holds]
        most[where[~holds]] = tried[~holds] - one
    return right
