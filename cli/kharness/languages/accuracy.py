"""The built-in functions that may be much less accurate than the float type."""

import re
from collections.abc import Iterable, Iterator

from kharness.core.arithmetic import Allowance

_ULP = 2.0**-23
TEN_BITS = 8192 * _ULP
"""OpenCL's bound for `half_*`. It has none for `native_*`, which are held to the same."""

_WAVE = Allowance(absolute=2.0**-11)
_ANGLE = Allowance(relative=4096 * _ULP)
# OpenCL's relaxed mathematics and Vulkan state the same bounds. OpenGL states none for these.
TRIGONOMETRY = {
    "sin": _WAVE,
    "cos": _WAVE,
    "sincos": _WAVE,
    "tan": Allowance(2.0**-10, 2.0**-11),  # sin / cos
    "atan": _ANGLE,
    "atan2": _ANGLE,
    "asinh": Allowance(absolute=2.0**-20),  # log(x + sqrt(x^2 + 1)), times x^2 where that cancels
    "asin": Allowance(_ANGLE.relative, 2.0**-11),  # drivers derive each of these from the other
    "acos": Allowance(_ANGLE.relative, 2.0**-11),
}

# For each built-in, the NumPy functions that a reference may use where a kernel uses it.
_FROM_EXP = ("exp", "exp2", "expm1", "expit", "tanh", "sinh", "cosh", "logaddexp", "power")
_FROM_LOG = ("log", "log2", "log10", "log1p", "logaddexp", "power")
_WAVES = ("sin", "cos", "complex exp")
_ANGLES = ("arctan", "arctan2", "arcsin", "arccos")
_STANDS_FOR = {
    **dict.fromkeys(("exp", "exp2", "exp10"), _FROM_EXP),
    **dict.fromkeys(("log", "log2", "log10"), _FROM_LOG),
    **dict.fromkeys(("sin", "cos", "sincos"), _WAVES),
    **dict.fromkeys(("asin", "acos", "atan", "atan2"), _ANGLES),
    **dict.fromkeys(("sqrt", "rsqrt"), ("sqrt", "hypot", "power")),
    **dict.fromkeys(("divide", "recip"), ("divide", "reciprocal", "expit")),
    **dict.fromkeys(("pow", "powr"), ("power",)),
    **dict.fromkeys(("length", "distance", "normalize"), ("sqrt", "hypot", "power")),
    "tan": ("tan",),
    "asinh": ("arcsinh",),
    "tanh": ("tanh",),
    "erf": ("erf",),
}
_FLOATS = re.compile(r"float|double|half|vec\d|mat\d|image|sampler|\d\.|\.\d|\d[eE][-+]?\d|##")


def for_reference(built_ins: Iterable[tuple[str, Allowance]]) -> Iterator[tuple[str, Allowance]]:
    for name, allowance in built_ins:
        yield from ((function, allowance) for function in _STANDS_FOR.get(name, ()))


def may_have_floats(code: str) -> bool:
    return bool(_FLOATS.search(code))
