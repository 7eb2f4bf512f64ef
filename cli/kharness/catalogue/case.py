"""A validated case: its sweep, and the variant for any choice of parameters."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from math import floor, prod
from pathlib import Path
from typing import Any

from kharness.catalogue.build_flags import BuildFlags
from kharness.catalogue.criteria import checks_of, expected_of, requirements
from kharness.catalogue.expressions import spell
from kharness.catalogue.gaps import with_gapped
from kharness.catalogue.ignored import ignored_keys
from kharness.catalogue.schema import CaseModel, RangeModel, StageModel, XfailModel
from kharness.catalogue.scope import Locate, Scope
from kharness.catalogue.settings import setting
from kharness.catalogue.stages import StageResolver, folders_and_options, repeat_counts, with_source
from kharness.catalogue.tensors import TensorResolver, flattened
from kharness.catalogue.values import TensorSlice
from kharness.catalogue.variant import Params, Stage, Variant, Xfail
from kharness.core.budget import Budget, bounded, spend
from kharness.core.errors import InputError, Place, shown
from kharness.core.limits import Limit
from kharness.languages.files import SourceFiles
from kharness.languages.language import Language
from kharness.languages.registry import language_of


@dataclass(frozen=True, eq=False)
class Case:
    """Use `dataclasses.replace` to vary `overrides`, `source`, `flags` or `files`."""

    path: Path
    model: CaseModel
    locate: Locate
    stages: Sequence[tuple[StageModel, Locate]]
    """Each stage with the case's defaults applied; one, for a case with no `stages`."""
    references: Mapping[str, tuple[Path, Place]]
    version: int
    overrides: Params = field(default_factory=dict)
    """Values from `--set`; a list is a sweep."""
    source: Path | None = None
    """The file from `--source`."""
    flags: BuildFlags = field(default_factory=BuildFlags)
    files: SourceFiles = field(default_factory=SourceFiles)
    bases: tuple[Path, ...] = ()
    """The files that its catalogue extends, from the nearest."""
    budget: Budget = field(default_factory=Budget)
    """Its catalogue's, which a selection draws on."""
    steps: int = 0
    """Of the work on one variant, apart from expressions, launches and sources."""

    @property
    def catalogues(self) -> tuple[Path, ...]:
        return (self.path, *self.bases)

    @property
    def name(self) -> str:
        return self.model.name or ""

    @cached_property
    def id(self) -> str:
        return f"{self.path.stem}/{self.name}"

    @cached_property
    def place(self) -> Place:
        return self.locate(())

    @property
    def language(self) -> Language:
        return language_of(self.model.backend or "")

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        found = list(ignored_keys(self.model, self.stages, self.locate, self.language))
        if self.flags.options and "options" in self.language.ignored_keys:
            options = " ".join(self.flags.options)
            found.append(
                f"--options: '{options}' has no effect with 'backend: {self.model.backend}'"
            )
        return tuple(dict.fromkeys(found))

    @cached_property
    def parameters(self) -> list[str]:
        return list(dict.fromkeys(n for one in (self.model.params, *self.model.sets) for n in one))

    @cached_property
    def swept(self) -> list[str]:
        """The parameters that ids list."""
        varied = {*self.overrides, *(name for one in self.model.sets for name in one)}
        varied |= {n for n, v in self.model.params.items() if isinstance(v, list | RangeModel)}
        return [name for name in self.parameters if name in varied]

    def pinned(self, params: Params) -> "Case":
        """This case with parameters set as `--set` would: for variants outside the sweep."""
        wrapped = {name: [v] if isinstance(v, list) else v for name, v in params.items()}
        return replace(self, overrides={**self.overrides, **wrapped})

    def variant_id(self, params: Params) -> str:
        listed = ",".join(f"{name}={spell(params[name])}" for name in self.swept)
        return f"{self.id}[{listed}]" if listed else self.id

    def combinations(self) -> int:
        """How many `sweep` goes through."""
        total = sum(prod(map(count_of, grid.values())) for grid in self._grids())
        Limit.MAX_VARIANTS.enforce(total, f"case '{self.name}' has {{}} combinations", self.place)
        return total

    def _grids(self) -> Iterator[dict[str, Any]]:
        return ({**self.model.params, **one, **self.overrides} for one in self.model.sets or [{}])

    def sweep(self) -> Iterator[Params]:
        """Every distinct combination of parameters, before `where` is applied."""
        self.combinations()
        seen = set()
        for grid in self._grids():
            for values in product(*(values_of(grid[name]) for name in self.parameters)):
                key = spell(values)
                spend(len(values) + (len(key) + len(self.id)) // 8)
                if key not in seen:
                    seen.add(key)
                    yield dict(zip(self.parameters, values, strict=True))

    def admits(self, params: Params) -> bool:
        """Whether the parameters meet every `where` condition."""
        if not (where := self.model.where):
            return True
        with bounded(self.place):
            spend(len(where) + len(self.model.let) + len(self.model.tensors))
            scope = self._scope(params, dense=False)
            try:
                return all(scope.flag(raw, ("where", i)) for i, raw in enumerate(where))
            except InputError as error:
                raise self._in_variant(error, params) from None

    def repeats(self, params: Params) -> int:
        """The launches that `repeat` adds. Resolving the variant says what is wrong, if any."""
        spend(len(self.stages) + len(self.model.let) + len(self.model.tensors))
        scope, added = self._scope(params, dense=False), 0
        for model, locate in self.stages:
            own = Scope(scope.known, scope.pending, locate)
            with suppress(InputError):
                if model.repeat and own.flag(model.when, ("when",)):
                    added += prod(repeat_counts(model, own)) - 1
        return added

    def variant(self, params: Params) -> Variant:
        """Resolve one variant, and the layouts with gaps that it has to pass too."""
        with bounded(self.place):
            scope = self._scope(params, dense=False)
            variant = self._resolved(params, scope)
            if self._may_pass_strides and variant.checks("gaps"):
                slices = {name: scope[name] for name in variant.declared}
                return with_gapped(variant, slices, partial(self._with_views, params))
            return variant

    def as_stated(self, params: Params, dense: bool = False) -> Variant:
        """`dense` drops the padding that holds only poison."""
        with bounded(self.place):
            return self._resolved(params, self._scope(params, dense))

    def _resolved(self, params: Params, scope: Scope) -> Variant:
        try:
            return self._variant(params, scope)
        except InputError as error:
            raise self._in_variant(error, params) from None

    @cached_property
    def _may_pass_strides(self) -> bool:
        text = repr([self.model.let, *(stage.args for stage, _ in self.stages)])
        return "stride" in text or "offset" in text

    def _with_views(self, params: Params, views: Mapping[str, TensorSlice]) -> Variant:
        scope = self._scope(params, dense=False)
        scope.known.update(views)
        return self._variant(params, scope)

    def _in_variant(self, error: InputError, params: Params) -> InputError:
        return InputError(f"{error.message} (in {self.variant_id(params)})", error.place)

    def folders_and_options(self, params: Params) -> tuple[list[Path], tuple[str, ...]]:
        """Those of the case's own keys, with the command line's flags applied."""
        scope = self._scope(params, dense=False)
        return folders_and_options(self.model, scope, self.flags)

    def scope(self, params: Params) -> Scope:
        """For one variant's `let` values and expressions, without resolving the rest of it."""
        return self._scope(params, dense=False)

    def _scope(self, params: Params, dense: bool) -> Scope:
        pending: dict[str, Callable[[], Any]] = {}
        scope = Scope(dict(params), pending, self.locate)
        for name, raw in self.model.let.items():
            pending[name] = partial(scope.value, raw, ("let", name))
        for name in self.model.tensors:
            pending[name] = partial(self._view, name, scope, dense)
        return scope

    def _view(self, name: str, scope: Scope, dense: bool) -> TensorSlice | None:
        model = self.model.tensors[name]
        if not scope.flag(model.when, ("tensors", name, "when")):
            return None
        if model.filter != "nearest" and "filter" in self.language.ignored_keys:
            model = model.model_copy(update={"filter": "nearest"})  # `warnings` says so
        return TensorSlice(TensorResolver(name, model, scope).resolve(dense))

    def _variant(self, params: Params, scope: Scope) -> Variant:
        model = self.model
        spend(self.steps)
        values = {**params, **{name: scope[name] for name in model.let}}
        views = {name: scope[name] for name in model.tensors}
        variant_id = self.variant_id(params)
        tensors = flattened({name: view.tensor for name, view in views.items() if view is not None})
        features, subgroup_size = requirements(model, scope)
        return Variant(
            id=variant_id,
            case=self.id,
            place=self.place,
            backend=model.backend or "",
            params=params,
            values=values,
            tensors=tensors,
            absent=tuple(name for name, view in views.items() if view is None),
            stages=self._stages(scope),
            references=self.references,
            modules={
                alias: (name, self.locate(("references", alias)))
                for alias, name in model.references.items()
                if alias not in self.references
            },
            expect=expected_of(model, tensors, scope),
            check=checks_of(model, tensors, scope),
            data_key=f"{self.name}{spell(sorted(params.items()))}",
            requires=features,
            subgroup_size=subgroup_size,
            xfail=tuple(self._xfails(scope)),
            deterministic=scope.flag(model.deterministic, ("deterministic",)),
            selectors=(self.place.file, "-k", variant_id, *self._selectors(params)),
            warnings=self.warnings,
            version=self.version,
            unchecked=frozenset(
                name for name, raw in model.checks.items() if not scope.flag(raw, ("checks", name))
            ),
        )

    def _stages(self, scope: Scope) -> tuple[Stage, ...]:
        resolvers = []
        for model, locate in self.stages:
            own = Scope(scope.known, {}, locate)
            if own.flag(model.when, ("when",)):
                resolvers.append(StageResolver(model, own, self.language, self.flags))
        if not resolvers:
            raise scope.error("every stage's 'when' is false", ("stages",))
        sources = [resolver.sources() for resolver in resolvers]
        if self.source:
            sources = scope.at((), with_source, sources, self.source)
        return tuple(r.resolve(s, self.files) for r, s in zip(resolvers, sources, strict=True))

    def _xfails(self, scope: Scope) -> Iterator[Xfail]:
        for index, raw in enumerate(self.model.xfail):
            entry = XfailModel(reason=raw) if isinstance(raw, str) else raw
            if scope.flag(entry.when, ("xfail", index, "when")):
                yield Xfail(entry.reason, entry.device, entry.kind)

    def _selectors(self, params: Params) -> Iterator[str]:
        for name in self.overrides:
            yield from ("--set", setting(name, params[name]))
        if self.source:
            yield from ("--source", shown(self.source))
        yield from self.flags.arguments()


def count_of(raw: Any) -> int:
    """How many values a parameter or domain has, without listing them."""
    if isinstance(raw, RangeModel):
        return floor((raw.max - raw.min) / (raw.step or 1) + 1e-9) + 1
    return len(raw) if isinstance(raw, list) else 1


def values_of(raw: Any) -> Sequence[Any]:
    """The values of a parameter or domain."""
    if not isinstance(raw, RangeModel):
        return raw if isinstance(raw, list) else [raw]
    step = raw.step or 1
    if isinstance(raw.min, int) and isinstance(step, int):
        return range(raw.min, floor(raw.max) + 1, step)
    return [round(raw.min + index * step, 12) for index in range(count_of(raw))]
