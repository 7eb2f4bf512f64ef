"""Runs a catalogue's Python: input data, expected values and error bounds."""

import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from kharness.catalogue.expressions import CONSTANTS, HELPERS, parse
from kharness.catalogue.variant import Variant
from kharness.core.arithmetic import Arithmetic
from kharness.core.errors import InputError, Place, shown
from kharness.reference.indices import needed_ranges, range_line, sign_lines
from kharness.reference.modules import expose_siblings, load_module, own_namespaces
from kharness.reference.scalars import compiled_with_calls, replaced, replacements
from kharness.reference.stand_ins import tracing
from kharness.reference.tracing import Table, Traced, Tracer
from kharness.tensors.codec import Codec
from kharness.tensors.dtypes import Array, Arrays, convert, is_float
from kharness.tensors.harsh import generate_harsh
from kharness.tensors.patterns import Pattern, generate, generator, patterns_for
from kharness.tensors.spec import Generated, Python, Tensor

_FILE = "<catalogue>"
_POSITIONS = ("int32", "uint32", "int64", "uint64")  # too long for a half to hold


class Draw(NamedTuple):
    """The data of one pattern, and the reference's answer to it."""

    pattern: Pattern
    data: Arrays
    expected: Arrays


class Oracle:
    def __init__(
        self,
        variant: Variant,
        seed: int,
        arithmetic: Callable[[], Arithmetic] = Arithmetic,
        takes_whole_parts: Callable[[], bool] | None = None,
    ) -> None:
        """The callables tell how the kernel may compute. Each is asked only if that matters."""
        self.variant, self.seed, self._arithmetic = variant, seed, arithmetic
        self.takes_whole_parts = cache(
            takes_whole_parts or (lambda: self.arithmetic.takes_whole_parts)
        )
        self.on_evaluation: Callable[[], None] = lambda: None
        self._handling: dict[str, Any] = {"all": "ignore"}
        self.names: dict[str, Any] = {"np": np, **CONSTANTS, **HELPERS, **variant.values}
        self.names |= dict.fromkeys(variant.absent)
        expose_siblings(file for file, _ in variant.references.values())
        for alias, (file, place) in variant.references.items():
            with self._blame(f"loading '{alias}'", place):
                self.names[alias] = load_module(file)

    @cached_property
    def arithmetic(self) -> Arithmetic:
        return self._arithmetic()

    @property
    def patterns(self) -> list[str]:
        """The ordinary ones that apply."""
        return patterns_for(self.variant.tensors.values())

    def rng(self, *keys: str) -> np.random.Generator:
        return generator(self.seed, self.variant.data_key, *keys)

    def draw(self, pattern: Pattern) -> Draw:
        data = self.data(pattern)
        try:
            return Draw(pattern, data, self.expected(data))
        except InputError as error:
            if pattern.is_harsh:
                raise
            lines = [range_line(name, top) for name, top in self.index_ranges(data).items()]
            lines = lines or list(sign_lines(self._error_with, data, self._integers))
            raise InputError("\n".join([error.message, *lines]), error.place) from None

    def index_ranges(self, data: Arrays) -> dict[str, int]:
        """The generated inputs that are indices and go out of range, with their largest values."""
        ranges = needed_ranges(self._error_with, data, self._integers)
        return {n: top for n, top in ranges if data[n].min() < 0 or data[n].max() > top}

    @property
    def _integers(self) -> list[Tensor]:
        generated = (t for t in self.variant.tensors.values() if isinstance(t.data, Generated))
        return [tensor for tensor in generated if not is_float(tensor.dtype)]

    def divides_by_zero(self, data: Arrays) -> bool:
        with self._floating_errors({"all": "ignore", "divide": "raise", "invalid": "raise"}):
            return bool(
                re.search("FloatingPointError.*(divide|remainder|fmod)", self._error_with(data))
            )

    @contextmanager
    def _floating_errors(self, handling: dict[str, Any]) -> Iterator[None]:
        usual, self._handling = self._handling, handling
        try:
            yield
        finally:
            self._handling = usual

    def _error_with(self, data: Arrays) -> str:
        try:
            self.expected(data)
        except InputError as error:
            return error.message
        return ""

    def data(self, pattern: Pattern) -> Arrays:
        """What each tensor that is not poisoned holds before the launch, in its own dtype."""
        data: dict[str, Array] = {}
        for name, tensor in self.variant.tensors.items():
            if isinstance(tensor.data, Generated):
                data[name] = self.generated(tensor, pattern, self.rng(pattern.name, name))
            elif tensor.data is not None:
                data[name] = self._given(tensor, tensor.data, pattern.name, data)
        return data

    @staticmethod
    def generated(tensor: Tensor, pattern: Pattern, rng: np.random.Generator) -> Array:
        assert isinstance(tensor.data, Generated)
        if pattern.is_harsh:
            return generate_harsh(tensor, tensor.data, pattern, rng)
        return generate(tensor, tensor.data, pattern.family, rng)

    def _given(self, tensor: Tensor, source: Python | Path, pattern: str, earlier: Arrays) -> Array:
        place = source.place if isinstance(source, Python) else tensor.place
        with self._blame(f"the data of '{tensor.name}'", place):
            if isinstance(source, Path):
                values = np.load(source, allow_pickle=False)
            else:
                rng = self.rng(pattern, tensor.name)
                values = self._evaluate(source, earlier, rng=rng, shape=tensor.shape)
            stored = convert(values, tensor.dtype)
            if stored.shape != tensor.shape and (isinstance(source, Path) or stored.ndim):
                raise InputError(f"has shape {stored.shape}, but the tensor has {tensor.shape}")
            return np.broadcast_to(stored, tensor.shape)

    def attempt(self, data: Arrays, tracer: Tracer | None = None) -> Arrays | None:
        """The expected values, or None: a reference may refuse what it was never promised."""
        try:
            if tracer is None:
                return self.expected(data)
            with tracing(tracer, self._namespaces), replaced(self._replacements):
                return self.expected(data, tracer)
        except InputError:
            return None

    @cached_property
    def _namespaces(self) -> list[dict[str, Any]]:
        return [self.names, *own_namespaces(self.names[a] for a in self.variant.references)]

    @cached_property
    def _replacements(self) -> dict[FunctionType, CodeType]:
        return replacements(self._namespaces)

    def expected(self, data: Arrays, tracer: Tracer | None = None) -> Arrays:
        known = {n: values for n, values in data.items() if self.variant.tensors[n].is_read}
        results = {}
        for name, code in self.variant.expect.items():
            shape = self.variant.tensors[name].shape
            with self._blame(f"the reference for '{name}'", code.place):
                given = self._evaluate(code, known, np.ndarray if tracer is None else Traced)
                values = np.asarray(given)
                if tracer and not isinstance(given, Traced | np.integer | np.bool_):
                    tracer.is_complete = False
                if values.dtype.kind not in "biuf":
                    raise InputError(f"gives {given!r:.60}, not an array of real numbers")
                if values.shape != shape and not values.size == np.prod(shape) == 1:
                    raise InputError(f"has shape {values.shape}, but the tensor has {shape}")
            # A copy, as a reference may write its next result into the same array.
            results[name] = values.reshape(shape).astype(
                np.uint8 if values.dtype == bool else values.dtype
            )
            known.setdefault(name, results[name])
        return results

    def bound(self, tensor: Tensor, draw: Draw, eps: float) -> Array:
        """The values of the tensor's `tolerance.bound`, with its shape."""
        code = tensor.tolerance.bound
        assert code is not None
        _, data, expected = draw
        inputs = {n: values for n, values in data.items() if self.variant.tensors[n].is_read}
        known = {**expected, **inputs, "expected": expected[tensor.name]}
        with self._blame(f"the bound for '{tensor.name}'", code.place):
            bound = np.broadcast_to(
                np.asarray(self._evaluate(code, known, eps=eps), float), tensor.shape
            )
            usable = (np.isfinite(bound) & (bound >= 0)) | ~np.isfinite(known["expected"])
            if not usable.all():
                raise InputError("must be finite and not negative")
        return bound

    def _evaluate(
        self, code: Python, arrays: Arrays, kind: type[Array] = np.ndarray, **extra: Any
    ) -> Any:
        tensors, own = self.variant.tensors, {}
        for name in parse(code.text).names & arrays.keys():
            codec = tensors[name].codec if name in tensors else Codec(arrays[name].dtype.name)
            own[name] = codec.for_reference(arrays[name]).view(kind)
            if kind is Traced and codec.dtype in _POSITIONS:
                own[name] = own[name].view(Table)
        text = f"({code.text}\n)"
        compiled = compiled_with_calls(text, _FILE, "eval") if kind is Traced else _compiled(text)
        self.on_evaluation()
        with np.errstate(**self._handling):
            return eval(compiled, {**extra, **self.names, **own})

    @contextmanager
    def _blame(self, what: str, place: Place) -> Iterator[None]:
        """Turn a failure of the user's Python into an error at its innermost line."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{what} {error.message}", place) from None
        except (Exception, SystemExit) as error:
            frames = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
            if isinstance(error, SyntaxError):
                frames.append((error.filename or "", error.lineno))
            folders = {file.parent for file, _ in self.variant.references.values()}
            own = [Place(shown(Path(f)), n or 0) for f, n in frames if Path(f).parent in folders]
            message = f"{what} raised {type(error).__name__}: {error}"
            if own:
                message, place = f"{message} (from {place})", own[-1]
            raise InputError(message, place) from None


@lru_cache(256)
def _compiled(text: str) -> CodeType:
    return compile(text, _FILE, "eval")
