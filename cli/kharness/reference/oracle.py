"""Runs a catalogue's Python: input data, expected values and error bounds."""

import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from kharness.catalogue.expressions import CONSTANTS, HELPERS, parse
from kharness.catalogue.variant import Variant
from kharness.core.arithmetic import Arithmetic
from kharness.core.errors import InputError, Place, shown
from kharness.reference.fields import Fields, own_part
from kharness.reference.files import read_values
from kharness.reference.indices import needed_ranges, range_line, sign_lines
from kharness.reference.masks import spread, unmasked
from kharness.reference.modules import expose_siblings, load_module, own_namespaces
from kharness.reference.scalars import compiled_with_calls, replaced, replacements
from kharness.reference.stand_ins import tracing
from kharness.reference.tracing import Table, Traced, Tracer
from kharness.tensors.dtypes import Array, Arrays, Mask, is_float
from kharness.tensors.harsh import generate_harsh
from kharness.tensors.patterns import Pattern, generate, generator, patterns_for
from kharness.tensors.sharing import as_in_memory, in_place_of
from kharness.tensors.spec import DataFile, Generated, Python, Tensor

_FILE = "<catalogue>"
_POSITIONS = ("int32", "uint32", "int64", "uint64")  # too long for a half to hold
FROM_WRONG_OUTPUTS = (ArithmeticError, AssertionError, LookupError, MemoryError, ValueError)
"""What a `check` may raise when it indexes or counts by garbage."""

Wrap = Callable[[Tensor, Array], Array]


class Draw(NamedTuple):
    """The data of one pattern, and the reference's answer to it."""

    pattern: Pattern
    data: Arrays
    expected: Arrays
    masks: Mapping[str, Mask] = {}
    """The elements that the reference does not care about. Their expected value reads 0."""

    def free(self, name: str) -> Mask:
        return self.masks.get(name, np.asarray(False))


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
        self._files: dict[str, Array] = {}
        self._expected_files: dict[str, Any] = {}
        self._handling: dict[str, Any] = {"all": "ignore"}
        self.names: dict[str, Any] = {"np": np, **CONSTANTS, **HELPERS, **variant.values}
        self.names |= dict.fromkeys(variant.absent)
        expose_siblings(file for file, _ in variant.references.values())
        for alias, (file, place) in variant.references.items():
            with self._blame(f"loading '{alias}'", place):
                self.names[alias] = load_module(file)
        for alias, (module, place) in variant.modules.items():
            with self._blame(f"importing '{module}'", place):
                self.names[alias] = import_module(module)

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
            return Draw(pattern, data, *self.answer(data))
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
        tensors = self.variant.tensors
        for name, tensor in tensors.items():
            if isinstance(tensor.data, Generated):
                values = self.generated(tensor, pattern, self.rng(pattern.name, name))
            elif isinstance(tensor.data, DataFile):
                if name not in self._files:
                    self._files[name] = self._given(tensor, tensor.data, pattern.name, data)
                values = self._files[name]
            elif tensor.data is not None:
                values = self._given(tensor, tensor.data, pattern.name, data)
            else:
                continue
            data[name] = as_in_memory(tensor, values, ((tensors[n], v) for n, v in data.items()))
        return data

    @staticmethod
    def generated(tensor: Tensor, pattern: Pattern, rng: np.random.Generator) -> Array:
        assert isinstance(tensor.data, Generated)
        if pattern.is_harsh:
            return tensor.codec.rounded(generate_harsh(tensor, tensor.data, pattern, rng))
        return tensor.codec.rounded(generate(tensor, tensor.data, pattern.family, rng))

    def _given(
        self, tensor: Tensor, source: Python | DataFile, pattern: str, earlier: Arrays
    ) -> Array:
        with self._blame(f"the data of '{tensor.name}'", source.place):
            if isinstance(source, DataFile):
                given = read_values(source, tensor)
            else:
                # The fields that one expression gives must come from one draw.
                tensors = self.variant.tensors.values()
                first = next(t for t in tensors if t.owner == tensor.owner and t.data == source)
                rng = self.rng(pattern, first.name)
                shape = tensor.reference_shape
                if sum(t.owner == tensor.owner and t.data == source for t in tensors) > 1:
                    shape = tensor.layout.shape
                given = self._evaluate(source, earlier, rng=rng, shape=shape)
            values, codec = _as_array(own_part(given, tensor)), tensor.codec
            wanted = tensor.reference_shape
            if values.shape != wanted and (isinstance(source, DataFile) or values.ndim):
                raise InputError(f"has shape {values.shape}, but the tensor has {wanted}")
            stored = codec.checked(codec.from_reference(values) if codec.inner else values)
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
        return self.answer(data, tracer)[0]

    def answer(self, data: Arrays, tracer: Tracer | None = None) -> tuple[Arrays, dict[str, Mask]]:
        """The expected values, and the masks of those that have any."""
        known = self._inputs(data)
        results, masks, inherited = {}, {}, dict[str, Mask]()
        structs: dict[tuple[str, Python], Any] = {}  # one evaluation serves all the fields
        for name, source in self.variant.expect.items():
            tensor = self.variant.tensors[name]
            with self._blame(f"the reference for '{name}'", source.place):
                if isinstance(source, DataFile):
                    if name not in self._expected_files:
                        self._expected_files[name] = read_values(source, tensor)
                    given = self._expected_files[name]
                elif (given := structs.get((tensor.owner, source))) is None:
                    given = self._evaluate(
                        source, known, np.ndarray if tracer is None else Traced, inherited
                    )
                    if tensor.field:
                        structs[tensor.owner, source] = given
                given = own_part(given, tensor)
                given, mask = unmasked(given)
                if tracer and not isinstance(given, Traced | np.integer | np.bool_):
                    tracer.is_complete = False
                values = _as_expected(given, tensor)
            if name not in known:  # later expressions see this output, and its mask
                known[name] = values
                inherited |= {} if mask is None else {name: mask.reshape(tensor.reference_shape)}
            if mask is not None:
                masks[name] = spread(np.reshape(mask, tensor.reference_shape), tensor.shape)
                values = np.where(masks[name], 0, values)
            results[name] = values
        return results, masks

    def _inputs(self, data: Arrays) -> dict[str, Array]:
        return {name: values for name, values in data.items() if self.variant.tensors[name].is_read}

    def bound(self, tensor: Tensor, draw: Draw, eps: float) -> Array:
        """The values of the tensor's `tolerance.bound`, with its shape."""
        code, expected = tensor.tolerance.bound, draw.expected[tensor.name]
        assert code is not None
        known = {**draw.expected, **self._inputs(draw.data)}
        with self._blame(f"the bound for '{tensor.name}'", code.place):
            names = self._named(known, parse(code.text).names)
            names["expected"] = tensor.codec.for_reference(expected)
            given = np.asarray(self._run(_compiled(code.text), {"eps": eps}, names), float)
            if tensor.codec.inner and given.ndim < len(tensor.shape):
                given = given[..., None]
            bound = np.broadcast_to(given, tensor.shape)
            usable = (np.isfinite(bound) & (bound >= 0)) | ~np.isfinite(expected)
            if not (usable | draw.free(tensor.name)).all():
                raise InputError("must be finite and not negative")
        return bound

    def first_contents(self, data: Arrays) -> Arrays:
        """`data`, and what the outputs that work in place start with."""
        tensors = self.variant.tensors
        given = [(tensors[name], values) for name, values in data.items()]
        shared = {n: in_place_of(t, given) for n, t in tensors.items() if not t.is_read}
        return {**data, **{name: values for name, values in shared.items() if values is not None}}

    def check(self, name: str, data: Arrays, outputs: Arrays) -> Any:
        """The value of an output's `check`. What wrong outputs can cause is raised as it is."""
        code = self.variant.check[name]
        with self._blame(f"the check of '{name}'", code.place, passing=FROM_WRONG_OUTPUTS):
            before = {}
            if "before" in parse(code.text).names:
                before = self._named(self.first_contents(data), self.variant.declared.keys())
            return self._evaluate(code, {**data, **outputs}, before=Fields(**before))

    def _named(
        self, arrays: Arrays, wanted: Set[str], wrap: Wrap = lambda _, values: values
    ) -> dict[str, Any]:
        """Copies for a catalogue's Python, with the fields of each struct together."""
        named: dict[str, Any] = {}
        for name, values in arrays.items():
            tensor = self.variant.tensors[name]
            if tensor.owner in wanted:
                own = wrap(tensor, tensor.codec.for_reference(values))
                if tensor.field:
                    setattr(named.setdefault(tensor.owner, Fields()), tensor.field.name, own)
                else:
                    named[name] = own
        return named

    def _evaluate(
        self,
        code: Python,
        arrays: Arrays,
        kind: type[Array] = np.ndarray,
        masks: Mapping[str, Mask] = {},
        **extra: Any,
    ) -> Any:
        def as_kind(tensor: Tensor, values: Array) -> Array:
            own = values.view(Table if kind is Traced and tensor.dtype in _POSITIONS else kind)
            return np.ma.masked_array(own, masks[tensor.name]) if tensor.name in masks else own

        compiled = _compiled(code.text, kind is Traced)
        return self._run(compiled, extra, self._named(arrays, parse(code.text).names, as_kind))

    def _run(self, compiled: CodeType, extra: dict[str, Any], arrays: dict[str, Any]) -> Any:
        self.on_evaluation()
        with np.errstate(**self._handling):
            return eval(compiled, {**extra, **self.names, **arrays})

    @contextmanager
    def _blame(
        self, what: str, place: Place, passing: tuple[type[Exception], ...] = ()
    ) -> Iterator[None]:
        """Turn a failure of the user's Python into an error at its innermost line."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{what} {error.message}", place) from None
        except passing:
            raise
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
def _compiled(text: str, is_traced: bool = False) -> CodeType:
    return (compiled_with_calls if is_traced else compile)(f"({text}\n)", _FILE, "eval")


def _as_array(given: Any) -> Array:
    try:
        return np.asarray(given)
    except ValueError:
        raise InputError("the rows have different lengths") from None


def _as_expected(given: Any, tensor: Tensor) -> Array:
    values, shape, codec = np.asarray(given), tensor.reference_shape, tensor.codec
    if values.dtype.kind not in ("biufc" if codec.inner else "biuf"):
        raise InputError(f"gives {given!r:.60}, not an array of real numbers")
    if values.shape != shape and not values.size == np.prod(shape) == 1:
        raise InputError(f"has shape {values.shape}, but the tensor has {shape}")
    if codec.is_normalised and values.dtype.kind in "iu" and values.max() > 1:
        raise InputError(f"gives integers up to {values.max()}, but {codec.name} ends at 1.0")
    # A copy, as a reference may write its next result into the same array.
    copy = values.reshape(shape).astype(np.uint8 if values.dtype == bool else values.dtype)
    return codec.from_reference(copy)
