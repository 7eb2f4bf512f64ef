"""One variant, resolved: all that a worker needs, in values that can be pickled."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kharness.core.errors import Place
from kharness.languages.program import Program
from kharness.tensors.layout import Shape
from kharness.tensors.spec import Python, Tensor

Params = Mapping[str, Any]


@dataclass(frozen=True)
class Launch:
    """One dispatch. Exactly one of `global_size` and `groups` is given."""

    args: Mapping[str, Any]
    """The values of `args` and of the `repeat` indices."""
    global_size: Shape | None
    local: Shape | None
    groups: Shape | None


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

    @property
    def sources(self) -> dict[Path, str]:
        """Every source file and header, with its SHA-256."""
        return {p: h for stage in self.stages for p, h in stage.program.unit.hashes.items()}
