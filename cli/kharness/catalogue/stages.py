"""Resolves a case's source, arguments and launch sizes for one variant."""

from collections.abc import Iterator
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from kharness.catalogue.build_flags import (
    MACRO_HEAD,
    BuildFlags,
    one_line,
    option_words,
    require_portable,
)
from kharness.catalogue.expressions import spell
from kharness.catalogue.schema import LaunchModel, StageModel
from kharness.catalogue.scope import Scope, resolved
from kharness.catalogue.variant import Launch, Stage
from kharness.core.budget import spend, weight
from kharness.core.errors import InputError
from kharness.core.limits import Limit
from kharness.languages.files import SourceFiles
from kharness.languages.includes import Request
from kharness.languages.language import Language, LaunchSize
from kharness.languages.program import Define, Program, Unit, host_macros
from kharness.tensors.layout import Shape


class StageResolver:
    def __init__(
        self, model: StageModel, scope: Scope, language: Language, flags: BuildFlags
    ) -> None:
        self.model, self.scope, self.language, self.flags = model, scope, language, flags

    def sources(self) -> list[Path]:
        return _files(self.scope, self.model.source, "source")

    def resolve(self, sources: list[Path], files: SourceFiles) -> Stage:
        model, scope = self.model, self.scope
        signature = model.signature
        kernel = self.language.entry(scope.text(model.kernel or "", ("kernel",)))
        unit, program = self._program(sources, files, kernel)
        launches = self._launches()
        for launch in launches:
            if problem := self.language.size_problem(launch.size, program):
                raise scope.error(problem[1], problem[:1])
        return Stage(
            name=model.name,
            program=program,
            kernel=kernel,
            launches=launches,
            convention=model.convention,
            types={name: scope.text(text, ("types", name)) for name, text in model.types.items()},
            signature=None if signature is None else tuple(self._texts(signature, "signature")),
            place=scope.locate(("groups",) if model.global_size is None else ("global",)),
            arg_places={"": scope.locate(("args",))}
            | {name: scope.locate(("args", name)) for name in model.args},
            warnings=(*self._overruled(unit), *self._too_late(program)),
        )

    def _overruled(self, unit: Unit) -> Iterator[str]:
        own, path = self.language.own_version(unit), ("glsl",)
        stated = "glsl" in self.model.model_fields_set and self.scope.text(self.model.glsl, path)
        if own and stated and own.split() != stated.split():
            place = self.scope.locate(path)
            yield f"{place}: 'glsl' has no effect, as the source says #version {own}"

    def _too_late(self, program: Program) -> Iterator[str]:
        stated = {
            "defines": program.defines,
            "options": program.options,
            "prelude": self.model.prelude,
        }
        for key in filter(stated.get, stated):
            if self.language.is_compiled(program.unit):
                yield f"{self.scope.locate((key,))}: '{key}' has no effect on a compiled module"

    def _texts(self, raw: list[str], key: str) -> list[str]:
        return [self.scope.text(text, (key, index)) for index, text in enumerate(raw)]

    def _program(
        self, sources: list[Path], files: SourceFiles, kernel: str
    ) -> tuple[Unit, Program]:
        model, scope = self.model, self.scope
        folders, options = folders_and_options(model, scope, self.flags)
        defines = self.flags.over_defines(self._defines())
        request = Request(
            path=sources[-1],
            before=tuple(sources[:-1]),
            folders=tuple(folders),
            symbol=model.symbol and scope.text(model.symbol, ("symbol",)),
            prelude="\n".join(self._texts(model.prelude, "prelude")),
            prelude_place=scope.locate(("prelude",)) if model.prelude else Request.prelude_place,
        )
        macros = host_macros(defines, options)
        unit = scope.at(("source",), files.unit, request, macros)
        if scope.flag(model.isolate, ("isolate",)):
            unit = self.language.isolated(unit, kernel, macros)
        version = self.language.default_version
        if "glsl" in model.model_fields_set:
            version = scope.text(model.glsl, ("glsl",))
        return unit, self.language.program(unit, defines, options, version)

    def _defines(self) -> tuple[Define, ...]:
        defines = []
        for key, raw in self.model.defines.items():
            path = ("defines", key)
            head = self.scope.text(key, path)
            if not MACRO_HEAD.fullmatch(head):
                hint = "inside {...}, quote a key or value that holds a comma"
                raise self.scope.error(f"'{head}' is not a macro name; {hint}", path)
            value = self.scope.substituted(raw, path) if isinstance(raw, str) else raw
            if value is not False and value is not None:
                text = "1" if value is True else self.scope.at(path, one_line, spell(value))
                defines.append(Define(head, text, self.scope.locate(path)))
        return tuple(defines)

    def _launches(self) -> tuple[Launch, ...]:
        scope, repeat = self.scope, self.model.repeat
        counts = repeat_counts(self.model, scope)
        if repeat:
            each = 10 + weight(self.model.args) + (len(scope.known) + len(repeat)) // 8
            spend(prod(counts) * each, scope.locate(("repeat",)))
        indices = (
            dict(zip(repeat, values, strict=True)) for values in product(*map(range, counts))
        )
        return tuple(map(self._launch, indices))

    def _launch(self, indices: dict[str, int]) -> Launch:
        model = self.model
        scope = Scope(self.scope.known | indices, {}, self.scope.locate) if indices else self.scope
        args = indices | _flattened(scope.value(model.args, ("args",)))
        size = LaunchSize(
            work_items=_size(scope, model.global_size, "global"),
            groups=_size(scope, model.groups, "groups"),
            local=_size(scope, model.local, "local"),
        )
        if not (size.work_items or size.groups):
            raise scope.error("the launch size is null", ("global",))
        return Launch(args, size)


def repeat_counts(model: StageModel, scope: Scope) -> list[int]:
    counts = [prod(scope.sizes(raw, ("repeat", name))) for name, raw in model.repeat.items()]
    Limit.MAX_VARIANTS.enforce(prod(counts), "{} launches", scope.locate(("repeat",)))
    return counts


def folders_and_options(
    model: LaunchModel, scope: Scope, flags: BuildFlags
) -> tuple[list[Path], tuple[str, ...]]:
    """Include folders, with those that -I names, and the other build options."""
    path = ("options",)
    folders, options = [*flags.folders, *_files(scope, model.includes, "includes")], []
    texts = (scope.text(text, (*path, index)) for index, text in enumerate(model.options))
    joined = " ".join(texts)
    spend(len(joined))
    for word in scope.at(path, option_words, joined):
        if word.startswith("-I"):
            folders.append(scope.at(path, resolved, scope.locate.folder(path), word[2:]))
        else:
            scope.at(path, require_portable, word)
            options.append(word)
    return folders, flags.over_options(options)


def _files(scope: Scope, raw: list[str], key: str) -> list[Path]:
    return [scope.file(text, (key, index)) for index, text in enumerate(raw)]


def with_source(stages: list[list[Path]], source: Path) -> list[list[Path]]:
    """`--source` replaces the stages' only file, or else the one with the same file name."""
    files = {file for stage in stages for file in stage}
    replaced = files if len(files) == 1 else {file for file in files if file.name == source.name}
    if not replaced:
        names = ", ".join(sorted({file.name for file in files}))
        raise InputError(f"the case has several sources, so --source must be named as one: {names}")
    if any(len(replaced.intersection(stage)) > 1 for stage in stages):
        raise InputError(f"--source could replace more than one file named {source.name}")
    return [[source if file in replaced else file for file in stage] for stage in stages]


def _size(scope: Scope, raw: Any, key: str) -> Shape | None:
    if (value := scope.value(raw, (key,))) is None:
        return None
    size = scope.whole(value, (key,), 1)
    if not 1 <= len(size) <= 3 or max(size) >= 2**32:
        raise scope.error(f"'{key}' needs one to three sizes below 2^32, not {spell(size)}", (key,))
    return size


def _flattened(args: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Members of a block or struct, given as a nested mapping, under their dotted names."""
    flat = {}
    for name, value in args.items():
        nested = isinstance(value, dict)
        flat.update(_flattened(value, f"{prefix}{name}.") if nested else {prefix + name: value})
    return flat
