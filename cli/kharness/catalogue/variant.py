"""One variant, resolved: all that a worker needs, in values that can be pickled."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from kharness.catalogue.checks import FORMAT_VERSION
from kharness.core.errors import InputError, Place
from kharness.languages.language import LaunchSize
from kharness.languages.program import Program
from kharness.tensors.blocks import LARGE
from kharness.tensors.layout import Layout
from kharness.tensors.spec import DataFile, Generated, Python, Tensor

Params = Mapping[str, Any]

_SMALL_BYTES = 1 << 17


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


class Told(NamedTuple):
    """A stride or an offset that `args` passes."""

    tensor: str
    axis: int | None
    """None for the offset."""
    keys: tuple[frozenset[str], ...]
    """For each stage, the entries of `args` that depend on it."""


class Gapped(NamedTuple):
    """What changes in a variant when its tensors have gaps."""

    layouts: Mapping[str, Layout]
    values: Params
    launches: tuple[tuple[Launch, ...], ...]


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
    """With each field of a struct in the struct's place."""
    absent: tuple[str, ...]
    """Tensors whose `when` is false."""
    stages: tuple[Stage, ...]
    references: Mapping[str, tuple[Path, Place]]
    expect: Mapping[str, Python | DataFile]
    data_key: str
    """With the seed, decides the variant's data."""
    requires: tuple[str, ...] = ()
    xfail: tuple[Xfail, ...] = ()
    deterministic: bool = True
    selectors: tuple[str, ...] = ()
    """Arguments of `kharness run` that select this variant again."""
    warnings: tuple[str, ...] = ()
    version: int = FORMAT_VERSION
    """Of its catalogue's format."""
    unchecked: frozenset[str] = frozenset()
    told: tuple[Told, ...] = ()
    gapped: tuple[Gapped, ...] = ()
    """It has to pass one of these too."""
    gaps_are_sure: bool = True
    """False if there are too many ways to share strides for `gapped` to hold them all."""
    check: Mapping[str, Python] = field(default_factory=dict)
    """For each output, a condition on its actual values."""
    modules: Mapping[str, tuple[str, Place]] = field(default_factory=dict)
    """The references that are imported by name."""
    subgroup_size: int | None = None

    @property
    def declared(self) -> dict[str, Tensor]:
        """The tensors as the catalogue names them, and as a kernel takes them."""
        return {tensor.owner: tensor.whole for tensor in self.tensors.values()}

    def is_steady(self, name: str) -> bool:
        """Whether an output must have the same bits in every run."""
        return self.deterministic and name not in self.check

    @property
    def data_files(self) -> list[Path]:
        """Those that hold data or expected values."""
        sources = (*(tensor.data for tensor in self.tensors.values()), *self.expect.values())
        return list(dict.fromkeys(one.path for one in sources if isinstance(one, DataFile)))

    def with_files_moved(self, moved: Callable[[Path], Path]) -> "Variant":
        """For a machine that has the references and the data files elsewhere."""

        def there(source: Any) -> Any:
            is_file = isinstance(source, DataFile)
            return source._replace(path=moved(source.path)) if is_file else source

        return replace(
            self,
            references={n: (moved(file), place) for n, (file, place) in self.references.items()},
            tensors={n: replace(t, data=there(t.data)) for n, t in self.tensors.items()},
            expect={name: there(source) for name, source in self.expect.items()},
        )

    def checks(self, name: str) -> bool:
        return name not in self.unchecked

    def with_gaps(self, gapped: Gapped) -> "Variant":
        changed = {
            name: replace(tensor, layout=gapped.layouts.get(tensor.owner, tensor.layout))
            for name, tensor in self.tensors.items()
        }
        pairs = zip(self.stages, gapped.launches, strict=True)
        stages = tuple(replace(stage, launches=launches) for stage, launches in pairs)
        return replace(self, tensors=changed, values=gapped.values, stages=stages)

    @property
    def program_identity(self) -> Hashable:
        """Equal for variants that compile the same programs."""
        return tuple(
            (s.program.unit.text, s.program.header, s.program.options, s.kernel)
            for s in self.stages
        )

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensor in self.tensors.values())

    @cached_property
    def is_small(self) -> bool:
        """Whether the data of many patterns can be held at no cost worth noting."""
        return self.nbytes <= _SMALL_BYTES

    @property
    def may_share_state(self) -> bool:
        """Whether a module may keep something from `data` or `expect` for a later expression."""
        tensors = self.tensors.values()
        has_more = any(isinstance(t.data, Python) or t.tolerance.bound for t in tensors)
        return bool((self.references or self.modules) and (self.check or has_more))

    @property
    def has_halves(self) -> bool:
        """Or normalised images, which a kernel may read as halves."""
        return any(t.dtype == "float16" or t.codec.is_normalised for t in self.tensors.values())

    @property
    def most_elements(self) -> int:
        return max((prod(tensor.shape) for tensor in self.tensors.values()), default=0)

    @property
    def is_large(self) -> bool:
        return self.most_elements >= LARGE

    @property
    def has_denormals(self) -> bool:
        """Whether the case asks for denormal data, which the kernel must then keep."""
        sources = (tensor.data for tensor in self.tensors.values())
        return any(isinstance(one, Generated) and "denormal" in one.special for one in sources)

    @property
    def sources(self) -> dict[Path, str]:
        """Every source file and header, with its SHA-256."""
        return {p: h for stage in self.stages for p, h in stage.program.unit.hashes.items()}

    @property
    def judged(self) -> list[str]:
        """Outputs, and the scratch tensors that have an `expect` or a `check`."""
        stated = {*self.expect, *self.check}
        return [name for name, t in self.tensors.items() if t.is_output or name in stated]

    @property
    def python(self) -> tuple[str, ...]:
        """The text of each expression that runs as real Python."""
        own = (code for t in self.tensors.values() for code in (t.data, t.tolerance.bound))
        sources = (*self.expect.values(), *self.check.values(), *own)
        return tuple(one.text for one in sources if isinstance(one, Python))

    def require_judged(self) -> None:
        if not self.judged:
            message = f"nothing is judged in {self.id}: the 'when' of every output is false"
            raise InputError(message, self.place)
