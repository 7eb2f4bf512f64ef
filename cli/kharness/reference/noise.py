"""Runs a reference with each rounding of a kernel's precision imitated, and exaggerated.

How far the results then stray is how far an honest kernel's may. docs/reference/error-limits.md
derives the constants. Errors are counted in u, the largest relative error of one rounding.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kharness.core.arithmetic import Allowance
from kharness.reference.tracing import Tracer
from kharness.tensors.blocks import blockwise
from kharness.tensors.dtypes import Array, Mask, precision_named

SAMPLES = 32
# A true rounding error has a root mean square of 0.42 u, and among 10^7 elements the worst chain
# of them is 5.5 times the usual: 2.3 u for each. Ours have 0.76 u times this margin, and the widest
# of 32 samples is twice the usual. Half precision can afford little more than the 1.5 that this
# needs. The others leave room for a kernel that takes several times as many steps.
_MARGINS = {"bfloat16": 4.0, "float16": 4.0, "float32": 16.0, "float64": 16.0}
# Past this, a sum has stopped growing rather than been rounded.
MOST_LOST = 1 / 16

_EXACT = frozenset(
    {
        "absolute", "ceil", "clip", "conjugate", "copysign", "fabs", "floor", "floor_divide",
        "fmax", "fmin", "fmod", "heaviside", "ldexp", "maximum", "minimum", "negative",
        "nextafter", "positive", "remainder", "rint", "sign", "trunc",
    }
)  # fmt: skip
_PLAIN = (int, float, np.int32, np.int64, np.float64)
_WRAPPING = ("floor_divide", "remainder", "fmod")
_BASIC = frozenset(["add", "subtract", "multiply", "square", "divide", "reciprocal"])
_PRODUCTS = frozenset(["matmul", "matvec", "vecdot", "vecmat"])
# Kernels and drivers build these from exp or log, so their error does not shrink near zero.
_COARSE_AT_ZERO = frozenset(
    {
        "arcsinh", "arctanh", "erf", "expm1", "log1p", "logaddexp", "sinh", "tanh",
    }
)  # fmt: skip


class _Format(NamedTuple):
    u: float
    margin: float
    smallest: float
    """What lies below this may be flushed to zero."""
    digits: int

    @classmethod
    def of(cls, precision: str, keeps_denormals: bool) -> "_Format":
        info = precision_named(precision)
        smallest = 0.0 if keeps_denormals else float(info.smallest_normal)
        # The reference's own doubles all fit a double, so there only shorter ones count as exact.
        digits = min(info.digits, precision_named("float32").digits)
        return cls(float(info.eps) / 2, _MARGINS[precision], smallest, digits)

    @property
    def rounding(self) -> float:
        return self.margin * self.u


class Noise(Tracer):
    def __init__(
        self,
        sample: int,
        precision: str,
        allowances: Mapping[str, Allowance],
        *,
        is_ordered: bool = False,
        keeps_denormals: bool = False,
        is_exact_at_zero: bool = False,
        tables: str | None = None,
        divides_exactly: bool = False,
    ) -> None:
        """`is_ordered`: the terms of a sum may come with all those of one sign first.

        `tables` is the precision of what comes from no input; None leaves that exact.
        """
        super().__init__()
        self.allowances, self.is_ordered = allowances, is_ordered
        self.coarse_at_zero = frozenset() if is_exact_at_zero else _COARSE_AT_ZERO
        self.divides_exactly = divides_exactly
        self._for_data = _Format.of(precision, keeps_denormals)
        self._for_tables = _Format.of(tables, keeps_denormals) if tables else None
        self._salt = np.uint64((sample + 1) * 0x9E37_79B9_7F4A_7C15 % 2**64)

    @property
    def format(self) -> _Format:
        return self._for_tables if self.is_in_table and self._for_tables else self._for_data

    @property
    def _is_off(self) -> bool:
        return self.is_in_table and self._for_tables is None

    def operator(self, name: str, first: Any, second: Any) -> Any:
        """On plain numbers. A kernel rounds each operand once, and the result as any other."""
        if self._for_tables is None or not (type(first) in _PLAIN and type(second) in _PLAIN):
            return super().operator(name, first, second)
        u, margin, _, digits = self._for_tables
        first, second = (self._scalar(one, 2 * u, digits) for one in (first, second))
        result = super().operator(name, first, second)
        is_by_reciprocal = name.endswith("truediv") and not _is_short(second, 1)
        return self._scalar(result, margin * u, 0 if is_by_reciprocal else digits)

    def _scalar(self, value: Any, error: float, digits: int) -> Any:
        if not isinstance(value, float) or _is_short(value, digits):
            return value
        share = hash((abs(value), int(self._salt))) % 1024 / 1024 - 0.5
        return value * (1 + error * (share + math.copysign(0.5, share)))

    def constant(self, values: Array) -> Array:
        if values.dtype.kind not in "fc":
            return values
        return self._disturbed(
            values, self.format.rounding * np.abs(values) * ~_fits(values, self.format.digits)
        )

    def input(self, values: Array) -> Array:
        """As if a kernel had scaled it first. Whole and short numbers stay, and with them ties."""
        wide = values.astype(np.float64)
        stays = _fits(wide, 8) | (wide == np.rint(wide))
        return self._disturbed(wide, self.format.rounding * np.abs(wide) * ~stays)

    def pixels(self, values: Array) -> Array:
        """Integers that a kernel goes on to weigh in floats."""
        wide = values.astype(np.float64)
        return self._disturbed(wide, self.format.rounding * np.abs(wide))

    def ufunc(self, ufunc: np.ufunc, method: str, operands: Sequence[Any], **options: Any) -> Any:
        name = ufunc.__name__
        if name in _PRODUCTS:
            arrays = list(map(np.asarray, operands))
            return self.sum_of_products(lambda *factors: ufunc(*factors, **options), arrays)
        if method == "outer":
            first, second = map(np.asarray, operands)
            method, operands = "__call__", [first[(..., *[None] * second.ndim)], second]
        if method != "__call__":
            return self._reduced(ufunc, method, operands, options)
        # A kernel rounds its constants too. A whole exponent is short, and so stays whole.
        operands = [self._literal(operand) for operand in operands]
        if name in _WRAPPING and np.result_type(*operands).kind == "f":
            operands[0] = self._dividend(*(np.asarray(one, np.float64) for one in operands))
        result = np.asarray(ufunc(*operands, **options))
        if result.dtype == object and result.size and isinstance(result.flat[0], float):
            result = result.astype(np.float64)  # np.vectorize
            share = (
                2 * self.format.rounding
                + self.allowances.get(name.split()[0], Allowance()).relative
            )
            return self._disturbed(result, share * np.fmax(np.abs(result), 1))
        if result.dtype.kind not in "fc" or name in _EXACT:
            return result
        if name in _BASIC or (name == "power" and np.ndim(operands[1]) == 0 and operands[1] == 2):
            return blockwise(partial(self._basic, name), result, *operands)
        if ufunc.signature:  # it works on whole rows or matrices
            return self._function(ufunc, options, result, *operands)
        return blockwise(partial(self._function, ufunc, options), result, *operands)

    def _literal(self, operand: Any) -> Any:
        if isinstance(operand, list | tuple):
            return self.constant(np.asarray(operand))
        if isinstance(operand, float):
            return type(operand)(self.constant(np.asarray(operand)))
        return operand

    def _dividend(self, dividend: Array, divisor: Array) -> Array:
        """A kernel may take the floor of a rounded quotient."""
        is_whole = (dividend == np.rint(dividend)) & (divisor == np.rint(divisor))
        is_exact = is_whole | _fits(divisor, 1)
        return self._disturbed(dividend, self.format.rounding * np.abs(dividend) * ~is_exact)

    def _basic(self, name: str, result: Array, *operands: Any) -> Array:
        """IEEE 754 leaves a result alone if it fits. But a division may go by the reciprocal."""
        # A reference that works in a narrow type has rounded already, so only short results count.
        is_exact = _fits(result, self.format.digits if result.real.itemsize == 8 else 8)
        for operand in operands:
            is_exact = is_exact & _fits(np.asarray(operand), self.format.digits)
        if name in ("divide", "reciprocal") and not self.divides_exactly:
            is_exact = is_exact & _fits(np.asarray(operands[-1]), 1)
        share = self.format.rounding * ~is_exact + self.allowances.get(name, Allowance()).relative
        return self._disturbed(result, share * np.abs(result), may_vanish=True)

    def _function(
        self, ufunc: np.ufunc, options: dict[str, Any], result: Array, *operands: Any
    ) -> Array:
        """Its argument is rounded once, as in exp2(x * log2(e)), and its result twice."""
        name, argument = ufunc.__name__, np.asarray(operands[0])
        if argument.dtype.kind in "fc":
            moved = self._disturbed(argument, self.format.rounding * np.abs(argument))
            nearby = ufunc(moved, *operands[1:], **options)
            result = np.where(np.isfinite(nearby) & np.isfinite(result), nearby, result)
        size = np.abs(result)
        roundings = 2 * size
        if name in self.coarse_at_zero:
            roundings = np.fmax(roundings, 1)
        if name in ("power", "float_power"):  # exp2(y * log2(x)) rounds the product as well
            roundings = roundings + np.nan_to_num(size * np.abs(np.log(size)))
        is_wave = name == "exp" and result.dtype.kind == "c"
        relative, absolute = self.allowances.get("complex exp" if is_wave else name, Allowance())
        if name == "arcsinh":
            absolute = absolute * (1 + np.fmin(argument.real, 0) ** 2)
        elif name in self.coarse_at_zero:
            absolute = max(absolute, relative)
        elif name == "arctan2" and relative:  # GLSL leaves it undefined at the origin
            absolute = 4 * np.pi * ((argument == 0) & (np.asarray(operands[1]) == 0))
        elif name == "tan":  # the error of the cosine, which is divided by
            absolute = absolute * (1 + size**2)
        error = self.format.rounding * roundings + relative * size + absolute
        return self._disturbed(result, error, may_vanish=True)

    def _reduced(
        self, ufunc: np.ufunc, method: str, operands: Sequence[Any], options: dict[str, Any]
    ) -> Any:
        fold, (terms, *rest) = getattr(ufunc, method), operands
        result = np.asarray(fold(terms, *rest, **options))
        if result.dtype.kind not in "fc" or ufunc.__name__ in _EXACT:
            return result
        shape = {key: value for key, value in options.items() if key not in ("dtype", "initial")}

        def added(values: Array) -> Any:
            return getattr(np.add, method)(values, *rest, **shape)

        if ufunc is np.add:
            return self._summed(result, added, [np.asarray(terms)])
        steps = np.sqrt(added(np.ones(np.shape(terms))))
        size = np.fmax(np.abs(result), 1 if ufunc.__name__ in self.coarse_at_zero else 0)
        return self._disturbed(result, self.format.rounding * steps * size, may_vanish=True)

    def sum_of_products(self, compute: Callable[..., Any], operands: Sequence[Any]) -> Any:
        result = np.asarray(compute(*operands))
        return self._summed(result, compute, operands) if result.dtype.kind in "fc" else result

    def _summed(self, total: Array, compute: Callable[..., Any], factors: Sequence[Array]) -> Array:
        """The error of adding the terms one by one, which no other order exceeds by much."""
        sizes = [np.abs(f if f.dtype.kind in "fc" else f.astype(np.float64)) for f in factors]
        sizes = [size.astype(np.float64, copy=False) for size in sizes]
        unsigned = compute(*sizes)
        squares = compute(*(size**2 for size in sizes))
        terms = compute(*(np.sign(size) for size in sizes))
        # Whole multiples of one small unit add up exactly, in any order.
        exact_below = np.prod([_unit(factor) for factor in factors]) * 2.0**self.format.digits

        def disturbed(total: Array, unsigned: Array, squares: Array, terms: Array) -> Array:
            size, spread, additions = np.abs(total), np.sqrt(squares), np.fmax(terms - 1, 0)
            # Each addition rounds a partial sum: a steady part, and a random walk about it.
            so_far = size + spread + (unsigned / 4 if self.is_ordered else 0)
            at_random = max(self.format.margin / 4, 2) * np.sqrt(additions) * so_far
            # Terms of one sign may all round one way, and the partial sums average half the total.
            one_way = additions / 2 * size * np.fmax(size / unsigned, 0)
            error = np.fmin(self.format.u * (at_random + one_way), MOST_LOST * so_far)
            if len(factors) > 1:
                error = error + self.format.rounding * spread
                error = error + self.format.smallest * np.sqrt(additions)
            return self._disturbed(total, error * (unsigned >= exact_below))

        return blockwise(disturbed, total, unsigned, squares, terms)

    def _disturbed(self, values: Array, error: Any, may_vanish: bool = False) -> Array:
        """Each value moved by half to all of its `error`, either way.

        As with true rounding, the move is a function of the value. So equal values stay equal,
        and their errors pile up in a sum.
        """
        if self._is_off:
            return values
        size = np.abs(values).astype(np.float64, copy=False)
        share = _scrambled(size, self._salt)
        if values.dtype.kind == "c":
            share = share + 1j * _scrambled(size, ~self._salt)
        moved = np.asarray(values + share * error)
        if not (is_finite := np.isfinite(size) & np.isfinite(error)).all():
            moved = np.where(is_finite, moved, values)
        if may_vanish and (is_denormal := size < self.format.smallest).any():
            moved = np.where(is_denormal & (share.real > 0), 0, moved)  # as a device may flush it
        return moved.astype(values.dtype, copy=False)


def _scrambled(sizes: Array, salt: np.uint64) -> Array:
    """For each value a number from 0.5 to 1 or its negative, by a multiplicative hash."""
    keys = (np.atleast_1d(sizes).view(np.uint64) ^ salt) * np.uint64(0xD6E8_FEB8_6659_FD93)
    keys = (keys ^ (keys >> np.uint64(32))) * np.uint64(0xD6E8_FEB8_6659_FD93)
    shares = keys.view(np.int64).reshape(np.shape(sizes)) * 2.0**-64
    return np.asarray(shares + np.copysign(0.5, shares))


def _is_short(value: float, digits: int) -> bool:
    return not math.isfinite(value) or (math.frexp(value)[0] * 2**digits).is_integer()


def _fits(values: Array, digits: int) -> Mask:
    """Which values have at most so many significant bits."""
    if values.dtype.kind == "c":
        return _fits(values.real, digits) & _fits(values.imag, digits)
    words = np.asarray(values, np.float64).view(np.uint64)
    return np.asarray(words & np.uint64(2 ** (53 - digits) - 1) == 0)


def _unit(values: Array) -> float:
    """The largest power of two that all the values are multiples of; 0 if they are long numbers."""
    if values.dtype.kind == "c" or not _fits(values, 24).all():
        return 0.0
    fraction, exponent = np.frexp(values[(values != 0) & np.isfinite(values)].astype(np.float64))
    digits = (fraction * 2.0**24).astype(np.int64)
    return float(np.ldexp((digits & -digits).astype(np.float64), exponent - 24).min(initial=1))
