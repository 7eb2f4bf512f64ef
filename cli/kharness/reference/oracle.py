"""Runs a catalogue's Python: input data, expected values and error bounds."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from kharness.catalogue.expressions import CONSTANTS, HELPERS, parse
from kharness.catalogue.variant import Variant
from kharness.core.errors import InputError, Place, shown
from kharness.reference.modules import expose_siblings, load_module
from kharness.tensors.codec import Codec
from kharness.tensors.dtypes import Array, Arrays, convert
from kharness.tensors.patterns import generate, generator, patterns_for
from kharness.tensors.spec import Generated, Python, Tensor


class Oracle:
    def __init__(self, variant: Variant, seed: int, half_precision: bool = False) -> None:
        """With `half_precision`, the kernel's source lets its driver compute so."""
        self.variant, self.seed, self.half_precision = variant, seed, half_precision
        self.names: dict[str, Any] = {"np": np, **CONSTANTS, **HELPERS, **variant.values}
        self.names |= dict.fromkeys(variant.absent)
        expose_siblings(file for file, _ in variant.references.values())
        for alias, (file, place) in variant.references.items():
            with self._blame(f"loading '{alias}'", place):
                self.names[alias] = load_module(file)

    @property
    def patterns(self) -> list[str]:
        return patterns_for(self.variant.tensors.values())

    def rng(self, *keys: str) -> np.random.Generator:
        return generator(self.seed, self.variant.data_key, *keys)

    def data(self, pattern: str) -> Arrays:
        """What each tensor that is not poisoned holds before the launch, in its own dtype."""
        data: dict[str, Array] = {}
        for name, tensor in self.variant.tensors.items():
            if isinstance(tensor.data, Generated):
                data[name] = generate(tensor, tensor.data, pattern, self.rng(pattern, name))
            elif tensor.data is not None:
                data[name] = self._given(tensor, tensor.data, pattern, data)
        return data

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

    def expected(self, data: Arrays) -> Arrays:
        known = {n: values for n, values in data.items() if self.variant.tensors[n].is_read}
        results = {}
        for name, code in self.variant.expect.items():
            shape = self.variant.tensors[name].shape
            with self._blame(f"the reference for '{name}'", code.place):
                given = self._evaluate(code, known)
                values = np.asarray(given)
                if values.dtype.kind not in "biuf":
                    raise InputError(f"gives {given!r:.60}, not an array of real numbers")
                if values.shape != shape and not values.size == np.prod(shape) == 1:
                    raise InputError(f"has shape {values.shape}, but the tensor has {shape}")
            results[name] = (
                values.reshape(shape).astype(np.uint8)
                if values.dtype == bool
                else values.reshape(shape)
            )
            known.setdefault(name, results[name])
        return results

    def bound(self, tensor: Tensor, data: Arrays, expected: Arrays, eps: float) -> Array:
        """The values of the tensor's `tolerance.bound`, with its shape."""
        code = tensor.tolerance.bound
        assert code is not None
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

    def _evaluate(self, code: Python, arrays: Arrays, **extra: Any) -> Any:
        tensors, own = self.variant.tensors, {}
        for name in parse(code.text).names & arrays.keys():
            codec = tensors[name].codec if name in tensors else Codec(arrays[name].dtype.name)
            own[name] = codec.for_reference(arrays[name])
        with np.errstate(all="ignore"):
            return eval(_compiled(code.text), {**extra, **self.names, **own})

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
    return compile(f"({text}\n)", "<catalogue>", "eval")
