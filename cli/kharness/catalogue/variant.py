"""One variant, resolved: all that a worker needs, in values that can be pickled."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kharness.core.errors import InputError, Place
from kharness.languages.language import LaunchSize
from kharness.languages.program import Program
from kharness.tensors.spec import Python, Tensor

Params = Mapping[str, Any]


@dataclass(frozen=True)
class Launch:
    args: Mapping[str, Any]
    """The values of `args` and of the `repeat` indices."""
    size: LaunchSize


@dataclass(frozen=True)
class Stage:
    name: str | None
    program: Program
    kernel: str
    launches: tuple[Launch, ...]
    convention: str | None
    types: Mapping[str, str]
    signature: tuple[str, ...] | None
    place: Place
    """The launch size in the catalogue."""
    arg_places: Mapping[str, Place]
    """Each entry of `args` in the catalogue; the key "" is `args` itself."""
    warnings: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return self.program.language.title(self.program, self.kernel)


@dataclass(frozen=True)
class Xfail:
    reason: str
    device: str | None = None
    kind: str | None = None


@dataclass(frozen=True)
class Variant:
    id: str
    case: str
    """`<file stem>/<name>`."""
    place: Place
    backend: str
    params: Params
    values: Params
    """The parameters and the `let` values."""
    tensors: Mapping[str, Tensor]
    absent: tuple[str, ...]
    """Tensors whose `when` is false."""
    stages: tuple[Stage, ...]
    references: Mapping[str, tuple[Path, Place]]
    expect: Mapping[str, Python]
    data_key: str
    """With the seed, decides the variant's data."""
    requires: tuple[str, ...] = ()
    xfail: tuple[Xfail, ...] = ()
    deterministic: bool = True
    selectors: tuple[str, ...] = ()
    """Arguments of `kharness run` that select this variant again."""
    warnings: tuple[str, ...] = ()

    @property
    def sources(self) -> dict[Path, str]:
        """Every source file and header, with its SHA-256."""
        return {p: h for stage in self.stages for p, h in stage.program.unit.hashes.items()}

    @property
    def judged(self) -> list[str]:
        """Outputs, and the scratch tensors that have an `expect`."""
        return [name for name, t in self.tensors.items() if t.is_output or name in self.expect]

    @property
    def python(self) -> tuple[str, ...]:
        """The text of each expression that runs as real Python."""
        own = (code for t in self.tensors.values() for code in (t.data, t.tolerance.bound))
        return tuple(one.text for one in (*self.expect.values(), *own) if isinstance(one, Python))

    def require_judged(self) -> None:
        if not self.judged:
            message = f"nothing is judged in {self.id}: the 'when' of every output is false"
            raise InputError(message, self.place)
